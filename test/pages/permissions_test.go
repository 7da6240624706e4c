package pages

import (
	"net/http"
	"slices"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func TestThePageAndTheAPIOfferOnlyWhatTheServerAccepts(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	repo.Commit("Add a thing", rig.Files{"terrace.hcl": noScan, "main.tf": `resource "terraform_data" "thing" {}`})
	s.Settle(connect(s, "shop", repo), "waiting")

	// The command line accepts this combination of options, so a server must too.
	starter := signedIn(t, s, "starter", rig.Object{"role": "approver", "stack": "shop"})
	starter.post("/stacks/shop/start", formOf("kind", "apply", "changed", "on", "targets", "terraform_data.thing"), http.StatusSeeOther)
	id := s.Settle(s.Runs("shop")[0].ID, "waiting").ID
	page := starter.get("/runs/" + id)
	shows(t, page, "targets terraform_data.thing", "Approve default")

	// The settings become stricter while the run waits.
	s.Call(http.MethodPatch, "/settings", rig.Object{"exclude_author": true}, nil)
	shows(t, starter.get("/runs/"+id), "You cannot approve your own run", "!Approve default", "Reject")
	starter.post("/runs/"+id+"/approve", formOf("deployment", "default", "digest", field(page, "digest")), http.StatusForbidden)

	type permission struct {
		Operation, Deployment, Reason string
		Allowed                       bool
	}
	var doc struct{ Permissions []permission }
	s.Call(http.MethodGet, "/runs/"+id, nil, &doc)
	want := []permission{
		{"approve", "default", "", true},
		{"reject", "default", "", true},
		{"apply", "default", "default has no plan to apply. Its status is waiting. Start a new run.", false},
		{"cancel", "", "", true},
	}
	if !slices.Equal(doc.Permissions, want) {
		t.Errorf("the administrator's permissions are %+v", doc.Permissions)
	}
}
