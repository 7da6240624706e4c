package launch

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// warnOfUnknownNames adds a warning to a run for each deployment or variable set that the stack's connection names but that does not exist.
func warnOfUnknownNames(k *catalog.Stack, r *run.Run, src *load.Source) error {
	if r.Request.Mode == stack.Destroy {
		return nil
	}
	for _, name := range k.StrayLabels(src.Stack.DeploymentNames()) {
		r.Diagnostics = append(r.Diagnostics, diag.Warnf("The worker label "+k.Labels[name]+" is for a deployment that does not exist",
			"The stack has no deployment named %s. An administrator can fix the label with: terrace stack set %s --label DEPLOYMENT=LABEL", name, k.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(k.Workspaces)) {
		if src.Stack.Deployment(name) == nil {
			r.Diagnostics = append(r.Diagnostics, diag.Warnf("A workspace is described for a deployment that does not exist",
				"The stack has no deployment named %[1]s. An administrator can remove the description with: terrace stack set %[2]s -d %[1]s --clear workspace,tag", name, k.Name))
		}
	}
	if len(k.Varsets) == 0 {
		return nil
	}
	secrets, err := k.Store.Secrets()
	for _, set := range k.Varsets {
		if !slices.ContainsFunc(secrets, func(s store.Secret) bool { return s.Varset == set }) {
			r.Diagnostics = append(r.Diagnostics, diag.Warnf("The variable set "+set+" has no values",
				"An administrator can add them, or correct its name with: terrace stack set %s --varset SET", k.Name))
		}
	}
	return err
}
