package run

import (
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
)

// StateDue reports whether the unit's plan has no changes, but must still be applied because it updates the state.
func (u *Unit) StateDue() bool {
	return u.Status == NoChanges && !u.Preview && u.Plan != nil && u.Plan.AltersState && !u.StateUpdated
}

// StateDue reports whether any of the deployment's units has a state update due.
func (d *Deployment) StateDue() bool { return slices.ContainsFunc(d.Units, (*Unit).StateDue) }

// NoChangesExpired reports whether a deployment's plans with no changes are too old to apply.
func (r *Run) NoChangesExpired(d *Deployment, at time.Time) bool {
	return at.After(r.Created.Add(d.Approval.Timeout))
}

// Unapplied reports whether the deployment has plans that nobody has asked to apply yet.
func (d *Deployment) Unapplied() bool {
	return d.Status == Planned || d.Status == NoChanges && (d.StateDue() || d.Previewing())
}

// UpdatedState records that a plan with no changes was applied. Written says what that stored, or is "" if the engine stored nothing.
func (r *Run) UpdatedState(d *Deployment, c addr.Component, res ApplyResult, written string, a Actor) {
	u := d.Unit(c)
	u.StateUpdated = res.Status == Applied
	u.addApplyResults(res)
	if written != "" {
		r.emit(d, a, Event{Action: ActionState, Component: c, Detail: written})
	}
}

// MayUpdateState reports whether a deployment's plans with no changes may be applied, which passes no gate. That would give
// the credentials of an apply to uploaded files, so for those it takes an approval in advance.
func (r *Run) MayUpdateState(d *Deployment) bool { return !d.Uploaded || r.Trigger.AutoApprove != "" }
