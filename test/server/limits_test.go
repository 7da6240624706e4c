package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

// Each asks for gigabytes in one call, which is fatal to the process that tries.
func TestGreedyStacksFailAndTheServerGoesOn(t *testing.T) {
	t.Parallel()
	s := rig.NewServer(t, rig.Options{})
	greedy := map[string]rig.Files{
		"s.tfcomponent.hcl": {
			"s.tfcomponent.hcl": "component \"c\" {\n  source = \"./m\"\n  inputs = { n = indent(99999999999, \"a\\nb\") }\n}\n",
			"s.tfdeploy.hcl":    `deployment "d" {}`, "m/main.tf": `variable "n" {}`, "terrace.hcl": settings("all"),
		},
		"p.rego": {
			"main.tf": things("a"), "terrace.hcl": settings("all", "policy {}"),
			"policy/p.rego": "package main\nmb := sprintf(\"%1000000s\", [\"\"])\n" +
				"deny contains \"long\" if count(concat(\"\", [mb | some _ in numbers.range(1, 5000)])) > count(input.resource_changes)\n",
		},
	}
	commits := map[string]string{}
	for file, files := range greedy {
		repo := rig.NewRepo(t)
		commits[file] = repo.Commit("Ask for too much", files)
		connect(s, file[:1], repo, nil)
	}
	for file, commit := range commits {
		r := s.Settle(s.RunOf(file[:1], commit).ID, "failed")
		_, whole := s.Try(http.MethodGet, "/runs/"+r.ID, nil)
		if !strings.Contains(string(whole), "It needs more than 2048 MiB of memory") || !strings.Contains(string(whole), file) {
			t.Errorf("the run does not blame %s: %s", file, whole)
		}
	}
	repo := rig.NewRepo(t)
	commit := repo.Commit("Add the stack", rig.Files{"main.tf": things("a"), "terrace.hcl": settings("all")})
	connect(s, "web", repo, nil)
	s.Settle(s.RunOf("web", commit).ID, "applied")
}
