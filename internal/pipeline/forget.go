package pipeline

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// forget plans to drop all of a unit's resources from its state.
func (s *planning) forget(ctx context.Context) ([]byte, error) {
	state, err := s.stateOf(ctx, s.t)
	if err != nil {
		return nil, err
	}
	if len(state.raw) > 0 {
		s.Plan.State, err = s.Store.PutBlob(state.raw)
		if err != nil {
			return nil, err
		}
	}
	if state.Encrypted {
		state, err = s.pullState(ctx, s.t.src, s.t)
		if err != nil {
			return nil, err
		}
	}
	return forgetPlan(state)
}

// forget empties the unit's state. The version before stays in its history.
func (s *applying) forget(ctx context.Context) error {
	if _, err := s.prepare(); err != nil {
		return err
	}
	planned, err := s.storedState(s.u.Plan.State)
	if err != nil {
		return err
	}
	empty, err := emptied(planned)
	if err != nil {
		return err
	}
	_, err = s.writeState(ctx, s.t.src, s.t, s.name, store.StateVersion{Run: s.r.ID, Note: "forget"}, empty, func(current stateFile) error {
		if current.Lineage != planned.Lineage || current.Serial != planned.Serial {
			return stale(stateChanged(s.name))
		}
		return nil
	})
	if err == nil {
		s.Status, s.Resources = run.Applied, engine.Ending{Succeeded: true, State: &change.State{}}.Outcomes(s.u.Plan.Summary.Resources)
	}
	return err
}

// emptied returns the state that follows one, with nothing in it.
func emptied(state stateFile) (stateFile, error) {
	raw, err := json.Marshal(struct {
		Version          int        `json:"version"`
		TerraformVersion string     `json:"terraform_version"`
		Serial           uint64     `json:"serial"`
		Lineage          string     `json:"lineage"`
		Resources        []struct{} `json:"resources"`
	}{4, "1.5.0", state.Serial + 1, state.Lineage, []struct{}{}})
	if err != nil {
		return stateFile{}, err
	}
	return parseState(raw)
}

// forgetPlan is the JSON of a plan that forgets all of a state's resources. The engine has no part in it,
// but policies and people read it like any other.
func forgetPlan(state stateFile) ([]byte, error) {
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
