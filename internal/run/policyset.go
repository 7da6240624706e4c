package run

import "github.com/terrace/terrace/internal/addr"

// PolicySet is a policy set of HCP Terraform that a server enforces. Its JSON is stored, and is part of the API.
type PolicySet struct {
	// Files has the text of its policies.hcl or policies.json, its Rego and its data, by path.
	Files       map[string]string `json:"files"`
	Description string            `json:"description,omitempty"`
	// Stacks are the only stacks that it checks; if there are none, it checks all. Except are left out either way.
	Stacks []string `json:"stacks,omitempty"`
	Except []string `json:"except,omitempty"`
	// Overridable means that a mandatory policy that fails needs a person's approval, instead of blocking the run.
	Overridable bool `json:"overridable,omitempty"`
}

// Covers reports whether the set checks a stack's plans.
func (s PolicySet) Covers(stack string) bool {
	excepted := len(s.Except) > 0 && addr.AnySelects(s.Except, stack)
	return addr.AnySelects(s.Stacks, stack) && !excepted
}
