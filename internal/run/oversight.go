package run

import (
	"fmt"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Oversight is what a server's administrators require of every run, whatever its repository's settings are.
type Oversight struct {
	// Ceiling is the most that any rule may approve; "" sets none.
	Ceiling       stack.Auto        `json:"ceiling,omitempty"`
	Required      int               `json:"required,omitempty"`
	ExcludeAuthor bool              `json:"exclude_author,omitempty"`
	Policies      map[string]string `json:"policies,omitempty"` // Rego by file name
	// PolicySets are policy sets of HCP Terraform, by name.
	PolicySets map[string]PolicySet `json:"policy_sets,omitempty"`
	// ForbidHooks stops the runs of a stack that has hooks of its own.
	ForbidHooks bool `json:"forbid_hooks,omitempty"`
	// Hooks is the text of hook blocks that run in every stack.
	Hooks string `json:"hooks,omitempty"`
}

// Tighten raises a deployment's approval settings to the administrators' minimum.
func (o Oversight) Tighten(a *stack.Approval) {
	a.Required, a.ExcludeAuthor = max(a.Required, o.Required), a.ExcludeAuthor || o.ExcludeAuthor
}

// capped overrules a rule that approved more than the ceiling allows. An unknown ceiling allows nothing.
func (d *Deployment) capped(verdict stack.Verdict, ceiling stack.Auto) stack.Verdict {
	if !verdict.Passed || ceiling == "" {
		return verdict
	}
	if limit := d.builtIn(ceiling, fmt.Sprintf("the server's ceiling of %q", ceiling)); !limit.Passed {
		return limit
	}
	return verdict
}

// HooksFingerprint identifies the required hooks. It is "" if there are none.
func (o Oversight) HooksFingerprint() string {
	if o.Hooks == "" {
		return ""
	}
	return string(source.HashOf([]byte(o.Hooks)))
}
