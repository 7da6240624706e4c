package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

func (v *driver) expand(ctx context.Context, r *run.Run, d *run.Deployment, block addr.Component) error {
	v.expanding <- struct{}{}
	units, deferred, err := v.instances(ctx, r, d, block)
	<-v.expanding
	if err == nil && d.From != nil {
		units, err = v.standing(d, block, units)
	}
	return v.result(d.Name, func(_ *store.Stack, _ *run.Run, d *run.Deployment) error {
		own := make([]*run.Unit, len(units)) // the run changes them, and the transaction may be repeated
		for i, u := range units {
			own[i] = new(*u)
		}
		d.Expanded(block, own, deferred, diag.From(err))
		return nil
	})
}

// instances lists a block's units, and refuses to leave out any that has resources.
func (v *driver) instances(ctx context.Context, r *run.Run, d *run.Deployment, block addr.Component) (units []*run.Unit, deferred string, err error) {
	src, dep, err := v.defined(d)
	if err != nil {
		return nil, "", err
	}
	b, err := v.basisOf(r, d, block, store.UnitRecord{})
	if err != nil {
		return nil, "", err
	}
	scope, err := v.scope(src, d.Name, b, stack.Planning)
	if err != nil {
		return nil, "", err
	}
	expansion, diags := dep.Expand(block, scope)
	diags = redactorOf(scope).Diagnostics(diags).Only(diag.Error)
	if len(diags) > 0 {
		return nil, "", diags
	}
	stored, err := v.rosterOf(r).units()
	if err != nil {
		return nil, "", err
	}
	occupied, err := occupiedAmong(v.Store, stored, func(u addr.Unit) bool { return u.Deployment == d.Name && u.Component.Block() == block })
	if err != nil {
		return nil, "", err
	}
	if expansion.Deferred != "" {
		return nil, expansion.Deferred + atRisk(occupied), nil
	}
	env, _ := dep.Env(scope) // its faults have stopped the run already
	overseen, err := v.serverPolicies(ctx)
	if err != nil {
		return nil, "", err
	}
	var edges map[addr.Component][]addr.Component
	for _, u := range expansion.Units {
		unit := &run.Unit{Addr: u.Addr, Dir: u.Module.Dir, Location: locationOf(u), Removal: u.Removal}
		if u.Removal != "" {
			if edges == nil {
				edges, err = v.edges(src, d.Name)
				if err != nil {
					return nil, "", err
				}
			}
			if _, exists := edges[u.Addr]; !exists || d.Mode == stack.RefreshOnly {
				continue
			}
			unit.Dependents = dependents(edges, u.Addr)
			if same, err := v.providersAsApplied(d.Name, u); err != nil {
				return nil, "", err
			} else if same {
				unit.Needed = edges[u.Addr]
			}
		}
		unit.Fingerprint, err = fingerprint(r, d, src, u, env)
		unit.Fingerprint.Oversight = overseen.Fingerprint()
		if err == nil && r.Request.Changed && !r.Request.Kind.FromLastApply() {
			err = v.skipIfUnchanged(ctx, r, d, unit, b)
		}
		if err == nil && len(r.Request.Targets) > 0 && r.Request.Selects(u.Addr) {
			var rec store.UnitRecord
			rec, err = v.Store.Unit(addr.Unit{Deployment: d.Name, Component: u.Addr})
			unit.Partial = rec.Settled == nil || unit.Fingerprint.Files == "" || rec.Settled.Fingerprint.Files != unit.Fingerprint.Files
		}
		if err != nil {
			return nil, "", err
		}
		units = append(units, unit)
	}
	for _, u := range occupied {
		if !slices.ContainsFunc(expansion.Units, func(have *stack.Unit) bool { return have.Addr == u.Component }) {
			i := slices.IndexFunc(src.Stack.Components, func(c stack.Component) bool { return c.Addr == block })
			diags = append(diags, orphanedUnit(u).At(src.Stack.Components[i].Pos))
		}
	}
	return units, "", diags.Err()
}

// atRisk names the instances that a deferred block has now, since nobody can tell yet whether it will keep them.
func atRisk(units []addr.Unit) string {
	if len(units) == 0 {
		return ""
	}
	var names []string
	for _, u := range units {
		names = append(names, string(u.Component))
	}
	return "; the run will stop there if it then drops any of " + list(names)
}

// providersAsApplied reports whether a unit's providers are configured as at its last apply, whatever is pending upstream.
func (p *Pipeline) providersAsApplied(deployment string, u *stack.Unit) (bool, error) {
	rec, err := p.Store.Unit(addr.Unit{Deployment: deployment, Component: u.Addr})
	if err != nil || rec.Snapshot == "" {
		return false, err
	}
	applied, unreadable := source.JSON[unitValues](p.Store, rec.Values)
	now, unstorable := valuesOf(u)
	if err := errors.Join(unreadable, unstorable); err != nil {
		return false, err
	}
	differences, err := uncovered("provider", applied.Providers, now.Providers)
	return len(differences) == 0, err
}
