// Package statefile reads and rewrites a state file in memory.
package statefile

import (
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/value"
)

// File is a unit's state, parsed.
type File struct {
	*change.State
	Raw []byte
}

func Parse(raw []byte) (File, error) {
	state, err := change.ParseState(raw)
	return File{state, raw}, err
}

// IsBlank reports whether there is no state, or only the one that the engine writes when it makes a workspace.
func (s File) IsBlank() bool {
	if len(s.Raw) == 0 {
		return true
	}
	if s.Serial > 1 || len(s.Addresses()) > 0 || s.Encrypted {
		return false
	}
	outputs, err := s.Outputs(value.Sensitive)
	return err == nil && outputs.LengthInt() == 0
}

// Readable returns nil for a state that only the engine can read.
func (s File) Readable() *change.State {
	if s.Encrypted {
		return nil
	}
	return s.State
}

// Replacing gives next a serial above the current one, since the engine tells states apart by nothing else.
func Replacing(current, next File, accept func(File) error) (File, error) {
	if err := accept(current); err != nil || len(current.Raw) == 0 || next.Serial > current.Serial {
		return next, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(next.Raw, &fields); err != nil {
		return next, err
	}
	fields["serial"] = strconv.AppendUint(nil, current.Serial+1, 10)
	raw, err := json.MarshalIndent(fields, "", "  ")
	if err != nil {
		return next, err
	}
	return Parse(append(raw, '\n'))
}

// Emptied returns the state that follows one, with nothing in it.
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

// NewEmpty returns an empty state whose serial is too high for a blank one.
func NewEmpty() (File, error) {
	return Emptied(File{State: &change.State{Serial: 1, Lineage: strings.ToLower(rand.Text())}})
}

// ForgetPlan is the JSON of a plan that forgets all of a state's resources. The engine has no part in it,
// but policies and people read it like any other.
func ForgetPlan(state File) ([]byte, error) {
	type resourceChange struct {
		Address string `json:"address"`
		Mode    string `json:"mode"`
		Type    string `json:"type"`
		Name    string `json:"name"`
		Change  struct {
			Actions []string `json:"actions"`
		} `json:"change"`
	}
	changes := []resourceChange{}
	for _, address := range state.Addresses() {
		steps := strings.Split(addr.WithoutKeys(address), ".")
		for len(steps) > 2 && steps[0] == "module" {
			steps = steps[2:]
		}
		if len(steps) == 2 {
			c := resourceChange{Address: address, Mode: "managed", Type: steps[0], Name: steps[1]}
			c.Change.Actions = []string{"forget"}
			changes = append(changes, c)
		}
	}
	return json.Marshal(struct {
		FormatVersion string           `json:"format_version"`
		PlannedValues struct{}         `json:"planned_values"`
		Changes       []resourceChange `json:"resource_changes"`
	}{FormatVersion: "1.2", Changes: changes})
}

// Load reads a stored state. The empty hash gives an empty one.
func Load(blobs source.Blobs, content source.Hash) (File, error) {
	raw, err := blobs.Blob(content)
	if err != nil {
		return File{}, err
	}
	return Parse(raw)
}
