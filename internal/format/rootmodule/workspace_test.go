package rootmodule

import (
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func TestOneCLIDrivenWorkspaceHasOnlyItsOwnFileInEnvVars(t *testing.T) {
	tree := source.FromMap(".", map[string]string{"main.tf": "# Empty.\n", "env_vars/prd.tfvars": "", "env_vars/default.tfvars": ""})
	tree.Snapshot.Workspaces = map[string]source.Workspace{"default": {Name: "web", CLIDriven: true}}
	cfg, _ := config.Read(tree)
	s, diags := Read(tree, cfg)
	if d := s.Deployment("default"); len(diags) > 0 || len(s.Deployments) != 1 || d == nil || len(d.VarFiles) != 1 || len(d.PlanProblems) > 0 {
		t.Errorf("got %v and %v", s.DeploymentNames(), diags)
	}
}

func TestServersNameForTheWorkspace(t *testing.T) {
	const (
		cloud  = "terraform {\n  cloud {}\n}\n"
		remote = "terraform {\n  backend \"remote\" {}\n}\n"
		own    = "terraform {\n  backend \"s3\" {\n    bucket = \"b\"\n    key = \"k\"\n  }\n}\n"
	)
	uploaded, chosen := source.Workspace{Name: "web-prd", CLIDriven: true}, source.Workspace{Name: "live", Chosen: true}
	for name, c := range map[string]struct {
		module, setting string
		served          source.Workspace
		want            string
		adopts          bool
	}{
		"cloud block, CLI-driven":    {module: cloud, served: uploaded, want: "web-prd"},
		"remote backend, CLI-driven": {module: remote, served: uploaded, want: "web-prd"},
		"no block, CLI-driven":       {served: uploaded, want: "prd"},
		"cloud block in a branch":    {module: cloud, want: "prd", adopts: true},
		"chosen, with a cloud block": {module: cloud, served: chosen, want: "live", adopts: true},
		"chosen, with no block":      {served: chosen, want: "live"},
		"chosen, with a backend":     {module: own, served: chosen, want: "default"},
		"terrace.hcl wins":           {module: cloud, setting: `workspace = "mine"`, served: uploaded, want: "mine"},
	} {
		tree := source.FromMap(".", map[string]string{"main.tf": c.module + "\n", "terrace.hcl": `deployment "prd" { ` + c.setting + ` }`})
		tree.Snapshot.Workspaces = map[string]source.Workspace{"prd": c.served}
		cfg, diags := config.Read(tree)
		s, problems := Read(tree, cfg)
		if err := append(diags, problems...).Err(); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		d := s.Deployment("prd")
		expansion, _ := d.Expand(addr.Main, stack.Scope{})
		if got := expansion.Units[0].Workspace; got != c.want || d.Adopts != c.adopts {
			t.Errorf("%s: workspace %q and adopts %t, want %q and %t", name, got, d.Adopts, c.want, c.adopts)
		}
	}
}
