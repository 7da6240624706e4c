package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

func (v *driver) gate(r *run.Run, d *run.Deployment) error {
	j, err := v.judgeOf(d)
	if err != nil {
		return err
	}
	facts := run.Facts{Rules: j.dep.Rules, Ceiling: v.Oversight.Ceiling, Rule: v.consent.Rule, Outdated: slices.Contains(v.consent.Outdated, d.Name)}
	facts.Holds = append(facts.Holds, j.unscanned(d)...)
	facts.Unmatched, err = v.unmatchedPatterns(r, d)
	if err != nil {
		return err
	}
	if _, used := v.used.Load(d.Name); v.consent.EveryRound || v.consent.Approves && !used {
		facts.Advance = &run.Approval{Comment: v.consent.Comment, Advance: true}
	}
	if digest := v.consent.Seen[d.Name]; digest != "" {
		facts.Advance = &run.Approval{Comment: v.consent.Comment, Digest: digest}
	}
	return v.result(d.Name, func(tx *store.Stack, r *run.Run, d *run.Deployment) error {
		rec, err := tx.Deployment(d.Name)
		if err != nil {
			return err
		}
		// On a server, a newer run may be queued behind one that is applying. That goes on unless it needs a person.
		superseded := r.Request.Kind.Applies() && rec.Newest > r.Seq
		if superseded && !d.Begun {
			r.End(d, run.Stale, supersededBy(rec.NewestRun), v.actor())
			return nil
		}
		if newer := overtakenBy(rec, r, d); newer != "" && r.Request.Kind.Applies() && !d.Begun {
			r.End(d, run.Stale, supersededBy(newer), v.actor())
			return nil
		}
		facts.LastSettings, facts.Interrupted = rec.Settings, rec.Interrupted
		j.compareWithAccepted(r, d, rec, &facts)
		weaker, err := weakerThanOthers(tx, d, rec)
		if err != nil {
			return err
		}
		facts.Holds = append(facts.Holds, weaker...)
		mergeChecks(d, j.dep.Checkov)
		v.Oversight.Tighten(&d.Approval) // it may have changed since the plan
		if r.Decide(d, facts, v.actor()) {
			v.used.Store(d.Name, true)
		}
		switch {
		case !r.Request.Kind.Applies():
			return promote(tx, r, d)
		case superseded && d.Status == run.Waiting:
			r.End(d, run.Stale, supersededBy(rec.NewestRun), v.actor())
			return nil
		case !r.Request.Kind.Advances():
			return nil // a correction makes others stale only by being applied
		case d.Status.Unsuccessful() || rec.Newest >= r.Seq:
			return nil
		}
		return supersede(tx, r, d.Name, v.actor())
	})
}

// supersede makes a run the only one that may still apply to a deployment.
func supersede(tx *store.Stack, r *run.Run, deployment string, a run.Actor) error {
	if err := tx.EditDeployment(deployment, func(rec *store.DeploymentRecord) { rec.Newest, rec.NewestRun = r.Seq, r.ID }); err != nil {
		return err
	}
	return outdate(tx, deployment, r.ID, supersededBy(r.ID), a)
}

func supersededBy(id string) string { return "run " + id + " is newer" }

