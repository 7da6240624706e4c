package config

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func TestPlanEnv(t *testing.T) {
	d := read(t, `deployment "prd" {
  env      = { ROLE = "writer", REGION = "north" }
  plan_env = { ROLE = "reader", KEY = null }
}`).Deployment("prd").Start()
	for phase, want := range map[stack.Phase]map[string]string{
		stack.Planning: {"ROLE": "reader", "REGION": "north", "KEY": ""},
		stack.Applying: {"ROLE": "writer", "REGION": "north", "KEY": "secret"},
	} {
		env, diags := d.Env(stack.Scope{Phase: phase, Secrets: []stack.Secret{{Name: "KEY", Value: "secret", Env: true}}})
		same(t, nil, diags)
		same(t, want, env)
	}
	for _, name := range []string{"TF_VAR_size", "AWS_REGION", "ARM_SUBSCRIPTION_ID", "TF_WORKSPACE"} {
		_, diags := Read(source.FromMap(".", map[string]string{FileName: `deployment "prd" { plan_env = { ` + name + ` = "x" } }`}))
		if !strings.Contains(diags.Error(), "terrace.hcl:1: "+name+" cannot be set") {
			t.Errorf("%s: got %v", name, diags)
		}
	}
}
