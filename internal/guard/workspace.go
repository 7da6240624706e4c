package guard

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// workspace refuses to work on one workspace where the bare engine would work on another.
func (gd *Guard) workspace(t *eval.Unit, state statefile.File) error {
	own := t.Backend != nil && !t.Backend.Generated()
	env := engine.Variables(gd.opts.Env)
	remedy := func(chosen string) string {
		if !load.IsRootModule(t.Stack) {
			return "add a deployment of that name"
		}
		if own {
			return `set workspace = "` + chosen + `" in a deployment block of terrace.hcl`
		}
		return `add a deployment "` + chosen + `" block to terrace.hcl, and bring its state in with terrace state push`
	}
	if chosen := env["TF_WORKSPACE"]; chosen != "" {
		if chosen == t.Workspace || chosen == stack.DefaultWorkspace && !own {
			return nil
		}
		return diag.Errorf("TF_WORKSPACE names another workspace",
			"Deployment %s uses workspace %q, not %q. Unset the variable. To run that workspace, choose its deployment with -d, or %s.",
			t.Name.Deployment, t.Workspace, chosen, remedy(chosen)).At(t.Module.BackendPos)
	}
	// A selection stays behind long after its state has been brought in.
	if gd.opts.Confine || !load.IsRootModule(t.Stack) || !own && len(state.Raw) > 0 {
		return nil
	}
	file := filepath.Join(cmp.Or(env["TF_DATA_DIR"], ".terraform"), "environment")
	if !filepath.IsAbs(file) {
		file = filepath.Join(gd.opts.Dir, file)
	}
	text, _ := os.ReadFile(file)
	chosen := strings.TrimSpace(string(text))
	if chosen == "" || chosen == stack.DefaultWorkspace || slices.Contains(gd.usedWorkspaces(t), chosen) {
		return nil
	}
	return diag.Errorf("Another workspace is selected",
		"The engine would use workspace %q here, but deployment %s uses %q. To run that workspace, %s. Otherwise select the default workspace again.",
		chosen, t.Name.Deployment, t.Workspace, remedy(chosen)).At(diag.Pos{File: filepath.ToSlash(filepath.Join(cmp.Or(env["TF_DATA_DIR"], ".terraform"), "environment"))})
}

// usedWorkspaces lists those of a root module's deployments.
func (gd *Guard) usedWorkspaces(t *eval.Unit) (names []string) {
	for _, dep := range t.Stack.Deployments {
		expansion, _ := dep.Expand(addr.Main, load.Offline(gd.opts.Given))
		for _, u := range expansion.Units {
			names = append(names, u.Workspace)
		}
	}
	return names
}

// unusedWorkspaces lists the module's workspaces that no deployment stands for.
func (gd *Guard) unusedWorkspaces(ctx context.Context, t *eval.Unit, found runner.Found) (names []string) {
	switch b := t.Backend; {
	case !load.IsRootModule(t.Stack):
	case b != nil && !b.Generated() && b.Type != "http":
		names = found.Workspaces(ctx) // credentials that cannot list them suggest nothing
	case !gd.opts.Confine:
		entries, _ := os.ReadDir(filepath.Join(gd.opts.Dir, "terraform.tfstate.d"))
		for _, e := range entries {
			raw, _ := os.ReadFile(filepath.Join(gd.opts.Dir, "terraform.tfstate.d", e.Name(), "terraform.tfstate"))
			state, err := statefile.Parse(raw)
			if adopted, _ := history.Imported(gd.store, source.HashOf(raw)); err == nil && state.Managed() > 0 && !adopted {
				names = append(names, e.Name())
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	used := append(gd.usedWorkspaces(t), stack.DefaultWorkspace)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(used, name) })
}
