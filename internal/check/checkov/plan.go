package checkov

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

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
	parts["planned_values"] = withoutValueless(parts["planned_values"])
	compact := encode(parts)
	out := bytes.NewBuffer(make([]byte, 0, len(compact)))
	for _, r := range string(compact) {
		if r >= 0x7f && r <= 0xffff { // YAML has no surrogate pairs, but takes higher characters as they are
			_, _ = fmt.Fprintf(out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.Bytes(), nil
}

// withoutValueless drops from planned_values the resources that are listed with no values, such as those to be forgotten.
// Checkov would treat each of their settings as unset. JSON of an unexpected shape is passed on unchanged.
func withoutValueless(raw json.RawMessage) json.RawMessage {
	var module map[string]json.RawMessage
	if json.Unmarshal(raw, &module) != nil {
		return raw
	}
	for name, part := range module {
		var items []json.RawMessage
		switch {
		case name == "root_module":
			module[name] = withoutValueless(part)
		case name == "resources" && json.Unmarshal(part, &items) == nil && items != nil:
			module[name] = encode(slices.DeleteFunc(items, hasNoValues))
		case name == "child_modules" && json.Unmarshal(part, &items) == nil:
			for i, child := range items {
				items[i] = withoutValueless(child)
			}
			module[name] = encode(items)
		}
	}
	return encode(module)
}

func hasNoValues(raw json.RawMessage) bool {
	var resource struct{ Values map[string]json.RawMessage }
	return json.Unmarshal(raw, &resource) == nil && len(resource.Values) == 0
}

// encode writes parts that were decoded from JSON, which cannot fail.
func encode[T any](parts T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(parts)
	return bytes.TrimSpace(text.Bytes())
}
