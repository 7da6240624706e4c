package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/compose"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// checkDrift queues a drift check of what a stack last applied, unless a scheduled one is still under way.
func (w *Worker) checkDrift(ctx context.Context, job jobs.CheckDrift) error {
	k, err := w.catalog.Connected(job.Stack)
	if k == nil {
		return err
	}
	open, err := k.Store.OpenRuns()
	if err != nil || slices.ContainsFunc(open, func(r *run.Run) bool { return r.Trigger.Kind == run.BySchedule && r.Status().Active() }) {
		return err
	}
	return w.launcher.WithPipeline(k, "schedule", func(p *pipeline.Pipeline) error {
		src, applied, err := p.Loader.Applied()
		applied = p.Composer.Listed(applied)
		if src == nil || len(applied) == 0 {
			return err
		}
		q := run.Request{Kind: run.KindDriftCheck, Mode: stack.Normal}
		r, err := p.Composer.Run(ctx, src, applied, q)
		if err != nil && (ctx.Err() != nil || !launch.ForUser(err)) {
			return err
		} else if err != nil {
			r = compose.Unreadable(src.Tree.Snapshot.Commit, q, p.Actor().By, err)
		}
		r.Trigger = run.Trigger{Kind: run.BySchedule}
		return k.Store.Update(func(tx *store.Stack) error { return launch.Enqueue(tx, r, false) })
	})
}

// noteDrift stores what drift checks find, until a later check or an apply clears it. It announces each new drift once.
func (w *Worker) noteDrift(tx *store.Stack, r *run.Run, events []run.Event) (err error) {
	for _, e := range events {
		d := r.Deployment(e.Deployment)
		switch {
		case d == nil:
		case r.Request.Kind == run.KindDriftCheck && d.DriftKey() != "":
			known, _, failure := catalog.Drifts.Get(tx, d.Name)
			if known.Key != d.DriftKey() {
				known = catalog.Drift{Deployment: d.Name, Since: e.At, Key: d.DriftKey()}
				failure = errors.Join(failure, w.queue.Add(tx.Store, jobs.Announce{Stack: tx.ID, Run: r.ID, Deployment: d.Name, Event: string(notify.Drift)}))
			}
			known.Run, known.Objects = r.ID, len(d.Drift())
			err = errors.Join(err, failure, catalog.Drifts.Put(tx, d.Name, known))
		case run.Status(e.Action).Succeeded() && r.ReadEverything(d):
			err = errors.Join(err, catalog.Drifts.Delete(tx, d.Name), dropRenamedDrift(tx))
		}
	}
	return err
}

// dropRenamedDrift deletes the drift of deployments that no longer have state, as after a rename. No later check would clear it.
func dropRenamedDrift(tx *store.Stack) error {
	known, err := catalog.Drifts.List(tx)
	if len(known) == 0 {
		return err
	}
	units, err := tx.Units()
	for _, d := range known {
		if err == nil && !slices.ContainsFunc(units, func(u addr.Unit) bool { return u.Deployment == d.Deployment }) {
			err = catalog.Drifts.Delete(tx, d.Deployment)
		}
	}
	return err
}
