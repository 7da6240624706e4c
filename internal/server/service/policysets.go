package service

import (
	"context"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// PolicySetChange has the fields of a policy set to replace. Its JSON is part of the API.
type PolicySetChange struct {
	Name        string            `json:"name"`
	Files       map[string]string `json:"files,omitzero" doc:"Text by path, with policies.hcl or policies.json at the top. It replaces all the set's files."`
	Description *string           `json:"description,omitempty"`
	Stacks      []string          `json:"stacks,omitzero" doc:"The only stacks that it checks. Empty means every stack."`
	Except      []string          `json:"except,omitzero" doc:"Stacks that it does not check."`
	Overridable *bool             `json:"overridable,omitempty" doc:"A mandatory policy that fails needs a person's approval, instead of blocking the run."`
	// Seen is the version of the set that a form showed, if any.
	Seen string `json:"-"`
}

// PutPolicySet adds a policy set, or changes the given fields of one. It keeps only the files that a set reads.
func (s *Service) PutPolicySet(ctx context.Context, ch PolicySetChange) (set run.PolicySet, _ error) {
	err := s.EditSettings(ctx, func(settings *Settings) error {
		var found bool
		set, found = settings.PolicySets[ch.Name]
		if !found && ch.Files == nil {
			return notFound("policy set", ch.Name)
		}
		if err := Unchanged(ch.Seen, set); err != nil {
			return err
		}
		if ch.Files != nil {
			set.Files = maps.Clone(ch.Files)
			maps.DeleteFunc(set.Files, func(name, _ string) bool { return !rego.CountsInSet(name) })
		}
		replace(&set.Description, ch.Description)
		replace(&set.Overridable, ch.Overridable)
		replaceList(&set.Stacks, ch.Stacks)
		replaceList(&set.Except, ch.Except)
		if settings.PolicySets == nil {
			settings.PolicySets = map[string]run.PolicySet{}
		}
		settings.PolicySets[ch.Name] = set
		return nil
	})
	return set, err
}

// DeletePolicySet removes a policy set.
func (s *Service) DeletePolicySet(ctx context.Context, name string) error {
	return s.EditSettings(ctx, func(settings *Settings) error {
		if _, found := settings.PolicySets[name]; !found {
			return notFound("policy set", name)
		}
		delete(settings.PolicySets, name)
		return nil
	})
}

// dropExceptions takes a deleted stack out of the exceptions of all policy sets, so that a later stack with its name is
// checked. For the same reason, the name stays among the stacks that a set is limited to.
func dropExceptions(whole *store.Store, stack string) error {
	return whole.Server().Update(func(tx *store.Stack) error {
		settings, _, err := catalog.ServerSettings.Get(tx, "")
		if err != nil || len(settings.PolicySets) == 0 {
			return err
		}
		for name, set := range settings.PolicySets {
			set.Except = slices.DeleteFunc(set.Except, func(excepted string) bool { return excepted == stack })
			settings.PolicySets[name] = set
		}
		return catalog.ServerSettings.Put(tx, "", settings)
	})
}
