package rootmodule

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

type files = map[string]string

func tryRead(f files) (*stack.Stack, diag.List) {
	tree := source.FromMap(".", f)
	cfg, diags := config.Read(tree)
	s, problems := Read(tree, cfg)
	return s, append(diags, problems...)
}

func read(t *testing.T, f files) *stack.Stack {
	t.Helper()
	s, diags := tryRead(f)
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	return s
}

func unitOf(t *testing.T, s *stack.Stack, name string, scope stack.Scope) *stack.Unit {
	t.Helper()
	expansion, diags := s.Deployment(name).Expand(addr.Main, scope)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return expansion.Units[0]
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmp.Comparer(cty.Value.RawEquals)); diff != "" {
		t.Error(diff)
	}
}

func withBackend(kind, body string) string {
	return "terraform {\nbackend \"" + kind + "\" {\n" + body + "\n}\n}\n"
}

func TestDeployments(t *testing.T) {
	same(t, []string{"default"}, read(t, files{"main.tf": ""}).DeploymentNames())
	s := read(t, files{
		"main.tf": `variable "size" {}`, lockFile: "", "extra.tfvars": "",
		"env_vars/dev.tfvars": `size = "s"`, "env_vars/prd.tfvars.json": `{"size": "l"}`, "env_vars/.swap.tfvars": "", "env_vars/README.md": "",
		"terrace.hcl": `
deployment "prd" {
  after     = ["stg"]
  var_files = ["./extra.tfvars"]
}
deployment "stg" { env = { TF_VAR_size = "m" } }`,
	})
	same(t, []string{"dev", "stg", "prd"}, s.DeploymentNames())
	same(t, []string{"env_vars/prd.tfvars.json", "extra.tfvars"}, s.Deployment("prd").VarFiles)
	scope := stack.Scope{Given: []stack.Given{{Name: "size", Text: "shell", Origin: stack.Origin{Kind: stack.FromEnvironment}}}}
	for name, size := range map[string]string{"dev": "s", "stg": "m", "prd": "l"} {
		u := unitOf(t, s, name, scope)
		same(t, cty.StringVal(size), u.Inputs["size"].Value)
		same(t, []string{name, lockFile}, []string{u.Workspace, u.LockFile})
	}
	scope.Secrets = []stack.Secret{{Name: "TF_VAR_size", Value: "x", Env: true}}
	same(t, cty.StringVal("x").Mark(stack.Sensitive), unitOf(t, s, "stg", scope).Inputs["size"].Value)
}

func TestFileInDoubtIsDormant(t *testing.T) {
	s := read(t, files{"main.tf": `variable "size" {}`, "env_vars/prd.tfvars": "", "env_vars/common.tfvars": `size = "s"`, "env_vars/my env.tfvars": ""})
	same(t, []string{"prd"}, s.DeploymentNames())
	for _, want := range []string{"env_vars/common.tfvars: Is common a deployment?", "env_vars/my env.tfvars: Is my env a deployment?"} {
		if problems := s.Deployments[0].PlanProblems; !strings.Contains(problems.Error(), want) {
			t.Errorf("want %q, got %v", want, problems)
		}
	}
	expansion, _ := s.Defined("common").Expand(addr.Main, stack.Scope{})
	same(t, cty.StringVal("s"), expansion.Units[0].Inputs["size"].Value)
}

func TestOutputs(t *testing.T) {
	d := read(t, files{"main.tf": `output "b" { sensitive = true }`}).Deployments[0]
	got, _ := d.Outputs(stack.Scope{})
	same(t, nil, got)
	got, _ = d.Outputs(stack.Scope{Outputs: map[addr.Component]cty.Value{addr.Main: cty.ObjectVal(map[string]cty.Value{
		"a": cty.True, "b": cty.False, "c": cty.TupleVal([]cty.Value{cty.DynamicVal}),
	})}})
	same(t, map[string]cty.Value{"a": cty.True, "b": cty.False.Mark(stack.Sensitive)}, got)
}

func TestStrays(t *testing.T) {
	s := read(t, files{
		"main.tf": withBackend("local", `workspace_dir = "spaces"`), "envs/dev/terraform.tfvars": "", "env_vars/dev.tfbackend": `path = "./state/dev.tfstate"`,
		"terrace.hcl": "deployment \"dev\" { var_files = [\"envs/dev/terraform.tfvars\"] }\ndeployment \"prd\" { workspace = \"live\" }",
	})
	dev := unitOf(t, s, "dev", stack.Scope{})
	same(t, nil, dev.Backend)
	same(t, []string{"spaces/dev/terraform.tfstate", "envs/dev/terraform.tfstate", "state/dev.tfstate", "terraform.tfstate"}, dev.Strays)
	same(t, []string{"spaces/live/terraform.tfstate"}, unitOf(t, s, "prd", stack.Scope{}).Strays)

	s = read(t, files{"main.tf": "", "terrace.hcl": `deployment "prd" { workspace = "live" }`})
	same(t, []string{"terraform.tfstate.d/live/terraform.tfstate", "terraform.tfstate"}, unitOf(t, s, "prd", stack.Scope{}).Strays)
	same(t, false, s.Deployments[0].Adopts)
	for _, code := range []string{"terraform {\ncloud {}\n}", withBackend("remote", "workspaces { name = \"x\" }")} {
		s := read(t, files{"main.tf": code})
		same(t, true, s.Deployments[0].Adopts)
		same(t, nil, unitOf(t, s, "default", stack.Scope{}).Backend)
	}
}

func TestBadInput(t *testing.T) {
	s3 := withBackend("s3", "bucket = \"b\"\nkey = \"k\"")
	for want, f := range map[string]files{
		"main.tf:1: Module folder not found":            {"main.tf": `module "m" { source = "./gone" }`},
		"b/main.tf:1: Unclosed":                         {"main.tf": `module "a" { source = "./a" }`, "a/main.tf": "module \"b\" { source = \"../b\" }\nmodule \"self\" { source = \"./\" }", "b/main.tf": "locals {"},
		`Did you mean "prd.tfvars"?`:                    {"main.tf": "", "prd.tfvars": "", "terrace.hcl": `deployment "prd" { var_files = ["prod.tfvars"] }`},
		"terrace.hcl:1: File not found: backend_config": {"main.tf": s3, "terrace.hcl": `deployment "prd" { backend_config = ["password=hunter2"] }`},
		"main.tf:2: Deployments would share one state":  {"main.tf": s3, "env_vars/a.tfvars": "", "env_vars/b.tfvars": "", "env_vars/b.tfbackend": `profile = "b"`},
		"env_vars/a.tfbackend:1: Invalid backend":       {"main.tf": s3, "env_vars/a.tfvars": "", "env_vars/a.tfbackend": "key = hunter2"},
		"has no workspaces":                             {"main.tf": withBackend("http", ""), "terrace.hcl": `deployment "a" { workspace = "a" }`},
	} {
		if _, diags := tryRead(f); !diags.HasErrors() || !strings.Contains(diags.Error(), want) || strings.Contains(diags.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, diags)
		}
	}
}
