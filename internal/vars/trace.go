package vars

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Values are one deployment's effective values.
type Values struct {
	Deployment string
	Declared   map[string]stack.Variable
	Inputs     map[string]stack.Input
	// Secrets recognises a secret that has been passed to a variable which is not itself sensitive.
	Secrets *redact.Redactor
}

// Names lists the variables, whether or not they have a value.
func (v Values) Names() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(v.Declared)), maps.Keys(v.Inputs)))))
}

// Text returns a value in full, for comparison only: it may be secret. It is "" for a variable that has no value.
func (v Values) Text(name string) string {
	input, set := v.Inputs[name]
	if !set {
		return ""
	}
	plain, _ := input.Value.UnmarkDeep()
	if !plain.IsWhollyKnown() {
		return unknownText
	}
	if plain.IsNull() {
		return "null"
	}
	text, err := ctyjson.SimpleJSONValue{Value: plain}.MarshalJSON()
	if err != nil {
		return unknownText
	}
	return string(text)
}

const unknownText = "?"

// Display returns a value as people may see it.
func (v Values) Display(name string) run.Display {
	text, declared := v.Text(name), v.Declared[name]
	shown := run.Display{Unset: text == "", Unknown: text == unknownText}
	switch {
	case declared.Sensitive, declared.Ephemeral, !shown.Unset && v.Inputs[name].Value.ContainsMarked(), v.Secrets.Contains(text):
		shown.Sensitive = true
	case !shown.Unset && !shown.Unknown:
		shown.Value = []byte(text)
	}
	return shown
}

// Tracer finds who set values. It asks git about each file once, and is not safe for concurrent use.
type Tracer struct {
	Dir  string // the stack's folder on disk
	Tree *source.Tree
	// SetBy says who stored a secret for a deployment.
	SetBy func(deployment, varset, name string) run.Authorship

	extents map[string]extents
	blamed  map[string]git.Blamed
	failed  map[string]bool
}

// Trace returns a variable with the source of its value and the sources that it overrode. known lists sources whose authors
// were found earlier, so that git need not be asked again.
func (t *Tracer) Trace(ctx context.Context, values Values, name string, known ...run.Provenance) run.Variable {
	v := run.Variable{Name: name, Display: values.Display(name), Overridden: []run.Provenance{}}
	input, set := values.Inputs[name]
	if !set {
		v.Source.Kind = run.Nowhere
		return v
	}
	provenance := func(origin stack.Origin, varset, key string) run.Provenance {
		p, last := run.Provenance{Origin: origin}, 0
		if origin.File != "" {
			p.Line, last = t.extent(origin)
		}
		switch i := slices.IndexFunc(known, func(s run.Provenance) bool { return s.Origin == p.Origin && s.Commit != "" }); {
		case origin.Kind == stack.FromSecret && t.SetBy != nil:
			p.Authorship = t.SetBy(values.Deployment, varset, key)
		case origin.File == "":
		case i >= 0:
			p.Authorship = known[i].Authorship
		default:
			p.Authorship = t.blame(ctx, origin.File, p.Line, last)
		}
		return p
	}
	v.Source = provenance(input.Origin, "", name)
	if input.Varset != "" {
		v.Source = provenance(input.Origin, input.Varset, input.Key)
	}
	v.Source.Via = input.Via
	for _, origin := range input.Overridden {
		v.Overridden = append(v.Overridden, provenance(origin, "", name))
	}
	return v
}

func (t *Tracer) extent(origin stack.Origin) (first, last int) {
	if t.extents == nil {
		t.extents, t.blamed, t.failed = map[string]extents{}, map[string]git.Blamed{}, map[string]bool{}
	}
	if origin.Line == 0 {
		return 0, 0
	}
	if t.extents[origin.File] == nil {
		t.extents[origin.File] = extentsOf(t.Tree, origin.File)
	}
	return t.extents[origin.File](origin.Line)
}

func (t *Tracer) blame(ctx context.Context, file string, first, last int) run.Authorship {
	if first == 0 {
		return run.Authorship{}
	}
	blamed, asked := t.blamed[file]
	if !asked {
		var err error
		blamed, err = git.Blame(ctx, from(t.Dir, filepath.FromSlash(file)))
		t.blamed[file], t.failed[file] = blamed, err != nil
	}
	if t.failed[file] {
		return run.Authorship{Note: run.NoteBlameFailed}
	}
	return authorship(blamed.Newest(first, last))
}

func authorship(r git.Revision) run.Authorship {
	switch r.Gap {
	case git.NoGit:
		return run.Authorship{Note: run.NoteNoGit}
	case git.Uncommitted:
		return run.Authorship{Note: run.NoteUncommitted}
	case git.Shallow:
		return run.Authorship{Note: run.NoteShallowClone}
	}
	return run.Authorship{Commit: r.ID, Author: r.Author, Date: r.Date.Format(time.RFC3339), Subject: r.Subject}
}
