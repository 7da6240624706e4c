// Package statefile reads, rewrites and describes state files in memory.
package statefile

import (
	"crypto/rand"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/value"
)

// File is a unit's state, both parsed and as it was written.
type File struct {
	*change.State
	Raw []byte
}

// Parse reads a state file. No content gives an empty state.
func Parse(raw []byte) (File, error) {
	state, err := change.ParseState(raw)
	return File{state, raw}, err
}

// Load reads a stored state. The empty hash gives an empty one.
func Load(blobs source.Blobs, content source.Hash) (File, error) {
	raw, err := blobs.Blob(content)
	if err != nil {
		return File{}, err
	}
	return Parse(raw)
}

// IsBlank reports whether there is no state, or only the one that the engine writes when it makes a workspace.
func (f File) IsBlank() bool {
	if len(f.Raw) == 0 {
		return true
	}
	if f.Serial > 1 || len(f.Addresses()) > 0 || f.Encrypted {
		return false
	}
	outputs, err := f.Outputs(value.Sensitive)
	return err == nil && outputs.LengthInt() == 0
}

// Readable returns the parsed state, or nil if it is encrypted, so that only the engine can read it.
func (f File) Readable() *change.State {
	if f.Encrypted {
		return nil
	}
	return f.State
}

// Replacing returns next as it must be written to replace current: with a higher serial, since the engine tells versions
// apart by nothing else. It first calls accept with the current state, and returns any error from that.
func Replacing(current, next File, accept func(File) error) (File, error) {
	if err := accept(current); err != nil || len(current.Raw) == 0 || next.Serial > current.Serial {
		return next, err
	}
	raw, err := WithSerial(next.Raw, current.Serial+1)
	if err != nil {
		return next, err
	}
	return Parse(raw)
}

// WithSerial returns a state file with another serial.
func WithSerial(raw []byte, serial uint64) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(raw, &fields); err != nil {
		return nil, err
	}
	fields["serial"] = strconv.AppendUint(nil, serial, 10)
	text, err := json.MarshalIndent(fields, "", "  ")
	return append(text, '\n'), err
}

// Emptied returns the next version of a state, with no resources and no outputs.
func Emptied(state File) (File, error) {
	raw, err := json.Marshal(struct {
		Version          int        `json:"version"`
		TerraformVersion string     `json:"terraform_version"`
		Serial           uint64     `json:"serial"`
		Lineage          string     `json:"lineage"`
		Resources        []struct{} `json:"resources"`
	}{4, "1.5.0", state.Serial + 1, state.Lineage, []struct{}{}})
	if err != nil {
		return File{}, err
	}
	return Parse(raw)
}

// NewEmpty returns an empty state with a new lineage. Its serial is 2, so that IsBlank is false.
func NewEmpty() (File, error) {
	return Emptied(File{State: &change.State{Serial: 1, Lineage: strings.ToLower(rand.Text())}})
}

// DiffersFrom reports whether two versions of a state have other resources or outputs. A higher serial alone is no difference,
// unless the states are encrypted and it is more than the one step that applying a plan with no changes adds.
func (f File) DiffersFrom(earlier File) bool {
	if f.Lineage == earlier.Lineage && f.Serial == earlier.Serial {
		return false
	}
	if f.Encrypted || earlier.Encrypted {
		return f.Lineage != earlier.Lineage || f.Serial != earlier.Serial+1
	}
	var now, then struct{ Resources, Outputs any }
	return json.Unmarshal(f.Raw, &now) != nil || json.Unmarshal(earlier.Raw, &then) != nil || !reflect.DeepEqual(now, then)
}
