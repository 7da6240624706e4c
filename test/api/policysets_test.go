package api

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/test/rig"
)

func TestPolicySetsOfAServer(t *testing.T) {
	t.Parallel()
	s, repo, dir := rig.NewServer(t, rig.Options{}), rig.NewRepo(t), t.TempDir()
	u := administrator(t, s, dir)
	const list = "policy \"p\" {\n  query = \"data.terraform.deny\"\n  enforcement_level = \"mandatory\"\n}\n"
	rule := func(message string) string { return "package terraform\ndeny[m] { m := " + message + " }" }
	for name, text := range map[string]string{
		"policies.hcl": list, "README.md": "not sent",
		"p.rego": rule(`concat(" ", [input.run.workspace.name, input.run.workspace.execution_mode, input.run.workspace.vcs_repo.branch, input.run.message])`),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	u.run(0, "policy-set put base . --only shop", "It is for shop.", "no stack named shop")
	u.run(1, "policy-set put typo --overridable", "typo")
	other := rig.Object{"policies.hcl": list, "p.rego": rule(`"other"`)}
	s.Call(http.MethodPost, "/policy-sets", rig.Object{"name": "soft", "files": other, "overridable": true}, nil)
	s.Call(http.MethodPost, "/policy-sets", rig.Object{"name": "spared", "files": other, "except": []string{"shop"}}, nil)
	if status, answer := send(t, s.Client, "POST", "/api/v1/policy-sets", `{"name": "base", "files": {"policies.hcl": "\npolicy {}"}}`); status != 422 {
		t.Errorf("a bad set: %d %s", status, answer)
	}

	commit := repo.Commit("Add a thing", rig.Files{
		"terrace.hcl": "checkov { enable = false }\napproval { auto = \"all\" }\n", "main.tf": `resource "terraform_data" "thing" {}`,
	})
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "shop", "repo": repo.Dir}, nil)
	var got []string
	for _, f := range s.Settle(s.RunOf("shop", commit).ID, "blocked").Deployment("default").Findings {
		got = append(got, fmt.Sprint(f.Level, " ", f.ID, ": ", f.Message))
	}
	if diff := cmp.Diff([]string{"deny server/base/p: shop remote main Add a thing", "warn server/soft/p: other"}, got); diff != "" {
		t.Error(diff)
	}

	u.run(0, "policy-set put base --overridable", "It is for shop.")
	var started struct{ ID string }
	s.Call(http.MethodPost, "/stacks/shop/runs", nil, &started)
	s.Settle(started.ID, "waiting")

	u.run(0, "policy-set rm soft")
	u.run(0, "policy-set list", "base", "need a person", "all stacks except shop", "!soft")
	s.Call(http.MethodDelete, "/stacks/shop", nil, nil)
	u.run(0, "policy-set list --json", `"shop"`, "!except", "!not sent")
}
