package run

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Safeguards holds the gate's settings in full, so that the gate can name what a commit weakens. Its JSON is a stored
// format.
type Safeguards struct {
	Approval stack.Approval                  `json:"approval"`
	After    []string                        `json:"after,omitempty"`
	Rules    string                          `json:"rules,omitempty"`  // a fingerprint of the stack's own approval rules
	Guards   map[addr.Component]stack.Guards `json:"guards,omitempty"` // of every component

	Checkov    stack.Checkov      `json:"checkov"`
	Exemptions []change.Exemption `json:"exemptions,omitempty"`

	Policies    string                `json:"policies,omitempty"` // a fingerprint
	PolicyFiles map[string]PolicyFile `json:"policy_files,omitempty"`

	Hooks stack.Hooks `json:"hooks,omitempty"`

	// Deployments names every deployment in the configuration.
	Deployments []string `json:"deployments,omitempty"`
}

// Accepted is the safeguards and skip comments that were in force at a deployment's last apply. Its JSON is a stored format.
type Accepted struct {
	Safeguards *Safeguards `json:"safeguards,omitempty"` // nil if they are not known
	Skips      []Waiver    `json:"skips,omitempty"`
}

// PolicyFile is a file of Rego or data in a policy folder.
type PolicyFile struct {
	Hash source.Hash `json:"hash"`
	// Waives means that adding it may turn rules off: it has exceptions or data.
	Waives bool `json:"waives,omitempty"`
	// SetsLevels means that it lists the policies of a set. Adding it may lower the level of rules in its folder.
	SetsLevels bool `json:"sets_levels,omitempty"`
}

// Protection is a protect pattern of one component, or of every component if Component is empty.
type Protection struct {
	Component addr.Component `json:"component,omitempty"`
	Pattern   addr.Pattern   `json:"pattern"`
}

// Lifted returns the protect patterns that last had and s does not. The patterns of a removed component do not count.
func (s *Safeguards) Lifted(last *Safeguards) []Protection {
	if s == nil || last == nil {
		return nil
	}
	var lifted []Protection
	for _, p := range missingFrom(s.Approval.Protect, last.Approval.Protect) {
		lifted = append(lifted, Protection{Pattern: p})
	}
	for _, c := range slices.Sorted(maps.Keys(s.Guards)) {
		for _, p := range missingFrom(slices.Concat(s.Approval.Protect, s.Guards[c].Protect), last.Guards[c].Protect) {
			lifted = append(lifted, Protection{c, p})
		}
	}
	return lifted
}

// Weakened names each way in which the safeguards may let through what last did not.
func (s *Safeguards) Weakened(last *Safeguards) []string {
	if s == nil || last == nil {
		return nil
	}
	var ways []string
	for _, p := range s.Lifted(last) {
		ways = append(ways, "protect no longer has "+p.String())
	}
	return slices.Concat(ways, s.weakenedApproval(last), s.weakenedPolicies(last), s.weakenedGuards(last), s.weakenedCheckov(last), s.changedHooks(last))
}

// WeakerThanOther is Weakened for a deployment that was never applied. It compares with what another deployment of the stack
// has accepted. If this deployment was in the configuration at that time, the approver could see its settings, so only the
// shared policies and hooks count.
func (s *Safeguards) WeakerThanOther(name string, other *Safeguards) []string {
	if slices.Contains(other.Deployments, name) {
		return append(s.weakenedPolicies(other), s.changedHooks(other)...)
	}
	alike := *other
	alike.After, alike.Rules = s.After, s.Rules
	return s.Weakened(&alike)
}

func (p Protection) String() string {
	if p.Component == "" {
		return fmt.Sprintf("%q", p.Pattern)
	}
	return qualified(p.Component, fmt.Sprintf("%q", p.Pattern))
}

var autoOrder = []stack.Auto{stack.AutoNone, stack.AutoCreateOnly, stack.AutoNoDestroy, stack.AutoAll}

func (s *Safeguards) weakenedApproval(last *Safeguards) (ways []string) {
	is, was := s.Approval, last.Approval
	if slices.Index(autoOrder, is.Auto) > slices.Index(autoOrder, was.Auto) {
		ways = append(ways, fmt.Sprintf("approval.auto is raised from %q to %q", was.Auto, is.Auto))
	}
	if is.Required < was.Required {
		ways = append(ways, fmt.Sprintf("approval.required is lowered from %d to %d", was.Required, is.Required))
	}
	if was.ExcludeAuthor && !is.ExcludeAuthor {
		ways = append(ways, "approval.allow_author is turned on")
	}
	if is.Timeout > was.Timeout {
		ways = append(ways, fmt.Sprintf("approval.timeout is raised from %s to %s", was.Timeout, is.Timeout))
	}
	for _, name := range missingFrom(s.After, last.After) {
		ways = append(ways, "after no longer has "+name)
	}
	if s.Rules != last.Rules {
		ways = append(ways, "the stack's own approval rules are changed")
	}
	return ways
}

