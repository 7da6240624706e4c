package terragrunt

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/format/terragrunt/lang"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/funcs/wire"
	"github.com/terrace/terrace/internal/isolate"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// session evaluates files for one scope. Terragrunt's functions deal in absolute paths, and it turns those into names in the
// tree and back.
type session struct {
	deployment
	scope stack.Scope
	root  string // the absolute path of the snapshot's root
	env   lang.Environment
	// trail is nil, except while the stack is being read.
	trail *trail
	// reading has the units whose states are being looked for, one for the other.
	reading []string
}

func (d deployment) session(scope stack.Scope) *session {
	s := &session{deployment: d, scope: scope, root: cmp.Or(scope.Place.Root, d.machine.Root, "/"+d.tree.Snapshot.Root())}
	s.scope.Place.Command = cmp.Or(scope.Place.Command, stack.CommandApply)
	live := scope.Place.Environ
	if live == nil {
		live = d.machine.Environ
	}
	s.env = lang.Environment{Set: variablesOf(live), Unset: map[string]bool{}, Whole: live != nil, MayGrow: scope.Offline}
	for name, pinned := range d.machine.Env {
		switch _, set := s.env.Set[name]; {
		case set && scope.Place.Earlier:
		case pinned != nil:
			s.env.Set[name] = *pinned
		default:
			delete(s.env.Set, name)
			s.env.Unset[name] = true
		}
	}
	own, _ := d.settings.Env(scope) // its errors are reported when the environment is used
	maps.Copy(s.env.Set, own)
	return s
}

// bareSession is for discovery, which looks into a stack file without reading its units. It has the first deployment's environment.
func bareSession(tree *source.Tree) *session {
	cfg, _ := config.Read(tree) // running the stack reports the errors
	name := append(cfg.Names(), envvars.Default)[0]
	return deployment{newReader(tree, cfg), cfg.Deployment(name)}.session(stack.Scope{Phase: stack.Planning, Offline: true})
}

func variablesOf(environ []string) map[string]string {
	env := map[string]string{}
	for _, pair := range environ {
		// Terrace's own settings include its key, which no repository may read.
		if name, value, ok := strings.Cut(pair, "="); ok && !slices.Contains([]string{"TERRACE_KEY", "TERRACE_STORE", "TERRACE_TOKEN"}, name) {
			env[name] = value
		}
	}
	return env
}

// setting returns the first of some environment variables that is set.
func (s *session) setting(names ...string) (value string) {
	for _, name := range names {
		s.trail.noteEnv(name)
		value = cmp.Or(value, s.env.Set[name])
	}
	return value
}

func (s *session) abs(name string) string { return path.Join(s.root, s.tree.Rooted(name)) }

func (s *session) name(abs string) string { return fspath.Relative(s.abs("."), abs) }

// holds reports whether an absolute path is at or below the snapshot's root.
func (s *session) holds(abs string) bool { return s.root == "/" || fspath.WithinSlash(s.root, abs) }

func splitPath(p string) []string { return strings.Split(p, "/") }

// trail is what has been looked at, by rooted path. Its methods accept nil.
type trail struct {
	read, sought, env map[string]bool
	// outside means that some place was not in the tree at all.
	outside bool
}

// note records a name of an overlay, as the files that it may be a copy of.
func (t *trail) note(tree *source.Tree, name string, read bool) {
	if t == nil {
		return
	}
	if t.read == nil {
		t.read, t.sought = map[string]bool{}, map[string]bool{}
	}
	for _, p := range tree.Sources(tree.Rooted(name)) {
		if fspath.WithinSlash("..", p) {
			t.outside = true
			continue
		}
		t.sought[p] = true
		if read {
			t.read[p] = true
		}
	}
}

func (t *trail) noteEnv(name string) {
	if t == nil {
		return
	}
	if t.env == nil {
		t.env = map[string]bool{}
	}
	t.env[name] = true
}

// evaluated is the result of one round, with the names that it looked at and whether it read each.
type evaluated struct {
	lang.Result
	looked map[string]bool
}

// round evaluates a request once. Equal requests share their result, since the tree follows from the stack files and their values.
func (s *session) round(tree *source.Tree, q lang.Request) lang.Result {
	done, _ := s.results.Get(keyOf(q), func() (evaluated, error) {
		looked := map[string]bool{}
		result := lang.Evaluate(func(l isolate.Lookup) isolate.Found {
			found := s.lookUp(tree, l)
			// A folder that is only looked for may be large, and says nothing by its content.
			looked[s.name(l.Path)] = looked[s.name(l.Path)] || found.File || l.Walk
			return found
		}, q)
		for _, p := range result.Marked {
			looked[s.name(p)] = true
		}
		return evaluated{result, looked}, nil
	})
	for name, read := range done.looked {
		s.trail.note(tree, name, read)
	}
	for name := range done.EnvRead {
		s.trail.noteEnv(name)
	}
	return done.Result
}

func (s *session) lookUp(tree *source.Tree, l isolate.Lookup) (found isolate.Found) {
	if !s.holds(l.Path) {
		return found
	}
	name := s.name(l.Path)
	_, found.File = tree.File(name)
	found.Folder = !found.File && tree.IsDir(name)
	if found.File && l.Content {
		var err error
		if found.Content, err = tree.ReadFile(name); err != nil {
			found.Failure = err.Error()
		}
	}
	if found.Folder && l.Walk {
		for _, below := range tree.Walk(name) {
			found.Below = append(found.Below, fspath.Relative(s.abs(name), s.abs(below)))
		}
	}
	return found
}

func keyOf(q lang.Request) source.Hash {
	key := fmt.Appendf(nil, "%q %q %s %d %t %v %q %v %t %t", q.File, q.Project, q.Command, q.Now.UnixNano(), q.UseMocks, q.Generator,
		q.Env.Set, q.Env.Unset, q.Env.Whole, q.Env.MayGrow)
	key = fmt.Appendf(key, "%t %v", q.HasUses, q.Uses)
	for _, name := range slices.Sorted(maps.Keys(q.Answers)) {
		key = fmt.Appendf(key, "%q %q %q", name, new(wire.Codec).Encode(q.Answers[name].Value.Value), q.Answers[name].Failure)
	}
	for _, dir := range slices.Sorted(maps.Keys(q.Values)) {
		key = fmt.Appendf(key, "%q %q", dir, new(wire.Codec).Encode(q.Values[dir].Value))
	}
	return source.HashOf(key)
}

// place turns a position of package lang into one in the user's files.
func (s *session) place(tree *source.Tree, at diag.Pos) diag.Pos {
	if at.File != "" {
		at.File = s.name(at.File)
	}
	return tree.Origin(at)
}

// located does the same for diagnostics, and shortens the absolute paths in their text.
func (s *session) located(tree *source.Tree, found diag.List) (diags diag.List) {
	top := strings.TrimSuffix(s.root, "/") + "/"
	shorten := strings.NewReplacer(s.abs(".")+"/", "", top, strings.TrimPrefix(s.tree.Name(".")+"/", "./"))
	for _, d := range found {
		if s.root != "/" {
			d.Detail = shorten.Replace(d.Detail)
		}
		diags = append(diags, d.At(s.place(tree, d.Pos)))
	}
	return diags
}
