package recordfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// maxEvents limits the audit events in a record. Older ones are in the earlier versions of the object in the bucket.
const maxEvents = 2000

// Trimmer removes what should not be written to a backend, because it is too large or too private.
type Trimmer interface {
	// Unit trims a unit's record in place.
	Unit(*store.UnitRecord) error
	// Deployment trims a deployment's record in place.
	Deployment(*store.DeploymentRecord) error
}

// Export builds a deployment's record from a store. With a nil Trimmer, nothing is trimmed.
func Export(k *store.Stack, name string, claim *Claim, trim Trimmer) (*Record, error) {
	deployment, err := k.Deployment(name)
	if err != nil {
		return nil, err
	}
	deployment.Newest, deployment.NewestRun = 0, "" // run numbers mean nothing in another store
	if trim != nil {
		if err := trim.Deployment(&deployment); err != nil {
			return nil, err
		}
	}
	last := store.UnitRecord{Origin: deployment.Last}
	r := &Record{Claim: claim, Blobs: Blobs{}}
	pack := func(rec *store.UnitRecord) error {
		if rec.Snapshot == "" {
			return nil
		}
		rec.Modules.Files = "" // remote modules can be downloaded again and checked against their hashes
		if trim != nil {
			if err := trim.Unit(rec); err != nil {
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
		unit.State, err = stateStub(k, u)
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
	deployment.Accepted = nil // its hashes are only for comparing files; the content may be private, so it is not gathered
	if err := Gather(r.Blobs, k, deployment); err != nil {
		return nil, err
	}
	events, err := k.Events(time.Time{}, time.Time{})
	events = slices.DeleteFunc(events, func(e run.Event) bool { return e.Deployment != name })
	r.Events = events[max(0, len(events)-maxEvents):]
	return r, err
}

// stateStub returns a unit's state cut down to its outputs.
func stateStub(k *store.Stack, u addr.Unit) (store.StateVersion, error) {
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
