package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
)

// outbox queues the jobs that a change to a run calls for. It runs in the transaction that stores the change, so no job is lost.
func (w *Worker) outbox(tx *store.Stack, r *run.Run, events []run.Event, unqueued []store.Drive) error {
	if len(events)+len(unqueued) == 0 && r.Status() == run.Running && len(r.With(run.Waiting)) == 0 {
		return nil
	}
	c, found, err := catalog.Connections.Get(tx, "")
	if !found {
		return err
	}
	for _, d := range unqueued {
		if err := w.queue.AddDrive(tx, d, c.Label(d.Deployment)); err != nil {
			return err
		}
	}
	if len(events) > 0 || r.Status() != run.Running {
		if err := w.queueFollow(tx.Store); err != nil {
			return err
		}
	}
	if !r.Request.Kind.CanApply() {
		if r.Trigger.Kind != run.ByPull || r.Status().Active() {
			return nil
		}
		return w.queueReport(tx, c, r, slices.ContainsFunc(events, func(e run.Event) bool { return e.Action == run.ActionVoted }))
	}
	if c.ApplyBeforeMerge && slices.ContainsFunc(events, func(e run.Event) bool { return e.Component == "" }) {
		if err := w.queue.Add(tx.Store, jobs.RecheckPulls{Stack: tx.ID}); err != nil {
			return err
		}
	}
	if r.Request.Kind == run.KindUnmerged && hasNews(r, events) {
		if err := w.queueReport(tx, c, r, true); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(events, func(e run.Event) bool { return run.Status(e.Action).Succeeded() }) {
		if err := w.queue.Add(tx.Store, jobs.ResumeHeld{Stack: tx.ID}); err != nil {
			return err
		}
	}
	return errors.Join(w.queueAnnouncements(tx, r, events), w.noteDrift(tx, r, events), w.queueReaders(tx, r, events), w.noteStops(tx, c, r, events))
}

// hasNews reports whether a change to a run is worth an edit of its pull request's comment. The apply of one unit is not.
func hasNews(r *run.Run, events []run.Event) bool {
	return len(r.With(run.Waiting)) > 0 || slices.ContainsFunc(events, func(e run.Event) bool { return e.Component == "" })
}

// resumeHeld continues the approved deployments that were only waiting for an earlier deployment to apply.
func (w *Worker) resumeHeld(_ context.Context, job jobs.ResumeHeld) error {
	return history.ResumeHeld(w.store.StackByID(job.Stack))
}
