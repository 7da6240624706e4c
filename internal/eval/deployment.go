package eval

import (
	"errors"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

// Units evaluates a deployment's units as far as that is possible before any component's outputs are known.
// It accepts a required variable that has no value.
func (ev *Evaluator) Units(src *load.Source, dep *stack.Deployment) ([]*stack.Unit, diag.List) {
	scope, err := ev.scopeBeforePlan(src, dep)
	if err != nil {
		return nil, diag.From(err)
	}
	units, diags := src.ExpandAll(dep, scope)
	return units, RedactorOf(scope).Diagnostics(diags)
}

// Validate returns the problems that can be found in a deployment before an engine starts:
// those that Units reports, and each required variable that has no value.
func (ev *Evaluator) Validate(src *load.Source, dep *stack.Deployment) diag.List {
	scope, err := ev.scopeBeforePlan(src, dep)
	if err != nil {
		return diag.From(err)
	}
	units, diags := src.ExpandAll(dep, scope)
	for _, u := range units {
		if u.Removal == "" {
			diags = append(diags, ev.MissingInputs(dep.Name, u)...)
		}
	}
	return RedactorOf(scope).Diagnostics(diags)
}

// scopeBeforePlan has this command's values and the stored secrets, but no component's outputs.
func (ev *Evaluator) scopeBeforePlan(src *load.Source, dep *stack.Deployment) (stack.Scope, error) {
	scope, err := ev.Scope(src, dep.Name, Basis{Origin: store.Origin{At: run.Now()}}, stack.Planning)
	scope.Given = ev.opts.Given
	return scope, err
}

// Components lists a deployment's instances: those in the files, as far as its states tell, and those with a history.
func (ev *Evaluator) Components(src *load.Source, deployment string) (inFiles, all []addr.Component, err error) {
	if dep := src.Stack.Deployment(deployment); dep != nil {
		b, err := ev.BasisFromFiles(src, addr.Unit{Deployment: deployment})
		if err != nil {
			return nil, nil, err
		}
		scope, err := ev.Scope(src, deployment, b, stack.Planning)
		if err != nil {
			return nil, nil, err
		}
		units, _ := src.ExpandAll(dep, scope) // a fault shows when the unit is used
		for _, u := range units {
			inFiles = append(inFiles, u.Addr)
		}
	}
	stored, err := ev.store.Units()
	all = slices.Clone(inFiles)
	for _, u := range stored {
		if u.Deployment == deployment && !slices.Contains(all, u.Component) {
			all = append(all, u.Component)
		}
	}
	return inFiles, all, err
}

// FindUnit finds the unit that the user means. The component may be left out if the deployment has only one.
func (ev *Evaluator) FindUnit(src *load.Source, deployment string, c addr.Component) (addr.Unit, error) {
	inFiles, all, err := ev.Components(src, deployment)
	if err != nil {
		return addr.Unit{}, err
	}
	c = addr.Component(strings.TrimPrefix(string(c), "component."))
	var names []string
	for _, have := range all {
		names = append(names, string(have))
	}
	// A keyed instance may be one whose for_each cannot be known yet.
	keyed := c != c.Block() && !slices.ContainsFunc(inFiles, func(have addr.Component) bool { return have.Block() == c.Block() }) &&
		slices.ContainsFunc(src.Stack.Components, func(have stack.Component) bool { return have.Addr == c.Block() })
	switch {
	case c == "" && len(all) == 1:
		c = all[0]
	case c == "":
		err = diag.Errorf("Say which component", "Add -c with one of: %s.", diag.Names(names))
	case !slices.Contains(all, c) && !keyed:
		err = load.NoSuchComponent(c, names)
	}
	return addr.Unit{Deployment: deployment, Component: c}, err
}

// Current evaluates a unit from the files, or as it was last applied if they no longer have it.
func (ev *Evaluator) Current(src *load.Source, u addr.Unit, phase stack.Phase) (*Unit, error) {
	inFiles, _, err := ev.Components(src, u.Deployment)
	if err != nil {
		return nil, err
	}
	rec, err := ev.store.Unit(u)
	if err != nil {
		return nil, err
	}
	b := Basis{Origin: rec.Origin, Upstream: rec.Upstream}
	if rec.Snapshot == "" || slices.Contains(inFiles, u.Component) {
		b, err = ev.BasisFromFiles(src, u)
		if err != nil {
			return nil, err
		}
	}
	if rec.Snapshot == "" {
		b.Partial, err = ev.unfinished(u.Deployment, b)
		if err != nil {
			return nil, err
		}
	}
	t, err := ev.Evaluate(u, b, "", phase)
	if err != nil || t.Removal == "" && b.Snapshot == src.Manifest && len(ev.MissingInputs(u.Deployment, t.Unit)) == 0 {
		return t, err
	}
	return t, t.RestoreInputs(ev.store, rec.Values, func(stack.Input) bool { return true })
}

// WorkspaceRead returns a unit's workspace if its module reads that and it is not the engine's default; otherwise "".
func (ev *Evaluator) WorkspaceRead(src *load.Source, u addr.Unit) string {
	t, err := ev.Current(src, u, stack.Planning)
	if err != nil || t.Workspace == "default" {
		return ""
	}
	for _, name := range t.Source.Tree.Walk(t.Module.Dir) {
		if source.IsConfig(name) {
			if text, _ := t.Source.Tree.ReadText(name); strings.Contains(string(text), "terraform.workspace") {
				return t.Workspace
			}
		}
	}
	return ""
}

// Dependencies returns, for each unit that a deployment has in the real world, the blocks that it needed at its
// last apply. For a unit whose state was only pushed, the files say.
func (ev *Evaluator) Dependencies(src *load.Source, deployment string) (map[addr.Component][]addr.Component, error) {
	units, err := ev.store.Units()
	if err != nil {
		return nil, err
	}
	edges := map[addr.Component][]addr.Component{}
	for _, u := range units {
		if u.Deployment != deployment {
			continue
		}
		rec, err := ev.store.Unit(u)
		if err != nil {
			return nil, err
		}
		state, err := ev.store.CurrentState(u)
		if err != nil {
			return nil, err
		}
		if rec.Snapshot != "" {
			edges[u.Component] = rec.Needs
		} else if state.Resources > 0 {
			edges[u.Component] = src.Upstream(u.Component)
		}
	}
	return edges, nil
}

// Dependents returns the blocks that needed a unit at their last apply.
func Dependents(edges map[addr.Component][]addr.Component, of addr.Component) []addr.Component {
	var blocks []addr.Component
	for c, needs := range edges {
		if c.Block() != of.Block() && slices.Contains(needs, of.Block()) {
			blocks = append(blocks, c.Block())
		}
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}

// ProvidersAsApplied reports whether a unit's providers are configured as at its last apply, whatever is pending upstream.
func (ev *Evaluator) ProvidersAsApplied(deployment string, u *stack.Unit) (bool, error) {
	rec, err := ev.store.Unit(addr.Unit{Deployment: deployment, Component: u.Addr})
	if err != nil || rec.Snapshot == "" {
		return false, err
	}
	applied, unreadable := source.JSON[value.Unit](ev.store, rec.Values)
	now, unstorable := value.OfUnit(u)
	if err := errors.Join(unreadable, unstorable); err != nil {
		return false, err
	}
	differences, err := value.Uncovered("provider", applied.Providers, now.Providers)
	return len(differences) == 0, err
}
