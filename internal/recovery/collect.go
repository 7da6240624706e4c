package recovery

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// Collect waits for a spool's keeper and engine to end, and stores every state version that they left.
func (rv *Recoverer) Collect(ctx context.Context, spool *spools.Spool) (*runner.Collected, error) {
	return rv.collectFor(ctx, spool, nil, func() { rv.noteWaiting(spool) })
}

func (rv *Recoverer) noteWaiting(spool *spools.Spool) {
	rv.opts.Notice("Waiting for the engine of " + spool.Unit.String() + " to stop and save its state")
}

// collectFor is takeIn on behalf of a dead lease, or with none, of the step itself.
func (rv *Recoverer) collectFor(ctx context.Context, spool *spools.Spool, dead *store.Lease, waiting func()) (*runner.Collected, error) {
	in, err := rv.storeStates(ctx, spool, dead, waiting)
	if err != nil || !spool.Purpose.AppliesPlan() {
		return in, err
	}
	current, err := rv.store.StackByID(spool.Stack).CurrentState(spool.Unit)
	if err != nil {
		return nil, err
	}
	in.Current = current.Content
	return in, nil
}

// storeStates adds the versions in a spool to the unit's history.
func (rv *Recoverer) storeStates(ctx context.Context, spool *spools.Spool, dead *store.Lease, waiting func()) (*runner.Collected, error) {
	identity, err := rv.store.SpoolIdentity()
	if err != nil {
		return nil, err
	}
	left, err := keeper.Collect(ctx, spool.Dir, identity, waiting)
	if err != nil {
		return nil, err
	}
	dir := workdir.At(spool.Folder)
	var unsaved []byte
	if runner.OwnsFolder(spool) && !spool.Purpose.ReadsOnly() {
		unsaved, err = dir.ReadLeft(engine.ErroredState)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if len(unsaved) > 0 {
		left.States = append(left.States, unsaved)
	}
	in := &runner.Collected{Orderly: left.Orderly}
	if spool.Purpose == spools.Apply && runner.OwnsFolder(spool) {
		in.Orderly = in.Orderly && !engine.ReadApply(runner.ScratchOf(spool.Folder)).BrokenOff
	}
	if len(left.States) == 0 || spool.Purpose.DiscardsState() {
		return in, nil
	}
	err = rv.store.StackByID(spool.Stack).Repeatable(func(tx *store.Stack) error {
		current, err := tx.CurrentState(spool.Unit)
		if err != nil {
			return err
		}
		if taken, err := collected(tx, spool); err != nil || taken {
			return err
		}
		// State that the module's own backend refused, or that comes after newer state, is kept but not used.
		late := spool.Location != "" || current.Version != spool.Base
		var rival overlap
		if dead != nil {
			rival, err = rv.overlapOf(tx, spool, dead)
			if err != nil {
				return err
			}
		}
		late, in.Added = late || rival.writing, true
		for i, raw := range left.States {
			if i > 0 && bytes.Equal(raw, left.States[i-1]) {
				continue
			}
			v := store.StateVersion{By: spool.By, Run: spool.Run, Note: spool.Label(), Spool: spool.ID, Location: spool.Location, From: spool.From}
			state, unreadable := statefile.Parse(raw)
			v.Aside = late || unreadable != nil
			if unreadable == nil {
				v = statefile.Describe(v, state)
			}
			v.At = run.Now()
			v, err = tx.AddState(spool.Unit, v, raw)
			if err != nil {
				return err
			}
			if v.Aside {
				in.NotCurrent = v
			}
		}
		if dead == nil || !in.NotCurrent.Aside {
			return nil
		}
		return history.MarkLateState(tx, spool.Unit.Deployment, rival.run)
	})
	if err != nil {
		return nil, err
	}
	if len(unsaved) > 0 {
		err = dir.RemoveLeft(engine.ErroredState)
	}
	return in, err
}

// collected reports whether a spool's states are in the store already, as when its process died just after storing them.
func collected(tx *store.Stack, spool *spools.Spool) (bool, error) {
	versions, err := tx.StateHistory(spool.Unit, 1)
	if err == nil && len(versions) == 1 && versions[0].Version > spool.Base+1 {
		versions, err = tx.StateHistory(spool.Unit, versions[0].Version-spool.Base)
	}
	return slices.ContainsFunc(versions, func(v store.StateVersion) bool { return v.Spool == spool.ID }), err
}
