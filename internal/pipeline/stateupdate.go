package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/planfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// The engine applies a plan even if it has no changes, and so stores what it has refreshed, new dependencies and more.
// Terrace does that too, unless it can tell that the state would stay the same. Such a plan needs no approval.

const noteUpdate = "apply with no changes"

// stateLeftBy returns the state that a saved plan with no changes makes of another, if the file tells.
func stateLeftBy(file []byte, from stateFile) (left stateFile, known bool) {
	raw, known := planfile.State(file, from.Lineage, from.Serial+1)
	if !known {
		return stateFile{}, false
	}
	left, err := parseState(raw)
	return left, err == nil
}

// altersState reports whether applying a plan with no changes may write the state. Left is zero if it is not known.
func (s *planning) altersState(session *session, from, left stateFile) bool {
	switch q := s.r.Request; {
	case !q.Kind.Advances() || s.u.Preview:
		return false
	case s.mode() == stack.Destroy || s.u.Removal != "":
		return len(from.Addresses()) > 0
	}
	return !change.SameState(from.raw, left.raw) || session.encryption().Fallback
}

// UpdateStates is updateStates for the deployments in which an earlier run found no changes. It brings r up to date.
// What keeps it from starting is a warning, since nothing that anyone has approved is left undone.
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
		if err := p.lock(ctx, "run "+r.ID, d.Name); err != nil {
			return warnings, err
		}
		problems, err := p.driver(r.ID, Consent{}).updateEarlier(ctx, r, d)
		if err := errors.Join(err, problems.Err(), p.Release(ctx), p.lease.Unlock()); err != nil {
			return warnings, err
		}
		warnings = append(warnings, problems...)
	}
	return warnings, nil
}

func (v *driver) updateEarlier(ctx context.Context, r *run.Run, d *run.Deployment) (diag.List, error) {
	reason, err := v.claimFresh(ctx, r, d)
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
	return problems, v.rememberUnchanged(r, r.Deployment(d.Name))
}

// claimFresh does for a deployment that needs no approval what begin does for one that has it.
// It returns the reason why its plans are stale, or "".
func (v *driver) claimFresh(ctx context.Context, r *run.Run, d *run.Deployment) (string, error) {
	if d.Begun {
		return "", nil
	}
	err := v.claimRecord(ctx, d.Name, r.ID, "run "+r.ID, func() (bool, error) {
		reason, err := staleness(v.Store, r, d)
		return reason == "", err
	})
	if err != nil {
		return "", err
	}
	return staleness(v.Store, r, d)
}

func (p *Pipeline) mayUpdate(ctx context.Context, r *run.Run, d *run.Deployment) error {
	if r.Outlived(d, now()) {
		return errors.New("the run has expired")
	}
	if err := servedElsewhere(r); err != nil {
		return err
	}
	only := []*run.Deployment{d}
	return errors.Join(p.fitsHere(ctx, r, only), p.syncRun(ctx, r, only).Err(), p.checkTransient(r, only, true).Only(diag.Error).Err())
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
		v.expanding <- struct{}{}
		group.Go(func() (err error) {
			defer func() { <-v.expanding }()
			problems[i], err = v.updateState(ctx, r, d, u)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	r, err := v.Store.Run(r.ID)
	return r, slices.Concat(problems...), err
}

// updateState applies one unit's plan. Code that nobody has approved runs only under the identity that planned it.
// If that may be unable to write to the backend, the apply's identity stores the state, and runs no provider.
func (v *driver) updateState(ctx context.Context, r *run.Run, d *run.Deployment, u *run.Unit) (problems diag.List, err error) {
	name := addr.Unit{Deployment: d.Name, Component: u.Addr}
	step := &applying{driver: v, r: r, d: d, u: u, name: name, note: noteUpdate, phase: stack.Planning}
	step.pushes = !d.Begun && u.Plan.OwnIdentity && u.Location != ""
	if d.Begun || step.pushes {
		step.phase = stack.Applying
	}
	err = step.end(ctx, step.withEngine(ctx), func() error {
		result := step.ApplyResult
		switch result.Status {
		case run.Applied:
		case run.Stale:
			problems, result.Diagnostics = diag.List{notUpdated(name.String(), stateChanged(name))}, nil
		default:
			problems = diag.List{diag.Errorf("The state of "+name.String()+" could not be updated", "No resource was changed. Run terrace apply again.")}
			problems, result.Diagnostics = append(result.Diagnostics.Only(diag.Error), problems...), result.Diagnostics.Only(diag.Warning)
		}
		_, err := v.update(func(tx *store.Stack, r *run.Run) error {
			current, err := tx.CurrentState(name)
			written := ""
			if step.session != nil && current.Note == noteUpdate && current.Version > step.session.base.Version {
				written = updatedAs(current)
			}
			r.UpdatedState(r.Deployment(d.Name), u.Addr, result, written, v.actor())
			return err
		})
		return err
	})
	return problems, err
}

func updatedAs(v store.StateVersion) string {
	return fmt.Sprintf("%s, as version %d", noteUpdate, v.Version)
}

// pushState stores in the backend what applying the plan would.
func (s *applying) pushState(ctx context.Context, rec store.UnitRecord, file []byte, current stateFile) error {
	session := s.session
	if len(current.raw) == 0 {
		current.Lineage = strings.ToLower(rand.Text())
	}
	next, known := stateLeftBy(file, current)
	if !known || change.SameState(current.raw, next.raw) {
		next = current // the engine writes this only if it was read with a fallback
	}
	if len(next.raw) > 0 {
		if err := session.check(session.PushNewerState(ctx, next.raw)); err != nil {
			return err
		}
		pushed, err := session.pull(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		if err := keepCopy(s.Store, s.name, session.copyOf(s.note), pushed); err != nil {
			return err
		}
	}
	s.pushed()
	if !known && (rec.Settled == nil || rec.Settled.Fingerprint != s.u.Fingerprint) {
		s.Diagnostics = append(s.Diagnostics, needsApproval(s.name, "its plan is encrypted, so only its encryption key was brought up to date"))
	}
	return nil
}

// pushed ends a step in which the engine has not evaluated the check blocks again.
func (s *applying) pushed() {
	s.Status, s.FailedChecks, s.Diagnostics = run.Applied, s.u.FailedChecks, slices.Clone(s.u.Plan.CheckWarnings)
}

func needsApproval(u addr.Unit, cause string) diag.Diagnostic {
	return diag.Warnf("The state of "+u.String()+" may lack what is new in its files",
		"An apply with no changes runs no program under the identity of an apply, and %s. The next apply with changes stores the rest. "+
			"To do that now, run: terrace exec --ungated %s -- apply", cause, flags(u))
}

// recoverUpdate puts on record what a dead process stored.
func (p *Pipeline) recoverUpdate(spool *store.Spool, in *intake) error {
	k := p.Store.StackByID(spool.Stack)
	current, err := k.CurrentState(spool.Unit)
	if err != nil || !in.added || current.Spool != spool.ID {
		return err
	}
	return k.Record(run.Event{
		At: now(), By: spool.By, Action: run.ActionState, Run: spool.Run, Deployment: spool.Unit.Deployment, Component: spool.Unit.Component,
		Detail: updatedAs(current),
	})
}
