package pipeline

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// driftDeployment sets a deployment up to be planned from its last apply. As for a destroy, today's files judge it.
func (p *Pipeline) driftDeployment(ctx context.Context, r *run.Run, today *load.Source, d *run.Deployment) diag.List {
	d.Mode, d.Snapshot, d.Defined = stack.Normal, today.Manifest, d.Name
	rec, err := p.Store.Deployment(d.Name)
	if err != nil {
		return diag.From(err)
	}
	units, finished, err := history.AppliedUnits(p.Store, d.Name)
	if err != nil {
		return diag.From(err)
	}
	d.Base, d.Predecessors = rec.Applies, rec.Announced()
	if rec.Last.Snapshot == "" || len(units) == 0 {
		return p.driftWithoutApply(ctx, r, today, d, rec)
	}
	src, dep, err := p.Loader.LastApplied(d.Name)
	if err != nil {
		return diag.From(err)
	}
	withheld := src.Tree.Snapshot.Withheld
	if slices.ContainsFunc(withheld, func(f source.IgnoredFile) bool { return f.Named }) && today.Stack.Deployment(d.Name) != nil {
		return p.driftOfState(ctx, r, today, d)
	}
	finished = finished && !slices.ContainsFunc(withheld, func(f source.IgnoredFile) bool { return src.IsOwn(f.Path) })
	given, diags := givenForDrift(src, rec.Last.Given, r.Request.Given)
	if n := len(rec.Used); rec.Interrupted || n > 0 && !rec.Used[n-1].Status.Succeeded() && rec.Used[n-1].Run == rec.Last.Run {
		finished = false
	}
	d.Snapshot, d.Defined, d.From = src.Manifest, dep.Name, &run.LastApply{Run: rec.Last.Run, Given: given, Unfinished: !finished}
	if today.Stack.Deployment(d.Name) != nil {
		d.GateSnapshot = today.Manifest
	}
	judged, faults := p.Policy.TakeSettings(ctx, r, d)
	diags = append(diags, faults...)
	if judged == nil {
		return diags
	}
	// What was destroyed on purpose, or never reached, has not drifted and must not be created.
	var standing []addr.Component
	for _, u := range units {
		if _, known := src.Component(u.Component); known {
			standing = append(append(standing, u.Component.Block()), src.Upstream(u.Component)...)
		} else {
			diags = append(diags, diag.Warnf(u.String()+" is not checked for drift", "The files of the last apply do not have it by that name. Apply today's files first."))
		}
	}
	d.Blocks = slices.DeleteFunc(src.Blocks(), func(b *run.Block) bool { return !slices.Contains(standing, b.Addr) })
	scans, missing := p.Policy.WillScan(judged)
	d.Scan.Missing = judged.Checkov.Enable && !scans && !missing.HasErrors()
	if scans {
		d.Scan.Status = run.Queued // never first: a finding must not hide drift
	}
	return append(diags, missing...)
}

// driftWithoutApply deals with a deployment of which no standing apply is on record. It may have a state all the same.
func (p *Pipeline) driftWithoutApply(ctx context.Context, r *run.Run, today *load.Source, d *run.Deployment, rec store.DeploymentRecord) diag.List {
	pushed, err := history.OccupiedWhere(p.Store, func(u addr.Unit) bool { return u.Deployment == d.Name })
	if err != nil {
		return diag.From(err)
	}
	if dep := today.Stack.Deployment(d.Name); dep != nil {
		units, _ := p.Eval.Deployment(today, dep, false)
		// With one unit, the plan finds a state that the record does not know, or one that was left elsewhere.
		outside := len(units) == 1 && (units[0].Backend != nil && rec.Last.Snapshot == "" || load.OwnBackend(today.Stack, dep, load.Offline(p.opts.Given)) != nil)
		if len(pushed) > 0 || outside {
			return p.driftOfState(ctx, r, today, d)
		}
		for _, u := range units {
			if err := p.Guard.Strays(addr.Unit{Deployment: d.Name, Component: u.Addr}, u.Strays); err != nil {
				return diag.From(err)
			}
		}
	}
	known, err := p.Store.Units()
	if err == nil && len(known) == 0 && today.Stack.Backends == nil && p.Guard.MayExistInAnotherClone(ctx) {
		err = diag.Errorf("This clone has no state to check",
			"Nothing was applied from here, and another clone may hold the state. Check for drift there, or keep the state in a backend.")
	}
	d.Status, d.Ended, d.Reason = run.NoChanges, run.Now(), "it has been destroyed, so nothing can drift"
	if rec.Last.Snapshot == "" {
		d.Reason = "it was never applied, so nothing can drift"
	}
	return diag.From(err)
}

