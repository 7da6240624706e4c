package catalog

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Workspace is a unit as the stock CLIs know it.
type Workspace struct {
	Stack *Stack
	addr.Unit
	// Workspace always has a name, and has the stack's name among its tags.
	run.Workspace
	// Partial means that its deployment has other components too.
	Partial bool
}

// KnownDeployments returns the deployments of a stack that the store knows of, sorted.
// Complete is false if there may be others on its branch, which no run has read yet.
func (k *Stack) KnownDeployments() (names []string, complete bool, _ error) {
	if len(k.Only) > 0 {
		return slices.Sorted(slices.Values(k.Only)), true, nil
	}
	standings, _, err := store.Standings.Get(k.Store, "")
	if err != nil {
		return nil, false, err
	}
	stateful, err := k.DeploymentsWithState()
	names = slices.AppendSeq(slices.Concat(standings.Configured, stateful), maps.Keys(k.Connection.Workspaces))
	slices.Sort(names)
	return slices.Compact(names), len(standings.Configured) > 0 && !k.Paused, err
}

// WorkspacesOf returns the workspaces of some deployments. One that has no unit yet is taken for a root module's.
func (k *Stack) WorkspacesOf(deployments []string) ([]Workspace, error) {
	units, err := k.Store.Units()
	var all []Workspace
	for _, name := range deployments {
		own := slices.DeleteFunc(slices.Clone(units), func(u addr.Unit) bool { return u.Deployment != name })
		if len(own) == 0 {
			own = []addr.Unit{{Deployment: name, Component: addr.Main}}
		}
		for _, u := range own {
			all = append(all, k.workspace(u, len(own) > 1))
		}
	}
	return all, err
}

func (k *Stack) workspace(u addr.Unit, several bool) Workspace {
	w := Workspace{k, u, k.Connection.Workspaces[u.Deployment], several}
	if w.Name == "" {
		w.Name = addr.WorkspaceName(k.Name, u.Deployment, string(u.Component), several)
	} else {
		w.Name = addr.WorkspaceOfComponent(w.Name, u.Component, several)
	}
	if !slices.Contains(w.Tags, k.Name) {
		w.Tags = append(slices.Clip(w.Tags), k.Name)
	}
	return w
}

// IsNamedByHand reports whether an administrator has chosen the workspace's name.
func (w Workspace) IsNamedByHand() bool {
	return w.Stack.Connection.Workspaces[w.Deployment].Name != ""
}

// MayHaveWorkspace reports whether one of the stack's workspaces could have a name, whatever its deployments are.
func (k *Stack) MayHaveWorkspace(name string) bool {
	starts := func(with string) bool { return name == with || strings.HasPrefix(name, with+"-") }
	for _, w := range k.Connection.Workspaces {
		if starts(cmp.Or(w.Name, k.Name)) {
			return true
		}
	}
	return starts(k.Name)
}

// ConnectedStacks returns the stacks that the server runs, by name. It reads only their connections, so they lack
// Repository and Vanished.
func ConnectedStacks(s *store.Store) ([]*Stack, error) {
	connections, err := Connections.ByStack(s, "")
	if err != nil {
		return nil, err
	}
	listed, err := s.ListStacks(store.StackQuery{Limit: math.MaxInt32})
	var stacks []*Stack
	for _, k := range listed {
		if c, connected := connections[k.ID]; connected {
			stacks = append(stacks, &Stack{Name: k.Name, Connection: c, Store: k})
		}
	}
	return stacks, err
}
