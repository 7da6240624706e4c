package stack

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

// RemoteState is one instance of a terraform_remote_state or tfe_outputs data source.
type RemoteState struct {
	Pos diag.Pos
	// Dir is the folder of its module, and Name is its name there.
	Dir, Name string
	// Provider is the source of a tfe_outputs' provider, and "" for a terraform_remote_state.
	Provider string
	// Location names the state as Backend.Location does, or as addr.LocalState and addr.WorkspaceState do.
	// A part that is known only during a plan is a placeholder in parentheses.
	Location string
	// Conditions tell it from the other instances of its block, in every call of its module.
	Conditions []Condition
}

// Presumed is what a deployment's states would be with the backend and variable files that lie near its module, although
// nothing tells Terrace to use them. It may order stacks, and must never decide what a run reads or writes.
type Presumed struct {
	// Locations has one for each backend file that completes the address of its own state.
	Locations []string
	// RemoteStates is nil if no file adds a value.
	RemoteStates []RemoteState
}

// Condition holds for an instance of a terraform_remote_state if one of its arguments matches a regular expression.
type Condition struct {
	Argument string // backend, workspace or config
	Key      string // within config; workspaces.name is a member of workspaces
	Pattern  string
}

// PlannedState gives a terraform_remote_state the outputs that its upstream has planned, in place of those in the state.
type PlannedState struct {
	RemoteState
	// Outputs is an object. It may hold unknown and Sensitive values, or be wholly unknown.
	Outputs cty.Value
}
