package config_test

import (
	"slices"
	"testing"
)

func TestPolicyFoldersCountWithoutABlock(t *testing.T) {
	const rule = "package main\ndeny contains \"no\" if input.errored"
	for name, c := range map[string]struct {
		files map[string]string
		want  []string
	}{
		"they add up": {
			map[string]string{"infra/web/policy/a.rego": rule, "infra/policy/aws/a.rego": rule, "policy/a.rego": rule},
			[]string{"policy", "../policy", "../../policy"},
		},
		"below an inherited block": {
			map[string]string{"infra/web/policy/a.rego": rule, "infra/terrace.hcl": `policy { paths = ["rules"] }`, "infra/policy/a.rego": rule, "policy/a.rego": rule},
			[]string{"../rules", "policy"},
		},
		"up to the root": {
			map[string]string{"infra/terrace.hcl": "root = true", "infra/policy/a.rego": rule, "policy/a.rego": rule},
			[]string{"../policy"},
		},
		"turned off":        {map[string]string{"infra/web/terrace.hcl": "policy { paths = [] }", "infra/web/policy/a.rego": rule, "policy/a.rego": rule}, nil},
		"another stack's":   {map[string]string{"infra/terrace.hcl": "", "infra/main.tf": "", "infra/policy/a.rego": rule}, nil},
		"a policy set":      {map[string]string{"policy/policies.hcl": `policy "a" { query = "data.a.rule" }`, "policy/a.rego": "package a"}, []string{"../../policy"}},
		"Vault's":           {map[string]string{"policy/policies.hcl": `path "sys/policy" { capabilities = ["read"] }`}, nil},
		"no Rego":           {map[string]string{"infra/web/policy/role.json": "${not json}"}, nil},
		"an application's":  {map[string]string{"policy/api.rego": "package api\nallow if input.user == \"admin\""}, nil},
		"in the wrong form": {map[string]string{"policy/a.rego": "package tags\ndenny contains \"no\" if true"}, []string{"../../policy"}},
	} {
		c.files["infra/web/main.tf"] = ""
		if got := inherit(t, "infra/web", c.files).Policy.Paths; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
