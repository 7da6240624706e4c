package recordfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// A record stays small by keeping only so many events. Older ones are in the bucket's earlier versions.
const maxEvents = 2000

// Lightener cuts down what goes into a bucket. It may replace any part by a smaller one.
type Lightener interface {
	Unit(*store.UnitRecord) error
	Deployment(*store.DeploymentRecord) error
}

// Export makes a deployment's record from a store. lighten may be nil.
func Export(k *store.Stack, name string, claim *Claim, lighten Lightener) (*Record, error) {
	deployment, err := k.Deployment(name)
	if err != nil {
		return nil, err
	}
	deployment.Newest, deployment.NewestRun = 0, "" // these count the runs of one store
	if lighten != nil {
		if err := lighten.Deployment(&deployment); err != nil {
			return nil, err
		}
	}
	last := store.UnitRecord{Origin: deployment.Last}
	r := &Record{Claim: claim, Blobs: Blobs{}}
	pack := func(rec *store.UnitRecord) error {
		if rec.Snapshot == "" {
			return nil
		}
		rec.Modules.Files = "" // they can be downloaded again, and compared
		if lighten != nil {
			if err := lighten.Unit(rec); err != nil {
				return err
			}
		}
		return errors.Join(gatherSnapshot(r.Blobs, k, rec.Snapshot), Gather(r.Blobs, k, rec))
	}
	if err := pack(&last); err != nil {
		return nil, err
	}
	deployment.Last = last.Origin
	r.Deployment = deployment

	units, err := k.Units()
	if err != nil {
		return nil, err
	}
	for _, u := range slices.DeleteFunc(units, func(u addr.Unit) bool { return u.Deployment != name }) {
		unit := Unit{Component: u.Component}
		unit.Record, err = k.Unit(u)
		if err != nil {
			return nil, err
		}
		unit.State, err = stub(k, u)
		if err != nil {
			return nil, err
		}
		// While an apply is under way, a unit may have resources that no state known here shows.
		unit.State.Unsure = unit.State.Unsure || claim != nil
		if err := errors.Join(pack(&unit.Record), Gather(r.Blobs, k, unit.State)); err != nil {
			return nil, err
		}
		r.Units = append(r.Units, unit)
	}
	deployment.Accepted = nil // its hashes only tell files apart, and some of those files may be private
	if err := Gather(r.Blobs, k, deployment); err != nil {
		return nil, err
	}
	events, err := k.Events(time.Time{}, time.Time{})
	events = slices.DeleteFunc(events, func(e run.Event) bool { return e.Deployment != name })
	r.Events = events[max(0, len(events)-maxEvents):]
	return r, err
}

// stub returns a unit's state cut down to its outputs.
func stub(k *store.Stack, u addr.Unit) (store.StateVersion, error) {
	v, err := k.CurrentState(u)
	if err != nil || v.Stub {
		return v, err
	}
	raw, err := k.Blob(v.Content)
	v.Stub, v.Content, v.Spool = true, "", ""
	if err != nil || len(raw) == 0 || v.Encrypted {
		return v, err
	}
	var state struct {
		Version   int             `json:"version"`
		Serial    uint64          `json:"serial"`
		Lineage   string          `json:"lineage"`
		Outputs   json.RawMessage `json:"outputs,omitempty"`
		Resources []struct{}      `json:"resources"`
	}
	if err := json.Unmarshal(raw, &state); err != nil {
		return v, fmt.Errorf("reading the state of %s: %w", u, err)
	}
	state.Resources = []struct{}{}
	v.Content, err = source.PutJSON(k, state)
	return v, err
}

// Import makes a store's knowledge of a deployment that of a record. State that only the store has stays.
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
				units = append(units, Unit{Component: u.Component, State: store.StateVersion{Stub: true}}) // renamed elsewhere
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
	// Resources that the record knows nothing of must go on stopping plans until someone decides.
	if current.Resources > 0 && current.Lineage != theirs.Lineage && (current.Location == "" || theirs.Location != "" && current.Location != theirs.Location) {
		return nil
	}
	same := current.Location == theirs.Location && current.Lineage == theirs.Lineage && current.Serial == theirs.Serial && current.Unsure == theirs.Unsure
	if inStore := theirs.Location == "" && theirs.Lineage != ""; !same && (!inStore || current.Version == 0 && theirs.Resources > 0) {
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
