package change

import (
	"encoding/json"
	"maps"

	"github.com/zclconf/go-cty/cty"
)

// RemoteRead is what one terraform_remote_state data source read, as its module's state remembers it. It may hold secrets.
type RemoteRead struct {
	Backend, Workspace string
	Config             json.RawMessage
	outputs, defaults  map[string]json.RawMessage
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
				Outputs, Defaults  struct{ Value map[string]json.RawMessage }
			}
			if json.Unmarshal(instance.Attributes, &stored) != nil {
				return nil, errUnreadableResources
			}
			reads = append(reads, RemoteRead{stored.Backend, stored.Workspace, stored.Config.Value, stored.Outputs.Value, stored.Defaults.Value})
		}
	}
	return reads, nil
}

// ReadsHostedOutputs reports whether the state has read the outputs of an HCP Terraform workspace, with tfe_outputs.
func (f *StateFile) ReadsHostedOutputs() bool {
	for _, r := range f.doc.Resources {
		if r.Type == "tfe_outputs" {
			return true
		}
	}
	return false
}

// Output returns the value that was read for an output, without its type. It is null if there was none.
func (r RemoteRead) Output(name string) cty.Value {
	v, err := untyped(r.outputs[name]).toCty()
	if err != nil {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return v
}

// IsCurrent reports whether reading a state again would give what was read.
func (r RemoteRead) IsCurrent(upstream *StateFile) bool {
	now := map[string]*value{}
	for name, output := range upstream.doc.Outputs {
		now[name] = untyped(output.Value)
	}
	return r.gave(now)
}

// Gave is IsCurrent for a state with these outputs.
func (r RemoteRead) Gave(outputs map[string]cty.Value) bool {
	now := map[string]*value{}
	for name, output := range outputs {
		plain, _ := output.UnmarkDeep()
		if !plain.IsWhollyKnown() {
			return false
		}
		if !plain.IsNull() { // a state has no null output
			now[name] = fromCty(plain)
		}
	}
	return r.gave(now)
}

func (r RemoteRead) gave(now map[string]*value) bool {
	for name, fallback := range r.defaults {
		if now[name] == nil {
			now[name] = untyped(fallback)
		}
	}
	return maps.EqualFunc(r.outputs, now, func(read json.RawMessage, v *value) bool { return covers(untyped(read), v) })
}

func untyped(text json.RawMessage) *value { return newValue(Decoded(text), nil, false) }
