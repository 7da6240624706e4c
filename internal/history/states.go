package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// KeepCopy adds a copy of a state in a backend to the unit's history, unless it is already the current version.
func KeepCopy(k *store.Stack, u addr.Unit, v store.StateVersion, state statefile.File) error {
	return k.Repeatable(func(tx *store.Stack) error {
		last, err := tx.CurrentState(u)
		if err != nil || len(state.Raw) == 0 {
			return err
		}
		if !last.Stub && last.Location == v.Location && last.Lineage == state.Lineage && last.Serial == state.Serial {
			return nil
		}
		_, err = tx.AddState(u, statefile.Describe(v, state), state.Raw)
		return err
	})
}

// SharingLineage returns the other units that have resources in a state of the same lineage.
func SharingLineage(k *store.Stack, u addr.Unit, lineage string) ([]addr.Unit, error) {
	return OccupiedWhere(k, func(other addr.Unit) bool {
		state, _ := k.CurrentState(other)
		return other != u && state.Lineage == lineage
	})
}

// Imported reports whether a state file with this hash has been imported into any unit of the stack.
func Imported(k *store.Stack, file source.Hash) (bool, error) {
	units, err := k.Units()
	if err != nil {
		return false, err
	}
	for _, u := range units {
		versions, err := k.StateHistory(u, -1)
		if err != nil || slices.ContainsFunc(versions, func(v store.StateVersion) bool { return v.From == file || v.Content == file }) {
			return err == nil, err
		}
	}
	return false, nil
}

// WholeState returns a version's content. It fails if the version has resources and the store has only a stub, with just the outputs.
func WholeState(k *store.Stack, u addr.Unit, v store.StateVersion) (statefile.File, error) {
	if v.Stub && v.Resources > 0 {
		return statefile.File{}, diag.Errorf(fmt.Sprintf("Version %d of %s was made on another machine", v.Version, u),
			"This store has only its outputs. The state itself is in %s.", statefile.Place(v.Location))
	}
	return statefile.Load(k, v.Content)
}

// StateVersion returns the content of one version of a unit's history.
func StateVersion(k *store.Stack, u addr.Unit, version int) ([]byte, error) {
	versions, err := k.StateHistory(u, -1)
	if err != nil {
		return nil, err
	}
	for _, v := range versions {
		if v.Version == version {
			if v.Stub {
				_, err := WholeState(k, u, v)
				return nil, cmp.Or(err, errors.New("that version has no content in this store"))
			}
			return k.Blob(v.Content)
		}
	}
	return nil, diag.Errorf(fmt.Sprintf("%s has no state version %d", u, version), "List them with: terrace state history %s", addr.Flags(u))
}

// Audit adds an event to the audit record for something that a person did outside a run.
func Audit(k *store.Stack, action run.Action, u addr.Unit, detail string, a run.Actor) error {
	return k.Record(run.Event{At: a.At, By: a.By, Link: a.Link, Action: action, Deployment: u.Deployment, Component: u.Component, Detail: detail})
}
