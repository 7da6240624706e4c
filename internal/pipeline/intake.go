package pipeline

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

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
	// aside is a version that is kept but is not the unit's state; 0 if there is none.
	aside int
}

// takeIn waits for a spool's keeper and engine to end, and stores every state version that they left.
func (p *Pipeline) takeIn(ctx context.Context, spool *store.Spool) (*intake, error) {
	identity, err := p.Store.SpoolIdentity()
	if err != nil {
		return nil, err
	}
	left, err := keeper.Collect(ctx, spool.Dir, identity, func() {
		p.Observer.Notice("Waiting for the engine of " + spool.Unit.String() + " to stop and save its state")
	})
	if err != nil {
		return nil, err
	}
	errored := filepath.Join(workdir.At(spool.Folder).Module(), engine.ErroredState)
	var unsaved []byte
	if ownsFolder(spool) {
		if unsaved, err = os.ReadFile(errored); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if len(unsaved) > 0 {
		left.States = append(left.States, unsaved)
	}
	in := &intake{orderly: left.Orderly}
	if len(left.States) == 0 {
		return in, nil
	}
	err = p.Store.StackByID(spool.Stack).Update(func(tx *store.Stack) error {
		current, err := tx.CurrentState(spool.Unit)
		if err != nil {
			return err
		}
		newest, err := tx.StateHistory(spool.Unit, 1)
		if err != nil || len(newest) == 1 && newest[0].Spool == spool.ID {
			return err
		}
		// State that the module's own backend refused, or that comes after newer state, is kept but not used.
		late := spool.Location != "" || current.Version != spool.Base
		for i, raw := range left.States {
			if i > 0 && bytes.Equal(raw, left.States[i-1]) {
				continue
			}
			v := store.StateVersion{By: spool.By, Run: spool.Run, Note: spool.Note, Spool: spool.ID, Location: spool.Location}
			state, unreadable := parseState(raw)
			if v.Aside = late || unreadable != nil; unreadable == nil {
				v = describe(v, state)
			}
			v.At = now()
			if v, err = tx.AddState(spool.Unit, v, raw); err != nil {
				return err
			}
			if v.Aside {
				in.aside = v.Version
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(unsaved) > 0 {
		err = os.Remove(errored)
	}
	return in, err
}

func describe(v store.StateVersion, state stateFile) store.StateVersion {
	v.At, v.Lineage, v.Serial, v.Resources, v.Encrypted = now(), state.Lineage, state.Serial, state.Managed(), state.Encrypted
	return v
}

// keepCopy adds what a module's own backend holds to the unit's history, unless it is there already.
func keepCopy(k *store.Stack, u addr.Unit, v store.StateVersion, state stateFile) error {
	return k.Update(func(tx *store.Stack) error {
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
