package service

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/store"
)

var (
	approver = store.Grant{Role: store.Approver, Stack: "web"}
	planner  = store.Grant{Role: store.Planner, Stack: "web"}
)

func TestAnApprovalNeedsTheRoleAndTheDigest(t *testing.T) {
	f := newFixture(t)
	k := f.addStack("web")
	f.addRun(k, "r1", nil, "dev", "prd")
	bob, right := f.as("bob", approver), Decision{Deployment: "prd", Digest: "digest-prd"}
	devOnly := f.as("eve", store.Grant{Role: store.Approver, Stack: "web", Deployment: "dev"})
	f.refused(errOf(f.Approve(f.as("pat", planner), "r1", right)), http.StatusForbidden, "approver role")
	f.refused(errOf(f.Approve(devOnly, "r1", right)), http.StatusNotFound, "No such deployment")
	f.refused(errOf(f.Approve(bob, "r1", Decision{Digest: "digest-prd"})), http.StatusUnprocessableEntity, "dev, prd")
	f.refused(errOf(f.Approve(bob, "r1", Decision{Deployment: "prd"})), http.StatusConflict, "needs the digest")
	f.refused(errOf(f.Approve(bob, "r1", Decision{Deployment: "prd", Digest: "digest-dev"})), http.StatusConflict, "digest-prd")
	if d := f.production("r1"); d.Status != run.Waiting || len(d.Votes()) != 0 {
		t.Fatalf("the refusals left %s with %v", d.Status, d.Votes())
	}

	r, err := f.Approve(bob, "r1", right)
	must(t, err)
	if prd, dev := r.Deployment("prd").Status, r.Deployment("dev").Status; prd != run.Running || dev != run.Waiting {
		t.Errorf("prd is %s and dev is %s", prd, dev)
	}
	drives, err := k.Drives("r1")
	must(t, err)
	if len(drives) != 1 || drives[0].Deployment != "prd" || drives[0].Job == 0 {
		t.Errorf("queued %+v, want a job for prd", drives)
	}
}

func TestStricterSettingsApplyToARunThatIsWaiting(t *testing.T) {
	f := newFixture(t)
	f.addRun(f.addStack("web"), "r1", nil, "prd")
	must(t, f.EditSettings(f.root, SettingsChange{Required: new(2), ExcludeAuthor: new(true)}.Make))
	yes := Decision{Digest: "digest-prd"}
	if _, err := f.Approve(f.as("ann", approver), "r1", yes); !errors.Is(err, run.ErrOwnRun) {
		t.Errorf("the author's approval: %v", err)
	}
	must(t, errOf(f.Approve(f.as("bob", approver), "r1", yes)))
	if _, err := f.Approve(f.as("bob", approver), "r1", yes); !errors.Is(err, run.ErrVoted) {
		t.Errorf("a second vote: %v", err)
	}
	if status := f.production("r1").Status; status != run.Waiting {
		t.Fatalf("one vote of two left it %s", status)
	}
	must(t, errOf(f.Approve(f.as("cat", approver), "r1", yes)))
	if status := f.production("r1").Status; status != run.Running {
		t.Errorf("two votes of two left it %s", status)
	}
}

func TestAVoteIsWithdrawnWithTheRole(t *testing.T) {
	f := newFixture(t)
	f.addRun(f.addStack("web"), "r1", nil, "prd")
	must(t, f.EditSettings(f.root, SettingsChange{Required: new(2)}.Make))
	bob, err := f.Auth.CreateServiceAccount(auth.From(f.root), "bob", []store.Grant{approver})
	must(t, err)
	must(t, errOf(f.Approve(f.as("bob", approver), "r1", Decision{Digest: "digest-prd"})))
	if votes := f.production("r1").Votes(); len(votes) != 1 {
		t.Fatalf("votes before: %v", votes)
	}
	must(t, f.Auth.SetGrants(auth.From(f.root), bob.Name, []store.Grant{planner}))
	if votes := f.production("r1").Votes(); len(votes) != 0 {
		t.Errorf("votes after: %v", votes)
	}
}

func TestALateApprovalIsRefusedAndTheExpiryIsStored(t *testing.T) {
	f := newFixture(t)
	f.addRun(f.addStack("web"), "r1", func(d *run.Deployment) { d.Gate.Deadline = time.Now().Add(-time.Minute) }, "prd")
	f.refused(errOf(f.Approve(f.as("bob", approver), "r1", Decision{Digest: "digest-prd"})), http.StatusConflict, "expired")
	if status := f.production("r1").Status; status != run.Expired {
		t.Errorf("it is %s", status)
	}
}

func TestRejectEndsOneDeploymentAndCancelTheRest(t *testing.T) {
	f := newFixture(t)
	f.addRun(f.addStack("web"), "r1", nil, "dev", "prd")
	bob := f.as("bob", approver)
	f.refused(errOf(f.Reject(bob, "r1", Decision{Deployment: "dev", Digest: "other"})), http.StatusConflict, "digest-dev")
	must(t, errOf(f.Reject(bob, "r1", Decision{Deployment: "dev"})))
	f.refused(errOf(f.Cancel(f.as("vic", store.Grant{Role: store.Viewer}), "r1", "")), http.StatusForbidden, "planner role")
	r, err := f.Cancel(f.as("pat", planner), "r1", "")
	must(t, err)
	if dev, prd := r.Deployment("dev").Status, r.Deployment("prd").Status; dev != run.Rejected || prd != run.Cancelled {
		t.Errorf("dev is %s and prd is %s", dev, prd)
	}
}

func TestAPersonSeesOnlyTheDeploymentsOfTheirRoles(t *testing.T) {
	f := newFixture(t)
	web := f.addStack("web")
	f.addRun(web, "both", nil, "dev", "prd")
	f.addRun(web, "prd-only", nil, "prd")
	f.addRun(f.addStack("db"), "elsewhere", nil, "dev")
	eve := f.as("eve", store.Grant{Role: store.Viewer, Stack: "web", Deployment: "dev"})

	r, err := f.Run(eve, "both")
	must(t, err)
	if len(r.Deployments) != 1 || r.Deployment("dev") == nil {
		t.Errorf("she sees %d deployments", len(r.Deployments))
	}
	if f.production("both") == nil {
		t.Error("hiding prd from her changed the cached run")
	}
	for _, id := range []string{"prd-only", "elsewhere", "missing"} {
		f.refused(errOf(f.Run(eve, id)), http.StatusNotFound, "No such run")
	}
	f.refused(errOf(f.Stack(eve, "db")), http.StatusNotFound, "No such stack")
	page, _, err := f.Runs(eve, RunFilter{})
	must(t, err)
	if len(page) != 1 || page[0].ID != "both" || len(page[0].Deployments) != 1 {
		t.Errorf("her list: %+v", page)
	}
	page, _, err = f.Runs(f.as("nobody"), RunFilter{})
	must(t, err)
	if len(page) != 0 {
		t.Errorf("the list of someone with no role: %+v", page)
	}
}