// driftOfState sets a deployment up to have its state compared with the real world, by way of today's files.
func (p *Pipeline) driftOfState(ctx context.Context, r *run.Run, today *load.Source, d *run.Deployment) diag.List {
	d.From, d.Blocks = &run.LastApply{Given: r.Request.Given, Unknown: true}, today.Blocks()
	_, diags := p.Policy.TakeSettings(ctx, r, d)
	_, faults := p.Eval.Deployment(today, today.Stack.Deployment(d.Name), true)
	return append(diags, faults...)
}

// givenForDrift returns the last apply's values with today's secrets, which may have been replaced or left off the record.
func givenForDrift(src *load.Source, last, today []stack.Given) (given []stack.Given, diags diag.List) {
	var secrets []stack.Given
	for _, g := range today {
		if src.IsSecret(g) {
			secrets = append(secrets, g)
		} else if g.Origin.Kind == stack.FromFlag && g.Origin.File == "" && g.Name != "" {
			diags = append(diags, diag.Warnf("A drift check leaves out --var "+g.Name, "It uses the values of the last apply. Only secrets are taken afresh."))
		}
	}
	given = slices.DeleteFunc(slices.Clone(last), func(g stack.Given) bool {
		return slices.ContainsFunc(secrets, func(s stack.Given) bool { return s.Name == g.Name })
	})
	return append(given, secrets...), diags
}

// standing fits a block's units to a drift run. It leaves out instances that have no apply behind them,
// unless another block needs them or a correction upstream may be what brings them.
func (p *Pipeline) standing(d *run.Deployment, block addr.Component, units []*run.Unit) (kept []*run.Unit, err error) {
	upstream := d.Upstream(block)
	all := slices.ContainsFunc(d.Blocks, func(b *run.Block) bool { return slices.Contains(b.Needs, block) }) ||
		slices.ContainsFunc(d.Units, func(u *run.Unit) bool { return u.Status != run.NoChanges && slices.Contains(upstream, u.Addr.Block()) })
	for _, u := range units {
		rec, err := p.Store.Unit(addr.Unit{Deployment: d.Name, Component: u.Addr})
		if err != nil {
			return nil, err
		}
		if rec.Moved != nil {
			u.Location = rec.Moved.Location
		}
		if u.Removal == "" && (all || rec.Snapshot != "" || d.From.Unknown) {
			kept = append(kept, u)
		}
	}
	return kept, nil
}

// noteDrift names what a drift run's plan found. The values count only under a key of the store's.
func (s *planning) noteDrift(plan *change.Plan) error {
	if s.d.From == nil {
		return nil
	}
	found := plan.Drift()
	if s.Plan.StateOnly {
		found = plan.Differences()
	}
	if len(found) == 0 {
		return nil
	}
	key, err := s.p.Store.Key("drift", func() ([]byte, error) { return []byte(rand.Text()), nil })
	if err != nil {
		return err
	}
	seal := hmac.New(sha256.New, key)
	for _, f := range found {
		s.Plan.Drift = append(s.Plan.Drift, run.Drifted{Component: s.u.Addr, Address: f.Address, Kind: f.Kind, Attributes: f.Attributes})
		_, _ = fmt.Fprintf(seal, "%q %s %q\n", f.Address, f.Kind, f.Found)
	}
	s.Plan.DriftSeal = hex.EncodeToString(seal.Sum(nil))
	return nil
}
