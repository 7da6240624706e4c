package run

import "github.com/terrace/terrace/internal/addr"

// Ejected is a unit that was written as a plain root module, with all that running it takes.
type Ejected struct {
	addr.Unit
	Dir       string           `json:"dir"` // where to run the engine, below the folder that was asked for
	Needs     []addr.Component `json:"needs,omitempty"`
	Variables []string         `json:"variables,omitempty"` // for the user to supply
	Env       []string         `json:"env,omitempty"`       // likewise

	// These are set if the module's own backend keeps the state.
	State         string   `json:"state,omitempty"`
	BackendConfig []string `json:"backend_config,omitempty"`
	Workspace     string   `json:"workspace,omitempty"`
}
