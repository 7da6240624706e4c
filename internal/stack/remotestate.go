package stack

import "github.com/terrace/terrace/internal/diag"

// RemoteState is one instance of a terraform_remote_state data source.
type RemoteState struct {
	Pos diag.Pos
	// Location names the state as Backend.Location does. A part that is known only during a plan is a placeholder in parentheses.
	Location string
}
