package server

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func TestAuthorsAreThoseOfEveryUnappliedCommit(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	commit := func(who string, files rig.Files) {
		repo.Author = who + " <" + who + ">" // an account's name can stand for an address
		repo.Commit("Change", files)
	}
	// excluded starts a run, and checks for each deployment who may not approve.
	excluded := func(options rig.Object, want map[string]string) string {
		t.Helper()
		id := s.Settle(start(s.Client, "web", options).ID, "waiting").ID
		var list struct {
			Runs []struct {
				Deployments []struct {
					Name    string
					Authors []string
				}
			}
		}
		s.Call(http.MethodGet, "/stacks/web/runs", nil, &list)
		for _, d := range list.Runs[0].Deployments {
			if got := strings.Join(d.Authors, " "); got != want[d.Name] {
				t.Errorf("%s excludes %q, want %q", d.Name, got, want[d.Name])
			}
		}
		return id
	}
	first, reviewer := approver(s, "first"), approver(s, "reviewer")
	apply := func(c *rig.Client, id, name string) {
		c.Approve(id, name)
		rig.Await(t, name+" to apply", func() bool { return s.Run(id).Deployment(name).Status == "applied" })
	}
	const call = "module \"shared\" { source = \"../shared\" }\n"
	commit("first", rig.Files{
		"web/main.tf": call, "shared/main.tf": things("a"),
		"web/terrace.hcl": noScan + "approval { allow_author = false }\ndeployment \"dev\" {}\ndeployment \"prd\" {}\n",
	})
	commit("other", rig.Files{"README": "About"})
	commit("second", rig.Files{"web/main.tf": call + things("b")})
	connect(s, "web", repo, rig.Object{"path": "web", "paused": true})
	id := excluded(nil, map[string]string{"dev": "first second", "prd": "first second"})
	refused(t, first, http.StatusForbidden, "your own run", http.MethodPost, "/runs/"+id+"/approve",
		rig.Object{"deployment": "dev", "digest": s.Run(id).Deployment("dev").Digest})
	apply(reviewer, id, "dev")

	commit("module", rig.Files{"shared/main.tf": things("a", "c")})
	commit("top", rig.Files{"web/main.tf": call + things("b", "d")})
	targeted := rig.Object{"deployments": []string{"dev"}, "targets": []string{"terraform_data.d"}}
	apply(first, excluded(targeted, map[string]string{"dev": "module top"}), "dev")
	excluded(nil, map[string]string{"dev": "module top", "prd": "first module second top"})

	repo.Git("reset", "--quiet", "--soft", "HEAD~2")
	commit("squasher", nil)
	excluded(rig.Object{"deployments": []string{"dev"}}, map[string]string{"dev": "module squasher top"})
}

func TestADisabledUsersVoteGoesAtOnce(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	commit := repo.Commit("Add the stack", rig.Files{"main.tf": things("a"), "terrace.hcl": noScan + "approval { required = 3 }\n"})
	connect(s, "web", repo, nil)
	id := s.Settle(s.RunOf("web", commit).ID, "waiting").ID
	approver(s, "leaver").Approve(id, "default")
	approver(s, "stayer").Approve(id, "default")
	s.Call(http.MethodPost, "/users/leaver/disable", nil, nil)
	for _, path := range []string{"/runs/" + id, "/runs/" + id + "/view", "/runs", "/awaiting"} {
		var answer json.RawMessage
		s.Call(http.MethodGet, path, nil, &answer)
		if strings.Contains(string(answer), `"leaver"`) || !strings.Contains(string(answer), `"stayer"`) {
			t.Errorf("%s: %s", path, answer)
		}
	}
	s.Call(http.MethodPost, "/users/leaver/enable", nil, nil)
	if votes := s.Run(id).Deployment("default").Gate.Approvals; slices.ContainsFunc(votes, func(v struct{ By, Rule, Comment string }) bool { return v.By == "leaver" }) {
		t.Errorf("the vote came back: %+v", votes)
	}
}

func TestAVoteGoesWithTheRightToApprove(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	commit := repo.Commit("Add the stack", rig.Files{"main.tf": things("a"), "terrace.hcl": noScan + "approval { required = 9 }\n"})
	connect(s, "web", repo, nil)
	id := s.Settle(s.RunOf("web", commit).ID, "waiting").ID
	for name, grant := range map[string]rig.Object{
		"planner":          {"role": "planner"},
		"other-stack":      {"role": "approver", "stack": "shop"},
		"other-deployment": {"role": "approver", "deployment": "dev"},
		"stayer":           {"role": "approver", "stack": "web", "deployment": "default"},
	} {
		approver(s, name).Approve(id, "default")
		s.Call(http.MethodPut, "/users/"+name+"/grants", rig.Object{"grants": []rig.Object{grant}}, nil)
	}
	s.Call(http.MethodPut, "/users/planner/grants", rig.Object{"grants": []rig.Object{{"role": "approver"}}}, nil)
	if votes := s.Run(id).Deployment("default").Gate.Approvals; len(votes) != 1 || votes[0].By != "stayer" {
		t.Errorf("votes: %+v, want only stayer's", votes)
	}
}

func TestAuthorsFollowAStackToAnotherFolder(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	files := func(dir string) rig.Files {
		return rig.Files{dir + "/main.tf": things("a"), dir + "/terrace.hcl": noScan + "approval { allow_author = false }\n"}
	}
	repo.Author = "alice <alice>"
	repo.Commit("Add the stack", files("old"))
	repo.Author = "bob <bob>"
	repo.Commit("Copy it", files("new"))
	connect(s, "web", repo, rig.Object{"path": "old", "paused": true})
	s.Call(http.MethodPatch, "/stacks/web", rig.Object{"path": "new"}, nil)
	id := s.Settle(start(s.Client, "web", nil).ID, "waiting").ID
	refused(t, approver(s, "alice"), http.StatusForbidden, "your own run", http.MethodPost, "/runs/"+id+"/approve",
		rig.Object{"digest": s.Run(id).Deployment("default").Digest})
}
