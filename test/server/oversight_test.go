package server

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func approver(s *rig.Server, name string) *rig.Client {
	s.Call(http.MethodPost, "/service-accounts", rig.Object{"name": name, "grants": []rig.Object{{"role": "approver"}}}, nil)
	return tokenOf(s, name)
}

func tokenOf(s *rig.Server, user string) *rig.Client {
	var token struct{ Token string }
	s.Call(http.MethodPost, "/tokens", rig.Object{"user": user, "name": "test"}, &token)
	return &rig.Client{T: s.T, URL: s.URL, Token: token.Token}
}

func TestNoRepositoryWeakensTheSettings(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	s.Call(http.MethodPatch, "/settings", rig.Object{
		"ceiling": "create-only", "required": 2, "exclude_author": true, "providers": []string{"hashicorp/null"},
		"policies": rig.Object{"names.rego": "package main\n\ndeny contains \"no such name\" if input.resource_changes[_].name == \"forbidden\"\n"},
	}, nil)
	first, second, starter := approver(s, "first"), approver(s, "second"), approver(s, "starter")
	repo.Commit("Add the stack", rig.Files{"main.tf": things("a", "b"), "terrace.hcl": settings("all")})
	connect(s, "web", repo, rig.Object{"paused": true})
	s.Settle(start(s.Client, "web", nil).ID, "applied")

	repo.Commit("Drop b", rig.Files{"main.tf": things("a")})
	refused(t, starter, http.StatusForbidden, "in advance", http.MethodPost, "/stacks/web/runs", rig.Object{"auto_approve": "all"})
	r := s.Settle(start(starter, "web", nil).ID, "waiting")
	if reasons := strings.Join(r.Deployment("default").Gate.Reasons, "\n"); !strings.Contains(reasons, "ceiling") {
		t.Errorf("reasons: %s", reasons)
	}
	path, vote := "/runs/"+r.ID+"/approve", rig.Object{"digest": r.Deployment("default").Digest}
	refused(t, starter, http.StatusForbidden, "your own run", http.MethodPost, path, vote)
	first.Approve(r.ID, "default")
	refused(t, tokenOf(s, "first"), http.StatusConflict, "already approved", http.MethodPost, path, vote)
	s.Settle(r.ID, "waiting")
	second.Approve(r.ID, "default")
	s.Settle(r.ID, "applied")

	repo.Commit("Add a forbidden name", rig.Files{"main.tf": things("a", "forbidden")})
	s.Settle(start(s.Client, "web", nil).ID, "blocked")

	repo.Commit("Use another provider", rig.Files{"main.tf": things("a") + "resource \"random_pet\" \"a\" {}\n"})
	r = s.Settle(start(s.Client, "web", nil).ID, "failed")
	if !strings.Contains(r.Diagnostics[0].Summary+r.Diagnostics[0].Detail, "hashicorp/random") {
		t.Errorf("diagnostics: %+v", r.Diagnostics)
	}
}

func TestACommitCannotLowerItsOwnQuorum(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	first, second := approver(s, "first"), approver(s, "second")
	repo.Commit("Add the stack", rig.Files{"main.tf": things("a"), "terrace.hcl": noScan + "approval {\n  auto = \"all\"\n  required = 2\n}\n"})
	connect(s, "web", repo, rig.Object{"paused": true})
	s.Settle(start(s.Client, "web", nil).ID, "applied")

	repo.Commit("Ask for one approver", rig.Files{"main.tf": things("b"), "terrace.hcl": noScan})
	r := s.Settle(start(first, "web", rig.Object{"auto_approve": "all"}).ID, "waiting")
	first.Approve(r.ID, "default")
	s.Settle(r.ID, "waiting")
	second.Approve(r.ID, "default")
	s.Settle(r.ID, "applied")

	repo.Commit("Now one is enough", rig.Files{"main.tf": things("c")})
	s.Settle(start(first, "web", rig.Object{"auto_approve": "once"}).ID, "applied")
}

