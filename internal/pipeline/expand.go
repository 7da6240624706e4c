package pipeline

import (
	"context"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// expand is the step that turns a component block into its units.
func (v *driver) expand(ctx context.Context, r *run.Run, d *run.Deployment, block addr.Component) error {
	v.lightSlots <- struct{}{}
	units, deferred, err := v.instances(ctx, r, d, block)
	<-v.lightSlots
	if err == nil && d.From != nil {
		units, err = v.p.unitsForDrift(d, block, units)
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
	src, dep, err := v.p.Loader.Defined(d)
	if err != nil {
		return nil, "", err
	}
	current, err := v.p.Loader.Stored(r.Snapshot) // a drift check plans an earlier source
	if err != nil {
		return nil, "", err
	}
	if c, _ := current.Component(block); c.Excluded {
		return nil, "", nil
	}
	b, err := v.p.Eval.BasisOf(r, d, block, store.UnitRecord{})
	if err != nil {
		return nil, "", err
	}
	scope, err := v.p.Eval.Asking(ctx, src, addr.Unit{Deployment: d.Name, Component: block}, b, stack.Planning)
	if err != nil {
		return nil, "", err
	}
	expansion, diags := dep.Expand(block, scope)
	diags = eval.RedactorOf(scope).Diagnostics(diags).Only(diag.Error)
	if len(diags) > 0 {
		return nil, "", diags
	}
	stored, err := v.cacheOf(r).units()
	if err != nil {
		return nil, "", err
	}
	occupied, err := history.OccupiedAmong(v.p.Store, stored, func(u addr.Unit) bool { return u.Deployment == d.Name && u.Component.Block() == block })
	if err != nil {
		return nil, "", err
	}
	if expansion.Deferred != "" {
		return nil, expansion.Deferred + atRisk(occupied), nil
	}
	env, _ := dep.Env(scope) // its errors have stopped the run already
	oversight, err := v.p.Policy.OversightFingerprint(ctx, d)
	if err != nil {
		return nil, "", err
	}
	var edges map[addr.Component][]addr.Component
	for _, u := range expansion.Units {
		unit := &run.Unit{Addr: u.Addr, Dir: u.Module.Dir, Location: runner.LocationOf(u), Removal: u.Removal}
		if u.Removal != "" {
			if edges == nil {
				edges, err = v.p.Eval.Dependencies(src, d.Name)
				if err != nil {
					return nil, "", err
				}
			}
			if _, exists := edges[u.Addr]; !exists || d.Mode == stack.RefreshOnly {
				continue
			}
			unit.Dependents = eval.Dependents(edges, u.Addr)
			if same, err := v.p.Eval.ProvidersAsApplied(d.Name, u); err != nil {
				return nil, "", err
			} else if same {
				unit.Needed = edges[u.Addr]
			}
		}
		unit.Fingerprint, err = eval.Fingerprint(r, d, src, u, env)
		unit.Fingerprint.Oversight = oversight
		if err == nil && r.Request.Changed && !r.Request.Kind.FromLastApply() {
			err = v.skipIfUnchanged(ctx, r, d, unit, b)
		}
		if err == nil && len(r.Request.Targets) > 0 && r.Request.Selects(u.Addr) {
			var rec store.UnitRecord
			rec, err = v.p.Store.Unit(addr.Unit{Deployment: d.Name, Component: u.Addr})
			unit.Partial = rec.Success == nil || unit.Fingerprint.Files == "" || rec.Success.Fingerprint.Files != unit.Fingerprint.Files
		}
		if err != nil {
			return nil, "", err
		}
		units = append(units, unit)
	}
	for _, u := range occupied {
		if !slices.ContainsFunc(expansion.Units, func(have *stack.Unit) bool { return have.Addr == u.Component }) {
			i := slices.IndexFunc(src.Stack.Components, func(c stack.Component) bool { return c.Addr == block })
			diags = append(diags, history.OrphanedUnit(u).At(src.Stack.Components[i].Pos))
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
	return "; the run will stop there if it then drops any of " + diag.Names(names)
}

// unitCache holds records of the store, so that steps which start together query it once.
// Such steps share one copy of the run, which identifies the cache.
type unitCache struct {
	of          *run.Run
	units       func() ([]addr.Unit, error)
	deployments memo.Map[string, store.DeploymentRecord]
}

func (v *driver) cacheOf(r *run.Run) *unitCache {
	v.cacheMu.Lock()
	defer v.cacheMu.Unlock()
	if v.cache == nil || v.cache.of != r {
		v.cache = &unitCache{of: r, units: sync.OnceValues(v.p.Store.Units)}
	}
	return v.cache
}
