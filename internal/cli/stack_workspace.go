package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/server/service"
)

// addWorkspace adds what --workspace and --tag say to a change. named are the values of -d.
// known lists the stack's deployments, and may not know any yet.
func (f *connectionFlags) addWorkspace(c *cobra.Command, change *service.StackChange, named []string, known func() ([]string, error)) error {
	w := service.WorkspaceChange{Name: ifGiven(c, "workspace", &f.workspace), Tags: f.tags}
	if slices.Contains(f.cleared, "workspace") {
		w.Name = new("")
	}
	if slices.Contains(f.cleared, "tag") {
		w.Tags = []string{}
	}
	switch described := w.Name != nil || w.Tags != nil; {
	case !described && len(named) > 0:
		return diag.Errorf("Here -d only says whose workspace is meant", "To limit the stack to some deployments, use --only-deployment NAME.")
	case !described:
		return nil
	case f.recursive:
		return diag.Errorf("A repository has no workspaces", "Leave out --recursive, and name one of its stacks.")
	}
	all, err := known()
	if err != nil {
		return err
	}
	if len(named) == 0 && len(all) == 1 {
		named = all
	}
	if len(named) == 0 || len(named) > 1 && f.workspace != "" {
		return diag.Errorf("Say whose workspace is meant", "Add -d with the name of one deployment.")
	}
	change.ChangeWorkspaces = map[string]service.WorkspaceChange{}
	for _, name := range named {
		// The description of a deployment that is gone can still be cleared.
		if len(all) > 0 && !slices.Contains(all, name) && (f.workspace != "" || len(f.tags) > 0) {
			return load.NoSuchDeployment(name, all)
		}
		change.ChangeWorkspaces[name] = w
	}
	return nil
}
