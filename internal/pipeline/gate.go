package pipeline

import (
	"slices"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// gate is the step that decides on all of a deployment's plans: approved, waiting for a person, or blocked.
func (v *driver) gate(r *run.Run, d *run.Deployment) error {
	gathered, err := v.p.Policy.Facts(r, d)
	if err != nil {
		return err
	}
	advance := v.advanceApproval(d.Name)
	return v.result(d.Name, func(tx *store.Stack, r *run.Run, d *run.Deployment) error {
		rec, err := tx.Deployment(d.Name)
		if err != nil {
			return err
		}
		// On a server, a newer run may be queued behind one that is applying. The older one goes on, unless it would have to wait for a person.
		superseded := r.Request.Kind.Applies() && rec.Newest > r.Seq
		if superseded && !d.Begun {
			r.End(d, run.Stale, history.SupersededBy(rec.NewestRun), v.p.Actor())
			return nil
		}
		if newer := history.OvertakenBy(rec, r, d); newer != "" && r.Request.Kind.Applies() && !d.Begun {
			r.End(d, run.Stale, history.SupersededBy(newer), v.p.Actor())
			return nil
		}
		facts, err := gathered.Complete(tx, r, d, rec)
		if err != nil {
			return err
		}
		facts.Rule, facts.Outdated, facts.Advance = v.consent.Rule, slices.Contains(v.consent.Outdated, d.Name), advance
		v.p.opts.Oversight.Tighten(&d.Approval) // it may have changed since the plan
		if r.Decide(d, facts, v.p.Actor()) {
			v.used.Store(d.Name, true)
		}
		switch {
		case !r.Request.Kind.Applies():
			return history.Promote(tx, r, d)
		case superseded && d.Status == run.Waiting:
			r.End(d, run.Stale, history.SupersededBy(rec.NewestRun), v.p.Actor())
			return nil
		case !r.Request.Kind.Advances():
			return nil // a drift correction makes other runs stale only once it is applied
		case d.Status.Unsuccessful() || rec.Newest >= r.Seq:
			return nil
		}
		return history.Supersede(tx, r, d.Name, v.p.Actor())
	})
}