func TestAHeldApprovalMeetsTodaysSettingsAndNoRestore(t *testing.T) {
	t.Parallel()
	env := []string{"TERRACE_KEY=" + strings.Repeat("5e", 32)}
	s, repo, dir := rig.NewServer(t, rig.Options{Env: env}), rig.NewRepo(t), t.TempDir()
	first, second := approver(s, "first"), approver(s, "second")
	commit := repo.Commit("Add the stack", rig.Files{
		"main.tf": things("a"), "terrace.hcl": settings("none", `deployment "dev" {}`, `deployment "prd" { after = ["dev"] }`),
	})
	connect(s, "web", repo, nil)
	id := s.Settle(s.RunOf("web", commit).ID, "waiting").ID
	first.Approve(id, "prd")
	s.Settle(id, "waiting")
	for _, args := range [][]string{{"backup", "file", "--store", s.Store}, {"restore", "file", "--store", "restored"}} {
		if result := s.Terrace(dir, "", env, args...); result.Code != 0 {
			t.Fatalf("%s: %+v", args[0], result)
		}
	}
	backAtGate := func(c *rig.Client, why string) {
		rig.Await(t, "prd to wait since "+why, func() bool {
			prd := c.Run(id).Deployment("prd")
			if prd.Status == "applied" {
				t.Fatalf("prd applied although %s", why)
			}
			return strings.Contains(strings.Join(prd.Gate.Reasons, " "), why)
		})
	}

	s.Call(http.MethodPatch, "/settings", rig.Object{"required": 2}, nil)
	first.Approve(id, "dev")
	second.Approve(id, "dev")
	backAtGate(s.Client, "settings became stricter")
	second.Approve(id, "prd")
	s.Settle(id, "applied")

	restored := rig.NewServer(t, rig.Options{Store: filepath.Join(dir, "restored"), Env: env})
	backAtGate(restored.Client, "the store was restored")
	restored.Approve(id, "prd")
	restored.Approve(id, "dev")
	restored.Settle(id, "applied")
}

func TestAMissingApproverNeedNotWaitForTheEarlierDeployment(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	commit := repo.Commit("Add the stack", rig.Files{
		"main.tf": things("a"), "terrace.hcl": settings("none", `deployment "dev" {}`, `deployment "prd" { after = ["dev"] }`),
	})
	connect(s, "web", repo, nil)
	id := s.Settle(s.RunOf("web", commit).ID, "waiting").ID
	approver(s, "first").Approve(id, "prd")
	s.Settle(id, "waiting")
	s.Call(http.MethodPatch, "/settings", rig.Object{"required": 2}, nil)
	s.Approve(id, "prd")
	if gate := s.Run(id).Deployment("prd").Gate; gate.Decision != "approved" || len(gate.Approvals) != 2 {
		t.Errorf("prd's gate: %+v", gate)
	}
}

func TestADisabledUsersSayStopsCounting(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	s.Call(http.MethodPatch, "/settings", rig.Object{"required": 2}, nil)
	gone, second, third := approver(s, "gone"), approver(s, "second"), approver(s, "third")
	var asked sync.Map // the IDs of messages about prd
	s.Call(http.MethodPost, "/webhooks", rig.Object{"name": "team", "url": receive(t, func(_ *http.Request, body []byte) int {
		var m struct{ ID, Deployment string }
		if json.Unmarshal(body, &m) == nil && m.Deployment == "prd" {
			asked.Store(m.ID, true)
		}
		return http.StatusOK
	})}, nil)
	awaitRequests := func(want int) {
		rig.Await(t, "a request to approve prd", func() bool {
			got := 0
			asked.Range(func(_, _ any) bool { got++; return true })
			return got == want
		})
	}
	commit := repo.Commit("Add the stack", rig.Files{
		"main.tf": things("a"), "terrace.hcl": settings("none", `deployment "dev" {}`, `deployment "prd" { after = ["dev"] }`),
	})
	connect(s, "web", repo, nil)
	id := s.Settle(s.RunOf("web", commit).ID, "waiting").ID
	awaitRequests(1)
	gone.Approve(id, "dev")
	gone.Approve(id, "prd")
	second.Approve(id, "prd")
	s.Settle(id, "waiting")
	s.Call(http.MethodPost, "/users/gone/disable", nil, nil)

	second.Approve(id, "dev")
	if dev := s.Run(id).Deployment("dev"); dev.Gate.Decision != "waiting" {
		t.Fatalf("dev is %+v", dev)
	}
	third.Approve(id, "dev")
	awaitRequests(2)
	if prd := s.Settle(id, "waiting").Deployment("prd"); !strings.Contains(strings.Join(prd.Gate.Reasons, " "), "gone approved it") {
		t.Fatalf("prd is %+v", prd)
	}
	third.Approve(id, "prd")
	s.Settle(id, "applied")
}

func TestANewStackInheritsNothingLimitedToItsName(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	repo.Commit("Add the stack", rig.Files{"main.tf": things("a")})
	connect(s, "web", repo, rig.Object{"paused": true})
	s.Call(http.MethodPost, "/credentials", rig.Object{"host": "git.example.com", "token": "a-token", "stacks": []string{"web"}}, nil)
	s.Call(http.MethodDelete, "/stacks/web", nil, nil)
	if _, answer := s.Try(http.MethodGet, "/credentials", nil); !strings.Contains(string(answer), `"stacks":["web-deleted-`) {
		t.Errorf("credentials: %s", answer)
	}
}
