package pipeline

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/recovery"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// The engine applies a plan even if it has no changes, and so stores what it has refreshed, new dependencies and more.
// Terrace does that too, unless it can tell that the state would stay the same. Such a plan needs no approval.

// UpdateStates applies such plans for the deployments in which an earlier run found no changes, and brings r up to date.
// If it cannot start, that is only a warning, because no approved change is left undone.
func (p *Pipeline) UpdateStates(ctx context.Context, r *run.Run, only []string) (warnings diag.List, err error) {
	for _, d := range r.With(run.NoChanges) {
		if !d.StateDue() || len(only) > 0 && !slices.Contains(only, d.Name) {
			continue
		}
		if unfit := p.mayUpdate(ctx, r, d); unfit != nil {
			warnings = append(warnings, notUpdated(d.Name, unfit.Error()))
			continue
		}
		rec, err := p.Store.Deployment(d.Name)
		if err != nil {
			return warnings, err
		}
		if _, used := rec.UsedBy(r.ID); used {
			continue
		}
		if err := p.Recovery.Lock(ctx, store.RunLock, "run "+r.ID, d.Name); err != nil {
			return warnings, err
		}
		problems, err := p.driver(r.ID, Consent{}).updateEarlier(ctx, r, d)
		if err := errors.Join(err, problems.Err(), p.Records.Release(ctx), p.lease.Unlock()); err != nil {
			return warnings, err
		}
		warnings = append(warnings, problems...)
	}
	return warnings, nil
}

func (v *driver) updateEarlier(ctx context.Context, r *run.Run, d *run.Deployment) (diag.List, error) {
	reason, err := v.claimIfFresh(ctx, r, d)
	if err != nil {
		return nil, err
	}
	if reason != "" {
		return diag.List{notUpdated(d.Name, reason)}, nil
	}
	updated, problems, err := v.updateStates(ctx, r, d)
	if err != nil {
		return nil, err
	}
	*r = *updated
	return problems, history.RecordUnchanged(v.p.Store, r, r.Deployment(d.Name), v.p.opts.By)
}

func (p *Pipeline) mayUpdate(ctx context.Context, r *run.Run, d *run.Deployment) error {
	if r.NoChangesExpired(d, run.Now()) {
		return errors.New("the run has expired")
	}
	if err := refuseServerRun(r); err != nil {
		return err
	}
	only := []*run.Deployment{d}
	return errors.Join(p.checkSameSetup(ctx, r, only), p.syncRun(ctx, r, only).Err(), p.Guard.Transient(r, only, true).Only(diag.Error).Err())
}

func notUpdated(name, reason string) diag.Diagnostic {
	return diag.Warnf("The state of "+name+" was not updated",
		"The plan has no changes, but the engine would store what else is new, such as refreshed values or another encryption key. "+
			"Start a new run with: terrace apply\nCause: %s", reason)
}

// updateStates applies those of a deployment's plans that have no changes and may alter their state.
// It returns the run as it then stands, and what went wrong. An error means that a result could not be recorded.
func (v *driver) updateStates(ctx context.Context, r *run.Run, d *run.Deployment) (*run.Run, diag.List, error) {
	var group errgroup.Group
	problems := make([]diag.List, len(d.Units))
	for i, u := range d.Units {
		if !u.StateDue() {
			continue
		}
		v.lightSlots <- struct{}{}
		group.Go(func() (err error) {
			defer func() { <-v.lightSlots }()
			problems[i], err = v.updateState(ctx, r, d, u)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	r, err := v.p.Store.Run(r.ID)
	return r, slices.Concat(problems...), err
}

// updateState applies one unit's plan. Code that nobody has approved runs only under the identity that planned it.
// If that may be unable to write to the backend, the apply's identity stores the state, and runs no provider.
func (v *driver) updateState(ctx context.Context, r *run.Run, d *run.Deployment, u *run.Unit) (problems diag.List, err error) {
	name := addr.Unit{Deployment: d.Name, Component: u.Addr}
	step := &applying{p: v.p, r: r, d: d, u: u, name: name, purpose: spools.UpdateState, phase: stack.Planning}
	step.pushOnly = !d.Begun && u.Plan.OwnIdentity && u.Location != ""
	if d.Begun || step.pushOnly {
		step.phase = stack.Applying
	}
	err = step.end(ctx, step.withEngine(ctx), func(result run.ApplyResult) error {
		switch result.Status {
		case run.Applied:
		case run.Stale:
			problems, result.Diagnostics = diag.List{notUpdated(name.String(), run.StateChanged(name))}, nil
		default:
			problems = diag.List{diag.Errorf("The state of "+name.String()+" could not be updated", "No resource was changed. Run terrace apply again.")}
			problems, result.Diagnostics = append(result.Diagnostics.Only(diag.Error), problems...), result.Diagnostics.Only(diag.Warning)
		}
		_, err := v.update(func(tx *store.Stack, r *run.Run) error {
			current, err := tx.CurrentState(name)
			written := ""
			if base := step.result.Base; base != nil && current.Version > base.Version && current.Note == string(spools.UpdateState) {
				written = recovery.UpdateDetail(current)
			}
			r.UpdatedState(r.Deployment(d.Name), u.Addr, result, written, v.p.Actor())
			return err
		})
		return err
	})
	return problems, err
}
