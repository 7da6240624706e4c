package recovery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

const keeperPoll = 100 * time.Millisecond

// reapAll returns the spools whose engines are still stopping.
func (rv *Recoverer) reapAll(ctx context.Context) (busy []*spools.Spool, err error) {
	err = rv.store.Reap(func(l *store.Lease) error {
		// What the dead have left is taken in even if this pipeline's own lease is lost.
		k := l.Store().StackByID(rv.store.ID)
		k.Name = rv.store.Name
		reaper := New(k, rv.opts)
		stopping, err := reaper.takeSpools(ctx, l)
		busy = append(busy, stopping...)
		if err != nil {
			return err
		}
		if len(stopping) > 0 {
			return store.ErrBusy
		}
		return reaper.reap(ctx, l)
	})
	return busy, err
}

// Recover takes in what processes that died have left, waiting for this stack's engines to stop, and expires
// the runs that have waited too long. It never applies anything.
func (rv *Recoverer) Recover(ctx context.Context) error {
	for told := map[string]bool{}; ; {
		busy, err := rv.reapAll(ctx)
		if err != nil {
			return err
		}
		busy = slices.DeleteFunc(busy, func(s *spools.Spool) bool { return s.Stack != rv.store.ID })
		if len(busy) == 0 {
			break
		}
		for _, spool := range busy {
			if !told[spool.ID] {
				told[spool.ID] = true
				rv.noteWaiting(spool)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(keeperPoll):
		}
	}
	waiting, err := rv.store.WaitingRuns()
	if err != nil {
		return err
	}
	for _, r := range waiting {
		if a := (run.Actor{At: run.Now()}); r.Expire(a) {
			if _, err := rv.store.UpdateRun(r.ID, func(_ *store.Stack, r *run.Run) error { r.Expire(a); return nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeSpools takes in a dead lease's spools, and returns those whose engines are still stopping.
func (rv *Recoverer) takeSpools(ctx context.Context, l *store.Lease) (busy []*spools.Spool, err error) {
	left, err := l.Spools()
	if err != nil {
		return nil, err
	}
	for _, spool := range left {
		stopping := false
		once, giveUp := context.WithCancel(ctx)
		in, err := rv.collectFor(once, spool, l, func() { stopping = true; giveUp() })
		giveUp()
		if stopping && errors.Is(err, context.Canceled) {
			busy = append(busy, spool)
			continue
		}
		if err != nil {
			return busy, err
		}
		switch spool.Purpose {
		case spools.Apply:
			err = rv.recoverApply(spool, in, l)
		case spools.UpdateState:
			err = rv.recoverUpdate(spool, in)
		case spools.Exec:
			err = history.MarkInterrupted(rv.store.StackByID(spool.Stack), spool.Unit.Deployment)
		}
		if err != nil {
			return busy, err
		}
		if err := runner.ReleaseFolder(spool); err != nil {
			return busy, err
		}
	}
	return busy, nil
}

// reap ends what a dead lease was doing, once its spools are in.
func (rv *Recoverer) reap(ctx context.Context, l *store.Lease) error {
	if err := loseCommands(l); err != nil {
		return err
	}
	runs, err := rv.store.LeasedRuns(l.ID)
	if err != nil {
		return err
	}
	for _, ref := range runs {
		r, err := rv.store.StackByID(ref.Stack).UpdateRun(ref.Run, func(tx *store.Stack, r *run.Run) error {
			if err := loseApplies(tx, r, l); err != nil {
				return err
			}
			return abandon(tx, r, l.ID)
		})
		if err == nil && rv.opts.Own != nil && ref.Stack == rv.store.ID {
			r, err = rv.opts.Own.Deliver(ctx, rv.store, r)
		}
		if err != nil {
			return err
		}
		if len(r.With(run.Interrupted)) == 0 {
			continue
		}
		how := "Its state is saved and its lock is free."
		if l.Remote() {
			how = "The machine that was running it is lost, and its lock is free."
		}
		rv.opts.Notice("Run " + r.ID + " was interrupted. " + how + " See what it did with: terrace show " + r.ID)
	}
	if l.Remote() {
		return nil // its process may yet be alive, and stopping its engines
	}
	return os.RemoveAll(TempDir(rv.opts.Cache, l.ID))
}

// recoverApply records the result that the dead process could not.
func (rv *Recoverer) recoverApply(spool *spools.Spool, in *runner.Collected, l *store.Lease) error {
	k := rv.store.StackByID(spool.Stack)
	leased, err := k.LeasedRuns(l.ID)
	if err != nil {
		return err
	}
	if !slices.Contains(leased, store.RunRef{Stack: spool.Stack, Run: spool.Run}) {
		return rv.recoverLate(spool, in)
	}
	r, err := k.Run(spool.Run)
	if err != nil {
		return err
	}
	u := r.Deployment(spool.Unit.Deployment).Unit(spool.Unit.Component)
	if u == nil || u.Step != run.StepApply {
		return rv.recoverLate(spool, in)
	}
	res := runner.Outcome{ApplyResult: run.ApplyResult{Status: run.Interrupted}}
	state, err := res.Conclude(k, spool, runner.Ending{Collected: *in}, u.Plan)
	if err == nil && res.LeftKnown {
		err = history.KeepFiles(k, spool.Unit, u.Plan, res.Left)
	}
	if err != nil {
		return err
	}
	if said := engine.ReadApply(runner.ScratchOf(spool.Folder)); said.Started && runner.OwnsFolder(spool) {
		text, hide := said.Log, redact.New(state.Secrets()...)
		secrets, err := k.Secrets()
		for _, s := range secrets {
			hide.Add(s.Value)
		}
		if err := errors.Join(err, value.HideStored(k, u.Values, hide), runner.HidePlanSecrets(k, u.Plan, hide)); err != nil {
			return err
		}
		// Only the keeper can have hidden the ephemeral values, which are not known here.
		if !in.Orderly {
			text = "The engine's output is not kept, because it was killed.\n"
		} else if !engine.ApplyRedacted(runner.ScratchOf(spool.Folder)) {
			text = "The engine's output is not kept, because Terrace ended before it had hidden the secrets in it.\n"
		}
		res.Log = &run.Log{Step: run.StepApply, Started: run.Now()}
		res.Log.Text, err = k.PutBlob([]byte(hide.String(text)))
		if err != nil {
			return err
		}
	}
	_, err = k.UpdateRun(r.ID, func(tx *store.Stack, r *run.Run) error {
		d := r.Deployment(spool.Unit.Deployment)
		if d.Unit(u.Addr).Step != run.StepApply {
			return nil // another machine has given it up meanwhile
		}
		return history.RecordApplied(tx, r, d, u.Addr, res.ApplyResult, run.Actor{By: spool.By, At: run.Now()})
	})
	return err
}

// recoverUpdate puts on record what a dead process stored.
func (rv *Recoverer) recoverUpdate(spool *spools.Spool, in *runner.Collected) error {
	k := rv.store.StackByID(spool.Stack)
	current, err := k.CurrentState(spool.Unit)
	if err != nil || !in.Added || current.Spool != spool.ID {
		return err
	}
	return k.Record(run.Event{
		At: run.Now(), By: spool.By, Action: run.ActionState, Run: spool.Run, Deployment: spool.Unit.Deployment, Component: spool.Unit.Component,
		Detail: UpdateDetail(current),
	})
}

func UpdateDetail(v store.StateVersion) string {
	return fmt.Sprintf("%s, as version %d", spools.UpdateState, v.Version)
}

// abandon deals with what a dead lease had of a run. A plan goes to another worker; an apply is never repeated.
func abandon(tx *store.Stack, r *run.Run, lease string) error {
	reason := "the process that was running it died"
	if tx.Postgres() {
		reason += ", or could not reach the store"
	}
	a := run.Actor{At: run.Now()}
	if r.Lease == lease {
		return history.Halt(tx, r, reason, true, a)
	}
	drives, err := tx.Drives(r.ID)
	if err != nil {
		return err
	}
	for _, drive := range slices.DeleteFunc(drives, func(d store.Drive) bool { return d.Lease != lease }) {
		d := r.Deployment(drive.Deployment)
		if err := tx.EndDrive(r.ID, d.Name); err != nil {
			return err
		}
		if d.Status.Active() && r.Retry(d, true, a) {
			continue
		}
		if err := history.HaltDeployments(tx, r, []*run.Deployment{d}, reason, true, a); err != nil {
			return err
		}
	}
	return nil
}
