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
	rv.stopCopying(spool)
	return rv.collectFor(ctx, spool, nil, func() { rv.noteWaiting(spool) })
}

func (rv *Recoverer) noteWaiting(spool *spools.Spool) {
	rv.opts.Notice("Waiting for the engine of " + spool.Unit.String() + " to stop and save its state")
}

// collectFor is Collect for a dead lease's spool, or for a live step's if dead is nil.
// It calls waiting if the engine is still running.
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

// storeStates stores the states in a spool, and the one that the engine wrote to its folder if it could not save it.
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
	if spool.Purpose.AppliesPlan() && runner.OwnsFolder(spool) {
		in.Output = engine.ReadApply(runner.ScratchOf(spool.Folder))
	}
	if spool.Purpose == spools.Apply && in.Output.BrokenOff {
		in.Orderly = false
	}
	var j *spooledJournal
	if spool.Purpose == spools.Apply && !in.Orderly {
		j, err = rv.readJournal(spool, left.States, in.Output)
		if err != nil {
			return nil, err
		}
	}
	if j != nil {
		in.Journaled = j.findings()
	}
	mayHaveCopy := spool.Purpose == spools.Apply && rv.store.Postgres()
	if len(left.States) == 0 && j == nil && !mayHaveCopy || spool.Purpose.DiscardsState() {
		return in, nil
	}
	err = rv.store.StackByID(spool.Stack).Repeatable(func(tx *store.Stack) error {
		return rv.storeContents(tx, spool, dead, left.States, j, in)
	})
	if err != nil {
		return nil, err
	}
	if len(unsaved) > 0 {
		err = dir.RemoveLeft(engine.ErroredState)
	}
	return in, err
}

// version is a state that is to be added to a unit's history.
type version struct {
	raw  []byte
	note string
}

// storeContents stores a spool's states and its journal, if any, unless they are there already. It notes the result in in.
func (rv *Recoverer) storeContents(tx *store.Stack, spool *spools.Spool, dead *store.Lease, states [][]byte, j *spooledJournal, in *runner.Collected) error {
	var versions []version
	for _, raw := range slices.CompactFunc(slices.Clone(states), bytes.Equal) {
		versions = append(versions, version{raw, spool.Label()})
	}
	if j != nil && j.merged != nil && j.merged.Changes > 0 {
		versions = append(versions, version{j.merged.State.Raw, JournalNote})
	}
	if len(versions) > 0 {
		if stored, err := alreadyStored(tx, spool); err != nil || stored {
			return err
		}
		if err := rv.addVersions(tx, spool, dead, versions, in); err != nil {
			return err
		}
	}
	if j != nil && (j.merged == nil || in.NotCurrent.Aside) {
		return j.keep(tx)
	}
	return store.Journals.Delete(tx, spool.ID)
}

// addVersions adds states to the unit's history, and notes the result in in.
func (rv *Recoverer) addVersions(tx *store.Stack, spool *spools.Spool, dead *store.Lease, versions []version, in *runner.Collected) error {
	current, err := tx.CurrentState(spool.Unit)
	if err != nil {
		return err
	}
	var other overlap
	if dead != nil {
		other, err = rv.overlapOf(tx, spool, dead)
		if err != nil {
			return err
		}
	}
	// A state is saved without becoming the current one if the module's backend refused it, or if it comes after newer work.
	notCurrent := spool.Location != "" || current.Version != spool.Base || other.writing
	in.Added = true
	for _, added := range versions {
		v := store.StateVersion{By: spool.By, Run: spool.Run, Note: added.note, Spool: spool.ID, Location: spool.Location, From: spool.From}
		state, unreadable := statefile.Parse(added.raw)
		v.Aside = notCurrent || unreadable != nil
		if unreadable == nil {
			v = statefile.Describe(v, state)
		}
		v.At = run.Now()
		v, err = tx.AddState(spool.Unit, v, added.raw)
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
	return history.MarkLateState(tx, spool.Unit.Deployment, other.run)
}

// alreadyStored reports whether a spool's states are in the store already, as when its process died just after storing them.
func alreadyStored(tx *store.Stack, spool *spools.Spool) (bool, error) {
	versions, err := tx.StateHistory(spool.Unit, 1)
	if err == nil && len(versions) == 1 && versions[0].Version > spool.Base+1 {
		versions, err = tx.StateHistory(spool.Unit, versions[0].Version-spool.Base)
	}
	return slices.ContainsFunc(versions, func(v store.StateVersion) bool { return v.Spool == spool.ID }), err
}

// overlap is the work that another process has begun on a deployment since a lease was found dead.
type overlap struct {
	run string // "" if the work is not a run
	// writing means that it has read the unit's state and may replace it, so that state must not change under it.
	// Work that has not got that far will find its plan stale.
	writing bool
}

// overlapOf returns the work that has begun on a spool's deployment under another lease than the dead one.
func (rv *Recoverer) overlapOf(tx *store.Stack, spool *spools.Spool, dead *store.Lease) (o overlap, err error) {
	holder, err := tx.LockHolder(spool.Unit.Deployment)
	if err != nil || holder == "" || holder == dead.ID {
		return o, err
	}
	refs, err := tx.LeasedRuns(holder)
	if err != nil {
		return o, err
	}
	o.writing = len(refs) == 0 // a command that changes state outside a run
	for _, ref := range refs {
		r, err := tx.StackByID(ref.Stack).Run(ref.Run)
		if err != nil {
			return o, err
		}
		if d := r.Deployment(spool.Unit.Deployment); d != nil {
			u := d.Unit(spool.Unit.Component)
			o.run = r.ID
			o.writing = o.writing || u != nil && u.Step == run.StepApply
		}
	}
	// This process's own step reads the state only once the spool has left the unit's folder.
	if rv.opts.Own != nil && holder == rv.opts.Own.Lease.ID && runner.OwnsFolder(spool) && spool.Folder == rv.opts.Own.Folder(spool.Unit) {
		o.writing = false
	}
	return o, nil
}
