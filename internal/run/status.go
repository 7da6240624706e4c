package run

import "slices"

// Status is where a run, a deployment or a unit stands.
type Status string

// The statuses. Only blocks and units are ever Deferred or Skipped.
const (
	Queued      Status = "queued"
	Running     Status = "running"
	Planned     Status = "planned"
	NoChanges   Status = "no_changes"
	Waiting     Status = "waiting"
	Blocked     Status = "blocked"
	Applied     Status = "applied"
	Failed      Status = "failed"
	Rejected    Status = "rejected"
	Expired     Status = "expired"
	Cancelled   Status = "cancelled"
	Stale       Status = "stale"
	Interrupted Status = "interrupted"
	Deferred    Status = "deferred"
	Skipped     Status = "skipped"
)

// Active reports whether steps are still to be taken without anyone's say.
func (s Status) Active() bool { return s == Queued || s == Running }

// Unsuccessful reports whether the work ended without doing what was asked, other than by a check.
func (s Status) Unsuccessful() bool {
	return slices.Contains([]Status{Failed, Rejected, Expired, Cancelled, Stale, Interrupted}, s)
}

// Settled reports whether the real world now matches the files.
func (s Status) Settled() bool { return s == Applied || s == NoChanges }

var urgency = []Status{
	Running, Queued, Interrupted, Failed, Rejected, Expired, Cancelled, Stale, Blocked, Waiting, Planned, Applied,
}

// Overall returns the status that speaks for several deployments: the one most in need of attention.
func Overall(deployments []*Deployment) Status {
	for _, s := range urgency {
		if slices.ContainsFunc(deployments, func(d *Deployment) bool { return d.Status == s }) {
			return s
		}
	}
	return NoChanges
}
