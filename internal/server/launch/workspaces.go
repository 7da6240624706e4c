package launch

import (
	"context"
	"net/url"
	"slices"
	"time"

	svchost "github.com/hashicorp/terraform-svchost"

	"github.com/terrace/terrace/internal/addr"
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

// WorkspaceHost returns the hostname under which engines find the server's workspaces.
// It is "" if they cannot, since they speak only https, and only to a valid hostname.
func (l *Launcher) WorkspaceHost() string {
	address, err := url.Parse(l.config.URL)
	if err != nil || address.Scheme != "https" {
		return ""
	}
	host, err := svchost.ForComparison(svchost.ForDisplay(address.Host))
	if err != nil {
		return ""
	}
	return host.ForDisplay()
}

// workspaceLocations returns links.Options.Workspace for the stacks of one branch.
func (l *Launcher) workspaceLocations(stacks []*catalog.Stack) func(string, addr.Unit, bool) string {
	host, byFolder := l.WorkspaceHost(), &Linked{stacks: stacks}
	if host == "" {
		return nil
	}
	return func(dir string, u addr.Unit, several bool) string {
		k := byFolder.only(dir)
		if k == nil || k.IsRepository() || !k.Runs(u.Deployment) {
			return ""
		}
		return addr.WorkspaceState(host, k.WorkspaceName(u, several))
	}
}
