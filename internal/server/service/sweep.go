package service

import (
	"context"
	"errors"
	"time"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

const sweepEvery = time.Second

// startSweeping starts the duties that come round by the clock. All that they need is in the store,
// so they hold across restarts, and processes take turns at them without a leader.
func (s *Service) startSweeping() {
	ctx, cancel := context.WithCancel(context.Background())
	s.sweeping.Go(func() { <-s.drain; cancel() })
	every := func(name string, turn time.Duration, do func(context.Context) error) {
		s.sweeping.Go(func() {
			for ctx.Err() == nil {
				if err := s.inTurn(ctx, name, turn, do); err != nil && ctx.Err() == nil {
					s.log.Warn("a periodic duty failed", "duty", name, "error", err)
				}
				select {
				case <-ctx.Done():
				case <-time.After(min(sweepEvery, s.config.Poll)):
				}
			}
		})
	}
	every("reap", 0, func(ctx context.Context) error {
		return pipeline.Reap(ctx, s.store, s.config.Cache, func(text string) { s.log.Warn(text) })
	})
	every("expire", 0, s.expireOverdue)
	every("requeue", 5*time.Second, s.requeue)
	if s.config.Jobs.Chores {
		every("poll", s.config.Poll, s.schedule)
		every("prune", time.Hour, func(context.Context) error { return s.queue.Add(s.store, jobs.Prune{}) })
	}
}

// inTurn does a duty if no process has within the last turn. With no turn, every process does it.
func (s *Service) inTurn(ctx context.Context, name string, turn time.Duration, do func(context.Context) error) error {
	if turn > 0 {
		if mine, err := s.store.TakeTurn(name+" "+turn.String(), turn); !mine {
			return err
		}
	}
	return do(ctx)
}

func (s *Service) expireOverdue(context.Context) error {
	overdue, err := s.store.Overdue(time.Now())
	for _, ref := range overdue {
		err = errors.Join(err, s.expire(ref))
	}
	return err
}

func (s *Service) expire(ref store.RunRef) error {
	_, r, err := s.loadRun(ref.Run)
	if err != nil || r.Expires().IsZero() || time.Now().Before(r.Expires()) {
		return err
	}
	_, err = s.store.StackByID(ref.Stack).UpdateRun(ref.Run, func(_ *store.Stack, r *run.Run) error {
		r.Expire(run.Actor{At: time.Now().UTC()})
		return nil
	})
	return err
}

// requeue gives a job to each drive that has lost its own: to a dead process, a restore, or a change of label.
func (s *Service) requeue(ctx context.Context) error {
	drives, err := s.store.AllDrives()
	for _, d := range drives {
		if d.Lease != "" {
			continue
		}
		k, failure := s.stackByID(d.Stack)
		if k != nil {
			var pending bool
			pending, failure = s.queue.Pending(ctx, d, k.Label(d.Deployment))
			if !pending {
				failure = k.store.Update(func(tx *store.Stack) error { return s.queue.AddDrive(tx, d, k.Label(d.Deployment)) })
			}
		}
		err = errors.Join(err, failure)
	}
	return err
}

// schedule queues a poll of each branch, and the drift checks that are due.
func (s *Service) schedule(context.Context) error {
	all, err := connections.ByStack(s.store, "")
	branches := map[[2]string][]string{}
	for id, c := range all {
		if c.Paused {
			continue
		}
		branch := [2]string{c.Repo, c.Branch}
		branches[branch] = append(branches[branch], id)
		if every, bad := config.ParseDuration(c.DriftEvery); bad == nil {
			err = errors.Join(err, s.addInTurn("drift "+id+" "+c.DriftEvery, every, jobs.CheckDrift{Stack: id}))
		}
	}
	for branch, ids := range branches {
		// The job ends the turn, so that a slow host does not have polls pile up.
		job := jobs.Poll{Stacks: ids, Turn: "poll " + string(source.HashOf([]byte(branch[0] + " " + branch[1])))[:24]}
		err = errors.Join(err, s.addInTurn(job.Turn, max(3*s.config.Poll, 15*time.Second), job))
	}
	return err
}

func (s *Service) addInTurn(name string, turn time.Duration, job jobs.Job) error {
	return s.store.Server().Update(func(tx *store.Stack) error {
		if mine, err := tx.TakeTurn(name, turn); !mine {
			return err
		}
		return s.queue.Add(tx.Store, job)
	})
}

func (s *Service) prune(ctx context.Context, _ jobs.Prune) error {
	settings, err := s.settings()
	if err != nil || settings.RetentionDays == 0 {
		return errors.Join(err, s.Auth.Prune())
	}
	n, err := s.store.Prune(ctx, time.Now().AddDate(0, 0, -settings.RetentionDays))
	if n > 0 {
		s.log.Info("deleted old runs", "runs", n)
	}
	return errors.Join(err, s.Auth.Prune())
}
