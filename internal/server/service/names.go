package service

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// branchTimeout bounds a look at a branch that only serves to offer or check names.
const branchTimeout = 10 * time.Second

// DeploymentNames lists the deployments of a stack that the caller may see. It adds those in the files on its branch
// if no run may have read them yet, so that they can be given secrets and roles first.
func (s *Service) DeploymentNames(ctx context.Context, k *StackDetail) []string {
	names := slices.Clone(k.Deployments)
	unread := k.Paused || len(k.Standings) == 0 || slices.ContainsFunc(k.Standings, func(d Standing) bool {
		return slices.ContainsFunc(d.Wrong, func(m run.Mark) bool { return m.Deployment == "" })
	})
	if k.Local || len(k.Only) > 0 || !unread {
		return names
	}
	ctx, cancel := context.WithTimeout(ctx, branchTimeout)
	defer cancel()
	onBranch, _ := s.launcher.DeploymentsOnBranch(ctx, &k.Stack) // the overview says why a branch cannot be read
	for _, name := range onBranch {
		if auth.From(ctx).Can(auth.View, k.Name, name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// StackNames lists all that can stand for stacks in a role, a credential or a webhook: their names, and each repository's pattern.
func (s *Service) StackNames(ctx context.Context) (names []string, _ error) {
	if _, err := admin(ctx); err != nil {
		return nil, err
	}
	repositories, err := catalog.Repositories(s.store)
	if err != nil {
		return nil, err
	}
	for _, r := range repositories {
		names = append(names, r.Stack.Name)
	}
	stacks, err := s.store.ListStacks(store.StackQuery{Limit: math.MaxInt32})
	for _, k := range stacks {
		names = append(names, catalog.StackName(k.ID, k.Name))
	}
	return names, err
}

// AllDeploymentNames lists, sorted, the deployments that runs have found in the stacks that a name or pattern selects, or in all.
func (s *Service) AllDeploymentNames(ctx context.Context, stacks string) (names []string, _ error) {
	if _, err := admin(ctx); err != nil {
		return nil, err
	}
	selected, err := s.store.ListStacks(store.StackQuery{Names: strings.Fields(stacks), Limit: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	if len(selected) == 1 {
		k, err := s.Stack(ctx, catalog.StackName(selected[0].ID, selected[0].Name))
		if err != nil {
			return nil, err
		}
		return slices.Sorted(slices.Values(s.DeploymentNames(ctx, k))), nil
	}
	standings, err := store.Standings.ByStack(s.store, "")
	for _, k := range selected {
		names = append(names, standings[k.ID].Configured...)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// UnknownStacks warns of each name that selects no stack. The API does not refuse those, since a private repository needs its
// credential before its stack can be added.
func (s *Service) UnknownStacks(ctx context.Context, names []string) (warnings diag.List, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	known, err := s.StackNames(ctx)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.ContainsFunc(known, func(k string) bool { return k == name || addr.Selects(name, k) }) {
			warnings = append(warnings, unknownName("There is no stack named "+name, "stack", name, known))
		}
	}
	return warnings, err
}

// UnknownInSharing warns of each stack that a connection is shared with, and each workspace that it runs after, that does not exist.
func (s *Service) UnknownInSharing(ctx context.Context, c Connection) (diag.List, error) {
	if _, err := admin(ctx); err != nil {
		return nil, err
	}
	warnings, err := s.UnknownStacks(ctx, c.NamedReaders())
	if err != nil || len(c.RunAfter) == 0 {
		return warnings, err
	}
	all, err := s.Workspaces(ctx, WorkspaceFilter{})
	var known []string
	for _, w := range all {
		known = append(known, w.Name)
	}
	for _, name := range c.RunAfter {
		if !slices.Contains(known, name) {
			warnings = append(warnings, diag.Warnf("No workspace named "+name+" is known yet", "Correct the name, unless its stack has yet to be added or run.%s", diag.Suggest(name, known)))
		}
	}
	return warnings, err
}

// UnknownInGrants warns of each stack and deployment that some grants name, and that does not exist.
func (s *Service) UnknownInGrants(ctx context.Context, grants []store.Grant) (warnings diag.List, _ error) {
	for _, g := range grants {
		unknown, err := s.UnknownStacks(ctx, strings.Fields(g.Stack))
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, unknown...)
		if len(unknown) > 0 || g.Deployment == "" {
			continue
		}
		known, err := s.AllDeploymentNames(ctx, g.Stack)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(known, g.Deployment) {
			summary := fmt.Sprintf("There is no deployment named %s in %s", g.Deployment, cmp.Or(g.Stack, "any stack"))
			warnings = append(warnings, unknownName(summary, "deployment", g.Deployment, known))
		}
	}
	return warnings.Unique(), nil
}

func unknownName(summary, what, name string, known []string) diag.Diagnostic {
	if strings.EqualFold(name, "all") {
		return diag.Warnf(summary, "To mean every %s, give no name.", what)
	}
	return diag.Warnf(summary, "Correct the name, unless you are about to add that %s.%s", what, diag.Suggest(name, known))
}
