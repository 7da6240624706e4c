package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Drift is a deployment that its last check found changed. Proceed on that run corrects it.
type Drift struct {
	Deployment string    `json:"deployment"`
	Run        string    `json:"run"`
	Since      time.Time `json:"since"`
	Objects    int       `json:"objects"`
	Key        string    `json:"key"` // differs for drift that people have not been told of
}

const drifts store.Shelf[Drift] = "drift"

// noteDrift keeps what drift checks find until a check or an apply clears it, and announces each new drift once.
func (s *Service) noteDrift(tx *store.Stack, r *run.Run, events []run.Event) (err error) {
	for _, e := range events {
		d := r.Deployment(e.Deployment)
		switch {
		case d == nil:
		case r.Request.Kind == run.KindDriftCheck && d.DriftKey() != "":
			known, _, failure := drifts.Get(tx, d.Name)
			if known.Key != d.DriftKey() {
				known = Drift{Deployment: d.Name, Since: e.At, Key: d.DriftKey()}
				failure = errors.Join(failure, s.queue.Add(tx.Store, jobs.Announce{Stack: tx.ID, Run: r.ID, Deployment: d.Name, Event: string(notify.Drift)}))
			}
			known.Run, known.Objects = r.ID, len(d.Drift())
			err = errors.Join(err, failure, drifts.Put(tx, d.Name, known))
		case run.Status(e.Action).Settled() && len(r.Request.Targets) == 0 && !r.Request.NoRefresh && !r.Request.Changed:
			err = errors.Join(err, drifts.Delete(tx, d.Name), dropRenamedDrift(tx))
		}
	}
	return err
}

// dropRenamedDrift forgets the drift of names that have no state any more, since no check would clear it.
func dropRenamedDrift(tx *store.Stack) error {
	known, err := drifts.List(tx)
	if len(known) == 0 {
		return err
	}
	units, err := tx.Units()
	for _, d := range known {
		if err == nil && !slices.ContainsFunc(units, func(u addr.Unit) bool { return u.Deployment == d.Deployment }) {
			err = drifts.Delete(tx, d.Deployment)
		}
	}
	return err
}

func (s *Service) checkDrift(ctx context.Context, job jobs.CheckDrift) error {
	k, err := s.stackByID(job.Stack)
	if k == nil {
		return err
	}
	open, err := k.store.OpenRuns()
	if err != nil || slices.ContainsFunc(open, func(r *run.Run) bool { return r.Trigger.Kind == run.BySchedule && r.Status().Active() }) {
		return err
	}
	return s.withPipeline(k, "schedule", func(p *pipeline.Pipeline) error {
		src, applied, err := p.Applied()
		if src == nil {
			return err
		}
		q := run.Request{Kind: run.KindDriftCheck, Mode: stack.Normal}
		r, err := p.Compose(ctx, src, applied, q)
		if err != nil && (ctx.Err() != nil || !forUser(err)) {
			return err
		} else if err != nil {
			r = pipeline.Unreadable(src.Tree.Snapshot.Commit, q, p.By, err)
		}
		r.Trigger = run.Trigger{Kind: run.BySchedule}
		return k.store.Update(func(tx *store.Stack) error { return enqueue(tx, r, false) })
	})
}
