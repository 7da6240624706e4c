package pipeline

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
	"github.com/terrace/terrace/internal/source"
)

const defaultWorkspace = "default"

// guardWorkspace refuses to work on one workspace where the bare engine would work on another.
func (s *session) guardWorkspace(state stateFile) error {
	t := s.t
	own := t.Backend != nil && !t.Backend.Generated()
	env := engine.Variables(s.p.Env)
	remedy := func(chosen string) string {
		if !t.src.isRootModule() {
			return "add a deployment of that name"
		}
		if own {
			return `set workspace = "` + chosen + `" in a deployment block of terrace.hcl`
		}
		return `add a deployment "` + chosen + `" block to terrace.hcl, and bring its state in with terrace state push`
	}
	if chosen := env["TF_WORKSPACE"]; chosen != "" {
		if chosen == t.Workspace || chosen == defaultWorkspace && !own {
			return nil
		}
		return diag.Errorf("TF_WORKSPACE names another workspace",
			"Deployment %s uses workspace %q, not %q. Unset the variable. To run that workspace, choose its deployment with -d, or %s.",
			t.name.Deployment, t.Workspace, chosen, remedy(chosen)).At(t.Module.BackendPos)
	}
	// A selection stays behind long after its state has been brought in.
	if s.p.Confine || !t.src.isRootModule() || !own && len(state.raw) > 0 {
		return nil
	}
	file := filepath.Join(cmp.Or(env["TF_DATA_DIR"], ".terraform"), "environment")
	if !filepath.IsAbs(file) {
		file = filepath.Join(s.p.Dir, file)
	}
	text, _ := os.ReadFile(file)
	chosen := strings.TrimSpace(string(text))
	if chosen == "" || chosen == defaultWorkspace || slices.Contains(s.usedWorkspaces(), chosen) {
		return nil
	}
	return diag.Errorf("Another workspace is selected",
		"The engine would use workspace %q here, but deployment %s uses %q. To run that workspace, %s. Otherwise select the default workspace again.",
		chosen, t.name.Deployment, t.Workspace, remedy(chosen)).At(diag.Pos{File: filepath.ToSlash(filepath.Join(cmp.Or(env["TF_DATA_DIR"], ".terraform"), "environment"))})
}

// usedWorkspaces lists those of a root module's deployments.
func (s *session) usedWorkspaces() (names []string) {
	for _, dep := range s.t.src.Stack.Deployments {
		expansion, _ := dep.Expand(addr.Main, offline(s.p.Given))
		for _, u := range expansion.Units {
			names = append(names, u.Workspace)
		}
	}
	return names
}

// unusedWorkspaces lists the module's workspaces that no deployment stands for.
func (s *session) unusedWorkspaces(ctx context.Context) (names []string) {
	switch b := s.t.Backend; {
	case !s.t.src.isRootModule():
	case b != nil && !b.Generated() && b.Type != "http":
		names, _, _ = s.Workspaces(ctx) // credentials that cannot list them suggest nothing
	case !s.p.Confine:
		entries, _ := os.ReadDir(filepath.Join(s.p.Dir, "terraform.tfstate.d"))
		for _, e := range entries {
			raw, _ := os.ReadFile(filepath.Join(s.p.Dir, "terraform.tfstate.d", e.Name(), "terraform.tfstate"))
			state, err := parseState(raw)
			if adopted, _ := s.p.adopted(source.HashOf(raw)); err == nil && state.Managed() > 0 && !adopted {
				names = append(names, e.Name())
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	used := append(s.usedWorkspaces(), defaultWorkspace)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(used, name) })
}