// outdate makes stale whatever waits for a deployment, but for one run.
func outdate(tx *store.Stack, deployment, except, reason string, a run.Actor) error {
	waiting, err := tx.WaitingRuns()
	if err != nil {
		return err
	}
	for _, r := range waiting {
		if d := r.Deployment(deployment); r.ID != except && d != nil && d.Status == run.Waiting {
			r.End(d, run.Stale, reason, a)
			if err := tx.SaveRun(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// begin is the last look before the first apply of an approval.
func (v *driver) begin(ctx context.Context, r *run.Run, d *run.Deployment) error {
	unclaimed := v.claimRecord(ctx, d.Name, r.ID, "run "+r.ID, func() (bool, error) {
		reason, stale := staleness(v.Store, r, d)
		held, early := heldBy(v.Store, r, d)
		return reason == "" && held == "", errors.Join(stale, early)
	})
	return v.result(d.Name, func(tx *store.Stack, r *run.Run, d *run.Deployment) error {
		if unclaimed != nil {
			d.Diagnostics = append(d.Diagnostics, diag.From(unclaimed)...)
			r.End(d, run.Failed, "", v.actor())
			return nil
		}
		reason, err := staleness(tx, r, d)
		if err != nil {
			return err
		}
		if reason != "" {
			r.End(d, run.Stale, reason, v.actor())
			return nil
		}
		if withdrawn, err := Disown(tx, r, d); err != nil || withdrawn || r.Recount(d, v.Oversight, v.actor()) {
			return err
		}
		held, err := heldBy(tx, r, d)
		if err != nil {
			return err
		}
		r.Began(d, held)
		if !d.Begun {
			return nil
		}
		return tx.EditDeployment(d.Name, func(rec *store.DeploymentRecord) {
			rec.Applies++
			rec.Use(r.ID, run.Running)
			d.Base = rec.Applies
			if !r.Request.Kind.FromLastApply() { // a correction does not apply today's settings
				rec.Settings, rec.Quorum = d.Settings, store.Quorum{}
				accept(rec, r, d)
				if d.Asked != nil {
					rec.Quorum = store.Quorum{Required: d.Asked.Required, ExcludeAuthor: d.Asked.ExcludeAuthor}
				}
			}
			rec.Interrupted = rec.Interrupted && len(r.Request.Targets) > 0
		})
	})
}

// Disown takes back what a server's users said for a deployment before they lost the right to approve it,
// unless it has been acted on.
func Disown(tx *store.Stack, r *run.Run, d *run.Deployment) (withdrawn bool, err error) {
	if r.Trigger.Kind == "" {
		return false, nil
	}
	var barred []string
	for _, ap := range d.Votes() {
		u, err := tx.UserNamed(ap.By)
		if err != nil {
			return false, err
		}
		if u == nil {
			continue
		}
		approves, err := tx.Approves(*u, d.Name)
		if err != nil {
			return false, err
		}
		if u.Disabled || !approves {
			barred = append(barred, ap.By)
		}
	}
	return r.Disown(d, barred, run.Actor{At: now()}), nil
}

// staleness says why a deployment's plans are no longer good, or "" if they are.
// State in a module's own backend is compared when its unit is applied.
func staleness(tx *store.Stack, r *run.Run, d *run.Deployment) (string, error) {
	rec, err := tx.Deployment(d.Name)
	if err != nil || rec.Newest > r.Seq {
		return supersededBy(rec.NewestRun), err
	}
	if newer := overtakenBy(rec, r, d); newer != "" {
		return supersededBy(newer), nil
	}
	if rec.Applies != d.Base {
		return d.Name + " has been applied or changed since the plan", nil
	}
	for _, u := range d.Units {
		if u.Plan == nil || u.Location != "" || !slices.Contains([]run.Status{run.Planned, run.NoChanges}, u.Status) {
			continue
		}
		name := addr.Unit{Deployment: d.Name, Component: u.Addr}
		current, err := tx.CurrentState(name)
		if err != nil || current.Location == "" && current.Content != u.Plan.State {
			return stateChanged(name), err
		}
	}
	return "", nil
}

func stateChanged(u addr.Unit) string {
	return "the state of " + u.String() + " has changed since the plan"
}

// heldBy says which earlier deployment has yet to take this source, or "" if none.
func heldBy(tx *store.Stack, r *run.Run, d *run.Deployment) (string, error) {
	if r.Request.IgnoreAfter || len(d.After) == 0 {
		return "", nil
	}
	modules, err := modulesOf(tx, d)
	if err != nil {
		return "", err
	}
	for _, earlier := range d.After {
		rec, err := tx.Deployment(earlier)
		if err != nil {
			return "", err
		}
		promoted, taken := slices.Contains(rec.Promoted, r.Source), rec.PromotedModules[r.Source]
		if own := r.Deployment(earlier); own != nil && own.Status == run.NoChanges && own.Mode == stack.Normal && len(r.Request.Targets) == 0 {
			promoted = true // a plan's finding is on record only in the store that made it
			taken, err = modulesOf(tx, own)
			if err != nil {
				return "", err
			}
		}
		if !promoted {
			return notPromoted(r, earlier), nil
		}
		if module := modules.ChangedSince(taken); module != "" {
			return fmt.Sprintf("it comes after %s, which has applied this source with other content of %s", earlier, module), nil
		}
	}
	return "", nil
}
