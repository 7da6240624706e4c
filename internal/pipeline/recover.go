package pipeline

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

const keeperPoll = 100 * time.Millisecond

// Reap takes in what dead processes have left in a store, and ends their runs. It waits for no engine:
// one that is still stopping is left for a later call.
func Reap(ctx context.Context, s *store.Store, cache string, notice func(string)) error {
	p := &Pipeline{Options: Options{Cache: cache, Observer: notices(notice)}, Store: s.StackByID("")}
	_, err := p.reapAll(ctx)
	return err
}

// notices is an Observer of nothing else.
type notices func(string)

func (notices) Changed(*run.Run)           {}
func (notices) Progress(addr.Unit, string) {}
func (n notices) Notice(text string)       { n(text) }

// reapAll returns the spools whose engines are still stopping.
func (p *Pipeline) reapAll(ctx context.Context) (busy []*store.Spool, err error) {
	err = p.Store.Reap(func(l *store.Lease) error {
		// What the dead have left is taken in even if this pipeline's own lease is lost.
		reaper := &Pipeline{Options: p.Options, Store: l.Store().StackByID(p.Store.ID), lease: p.lease}
		reaper.Store.Name = p.Store.Name
		defer p.deliveries.Add(1) // the reaper may deliver files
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
func (p *Pipeline) Recover(ctx context.Context) error {
	for told := map[string]bool{}; ; {
		busy, err := p.reapAll(ctx)
		if err != nil {
			return err
		}
		busy = slices.DeleteFunc(busy, func(s *store.Spool) bool { return s.Stack != p.Store.ID })
		if len(busy) == 0 {
			break
		}
		for _, spool := range busy {
			if !told[spool.ID] {
				told[spool.ID] = true
				p.noteWaiting(spool)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(keeperPoll):
		}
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

// takeSpools takes in a dead lease's spools, and returns those whose engines are still stopping.
func (p *Pipeline) takeSpools(ctx context.Context, l *store.Lease) (busy []*store.Spool, err error) {
	spools, err := l.Spools()
	if err != nil {
		return nil, err
	}
	for _, spool := range spools {
		stopping := false
		once, giveUp := context.WithCancel(ctx)
		in, err := p.takeInFor(once, spool, l, func() { stopping = true; giveUp() })
		giveUp()
		if stopping && errors.Is(err, context.Canceled) {
			busy = append(busy, spool)
			continue
		}
		if err != nil {
			return busy, err
		}
		switch spool.Note {
		case noteApply:
			err = p.recoverApply(spool, in, l)
		case noteUpdate:
			err = p.recoverUpdate(spool, in)
		case noteExec:
			err = markInterrupted(p.Store.StackByID(spool.Stack), spool.Unit.Deployment)
		}
		if err != nil {
			return busy, err
		}
		if err := releaseFolder(spool); err != nil {
			return busy, err
		}
	}
	return busy, nil
}

// reap ends what a dead lease was doing, once its spools are in.
func (p *Pipeline) reap(ctx context.Context, l *store.Lease) error {
	if err := loseCommands(l); err != nil {
		return err
	}
	runs, err := p.Store.LeasedRuns(l.ID)
	if err != nil {
		return err
	}
	for _, ref := range runs {
		r, err := p.Store.StackByID(ref.Stack).UpdateRun(ref.Run, func(tx *store.Stack, r *run.Run) error {
			if err := loseApplies(tx, r, l); err != nil {
				return err
			}
			return abandon(tx, r, l.ID)
		})
		if err == nil && ref.Stack == p.Store.ID {
			r, err = p.deliver(ctx, r)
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
		p.Observer.Notice("Run " + r.ID + " was interrupted. " + how + " See what it did with: terrace show " + r.ID)
	}
	if l.Remote() {
		return nil // its process may yet be alive, and stopping its engines
	}
	return os.RemoveAll(tempOf(p.Cache, l.ID))
}

// recoverApply records the result that the dead process could not.
func (p *Pipeline) recoverApply(spool *store.Spool, in *intake, l *store.Lease) error {
	k := p.Store.StackByID(spool.Stack)
	leased, err := k.LeasedRuns(l.ID)
	if err != nil {
		return err
	}
	if !slices.Contains(leased, store.RunRef{Stack: spool.Stack, Run: spool.Run}) {
		return p.recoverLate(spool, in)
	}
	r, err := k.Run(spool.Run)
	if err != nil {
		return err
	}
	u := r.Deployment(spool.Unit.Deployment).Unit(spool.Unit.Component)
	if u == nil || u.Step != run.StepApply {
		return p.recoverLate(spool, in)
	}
	res := run.ApplyResult{Status: run.Interrupted}
	state, err := p.conclude(spool, ended{intake: in}, u.Plan, &res)
	if err != nil {
		return err
	}
	if said := engine.ReadApply(scratchOf(spool.Folder)); said.Started && ownsFolder(spool) {
		text, hide := said.Log, redact.New(state.Secrets()...)
		secrets, err := k.Secrets()
		for _, s := range secrets {
			hide.Add(s.Value)
		}
		if err := errors.Join(err, hideStoredValues(k, u.Values, hide), hidePlanSecrets(k, u.Plan, hide)); err != nil {
			return err
		}
		// Only the keeper can have hidden the ephemeral values, which are not known here.
		if !in.orderly {
			text = "The engine's output is not kept, because it was killed.\n"
		} else if !engine.ApplyRedacted(scratchOf(spool.Folder)) {
			text = "The engine's output is not kept, because Terrace ended before it had hidden the secrets in it.\n"
		}
		res.Log = &run.Log{Step: run.StepApply, Started: now()}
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
		return applied(tx, r, d, u.Addr, res, run.Actor{By: spool.By, At: now()})
	})
	return err
}
