package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/store"
)

// The jobs in this file keep the stacks that read a workspace, or run after it, in step with it. They may be in any
// repository. Each such stack gets a job of its own, so that one whose branch cannot be fetched holds up no other.

// stateAdded runs in the transaction that adds a version of a state, whatever has written it.
func (w *Worker) stateAdded(tx *store.Stack) error {
	c, _, err := catalog.Connections.Get(tx, "")
	if err != nil || len(c.SharedWith) == 0 {
		return err
	}
	return w.queue.Add(tx.Store, jobs.FindReaders{Stack: tx.ID})
}

// noteStops does what is due when deployments of a run that applies have ended, or wait.
func (w *Worker) noteStops(tx *store.Stack, c catalog.Connection, r *run.Run, events []run.Event) error {
	reads := false
	for _, d := range r.Deployments {
		ended := slices.ContainsFunc(events, func(e run.Event) bool { return e.Deployment == d.Name && run.Status(e.Action) == d.Status })
		if !r.Request.Kind.Applies() || !ended && d.Status != run.Waiting {
			continue
		}
		some, err := catalog.NoteReadings(tx, r, d)
		if err != nil {
			return err
		}
		reads = reads || some
		matters := d.Status == run.Applied || d.Status.Succeeded() && len(c.SharedWith) > 0
		if matters && r.Request.Kind != run.KindUnmerged { // the run that follows its merge stands for that
			if err := w.queue.Add(tx.Store, jobs.FindReaders{Stack: tx.ID, Run: r.ID, Deployment: d.Name}); err != nil {
				return err
			}
		}
	}
	if !reads {
		return nil
	}
	return w.queue.Add(tx.Store, jobs.CheckReads{Stack: tx.ID}) // a workspace may have changed while they ran
}

func (w *Worker) findReaders(_ context.Context, job jobs.FindReaders) error {
	readings, err := catalog.Readings.ByStack(w.store, "")
	for id, list := range readings {
		if slices.ContainsFunc(list, func(r catalog.Reading) bool { return r.Stack == job.Stack }) {
			err = errors.Join(err, w.queue.Add(w.store, jobs.CheckReads{Stack: id}))
		}
	}
	if err != nil || job.Run == "" {
		return err
	}
	followers, err := w.followersOf(job)
	for _, id := range followers {
		err = errors.Join(err, w.queue.Add(w.store, jobs.RunAfter{Stack: id, Run: job.Run, Deployment: job.Deployment}))
	}
	return err
}

// followersOf returns the IDs of the other stacks that are set to run after one of a deployment's workspaces.
func (w *Worker) followersOf(job jobs.FindReaders) (ids []string, _ error) {
	k, err := w.catalog.Connected(job.Stack)
	if k == nil {
		return nil, err
	}
	workspaces, err := k.WorkspacesOf([]string{job.Deployment})
	if err != nil {
		return nil, err
	}
	connections, err := catalog.Connections.ByStack(w.store, "")
	for id, c := range connections {
		if id != job.Stack && slices.ContainsFunc(workspaces, func(own catalog.Workspace) bool { return slices.Contains(c.RunAfter, own.Name) }) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (w *Worker) checkReads(ctx context.Context, job jobs.CheckReads) error {
	k, err := w.catalog.Connected(job.Stack)
	if k == nil {
		return err
	}
	return w.retried(ctx, k, w.launcher.RunForReads(ctx, k))
}

func (w *Worker) runAfter(ctx context.Context, job jobs.RunAfter) error {
	k, err := w.catalog.Connected(job.Stack)
	if k == nil {
		return err
	}
	upstream, r, err := w.catalog.Run(job.Run)
	if errors.Is(err, auth.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return w.retried(ctx, k, w.launcher.RunAfter(ctx, k, upstream, r, r.Deployment(job.Deployment)))
}

// personWait is how long a CLI-driven stack's run is put off each time that a person's is still open.
const personWait = 5 * time.Second

// retried returns what a job that starts a stack's run returns for an error, which may be nil.
func (w *Worker) retried(ctx context.Context, k *catalog.Stack, err error) error {
	if errors.Is(err, launch.ErrInUse) {
		return jobs.Later(personWait)
	}
	if err != nil && ctx.Err() == nil {
		w.log.Warn("a stack that follows a workspace could not be started yet", "stack", k.Name, "error", err)
	}
	return err
}
