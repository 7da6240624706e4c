package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Components lists a deployment's instances: those in the files, as far as its states tell, and those with a history.
func (p *Pipeline) Components(src *Source, deployment string) (inFiles, all []addr.Component, err error) {
	if dep := src.Stack.Deployment(deployment); dep != nil {
		b, err := p.fromFiles(src, addr.Unit{Deployment: deployment})
		if err != nil {
			return nil, nil, err
		}
		scope, err := p.scope(src, deployment, b, stack.Planning)
		if err != nil {
			return nil, nil, err
		}
		units, _ := src.expandAll(dep, scope) // a fault shows when the unit is used
		for _, u := range units {
			inFiles = append(inFiles, u.Addr)
		}
	}
	stored, err := p.Store.Units()
	all = slices.Clone(inFiles)
	for _, u := range stored {
		if u.Deployment == deployment && !slices.Contains(all, u.Component) {
			all = append(all, u.Component)
		}
	}
	return inFiles, all, err
}

// Unit finds the unit that the user means. The component may be left out if the deployment has only one.
func (p *Pipeline) Unit(src *Source, deployment string, c addr.Component) (addr.Unit, error) {
	inFiles, all, err := p.Components(src, deployment)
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
		err = diag.Errorf("Say which component", "Add -c with one of: %s.", list(names))
	case !slices.Contains(all, c) && !keyed:
		err = noSuchComponent(c, names)
	}
	return addr.Unit{Deployment: deployment, Component: c}, err
}

func (p *Pipeline) fromFiles(src *Source, u addr.Unit) (b basis, err error) {
	b.Origin = p.originOf(src, u)
	if len(src.Stack.Documents) > 0 { // such a stack cannot be evaluated without them
		rec, err := p.Store.Deployment(u.Deployment)
		if err != nil {
			return b, err
		}
		b.Given = slices.Concat(rec.Last.Given, b.Given)
	}
	b.upstream, err = p.appliedOutputs(u.Deployment)
	return b, err
}

// current evaluates a unit from the files, or as it was last applied if they no longer have it.
func (p *Pipeline) current(src *Source, u addr.Unit, phase stack.Phase) (*target, error) {
	inFiles, _, err := p.Components(src, u.Deployment)
	if err != nil {
		return nil, err
	}
	rec, err := p.Store.Unit(u)
	if err != nil {
		return nil, err
	}
	b := basis{Origin: rec.Origin, upstream: rec.Upstream}
	if rec.Snapshot == "" || slices.Contains(inFiles, u.Component) {
		b, err = p.fromFiles(src, u)
		if err != nil {
			return nil, err
		}
	}
	if rec.Snapshot == "" {
		b.partial, err = p.unfinished(u.Deployment, b)
		if err != nil {
			return nil, err
		}
	}
	t, err := p.evaluate(u, b, "", phase)
	if err != nil || t.Removal == "" && b.Snapshot == src.manifest && len(p.missingInputs(u.Deployment, t.Unit)) == 0 {
		return t, err
	}
	return t, t.restore(p.Store, rec.Values, func(stack.Input) bool { return true })
}

// unfinished lists the units of a basis whose last apply failed or was targeted.
func (p *Pipeline) unfinished(deployment string, b basis) (units []addr.Component, err error) {
	for c := range b.upstream {
		rec, err := p.Store.Unit(addr.Unit{Deployment: deployment, Component: c})
		if err != nil {
			return nil, err
		}
		if rec.Snapshot != "" && rec.Settled == nil {
			units = append(units, c)
		}
	}
	return units, nil
}

// withSession prepares a unit's folder for engine commands outside a run.
func (p *Pipeline) withSession(ctx context.Context, src *Source, t *target, o sessionOptions, use func(*session) error) (err error) {
	o.bin, err = p.engineFor(ctx, src)
	if err != nil {
		return err
	}
	return p.withSessionOf(ctx, t, o, use)
}

// withSessionOf is withSession for options that name the engine.
func (p *Pipeline) withSessionOf(ctx context.Context, t *target, o sessionOptions, use func(*session) error) error {
	rec, err := p.Store.Unit(t.name)
	if err != nil {
		return err
	}
	kept, err := p.keptFor(ctx, t, rec, o.attached)
	if err != nil {
		return err
	}
	o.kept, o.outputs = append(kept.Files, o.kept...), rec.SensitiveOutputs
	s, err := p.open(ctx, t, o)
	if err != nil {
		return err
	}
	err = s.init(ctx, engine.InitOptions{})
	if err == nil {
		err = use(s)
	}
	return t.hide.Diagnostics(diag.From(errors.Join(err, s.close()))).Err()
}

// WorkspaceRead returns a unit's workspace if its module reads that and it is not the engine's default; otherwise "".
func (p *Pipeline) WorkspaceRead(src *Source, u addr.Unit) string {
	t, err := p.current(src, u, stack.Planning)
	if err != nil || t.Workspace == "default" {
		return ""
	}
	for _, name := range t.src.Tree.Walk(t.Module.Dir) {
		if source.IsConfig(name) {
			if text, _ := t.src.Tree.ReadText(name); strings.Contains(string(text), "terraform.workspace") {
				return t.Workspace
			}
		}
	}
	return ""
}
