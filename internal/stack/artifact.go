package stack

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

// Publisher makes a unit's artifacts: validated values that are stored with it and read like its outputs. It is called after
// each plan, when some of its arguments are unknown, and after each apply.
type Publisher func(outputs cty.Value, resources []Resource) (map[string]cty.Value, diag.List)

// Resource is a managed resource instance, as a state has it or as a plan will leave it.
type Resource struct {
	Address, Type string
	Attributes    map[string]json.RawMessage // those that are not known yet are absent
}

// Text returns a string attribute, and whether it is known.
func (r Resource) Text(name string) (text string, known bool) {
	return text, json.Unmarshal(r.Attributes[name], &text) == nil
}

// No output's name has a dot.
const artifactPrefix = "artifact."

// ArtifactKey is the name that an artifact has among its unit's outputs in Scope.Outputs.
func ArtifactKey(name string) string { return artifactPrefix + name }

// ArtifactName is the inverse of ArtifactKey. It reports false for an ordinary output.
func ArtifactName(key string) (string, bool) { return strings.CutPrefix(key, artifactPrefix) }

// StandIn is a local emulation of a service. A unit's providers reach it on loopback, instead of the real service.
type StandIn struct {
	Service string // what people call the real one
	// Handler serves one step, given the resources that the unit's state has.
	Handler func([]Resource) http.Handler
	// Env points the providers at url. It wins over every other setting of these variables.
	Env func(url string) map[string]string
}
