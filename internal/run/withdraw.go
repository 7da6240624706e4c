package run

import (
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/stack"
)

// unused returns the approvals of the current plans, if their apply has not begun.
func (d *Deployment) unused() []Approval {
	if d.Begun || d.Gate.Decision != GateApproved || !d.Status.Active() && d.Status != Waiting {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.Gate.Approvals), func(ap Approval) bool { return ap.Digest != d.Gate.Digest })
}

// Withdraw takes back an approval whose apply has not begun, so that a person must decide. It reports whether there was one.
func (r *Run) Withdraw(d *Deployment, reason string, a Actor) bool {
	if len(d.unused()) == 0 {
		return false
	}
	g := &d.Gate
	g.Approvals = slices.DeleteFunc(g.Approvals, func(ap Approval) bool { return ap.Digest == g.Digest })
	g.Decision, g.Reasons, g.Votes = GateWaiting, []string{reason}, nil
	d.Status, d.Step, d.Reason = Waiting, "", ""
	for _, u := range d.Units {
		if u.Cleared {
			u.Cleared, u.Shown = false, nil
		}
	}
	r.emit(d, a, Event{Action: ActionWithdrawn, Digest: g.Digest, Detail: reason})
	return true
}

// Recount withdraws an unused approval that the administrators' settings no longer allow, and reports whether it did.
// The votes that still count are kept.
func (r *Run) Recount(d *Deployment, o Oversight, a Actor) bool {
	given, before := d.unused(), d.Approval
	if len(given) == 0 {
		return false
	}
	o.Tighten(&d.Approval)
	if given[0].Rule != "" {
		verdict := d.capped(stack.Verdict{Passed: true}, o.Ceiling)
		return !verdict.Passed && r.Withdraw(d, verdict.Reasons[0], a)
	}
	if d.Approval.Required == before.Required && d.Approval.ExcludeAuthor == before.ExcludeAuthor {
		return false
	}
	votes := slices.DeleteFunc(given, func(ap Approval) bool { return d.Approval.ExcludeAuthor && r.Authored(d, ap.By) })
	if len(votes) >= d.Needed() {
		return false
	}
	r.Withdraw(d, fmt.Sprintf("the server's settings became stricter, so it has %d of the %d approvals that it needs", len(votes), d.Needed()), a)
	d.Gate.Votes = votes
	return true
}

// RevokeApprovalsBy removes the votes and unused approvals of people who may no longer approve. It reports whether it withdrew an
// approval.
func (r *Run) RevokeApprovalsBy(d *Deployment, people []string, a Actor) bool {
	theirs := func(ap Approval) bool { return ap.Rule == "" && slices.Contains(people, ap.By) }
	given := append(d.unused(), d.Gate.Votes...)
	i := slices.IndexFunc(given, theirs)
	if i < 0 {
		return false
	}
	reason := given[i].By + " approved it, and has since lost the right to approve"
	withdrawn := r.Withdraw(d, reason, a)
	d.Gate.Votes = slices.DeleteFunc(given, theirs)
	if !withdrawn {
		r.emit(d, a, Event{Action: ActionWithdrawn, Digest: d.Gate.Digest, Detail: reason})
	}
	return withdrawn
}
