package worker

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/recovery"
	"github.com/terrace/terrace/internal/resources"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

const sweepEvery = time.Second

// startSweeping starts the periodic duties. Their schedule is in the store, so it survives restarts and needs no leader.
//
// A turn is a named lock in the store that expires after a given time. The process that takes a duty's turn does the duty,
// and nobody does it again until the turn has expired or been ended.
func (w *Worker) startSweeping() {
	ctx, cancel := context.WithCancel(context.Background())
	w.sweeping.Go(func() { <-w.stopping; cancel() })
	every := func(name string, turn time.Duration, do func(context.Context) error) {
		w.sweeping.Go(func() {
			for ctx.Err() == nil {
				if err := w.inTurn(ctx, name, turn, do); err != nil && ctx.Err() == nil {
					w.log.Warn("a periodic duty failed", "duty", name, "error", err)
				}
				select {
				case <-ctx.Done():
				case <-time.After(min(sweepEvery, w.config.Poll)):
				}
			}
		})
	}
	every("reap", 0, func(ctx context.Context) error {
		return recovery.Sweep(ctx, w.store, w.config.Cache, func(text string) { w.log.Warn(text) })
	})
	every("expire", 0, w.expireOverdue)
	every("requeue", 5*time.Second, w.requeue)
	if w.config.Jobs.Chores {
		every("links", 5*time.Second, func(ctx context.Context) error { return w.followLinks(ctx, jobs.FollowLinks{}) })
		every("poll", w.config.Poll, w.schedule)
		every("index", 5*time.Second, func(ctx context.Context) error { return resources.Refresh(ctx, w.store) }) // so that a search need not
		every("prune", time.Hour, func(context.Context) error { return w.queue.Add(w.store, jobs.Prune{}) })
	}
}

// inTurn does a duty unless some process has done it within the length of a turn. If that is 0, every process does it.
func (w *Worker) inTurn(ctx context.Context, name string, turn time.Duration, do func(context.Context) error) error {
	if turn > 0 {
		if mine, err := w.store.TakeTurn(name+" "+turn.String(), turn); !mine {
			return err
		}
	}
	return do(ctx)
}

func (w *Worker) expireOverdue(context.Context) error {
	overdue, err := w.store.Overdue(time.Now())
	for _, ref := range overdue {
		err = errors.Join(err, w.catalog.ExpireOverdue(ref.Run))
	}
	return err
}

// requeue queues a new job for each deployment that is ready to run but has none, as after a crash, a restore or a change of label.
func (w *Worker) requeue(ctx context.Context) error {
	drives, err := w.store.AllDrives()
	for _, d := range drives {
		if d.Lease != "" {
			continue
		}
		k, failure := w.catalog.Connected(d.Stack)
		if k != nil {
			var pending bool
			pending, failure = w.queue.Pending(ctx, d, k.Label(d.Deployment))
			if !pending {
				failure = k.Store.Update(func(tx *store.Stack) error { return w.queue.AddDrive(tx, d, k.Label(d.Deployment)) })
			}
		}
		err = errors.Join(err, failure)
	}
	return err
}

// schedule queues a poll of each branch, and the drift checks that are due.
func (w *Worker) schedule(context.Context) error {
	all, err := catalog.Connections.ByStack(w.store, "")
	branches := map[[2]string][]string{}
	repositories, unread := catalog.Repositories(w.store)
	err = errors.Join(err, unread)
	for _, r := range repositories { // even a paused one follows its folders
		branch := [2]string{r.Repo, r.Branch}
		branches[branch] = append(branches[branch], r.Store.ID)
		delete(all, r.Store.ID)
	}
	for id, c := range all {
		if c.Paused {
			continue
		}
		if branch := [2]string{c.Repo, c.Branch}; !c.CLIDriven {
			branches[branch] = append(branches[branch], id)
		}
		if every, bad := config.ParseDuration(c.DriftEvery); bad == nil {
			err = errors.Join(err, w.addInTurn("drift "+id+" "+c.DriftEvery, every, jobs.CheckDrift{Stack: id}))
		}
	}
	for branch, ids := range branches {
		// The job ends the turn, so that polls of a slow host do not pile up.
		job := jobs.Poll{Stacks: ids, Turn: "poll " + string(source.HashOf([]byte(branch[0] + " " + branch[1])))[:24]}
		err = errors.Join(err, w.addInTurn(job.Turn, max(3*w.config.Poll, 15*time.Second), job))
	}
	return err
}

// addInTurn queues a job, unless the turn of that name is taken.
func (w *Worker) addInTurn(name string, turn time.Duration, job jobs.Job) error {
	return w.store.Server().Update(func(tx *store.Stack) error {
		if mine, err := tx.TakeTurn(name, turn); !mine {
			return err
		}
		return w.queue.Add(tx.Store, job)
	})
}

func (w *Worker) prune(ctx context.Context, _ jobs.Prune) error {
	settings, err := w.catalog.Settings()
	if err == nil {
		// Pruning reads all that the store keeps, so it is done less often.
		err = w.inTurn(ctx, "prune runs "+strconv.Itoa(settings.RetentionDays), 24*time.Hour, func(ctx context.Context) error {
			return w.pruneRuns(ctx, settings.RetentionDays)
		})
	}
	return errors.Join(err, w.config.Auth.Prune(), w.catalog.PruneRemote(time.Now()))
}

// pruneRuns deletes the runs that are older than some days. If that is 0, it deletes only old plans.
func (w *Worker) pruneRuns(ctx context.Context, days int) error {
	keep := store.Retention{Plans: time.Now().AddDate(0, 0, -cmp.Or(days, store.PlanDays))}
	if days > 0 {
		keep.Applies = keep.Plans
	}
	pruned, err := w.store.Prune(ctx, keep)
	if pruned.Runs > 0 || pruned.Freed > 0 {
		w.log.Info("deleted old runs", "runs", pruned.Runs, "bytes", pruned.Freed)
	}
	return err
}
