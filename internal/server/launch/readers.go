package launch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// outdated.go runs the readers on an upstream's own branch. This file runs a stack for a workspace that may be anywhere.

// summons is a reason to run some of a stack.
type summons struct {
	outdated
	// cause wrote the workspace's state, in its deployment done. For a state that a person wrote, it only names them.
	cause *run.Run
	done  *run.Deployment
	why   string
}

// RunAfter queues a run of a stack that is set to run after a deployment which has succeeded, if that has applied something.
// Calling it again does no harm.
func (l *Launcher) RunAfter(ctx context.Context, k, upstream *catalog.Stack, r *run.Run, done *run.Deployment) error {
	if done.Status != run.Applied {
		return nil
	}
	names, complete, err := k.KnownDeployments()
	if err != nil {
		return err
	}
	if !complete {
		names = []string{""}
	}
	var due []summons
	for _, name := range names {
		due = append(due, summons{outdated{k, name, done.Ended}, r, done, run.NameIn(upstream.Name, done.Name) + " has applied"})
	}
	return l.summon(ctx, k, due)
}

// RunForReads queues a run of the deployments that were last run for other outputs than their workspaces have now,
// and makes their waiting plans stale. Calling it again, or too early, does no harm.
func (l *Launcher) RunForReads(ctx context.Context, k *catalog.Stack) error {
	readings, _, err := catalog.Readings.Get(k.Store, "")
	if err != nil {
		return err
	}
	open, err := k.Store.OpenRuns()
	if err != nil {
		return err
	}
	var (
		due      []summons
		answered []catalog.Reading
	)
	for _, reading := range readings {
		if willRead(open, reading.Deployment) { // this is called again when it stops
			continue
		}
		now, changed, err := links.Reread(k.Store.Store, reading.Read)
		if err != nil {
			return err
		}
		if now.Content == reading.State {
			continue
		}
		cause, err := l.writerOf(k.Store.StackByID(reading.Stack), reading.Unit.Deployment, now)
		if err != nil {
			return err
		}
		if cause == nil { // this is called again when the upstream succeeds
			continue
		}
		if changed {
			since := slices.MaxFunc([]time.Time{now.At, reading.At}, time.Time.Compare)
			done := &run.Deployment{Name: reading.Unit.Deployment}
			due = append(due, summons{outdated{k, reading.Deployment, since}, cause, done, "the outputs of " + reading.Workspace + " have changed"})
		}
		reading.State, reading.Version = now.Content, now.Version
		answered = append(answered, reading)
	}
	if len(due) > 0 {
		if err := endStalePlans(k); err != nil {
			return err
		}
		if err := l.summon(ctx, k, due); err != nil {
			return err
		}
	}
	return noteAnswered(k, answered)
}

// willRead reports whether one of some runs has yet to make its real plans of a deployment, or to apply them.
func willRead(open []*run.Run, deployment string) bool {
	return slices.ContainsFunc(open, func(r *run.Run) bool {
		d := r.Deployment(deployment)
		return r.Request.Kind == run.KindApply && d != nil && (d.Status.Active() || d.Status == run.Waiting && d.Previewing())
	})
}

// writerOf returns the run that wrote a version of a deployment's state, or one that names the person who did.
// It returns nil for an apply that has not succeeded, or that is of a pull request which is not merged.
func (l *Launcher) writerOf(upstream *store.Stack, deployment string, v store.StateVersion) (*run.Run, error) {
	person := &run.Run{By: v.By, Trigger: run.Trigger{Kind: run.ByPerson}}
	if v.Run == "" {
		return person, nil
	}
	rec, err := upstream.Deployment(deployment)
	if err != nil || history.WhyUnsound(rec) != "" || rec.Ahead != nil {
		return nil, err
	}
	_, r, err := l.catalog.Run(v.Run)
	if errors.Is(err, auth.ErrNotFound) { // it has been pruned
		return person, nil
	}
	if err != nil {
		return nil, err
	}
	if d := r.Deployment(deployment); d != nil && (d.Status.Active() || d.Status == run.Waiting) {
		return nil, nil //nolint:nilnil // it has more to apply
	}
	return r, nil
}

// endStalePlans ends the waiting deployments of a stack that have read other outputs than there are now.
func endStalePlans(k *catalog.Stack) error {
	return k.Store.Update(func(tx *store.Stack) error {
		waiting, err := tx.WaitingRuns()
		if err != nil {
			return err
		}
		for _, r := range waiting {
			for _, d := range r.With(run.Waiting) {
				why, err := links.WhyReadsStale(tx.Store, d)
				if err == nil && why != "" {
					r.End(d, run.Stale, why, run.Actor{At: run.Now()})
					err = tx.SaveRun(r)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// noteAnswered stores that some readings have been dealt with up to their new states, so that a run which fails before it
// reads anything is not started for ever. It leaves those that a run has replaced in the meantime.
func noteAnswered(k *catalog.Stack, answered []catalog.Reading) error {
	if len(answered) == 0 {
		return nil
	}
	return k.Store.Update(func(tx *store.Stack) error {
		readings, _, err := catalog.Readings.Get(tx, "")
		if err != nil {
			return err
		}
		for i, stored := range readings {
			for _, reading := range answered {
				if stored.Is(reading.Deployment, reading.Read) && stored.Step == reading.Step && stored.Version < reading.Version {
					readings[i] = reading
				}
			}
		}
		return catalog.Readings.Put(tx, "", readings)
	})
}

// unanswered drops the summonses that a stack's newest run will see, or has seen.
func (l *Launcher) unanswered(k *catalog.Stack, due []summons) ([]summons, error) {
	newest, err := l.catalog.NewestApply(k)
	return slices.DeleteFunc(slices.Clone(due), func(s summons) bool { return s.seenBy(newest, s.cause, s.done) }), err
}

// summon queues a run of a stack's branch, in a rollout with the stacks that read it there.
func (l *Launcher) summon(ctx context.Context, k *catalog.Stack, due []summons) error {
	due, err := l.unanswered(k, due)
	switch {
	case err != nil || len(due) == 0 || k.Vanished != nil || k.IsRepository():
		return err
	case k.CLIDriven:
		return l.runLastApplied(ctx, k, due)
	case k.Paused:
		return putOff(k)
	}
	return l.onBranch(ctx, k, func(b *branchHead) error {
		due, err := l.unanswered(k, due) // again, now that the clone is locked
		if err != nil || len(due) == 0 {
			return err
		}
		d, err := b.draft(k, "upstream")
		if err != nil {
			return err
		}
		d.trigger.Cause = due[0].cause.ID
		var names []string
		for _, s := range due {
			names = append(names, s.deployment)
		}
		if err := d.addReader(ctx, k, names, due[0].cause); err != nil {
			return err
		}
		if p := d.partOf(k); p != nil {
			p.Run.Request.Changed = false // nothing in its files need show what it depends on
			explain(p.Run, due)
		}
		return d.storeWithLinked(ctx)
	})
}

// explain tells a run why it was started, and by whose changes.
func explain(r *run.Run, due []summons) {
	r.Trigger.Comment = due[0].why
	for _, s := range due {
		inheritAuthors(r, s.cause)
	}
}