func (s *Safeguards) weakenedPolicies(last *Safeguards) (ways []string) {
	if s.Policies == last.Policies || last.Policies == "" {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(last.PolicyFiles)) {
		was := last.PolicyFiles[name]
		is, kept := s.PolicyFiles[name]
		switch {
		case kept && is != was:
			ways = append(ways, "the policy file "+name+" is changed")
		case !kept && !slices.Contains(slices.Collect(maps.Values(s.PolicyFiles)), was):
			ways = append(ways, "the policy file "+name+" is removed")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.PolicyFiles)) {
		switch _, had := last.PolicyFiles[name]; {
		case had:
		case s.PolicyFiles[name].SetsLevels:
			ways = append(ways, "the policy file "+name+" is new, and sets which rules count")
		case s.PolicyFiles[name].Waives:
			ways = append(ways, "the policy file "+name+" is new, and has exceptions or data")
		}
	}
	return ways
}

func (s *Safeguards) weakenedGuards(last *Safeguards) (ways []string) {
	for _, c := range slices.Sorted(maps.Keys(s.Guards)) {
		is := s.Guards[c]
		was, had := last.Guards[c]
		if was.PreventDestroy && !is.PreventDestroy {
			ways = append(ways, "prevent_destroy is removed from "+string(c))
		}
		if was.Retain && !is.Retain {
			ways = append(ways, fmt.Sprintf("a destroy no longer retains %s", c))
		}
		if had && is.Checks != was.Checks {
			ways = append(ways, fmt.Sprintf("the Checkov settings of %s are changed", c))
		}
		for _, rule := range was.Immutable {
			if !slices.ContainsFunc(is.Immutable, func(kept stack.Immutable) bool { return slices.Equal(kept.Path, rule.Path) }) {
				ways = append(ways, qualified(c, strings.Join(rule.Path, "."))+" is no longer immutable")
			}
		}
	}
	return ways
}

func (s *Safeguards) weakenedCheckov(last *Safeguards) (ways []string) {
	is, was := s.Checkov, last.Checkov
	switch {
	case !was.Enable:
		return nil
	case !is.Enable:
		return []string{"checkov.enable is turned off"}
	}
	if was.HaltOnFailure && !is.HaltOnFailure {
		ways = append(ways, "checkov.halt_on_failure is turned off")
	}
	if was.HoldOnFailure && !is.HoldOnFailure {
		ways = append(ways, "checkov.hold_on_failure is turned off")
	}
	const mostNamed = 20 // a first baseline may have thousands of entries
	baselined := 0
	for _, e := range missingFrom(last.Exemptions, s.Exemptions) {
		if e.Kind == change.Baselined {
			baselined++
		}
		if e.Kind != change.Baselined || baselined <= mostNamed {
			ways = append(ways, describeExemption(e))
		}
	}
	if baselined > mostNamed {
		ways = append(ways, fmt.Sprintf("the baseline has %d new entries in all", baselined))
	}
	return ways
}

func describeExemption(e change.Exemption) string {
	where := ""
	if e.Dir != "." {
		where = " in " + e.Dir
	}
	switch e.Kind {
	case change.Baselined:
		return fmt.Sprintf("the baseline now accepts %s on %s%s", e.Value, e.Resource, where)
	case change.OnlyChecks:
		return "Checkov now runs only " + e.Value + where
	case change.SkippedPath:
		return fmt.Sprintf("Checkov now skips the path %q%s", e.Value, where)
	}
	return "Checkov now skips " + e.Value + where
}

// Raised returns the safeguards in force after a run that changed nothing, and so needed no approval. Such a run may
// strengthen the safeguards, but never weakens them.
func (s *Safeguards) Raised(by *Safeguards) *Safeguards {
	switch {
	case s == nil || by == nil:
		return s
	case len(by.Weakened(s)) == 0:
		raised := *by
		raised.Deployments = s.Deployments
		return &raised
	}
	raised := *s
	raised.Approval.Protect = slices.Concat(s.Approval.Protect, missingFrom(s.Approval.Protect, by.Approval.Protect))
	return &raised
}

// missingFrom returns the items that a list lacks.
func missingFrom[T comparable](list, items []T) []T {
	has := make(map[T]bool, len(list))
	for _, item := range list {
		has[item] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return has[item] })
}
