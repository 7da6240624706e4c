package statefile

import (
	"encoding/json"
	"strings"

	"github.com/terrace/terrace/internal/addr"
)

// ForgetPlan returns the JSON of a plan that forgets all of a state's managed resources. Terrace makes it without the
// engine, but policies and people read it like any other plan.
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
