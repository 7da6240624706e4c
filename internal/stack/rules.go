package stack

import (
	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
)

// Rules are approval rules written in a stack's own files.
type Rules struct {
	// Fingerprint changes whenever what the rules would decide may have changed.
	Fingerprint string
	// Approve is nil if no approval rule applies to the deployment.
	Approve func(RuleContext) (Verdict, diag.List)
	// Replan says whether to plan again after an apply. Nil if no such rule exists.
	Replan func(RuleContext) (Verdict, diag.List)
}

// Verdict is what a set of rules decided about a plan.
type Verdict struct {
	Passed  bool
	Rule    string   // the rule or group that passed
	Reasons []string // why none did
}

// Mode is the kind of plan.
type Mode string

// The modes, spelled as Stacks rules see them.
const (
	Normal      Mode = "normal"
	RefreshOnly Mode = "refresh-only"
	Destroy     Mode = "destroy"
)

// RuleContext is what rules may know about a deployment's plan.
type RuleContext struct {
	Operation   Phase
	Success     bool
	Diagnostics diag.List
	Mode        Mode
	Applyable   bool
	Replans     int
	Changes     map[addr.Component]Tally // per instance
}

// Tally counts changes as Stacks rules do: a replace is one Add and one Remove. Remove includes every destroy, and also
// forgets and unknown actions, so that "remove == 0" is safe.
type Tally struct {
	Add, Change, Import, Remove, Move, Forget, Defer int
}
