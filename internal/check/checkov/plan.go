package checkov

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/terrace/terrace/internal/diag"
)

// copyPlan returns the plan in a form that Checkov can read. It parses plans as YAML,
// which refuses tabs and some characters that JSON allows in strings.
func copyPlan(planJSON []byte) ([]byte, error) {
	// Checkov passes any file that lacks these two.
	var plan struct {
		Engine  string    `json:"terraform_version"`
		Planned *struct{} `json:"planned_values"`
	}
	var parts map[string]json.RawMessage
	if json.Unmarshal(planJSON, &plan) != nil || plan.Engine == "" || plan.Planned == nil || json.Unmarshal(planJSON, &parts) != nil {
		return nil, diag.Errorf("The plan cannot be scanned", "It is not the JSON of a plan. Plan again.")
	}
	// No check reads these, and they differ between plans that are otherwise the same: the second in its order.
	delete(parts, "timestamp")
	delete(parts, "relevant_attributes")
	var compact bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(parts); err != nil {
		return nil, err
	}
	compact.Truncate(compact.Len() - 1) // the line end
	out := bytes.NewBuffer(make([]byte, 0, compact.Len()))
	for _, r := range compact.String() {
		if r >= 0x7f && r <= 0xffff { // YAML has no surrogate pairs, but takes higher characters as they are
			_, _ = fmt.Fprintf(out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.Bytes(), nil
}
