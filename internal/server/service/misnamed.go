package service

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// UnknownStacks warns of the names in a credential's or a webhook's limit that are no stack's.
// They are not refused, since a private repository needs its credential before its stack can be added.
func (s *Service) UnknownStacks(ctx context.Context, names []string) (diag.List, error) {
	if _, err := admin(ctx); err != nil {
		return nil, err
	}
	var warnings diag.List
	for _, name := range union(names, nil) {
		_, _, err := s.open(ctx, name)
		if errors.Is(err, auth.ErrNotFound) {
			warnings = append(warnings, diag.Warnf("There is no stack named "+name, "Correct the name, unless you are about to add that stack."))
		} else if err != nil {
			return nil, err
		}
	}
	return warnings, nil
}

// warnOfMisnamed tells of names in a stack's connection that stand for nothing, such as a variable set that is yet to come.
func (k *Stack) warnOfMisnamed(r *run.Run, src *pipeline.Source) error {
	if r.Request.Mode == stack.Destroy {
		return nil
	}
	for _, name := range k.strayLabels(src.Stack.DeploymentNames()) {
		r.Diagnostics = append(r.Diagnostics, diag.Warnf("The worker label "+k.Labels[name]+" is for no deployment",
			"The stack has none named %s. An administrator can correct it with: terrace stack set %s --label DEPLOYMENT=LABEL", name, k.Name))
	}
	if len(k.Varsets) == 0 {
		return nil
	}
	secrets, err := k.store.Secrets()
	for _, set := range k.Varsets {
		if !slices.ContainsFunc(secrets, func(s store.Secret) bool { return s.Varset == set }) {
			r.Diagnostics = append(r.Diagnostics, diag.Warnf("The variable set "+set+" has no values",
				"An administrator can add them, or correct its name with: terrace stack set %s --varset SET", k.Name))
		}
	}
	return err
}
