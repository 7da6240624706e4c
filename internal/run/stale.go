package run

import (
	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
)

// StaleError means that a plan no longer fits what it was made from.
type StaleError struct{ diag.Diagnostic }

func (e StaleError) Unwrap() error { return e.Diagnostic }

// StalePlan returns the error for a plan that must not be applied, for a reason that completes "because ...".
func StalePlan(reason string) error {
	return StaleError{diag.Errorf("The plan is stale", "It was not applied, because %s. Start a new run with: terrace apply", reason)}
}

// StateChanged is the reason why a plan is stale once its unit has another state.
func StateChanged(u addr.Unit) string {
	return "the state of " + u.String() + " has changed since the plan"
}
