package pages

import (
	"net/http"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func TestAPlanWithNoChangesShowsItsFailedCheckAndStoresIt(t *testing.T) {
	t.Parallel()
	const module = `
variable "up" { default = true }
check "site" {
  assert {
    condition     = var.up
    error_message = "The site is down."
  }
}`
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	repo.Commit("Watch the site", rig.Files{"terrace.hcl": noScan, "main.tf": module})
	s.Settle(connect(s, "shop", repo), "no_changes")
	stored := func(want string) {
		t.Helper()
		_, state := s.Try(http.MethodGet, "/stacks/shop/states/content?component=main&deployment=default", nil)
		if !strings.Contains(string(state), `"status":"`+want+`"`) {
			t.Errorf("the check's status is not %s: %s", want, state)
		}
	}
	stored("pass")

	s.Call(http.MethodPatch, "/stacks/shop", rig.Object{"paused": true}, nil)
	repo.Commit("Take it down", rig.Files{"terrace.hcl": noScan, "main.tf": strings.Replace(module, "true", "false", 1)})
	var planned rig.Run
	s.Call(http.MethodPost, "/stacks/shop/runs", rig.Object{"plan_only": true}, &planned)
	s.Settle(planned.ID, "no_changes")
	stored("pass")
	viewer := signedIn(t, s, "viewer", rig.Object{"role": "viewer", "stack": "shop"})
	shows(t, viewer.get("/runs/"+planned.ID), "No changes; 1 check failed", "The site is down.")
	shows(t, viewer.get("/runs"), "no changes, 1 check failed")

	s.Call(http.MethodPost, "/runs/"+planned.ID+"/apply", nil, nil)
	s.Settle(planned.ID, "no_changes")
	stored("fail")
}
