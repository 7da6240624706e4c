package recordfile

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Import replaces what a store knows of a deployment with what a record says. State that only the store has is kept.
func Import(k *store.Stack, name string, r *Record) error {
	if err := r.Blobs.Store(k.Store); err != nil {
		return err
	}
	return k.Repeatable(func(tx *store.Stack) error {
		known, err := tx.Units()
		if err != nil {
			return err
		}
		local, err := tx.Deployment(name)
		if err != nil {
			return err
		}
		units := slices.Clone(r.Units)
		for _, u := range known {
			listed := slices.ContainsFunc(units, func(have Unit) bool { return have.Component == u.Component })
			if u.Deployment == name && !listed && local.RecordLocation != "" && local.RecordLocation == r.Deployment.RecordLocation {
				units = append(units, Unit{Component: u.Component, State: store.StateVersion{Stub: true}}) // another machine has renamed it
			}
		}
		for _, unit := range units {
			if err := importUnit(tx, addr.Unit{Deployment: name, Component: unit.Component}, unit); err != nil {
				return err
			}
		}
		err = history.ImportDeployment(tx, name, r.Deployment)
		return errors.Join(err, ImportEvents(tx, r))
	})
}

func importUnit(tx *store.Stack, u addr.Unit, unit Unit) error {
	current, err := tx.CurrentState(u)
	if err != nil {
		return err
	}
	theirs := unit.State
	// This store has resources that the record does not know of. Keep that state, so that plans go on being refused
	// until someone decides what to do with them.
	if current.Resources > 0 && current.Lineage != theirs.Lineage && (current.Location == "" || theirs.Location != "" && current.Location != theirs.Location) {
		return nil
	}
	same := current.Location == theirs.Location && current.Lineage == theirs.Lineage && current.Serial == theirs.Serial && current.Unsure == theirs.Unsure
	// A stub never replaces state that is kept in a store. It only tells a store with no state that resources exist.
	inStore := theirs.Location == "" && theirs.Lineage != ""
	if !same && (!inStore || current.Version == 0 && theirs.Resources > 0) {
		content, err := tx.Blob(theirs.Content)
		if err != nil {
			return err
		}
		if _, err := tx.AddState(u, theirs, content); err != nil {
			return err
		}
	}
	unit.Record.Unit = u
	return history.ImportUnit(tx, unit.Record)
}

// ImportEvents adds the record's events that the store lacks.
func ImportEvents(k *store.Stack, r *Record) error {
	id := func(e run.Event) string {
		return fmt.Sprintf("%d %s %s %q %q", e.At.UnixNano(), e.Action, e.Run, e.Deployment, e.Component)
	}
	return k.Repeatable(func(tx *store.Stack) error {
		events, err := tx.Events(time.Time{}, time.Time{})
		if err != nil {
			return err
		}
		have := map[string]bool{}
		for _, e := range events {
			have[id(e)] = true
		}
		var missing []run.Event
		for _, e := range r.Events {
			if !have[id(e)] {
				missing = append(missing, store.UpgradeEvent(e))
			}
		}
		return tx.Record(missing...)
	})
}
