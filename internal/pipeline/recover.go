package pipeline

import (
	"context"
	"errors"
	"os"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Recover takes in what processes that died have left, waiting for their engines to stop, and expires
// the runs that have waited too long. It never applies anything.
func (p *Pipeline) Recover(ctx context.Context) error {
	if err := p.Store.Reap(func(l *store.Lease) error { return p.reap(ctx, l) }); err != nil {
		return err
	}
	waiting, err := p.Store.WaitingRuns()
	if err != nil {
		return err
	}
	for _, r := range waiting {
		if a := (run.Actor{At: now()}); r.Expire(a) {
			if _, err := p.Store.UpdateRun(r.ID, func(_ *store.Stack, r *run.Run) error { r.Expire(a); return nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Pipeline) reap(ctx context.Context, l *store.Lease) error {
	spools, err := l.Spools()
	if err != nil {
		return err
	}
	for _, spool := range spools {
		in, err := p.takeIn(ctx, spool)
		if err != nil {
			return err
		}
		switch spool.Note {
		case noteApply:
			err = p.recoverApply(spool, in)
		case noteExec:
			err = markInterrupted(p.Store.StackByID(spool.Stack), spool.Unit.Deployment)
		}
		if err != nil {
			return err
		}
		if err := releaseFolder(spool); err != nil {
			return err
		}
	}
	runs, err := p.Store.LeasedRuns(l.ID)
	if err != nil {
		return err
	}
	for _, ref := range runs {
		r, err := p.Store.StackByID(ref.Stack).UpdateRun(ref.Run, func(tx *store.Stack, r *run.Run) error {
			return halt(tx, r, "the process that was running it died", true, run.Actor{At: now()})
		})
		if err != nil {
			return err
		}
		if len(r.With(run.Interrupted)) > 0 {
			p.Observer.Notice("Run " + r.ID + " was interrupted. Its state is saved and its lock is free. See what it did with: terrace show " + r.ID)
		}
	}
	return os.RemoveAll(tempOf(p.Cache, l.ID))
}

// recoverApply records the result that the dead process could not.
func (p *Pipeline) recoverApply(spool *store.Spool, in *intake) error {
	k := p.Store.StackByID(spool.Stack)
	r, err := k.Run(spool.Run)
	if err != nil {
		return err
	}
	u := r.Deployment(spool.Unit.Deployment).Unit(spool.Unit.Component)
	if u == nil || u.Step != run.StepApply {
		return nil
	}
	res := run.ApplyResult{Status: run.Interrupted}
	state, err := p.conclude(spool, in, u.Plan, false, &res)
	if err != nil {
		return err
	}
	if _, text, started := engine.ReadApply(scratchOf(spool.Folder)); started && ownsFolder(spool) {
		hide := redact.New(state.Secrets()...)
		secrets, err := k.Secrets()
		for _, s := range secrets {
			hide.Add(s.Value)
		}
		if err := errors.Join(err, hideStoredValues(k, u.Values, hide), hidePlanSecrets(k, u.Plan, hide)); err != nil {
			return err
		}
		// Only a keeper that ended in good order has hidden the ephemeral values, which are not known here.
		if !in.orderly {
			text = "The engine's output is not kept, because it was killed.\n"
		}
		res.Log = &run.Log{Step: run.StepApply, Started: now()}
		if res.Log.Text, err = k.PutBlob([]byte(hide.String(text))); err != nil {
			return err
		}
	}
	_, err = k.UpdateRun(r.ID, func(tx *store.Stack, r *run.Run) error {
		return applied(tx, r, r.Deployment(spool.Unit.Deployment), u.Addr, res, run.Actor{By: spool.By, At: now()})
	})
	return err
}
