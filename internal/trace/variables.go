// Package trace follows a stack's variables back to the files, secrets and commits that set them.
package trace

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source/githistory"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
	"github.com/terrace/terrace/internal/vars"
)

// Variables answers questions about a stack's values. It needs no engine, and a store only for its secrets.
type Variables struct {
	vars.Tracer
	src     *load.Source
	given   []stack.Given
	secrets []store.Secret
	// store and published are nil if there is no store.
	store     *store.Stack
	published func(stackName string) (map[string]cty.Value, error)
}

// New looks at the values of the stack in a folder, with the store's secrets.
func New(src *load.Source, dir string, given []stack.Given, k *store.Stack, ev *eval.Evaluator) (v *Variables, err error) {
	v = Offline(src, dir, given)
	v.store, v.published = k, ev.Published
	v.secrets, err = ev.GrantedSecrets(src)
	return v, err
}

// Offline looks at the values of the stack in a folder, with no store.
func Offline(s *load.Source, dir string, given []stack.Given) *Variables {
	v := &Variables{src: s, given: given}
	v.Tracer = vars.Tracer{Dir: dir, Tree: s.Tree, SetBy: v.setBy}
	return v
}

func (v *Variables) scope(deployment string) stack.Scope {
	scope := load.Offline(v.given)
	for _, s := range v.secrets {
		if s.Deployment == "" || s.Deployment == deployment {
			scope.Secrets = append(scope.Secrets, stack.Secret{Name: s.Name, Value: s.Value, Env: s.Env, Varset: s.Varset})
		}
	}
	return scope
}

// Of returns a deployment's effective values. Their Inputs are nil if a file of values cannot be read.
func (v *Variables) Of(deployment string) (vars.Values, diag.List) {
	dep, scope := v.src.Stack.Deployment(deployment), v.scope(deployment)
	scope.Upstream = v.published
	values, diags := valuesIn(v.src, dep, scope)
	// A module may take as sensitive what the stack does not.
	values.Secrets = eval.RedactorOf(scope)
	units, _ := v.src.ExpandAll(dep, scope)
	for _, u := range units {
		value.HideIn(u, values.Secrets)
	}
	return values, values.Secrets.Diagnostics(diags)
}

func valuesIn(s *load.Source, dep *stack.Deployment, scope stack.Scope) (vars.Values, diag.List) {
	inputs, diags := dep.Inputs(scope)
	return vars.Values{Deployment: dep.Name, Declared: s.Stack.Variables, Inputs: inputs}, diags
}

// setBy names whoever stored the strongest secret that can give a variable its value.
func (v *Variables) setBy(deployment, varset, name string) run.Authorship {
	for _, want := range []store.SecretName{{Name: name}, {Name: "TF_VAR_" + name, Env: true}, {Name: name, Env: true}} {
		for _, s := range slices.Backward(v.secrets) {
			if s.Name == want.Name && s.Env == want.Env && s.Varset == varset && (s.Deployment == "" || s.Deployment == deployment) {
				return run.Authorship{Author: s.By, Date: s.At.Format(time.RFC3339)}
			}
		}
	}
	return run.Authorship{Note: run.NoteNoStoredSecret}
}

// Check finds the faults in the values of some deployments. Unlike Source.Check it has seen all that can
// supply a value, so it takes a doubt for a fault.
func (v *Variables) Check(ctx context.Context, names []string) diag.List {
	diags := slices.Clone(v.src.Warnings)
	for _, name := range names {
		scope := v.scope(name)
		dep := v.src.Stack.Deployment(name)
		_, faults := v.src.ExpandAll(dep, scope)
		_, unused := dep.Inputs(scope) // those that no component reads
		diags = append(diags, eval.RedactorOf(scope).Diagnostics(append(faults, unused...))...)
	}
	return append(vars.Strictly(diags), v.compare(ctx, names, diag.Error)...).Unique()
}

// compare looks for gaps between the deployments, and for secrets in git.
func (v *Variables) compare(ctx context.Context, names []string, severity diag.Severity) diag.List {
	var (
		all   []vars.Values
		diags diag.List
	)
	for _, dep := range v.src.Stack.Deployments {
		values, _ := valuesIn(v.src, dep, v.scope(dep.Name))
		all = append(all, values)
	}
	for i, dep := range v.src.Stack.Deployments {
		if slices.Contains(names, dep.Name) {
			written, _ := valuesIn(v.src, dep, load.Offline(slices.DeleteFunc(slices.Clone(v.given), func(g stack.Given) bool { return g.Origin.File == "" })))
			diags = slices.Concat(diags, vars.Gaps(dep, all[i], all, severity), vars.Exposed(ctx, v.Dir, written, severity))
		}
	}
	return diags
}

// CheckVariables warns of what only vars check can be sure is a fault, since a value may yet come from elsewhere.
func CheckVariables(ctx context.Context, s *load.Source, dir string, names []string, given []stack.Given) diag.List {
	return Offline(s, dir, given).compare(ctx, names, diag.Warning)
}

