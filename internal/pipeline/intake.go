package pipeline

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// intake is what came of taking in a spool.
type intake struct {
	orderly bool // the engine ended by itself
	// aside is a version that is kept but is not the unit's state; zero if there is none.
	aside store.StateVersion
	added bool // some version was new to the store
}

// takeIn waits for a spool's keeper and engine to end, and stores every state version that they left.
func (p *Pipeline) takeIn(ctx context.Context, spool *store.Spool) (*intake, error) {
	return p.takeInFor(ctx, spool, nil, func() { p.noteWaiting(spool) })
}

func (p *Pipeline) noteWaiting(spool *store.Spool) {
	p.Observer.Notice("Waiting for the engine of " + spool.Unit.String() + " to stop and save its state")
}

// takeInFor is takeIn on behalf of a dead lease, or with none, of the step itself.
func (p *Pipeline) takeInFor(ctx context.Context, spool *store.Spool, dead *store.Lease, waiting func()) (*intake, error) {
	identity, err := p.Store.SpoolIdentity()
	if err != nil {
		return nil, err
	}
	left, err := keeper.Collect(ctx, spool.Dir, identity, waiting)
	if err != nil {
		return nil, err
	}
	dir := workdir.At(spool.Folder)
	var unsaved []byte
	if ownsFolder(spool) && !readsOnly(spool.Note) {
		unsaved, err = dir.ReadLeft(engine.ErroredState)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if len(unsaved) > 0 {
		left.States = append(left.States, unsaved)
	}
	in := &intake{orderly: left.Orderly}
	if spool.Note == noteApply && ownsFolder(spool) {
		in.orderly = in.orderly && !engine.ReadApply(scratchOf(spool.Folder)).BrokenOff
	}
	if len(left.States) == 0 || spool.Note == noteSpeculative {
		return in, nil
	}
	err = p.Store.StackByID(spool.Stack).Repeatable(func(tx *store.Stack) error {
		current, err := tx.CurrentState(spool.Unit)
		if err != nil {
			return err
		}
		if taken, err := takenIn(tx, spool); err != nil || taken {
			return err
		}
		// State that the module's own backend refused, or that comes after newer state, is kept but not used.
		late := spool.Location != "" || current.Version != spool.Base
		var rival overlap
		if dead != nil {
			rival, err = p.overlapOf(tx, spool, dead)
			if err != nil {
				return err
			}
		}
		late, in.added = late || rival.writing, true
		for i, raw := range left.States {
			if i > 0 && bytes.Equal(raw, left.States[i-1]) {
				continue
			}
			v := store.StateVersion{By: spool.By, Run: spool.Run, Note: spool.Note, Spool: spool.ID, Location: spool.Location, From: spool.From}
			state, unreadable := parseState(raw)
			v.Aside = late || unreadable != nil
			if unreadable == nil {
				v = describe(v, state)
			}
			v.At = now()
			v, err = tx.AddState(spool.Unit, v, raw)
			if err != nil {
				return err
			}
			if v.Aside {
				in.aside = v
			}
		}
		if dead == nil || !in.aside.Aside {
			return nil
		}
		// The unit's state may lack what that engine made, so a person must see the next plan.
		return tx.EditDeployment(spool.Unit.Deployment, func(rec *store.DeploymentRecord) { rec.Interrupted, rec.Overlapped = true, rival.run })
	})
	if err != nil {
		return nil, err
	}
	if len(unsaved) > 0 {
		err = dir.RemoveLeft(engine.ErroredState)
	}
	return in, err
}

// takenIn reports whether a spool's states are in the store already, as when its process died just after storing them.
func takenIn(tx *store.Stack, spool *store.Spool) (bool, error) {
	versions, err := tx.StateHistory(spool.Unit, 1)
	if err == nil && len(versions) == 1 && versions[0].Version > spool.Base+1 {
		versions, err = tx.StateHistory(spool.Unit, versions[0].Version-spool.Base)
	}
	return slices.ContainsFunc(versions, func(v store.StateVersion) bool { return v.Spool == spool.ID }), err
}

func describe(v store.StateVersion, state stateFile) store.StateVersion {
	v.At, v.Lineage, v.Serial, v.Resources, v.Encrypted = now(), state.Lineage, state.Serial, state.Managed(), state.Encrypted
	return v
}

// keepCopy adds what a module's own backend holds to the unit's history, unless it is there already.
func keepCopy(k *store.Stack, u addr.Unit, v store.StateVersion, state stateFile) error {
	return k.Repeatable(func(tx *store.Stack) error {
		last, err := tx.CurrentState(u)
		if err != nil || len(state.raw) == 0 || !last.Stub && last.Location == v.Location && last.Lineage == state.Lineage && last.Serial == state.Serial {
			return err
		}
		_, err = tx.AddState(u, describe(v, state), state.raw)
		return err
	})
}

// copyOf describes a copy of the backend's state made during the session.
func (s *session) copyOf(note string) store.StateVersion {
	return store.StateVersion{By: s.p.By, Run: s.spool.Run, Note: note, Location: s.t.location()}
}

// putOutputs stores a state's outputs for the units downstream.
func (p *Pipeline) putOutputs(state stateFile) (source.Hash, error) {
	outputs, err := state.Outputs(sensitive)
	if err != nil {
		return "", err
	}
	return putValues(p.Store, outputs.AsValueMap())
}
