package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func TestAStrayLabelSendsNoWorkElsewhere(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	files := func(last string) rig.Files {
		return rig.Files{"main.tf": things("a"), "terrace.hcl": settings("all", `deployment "dev" {}`, `deployment "`+last+`" {}`)}
	}
	labels := func(l rig.Object) rig.Object { return rig.Object{"labels": l} }
	commit := repo.Commit("Add the stack", files("prd"))
	refused(t, s.Client, http.StatusUnprocessableEntity, "has no deployment prod", http.MethodPost, "/stacks",
		rig.Object{"name": "web", "repo": repo.Dir, "labels": rig.Object{"prod": "secure"}})
	connect(s, "web", repo, labels(rig.Object{"prd": "secure"}))
	queued := s.RunOf("web", commit).ID
	rig.Await(t, "dev to apply", func() bool { return s.Run(queued).Deployment("dev").Status == "applied" })

	for words, l := range map[string]rig.Object{
		"has no deployment prod":          {"prod": "secure"},
		"has no deployment PRD":           {"PRD": "secure", "*": "test"},
		"prd would lose its label secure": {"dev": "test"},
	} {
		refused(t, s.Client, http.StatusUnprocessableEntity, words, http.MethodPatch, "/stacks/web", labels(l))
	}
	if status := s.Run(queued).Deployment("prd").Status; status != "queued" {
		t.Fatalf("prd is %s", status)
	}

	// The label stays behind when a commit renames its deployment. The other one is known not to be meant.
	r := s.Settle(s.RunOf("web", repo.Commit("Rename prd", files("prod"))).ID, "failed")
	if r.Deployment("dev").Status != "no_changes" || !strings.Contains(fmt.Sprint(r.Diagnostics), "which workers may run prod") || len(r.Deployment("prod").Components) > 0 {
		t.Errorf("after the rename: %+v", r)
	}

	// A label may come before its deployment once no other can be meant.
	s.Call(http.MethodPatch, "/stacks/web", labels(rig.Object{"dev": "default", "prod": "default", "later": "secure"}), nil)
	s.Settle(start(s.Client, "web", nil).ID, "applied")
}
