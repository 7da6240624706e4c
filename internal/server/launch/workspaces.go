package launch

import (
	"context"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/catalog"
)

// branchReading is a stack's branch during half a minute, since one command of the stock CLI asks about its workspace many times.
type branchReading struct {
	stack, connection string
	during            time.Time
}

// Workspaces returns a stack's workspaces. If no run has read its branch, as when it is paused, this does.
func (l *Launcher) Workspaces(ctx context.Context, k *catalog.Stack) ([]catalog.Workspace, error) {
	names, complete, err := k.KnownDeployments()
	if err != nil {
		return nil, err
	}
	if !complete {
		reading := branchReading{k.Store.ID, k.Connection.String(), time.Now().Truncate(30 * time.Second)}
		onBranch, err := l.deployments.Get(reading, func() ([]string, error) {
			found, err := l.DeploymentsOnBranch(ctx, k)
			if err != nil && len(names) > 0 && ctx.Err() == nil { // a state must stay within reach while its branch is broken
				return nil, nil
			}
			return found, err
		})
		if err != nil {
			return nil, err
		}
		names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, onBranch))))
	}
	return k.WorkspacesOf(names)
}

// WorkspaceNamed returns the workspace that has a name, or nil. A name that an administrator chose wins over one that
// follows from the rule. It is an error if that leaves several, as for the stacks web and web-prd.
func (l *Launcher) WorkspaceNamed(ctx context.Context, stacks []*catalog.Stack, name string) (*catalog.Workspace, error) {
	var (
		found  []catalog.Workspace
		unread error
	)
	for _, k := range stacks {
		if !k.MayHaveWorkspace(name) {
			continue
		}
		own, err := l.Workspaces(ctx, k)
		if err != nil && !ForUser(err) {
			return nil, err
		}
		if err != nil {
			unread = diag.Errorf("The stack that may have the workspace "+name+" cannot be read", "Its page says what is wrong with its branch.")
		}
		found = append(found, slices.DeleteFunc(own, func(w catalog.Workspace) bool { return w.Name != name })...)
	}
	if slices.ContainsFunc(found, catalog.Workspace.IsNamedByHand) {
		found = slices.DeleteFunc(found, func(w catalog.Workspace) bool { return !w.IsNamedByHand() })
	}
	switch len(found) {
	case 0:
		return nil, unread
	case 1:
		return &found[0], nil
	}
	return nil, diag.Errorf("Several workspaces are named "+name,
		"A stack's name and a deployment's add up to the same name twice. An administrator can give one of them another name in its stack's settings.")
}