// History returns the changes to a variable in each of the deployments, newest first, and what it cannot know.
// Those of its secret in the store are among them.
func (v *Variables) History(ctx context.Context, deployments []string, name string) (map[string][]run.VariableChange, diag.List) {
	changes := map[string][]run.VariableChange{}
	history, err := v.history(ctx, "")
	diags := diag.From(err)
	var past *vars.Past
	if history != nil {
		defer history.Close()
		past = vars.NewPast(history, v.src.ReadVersion, name)
	} else if err == nil {
		diags = append(diags, diag.Warnf("The history of the files is not known", "The stack is not in a git repository, or that has no commit yet."))
	}
	for _, deployment := range deployments {
		var log []run.VariableChange
		if past != nil {
			log, err = past.Log(ctx, v.src.Stack, deployment, name, 0)
			diags = append(diags, diag.From(err)...)
		}
		values, _ := v.Of(deployment)
		for i, c := range log {
			if values.Display(name).Sensitive || values.Secrets.Contains(string(c.Value)) || values.Secrets.Contains(string(c.Before.Value)) {
				log[i].Before, log[i].Display = c.Before.Hidden(), c.Hidden()
			}
		}
		stored, err := v.secretChanges(deployment, name, values.Inputs[name])
		changes[deployment], diags = interleave(log, stored), append(diags, diag.From(err)...)
	}
	return changes, diags.Unique()
}

// Explain traces some variables. To take an item out of a value, or to change what it is computed from,
// leaves no line to blame, so history is asked too.
func (v *Variables) Explain(ctx context.Context, values vars.Values, names ...string) (map[string]run.Variable, diag.List) {
	traced := map[string]run.Variable{}
	var doubtful []string
	for _, name := range names {
		traced[name] = v.Trace(ctx, values, name)
		from, text := traced[name].Source, values.Text(name)
		written := from.File != "" && from.Kind != stack.FromFlag && from.Note != run.NoteUncommitted
		long := strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") || strings.Contains(text, `\n`)
		if written && (long || v.src.Stack.Computed && from.Kind != stack.FromDefault) {
			doubtful = append(doubtful, name)
		}
	}
	if len(doubtful) == 0 {
		return traced, nil
	}
	unsure := func(err error) diag.List {
		if err == nil {
			return nil
		}
		return diag.List{diag.Warnf("Cannot tell whether a later commit changed part of a value", "%v", err)}
	}
	history, err := v.history(ctx, "")
	if history == nil {
		return traced, unsure(err)
	}
	defer history.Close()
	past := vars.NewPast(history, v.src.ReadVersion, doubtful...)
	for _, name := range doubtful {
		edit, err := past.LastEdit(ctx, v.src.Stack, values.Deployment, name)
		if err != nil {
			return traced, unsure(err)
		}
		if len(edit) == 0 {
			continue
		}
		one := traced[name]
		_, kept := v.Tree.File(edit[0].File)
		there := edit[0].File == one.Source.File || !kept && edit[0].Kind == one.Source.Kind // the file may have been renamed since
		if there && (edit[0].Commit == "" || edit[0].Date >= one.Source.Date) {
			one.Source.Authorship = edit[0].Authorship
			traced[name] = one
		}
	}
	return traced, nil
}

// history is nil outside git.
func (v *Variables) history(ctx context.Context, since string) (*githistory.History, error) {
	head := v.Tree.Snapshot.Commit.ID
	if head == "" {
		return nil, nil //nolint:nilnil // no repository is not a fault
	}
	return githistory.Open(ctx, v.Dir, head, since)
}

// secretChanges reads from the audit record who set and removed a variable's secret, newest first.
func (v *Variables) secretChanges(deployment, name string, input stack.Input) ([]run.VariableChange, error) {
	if v.store == nil {
		return nil, nil
	}
	givesValue := func(c run.SecretChange) bool {
		if c.Varset != "" {
			return c.Varset == input.Varset && c.Name == input.Key
		}
		return !c.Env && c.Name == name || c.Env && c.Name == "TF_VAR_"+name
	}
	events, err := v.store.Events(time.Time{}, time.Time{})
	var changes []run.VariableChange
	for _, e := range slices.Backward(events) {
		if e.Action == run.ActionSecret && (e.Deployment == "" || e.Deployment == deployment) && givesValue(e.Secret) {
			changes = append(changes, run.VariableChange{
				Name: name, Before: run.Display{Sensitive: true}, Display: run.Display{Sensitive: true, Unset: e.Secret.Removed},
				Origin: stack.Origin{Kind: stack.FromSecret}, Authorship: run.Authorship{Author: e.By, Date: e.At.UTC().Format(time.RFC3339)},
			})
		}
	}
	return changes, err
}

// interleave merges by date, but keeps the commits in the order of their ancestry.
func interleave(commits, stored []run.VariableChange) []run.VariableChange {
	all := []run.VariableChange{}
	for _, c := range commits {
		for len(stored) > 0 && c.Note != run.NoteUncommitted && stored[0].Date >= c.Date {
			all, stored = append(all, stored[0]), stored[1:]
		}
		all = append(all, c)
	}
	return append(all, stored...)
}
