package change

import (
	"encoding/json"
	"reflect"
)

// RemoteRead is what one terraform_remote_state data source read, as its module's state remembers it. It may hold secrets.
type RemoteRead struct {
	Backend, Workspace string
	Config             json.RawMessage
	outputs            map[string]any
}

// RemoteReads lists the terraform_remote_state instances in the state, in any module.
func (f *StateFile) RemoteReads() ([]RemoteRead, error) {
	var reads []RemoteRead
	for _, r := range f.doc.Resources {
		if r.Mode != "data" || r.Type != "terraform_remote_state" {
			continue
		}
		for _, instance := range r.Instances {
			var stored struct {
				Backend, Workspace string
				Config             struct{ Value json.RawMessage }
				Outputs            struct{ Value map[string]any }
			}
			if json.Unmarshal(instance.Attributes, &stored) != nil {
				return nil, errUnreadableResources
			}
			reads = append(reads, RemoteRead{stored.Backend, stored.Workspace, stored.Config.Value, stored.Outputs.Value})
		}
	}
	return reads, nil
}

// IsCurrent reports whether the read has every output of a state, with the value that it has there.
func (r RemoteRead) IsCurrent(upstream *StateFile) bool {
	for name, output := range upstream.doc.Outputs {
		var now any
		if json.Unmarshal(output.Value, &now) != nil || !reflect.DeepEqual(now, r.outputs[name]) {
			return false
		}
	}
	return true
}
