package service

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// WorkspaceChange has the fields of a deployment's workspace to replace. Its JSON is part of the API.
type WorkspaceChange struct {
	Name *string  `json:"name,omitempty" doc:"Empty for the usual name."`
	Tags []string `json:"tags,omitzero"`
}

// withChanges returns workspaces with some changes made. One that is left with no name and no tags is removed.
func withChanges(workspaces map[string]run.Workspace, changes map[string]WorkspaceChange) map[string]run.Workspace {
	changed := map[string]run.Workspace{}
	maps.Copy(changed, workspaces)
	for deployment, ch := range changes {
		w := changed[deployment]
		had := w.Name != "" || len(w.Tags) > 0
		replace(&w.Name, ch.Name)
		replaceList(&w.Tags, ch.Tags)
		switch {
		case w.Name != "" || len(w.Tags) > 0:
			changed[deployment] = w
		case had:
			delete(changed, deployment)
		}
	}
	return changed
}

// workspacesKept returns a changed connection's workspaces, without those of the deployments that it has stopped running.
func workspacesKept(before, after Connection) map[string]run.Workspace {
	kept := maps.Clone(after.Workspaces)
	maps.DeleteFunc(kept, func(deployment string, _ run.Workspace) bool {
		_, described := before.Workspaces[deployment]
		return described && !after.Runs(deployment)
	})
	return kept
}

// namedWorkspace is the name of a deployment's workspace, as if it had one component.
type namedWorkspace struct {
	deployment, name string
	chosen           bool
}

// namedWorkspaces returns a stack's workspaces, by their names in lower case. configured are the deployments that its runs have found.
func namedWorkspaces(stackName string, c Connection, configured []string) map[string]namedWorkspace {
	if len(c.Only) > 0 {
		configured = c.Only
	}
	all := map[string]namedWorkspace{}
	for _, deployment := range slices.AppendSeq(slices.Clone(configured), maps.Keys(c.Workspaces)) {
		chosen := c.Workspaces[deployment].Name
		name := cmp.Or(chosen, addr.WorkspaceName(stackName, deployment, string(addr.Main), false))
		if !all[strings.ToLower(name)].chosen {
			all[strings.ToLower(name)] = namedWorkspace{deployment, name, chosen != ""}
		}
	}
	return all
}

// checkWorkspaceNames refuses a change after which a chosen name would stand for two workspaces, since a cloud block could
// then reach the wrong state. The transaction must lock the whole store.
func checkWorkspaceNames(tx *store.Stack, before, after Connection) error {
	if len(after.Workspaces)+len(after.Only) == 0 {
		return nil
	}
	connections, err := catalog.Connections.ByStack(tx.Store, "")
	if err != nil {
		return err
	}
	standings, err := store.Standings.ByStack(tx.Store, "")
	if err != nil {
		return err
	}
	stacks, err := tx.ListStacks(store.StackQuery{Limit: math.MaxInt32})
	if err != nil {
		return err
	}
	configured := standings[tx.ID].Configured
	had, added := namedWorkspaces(tx.Name, before, configured), namedWorkspaces(tx.Name, after, configured)
	maps.DeleteFunc(added, func(key string, w namedWorkspace) bool { return had[key] == w })
	for _, k := range stacks {
		c, own := connections[k.ID], k.ID == tx.ID
		if own { // its chosen names are known to differ, so only the usual ones are left to compare with
			c = Connection{Only: after.Only}
		}
		for key, theirs := range namedWorkspaces(k.Name, c, standings[k.ID].Configured) {
			w, same := added[key]
			if !same || !w.chosen && !theirs.chosen || own && after.Workspaces[theirs.deployment].Name != "" {
				continue
			}
			return conflict("The workspace name "+w.name+" is taken", "The deployment %s of %s has it. Choose another name, or rename that workspace first.", theirs.deployment, k.Name)
		}
	}
	return nil
}
