package compose

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// driftDeployment sets a deployment up to be planned from the source of its last apply.
// The policies and approval settings are today's, as for a destroy.
func (cp *Composer) driftDeployment(ctx context.Context, r *run.Run, today *load.Source, d *run.Deployment) diag.List {
	d.Mode, d.Snapshot, d.Defined = stack.Normal, today.Manifest, d.Name
	rec, err := cp.store.Deployment(d.Name)
	if err != nil {
		return diag.From(err)
	}
	units, finished, err := history.AppliedUnits(cp.store, d.Name)
	if err != nil {
		return diag.From(err)
	}
	d.Base, d.Predecessors = rec.Applies, rec.Announced()
	if rec.Last.Snapshot == "" || len(units) == 0 {
		return cp.driftWithoutApply(ctx, r, today, d, rec)
	}
	src, dep, err := cp.loader.LastApplied(d.Name)
	if err != nil {
		return diag.From(err)
	}
	withheld := src.Tree.Snapshot.Withheld
	if slices.ContainsFunc(withheld, func(f source.IgnoredFile) bool { return f.Named }) && today.Stack.Deployment(d.Name) != nil {
		return cp.driftOfState(ctx, r, today, d)
	}
	finished = finished && !lastApplyFailed(rec) && !slices.ContainsFunc(withheld, func(f source.IgnoredFile) bool { return src.IsOwn(f.Path) })
	given, diags := givenForDrift(src, rec.Last.Given, r.Request.Given)
	d.Snapshot, d.Defined, d.From = src.Manifest, dep.Name, &run.LastApply{Run: rec.Last.Run, Given: given, Unfinished: !finished}
	if today.Stack.Deployment(d.Name) != nil {
		d.GateSnapshot = today.Manifest
	}
	settings, problems := cp.policy.TakeSettings(ctx, r, d)
	diags = append(diags, problems...)
	if settings == nil {
		return diags
	}
	// What was destroyed on purpose, or never reached, has not drifted and must not be created.
	var applied []addr.Component
	for _, u := range units {
		if _, known := src.Component(u.Component); known {
			applied = append(append(applied, u.Component.Block()), src.Upstream(u.Component)...)
		} else {
			diags = append(diags, diag.Warnf(u.String()+" is not checked for drift", "The configuration of the last apply has no component with that name. Apply the current configuration first."))
		}
	}
	d.Blocks = slices.DeleteFunc(src.Blocks(), func(b *run.Block) bool { return !slices.Contains(applied, b.Addr) })
	scans, missing := cp.policy.WillScan(settings)
	d.Scan.Missing = settings.Checkov.Enable && !scans && !missing.HasErrors()
	if scans {
		d.Scan.Status = run.Queued // never before the plans, since a finding must not hide drift
	}
	return append(diags, missing...)
}

// lastApplyFailed reports whether a deployment's last apply was interrupted or did not succeed.
func lastApplyFailed(rec store.DeploymentRecord) bool {
	if rec.Interrupted {
		return true
	}
	n := len(rec.Used)
	return n > 0 && rec.Used[n-1].Run == rec.Last.Run && !rec.Used[n-1].Status.Succeeded()
}

// driftWithoutApply handles a deployment that, by the store's records, was never applied or has been destroyed.
// It may still have a state, as after a state push.
func (cp *Composer) driftWithoutApply(ctx context.Context, r *run.Run, today *load.Source, d *run.Deployment, rec store.DeploymentRecord) diag.List {
	pushed, err := history.OccupiedWhere(cp.store, func(u addr.Unit) bool { return u.Deployment == d.Name })
	if err != nil {
		return diag.From(err)
	}
	if dep := today.Stack.Deployment(d.Name); dep != nil {
		units, _ := cp.eval.Units(today, dep)
		// A single unit with a backend may have a state there that the store does not know of. Only a plan can find it.
		outside := len(units) == 1 && (units[0].Backend != nil && rec.Last.Snapshot == "" || load.OwnBackend(today.Stack, dep, load.Offline(cp.opts.Given)) != nil)
		if len(pushed) > 0 || outside {
			return cp.driftOfState(ctx, r, today, d)
		}
		for _, u := range units {
			if err := cp.guard.Strays(addr.Unit{Deployment: d.Name, Component: u.Addr}, u.Strays); err != nil {
				return diag.From(err)
			}
		}
	}
	known, err := cp.store.Units()
	if err == nil && len(known) == 0 && today.Stack.Backends == nil && cp.guard.MayExistInAnotherClone(ctx) {
		err = diag.Errorf("This clone has no state to check",
			"Nothing was applied from here, and another clone may hold the state. Check for drift there, or keep the state in a backend.")
	}
	d.Status, d.Ended, d.Reason = run.NoChanges, run.Now(), "it has been destroyed, so nothing can drift"
	if rec.Last.Snapshot == "" {
		d.Reason = "it was never applied, so nothing can drift"
	}
	return diag.From(err)
}

// driftOfState sets a deployment up for a refresh-only plan of today's configuration, because its last source is not known.
func (cp *Composer) driftOfState(ctx context.Context, r *run.Run, today *load.Source, d *run.Deployment) diag.List {
	d.From, d.Blocks = &run.LastApply{Given: r.Request.Given, Unknown: true}, today.Blocks()
	_, diags := cp.policy.TakeSettings(ctx, r, d)
	return append(diags, cp.eval.Validate(today, today.Stack.Deployment(d.Name))...)
}

// givenForDrift returns the last apply's values, with the secrets that this command was given in place of the old ones.
// A secret may have been rotated since, or left out of the record. Any other --var is ignored, with a warning.
func givenForDrift(src *load.Source, last, today []stack.Given) (given []stack.Given, diags diag.List) {
	var secrets []stack.Given
	for _, g := range today {
		if src.IsSecret(g) {
			secrets = append(secrets, g)
		} else if g.Origin.Kind == stack.FromFlag && g.Origin.File == "" && g.Name != "" {
			diags = append(diags, diag.Warnf("A drift check leaves out --var "+g.Name, "It uses the values of the last apply. Only secrets can be given again."))
		}
	}
	given = slices.DeleteFunc(slices.Clone(last), func(g stack.Given) bool {
		return slices.ContainsFunc(secrets, func(s stack.Given) bool { return s.Name == g.Name })
	})
	return append(given, secrets...), diags
}
