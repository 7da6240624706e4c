// Package recordfile encodes the two formats that carry a store's knowledge to other machines.
//
// A record describes one deployment. It is kept in the user's backend, wrapped in a state file so that the engine can
// read and write it. A run file holds one run, so that another machine can show or apply it.
package recordfile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// The names under which records and the index are kept in a backend. No real component or deployment can have them.
const (
	RecordComponent addr.Component = "terrace.record"
	IndexDeployment string         = "terrace.index"
)

// Record is what Terrace must remember of a deployment. Its JSON is a stored format: only add to it.
type Record struct {
	Deployment store.DeploymentRecord `json:"deployment"`
	Claim      *Claim                 `json:"claim,omitempty"`
	Units      []Unit                 `json:"units,omitempty"`
	Events     []run.Event            `json:"events,omitempty"`
	Blobs      Blobs                  `json:"blobs,omitempty"`
	// Index, in the record of IndexDeployment, names the deployments that have a record.
	Index []string `json:"index,omitempty"`
}

// Claim is a lock on a deployment that other machines can see, because it is kept in the record.
type Claim struct {
	Holder  string    `json:"holder"` // the stack's ID in the holder's store; processes that share a store use its locks
	Run     string    `json:"run,omitempty"`
	Purpose string    `json:"purpose"`
	By      string    `json:"by"`
	Link    string    `json:"link,omitempty"`
	At      time.Time `json:"at"`
}

// Unit is a unit's part of a Record.
type Unit struct {
	Component addr.Component   `json:"component"`
	Record    store.UnitRecord `json:"record,omitzero"`
	// State is a stub of the last known state: it has the outputs and the number of resources, but no resources.
	State store.StateVersion `json:"state,omitzero"`
}

const recordFormat = 1

// envelope is the value of the record state's one output.
type envelope struct {
	Format int    `json:"format"`
	Sealed bool   `json:"sealed"`
	Data   []byte `json:"data"`
}

type recordState struct {
	Version          int    `json:"version"`
	TerraformVersion string `json:"terraform_version"`
	Serial           uint64 `json:"serial"`
	Lineage          string `json:"lineage"`
	Outputs          struct {
		Record struct {
			Value     string `json:"value"`
			Type      string `json:"type"`
			Sensitive bool   `json:"sensitive"`
		} `json:"terrace_record"`
	} `json:"outputs"`
	Resources []struct{} `json:"resources"`
}

// Encode returns the record as a state file, encrypted if there is a key.
func (r *Record) Encode(key, lineage string, serial uint64) (file []byte, err error) {
	e := envelope{Format: recordFormat, Sealed: key != ""}
	if e.Sealed {
		e.Data, err = store.Seal(key, "record", r)
	} else {
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		err = errors.Join(json.NewEncoder(z).Encode(r), z.Close())
		e.Data = packed.Bytes()
	}
	value, badJSON := json.Marshal(e)
	if err := errors.Join(err, badJSON); err != nil {
		return nil, err
	}
	state := recordState{Version: 4, TerraformVersion: "1.5.0", Serial: serial, Lineage: lineage, Resources: []struct{}{}}
	out := &state.Outputs.Record
	out.Value, out.Type, out.Sensitive = string(value), "string", true
	return json.Marshal(state)
}

// Decode reads a record from the state file at a location. An empty file gives nil.
func Decode(key, location string, file []byte) (*Record, error) {
	if len(file) == 0 {
		return nil, nil
	}
	var (
		state recordState
		e     envelope
	)
	if err := json.Unmarshal(file, &state); err == nil && state.Outputs.Record.Value == "" && len(state.Resources) == 0 {
		return nil, nil // some backends make an empty state at init
	}
	if json.Unmarshal([]byte(state.Outputs.Record.Value), &e) != nil {
		return nil, diag.Errorf(location+" is not a Terrace record", "Something else keeps its state there. Give the backend block another key.")
	}
	switch {
	case e.Format > recordFormat:
		return nil, diag.Errorf("The record is from a newer Terrace", "%s has format %d, and this version knows up to %d. Upgrade Terrace.", location, e.Format, recordFormat)
	case e.Sealed:
		r, err := store.Unseal[*Record](key, "record", e.Data)
		if errors.Is(err, store.ErrUnsealing) {
			err = diag.Errorf("The deployment's record needs its key", "%s was written with a TERRACE_KEY. Set that same key here.", location)
		}
		return r, err
	}
	r := &Record{}
	z, err := gzip.NewReader(bytes.NewReader(e.Data))
	if err == nil {
		err = json.NewDecoder(z).Decode(r)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, z) // the checksum comes last
	}
	if err != nil {
		return nil, fmt.Errorf("the record in %s is damaged; restore an earlier version of that object: %w", location, err)
	}
	return r, nil
}
