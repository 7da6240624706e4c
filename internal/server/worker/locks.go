package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
)

// locksChanged lets the runs go on that waited for a lock, and tells the stacks' pull requests who has one now.
func (w *Worker) locksChanged(_ context.Context, job jobs.LocksChanged) error {
	stacks, err := w.connected(job.Stacks)
	if err != nil {
		return err
	}
	var reports []jobs.ReportPull
	for _, k := range stacks {
		due, failure := w.pullRunsIn(k)
		err = errors.Join(err, failure, history.ResumeHeld(k.Store))
		for _, one := range due {
			if !slices.Contains(reports, one.report) {
				reports = append(reports, one.report)
			}
		}
	}
	for _, one := range reports {
		err = errors.Join(err, w.queue.Add(w.store, one))
	}
	return errors.Join(err, w.queueFollow(w.store), w.queue.Add(w.store, jobs.Restore(job)))
}

// connected leaves out the stacks that have been deleted.
func (w *Worker) connected(ids []string) (stacks []*catalog.Stack, _ error) {
	for _, id := range ids {
		k, err := w.catalog.Connected(id)
		if err != nil {
			return nil, err
		}
		if k != nil {
			stacks = append(stacks, k)
		}
	}
	return stacks, nil
}

// pullRun is a pull request's newest run in a stack, with the job that reports on it. Its ID is "" if there is none.
type pullRun struct {
	id     string
	report jobs.ReportPull
}

func (w *Worker) pullRunsIn(k *catalog.Stack) (runs []pullRun, _ error) {
	owner, err := w.catalog.PullsOwner(k)
	if err != nil {
		return nil, err
	}
	own, err := catalog.StackPulls.List(k.Store)
	for _, p := range own {
		runs = append(runs, pullRun{p.Run, jobs.ReportPull{Stack: k.Store.ID, Number: p.Number, Again: true}})
	}
	shared, unread := catalog.RepositoryPulls.List(owner.Store)
	for _, p := range shared {
		if i := slices.IndexFunc(p.Folders, func(f catalog.PullFolder) bool { return f.StackID == k.Store.ID }); i >= 0 {
			runs = append(runs, pullRun{p.Folders[i].Run, jobs.ReportPull{Stack: owner.Store.ID, Number: p.Number, Again: true}})
		}
	}
	return runs, errors.Join(err, unread)
}

// restore starts one rollout for the stacks of each branch.
func (w *Worker) restore(ctx context.Context, job jobs.Restore) error {
	stacks, err := w.connected(job.Stacks)
	stacks = slices.DeleteFunc(stacks, func(k *catalog.Stack) bool { return k.CLIDriven })
	for len(stacks) > 0 {
		first := stacks[0]
		same := func(k *catalog.Stack) bool { return k.SameBranch(first.Connection) }
		together := slices.DeleteFunc(slices.Clone(stacks), func(k *catalog.Stack) bool { return !same(k) })
		err, stacks = errors.Join(err, w.launcher.Restore(ctx, together)), slices.DeleteFunc(stacks, same)
	}
	if err != nil && ctx.Err() == nil {
		w.log.Warn("a run that restores a stack could not be started yet", "error", err)
	}
	return err
}
