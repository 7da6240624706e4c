package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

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
		// On a server, a newer run may be queued behind one that is applying. That goes on unless it needs a person.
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
			return nil // a correction makes others stale only by being applied
		case d.Status.Unsuccessful() || rec.Newest >= r.Seq:
			return nil
		}
		return history.Supersede(tx, r, d.Name, v.p.Actor())
	})
}

// advanceApproval returns the approval that the person at the keyboard has given before the gate, or nil.
func (v *driver) advanceApproval(deployment string) *run.Approval {
	if digest := v.consent.Seen[deployment]; digest != "" {
		return &run.Approval{Comment: v.consent.Comment, Digest: digest}
	}
	if _, used := v.used.Load(deployment); v.consent.EveryRound || v.consent.Approves && !used {
		return &run.Approval{Comment: v.consent.Comment, Advance: true}
	}
	return nil
}

// begin is the last look before the first apply of an approval.
func (v *driver) begin(ctx context.Context, r *run.Run, d *run.Deployment) error {
	unclaimed := v.p.Records.Claim(ctx, d.Name, r.ID, "run "+r.ID, func() (bool, error) {
		reason, stale := history.WhyStale(v.p.Store, r, d)
		held, early := history.WhyHeld(v.p.Store, r, d)
		return reason == "" && held == "", errors.Join(stale, early)
	})
	return v.result(d.Name, func(tx *store.Stack, r *run.Run, d *run.Deployment) error {
		if unclaimed != nil {
			d.Diagnostics = append(d.Diagnostics, diag.From(unclaimed)...)
			r.End(d, run.Failed, "", v.p.Actor())
			return nil
		}
		reason, err := history.WhyStale(tx, r, d)
		if err != nil {
			return err
		}
		if reason != "" {
			r.End(d, run.Stale, reason, v.p.Actor())
			return nil
		}
		if withdrawn, err := history.WithdrawVotes(tx, r, d); err != nil || withdrawn || r.Recount(d, v.p.opts.Oversight, v.p.Actor()) {
			return err
		}
		held, err := history.WhyHeld(tx, r, d)
		if err != nil {
			return err
		}
		r.Began(d, held)
		if !d.Begun {
			return nil
		}
		return history.RecordBegin(tx, r, d)
	})
}
