package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/test/rig"
)

func TestKillingTheServerLosesNothing(t *testing.T) {
	t.Parallel()
	s, repo, world := rig.NewServer(t, rig.Options{}), rig.NewRepo(t), newCloud(t)
	planned, applied := world.hold("/lookup"), world.hold("/b")
	commit := repo.Commit("Add the stack", rig.Files{
		"main.tf": world.lookup("lookup") + world.resource("a") + world.resource("b", "a") + world.resource("c", "b"), "terrace.hcl": settings("none"),
	})
	connect(s, "web", repo, nil)
	id := s.RunOf("web", commit).ID

	world.await(t, "/lookup")
	s.Kill()
	planned()
	s.Start()
	digest := s.Settle(id, "waiting").Deployment("default").Digest

	s.Kill()
	s.Start()
	s.Call(http.MethodPost, "/runs/"+id+"/approve", rig.Object{"deployment": "default", "digest": digest}, nil)

	world.await(t, "/b")
	s.Kill()
	s.Start()
	outcomes := map[string]string{}
	for _, res := range s.Settle(id, "interrupted").Deployment("default").Components[0].Resources {
		outcomes[res.Address] = res.Outcome
	}
	applied()
	if outcomes["terraform_data.a"] != "done" || outcomes["terraform_data.b"] == "done" || outcomes["terraform_data.c"] != "not_started" {
		t.Errorf("outcomes: %v", outcomes)
	}
	next := s.Settle(start(s.Client, "web", nil).ID, "waiting")
	if reasons := strings.Join(next.Deployment("default").Gate.Reasons, "\n"); !strings.Contains(reasons, "interrupted") {
		t.Errorf("the next run does not tell of the interruption: %s", reasons)
	}
	if b := world.count("/b"); b != 1 {
		t.Errorf("b was made %d times before anyone approved it again", b)
	}
	s.Approve(next.ID, "default")
	s.Settle(next.ID, "applied")
	if a, c := world.count("/a"), world.count("/c"); a != 1 || c != 1 {
		t.Errorf("a and c were made %d and %d times", a, c)
	}
}

func TestStoppingLetsAnApplyFinish(t *testing.T) {
	t.Parallel()
	s, repo, world := rig.NewServer(t, rig.Options{}), rig.NewRepo(t), newCloud(t)
	planned, applied := world.hold("/lookup"), world.hold("/a")
	commit := repo.Commit("Add three stacks", rig.Files{
		"terrace.hcl": settings("no-destroy"), "applies/main.tf": world.resource("a") + world.resource("b", "a"),
		"plans/main.tf":   world.lookup("lookup") + things("x"),
		"expires/main.tf": things("x"), "expires/terrace.hcl": "approval {\n  auto = \"none\"\n  timeout = \"1s\"\n}\n",
	})
	for _, name := range []string{"applies", "plans", "expires"} {
		connect(s, name, repo, rig.Object{"path": name})
	}
	world.await(t, "/a")
	world.await(t, "/lookup")
	s.Signal(syscall.SIGTERM)
	rig.Await(t, "the server to say that it stops", func() bool { return strings.Contains(s.Log(), "running applies finish first") })
	rig.Await(t, "the plan to be put back", func() bool {
		planned()
		planned = func() {}
		return s.Runs("plans")[0].Status != "running"
	})
	if status := s.Runs("plans")[0].Status; status != "queued" {
		t.Errorf("the plan is %s, want it queued for the next start", status)
	}
	applied()
	s.Wait()
	if world.count("/b") != 1 {
		t.Error("the apply did not finish")
	}
	s.Start()
	s.Settle(s.RunOf("applies", commit).ID, "applied")
	s.Settle(s.RunOf("plans", commit).ID, "applied")
	rig.Await(t, "the run to expire", func() bool { return s.RunOf("expires", commit).Status == "expired" })
}

func TestARestoredBackupServesTheSame(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	first := repo.Commit("Add the stack", rig.Files{"main.tf": things("a", "b"), "terrace.hcl": settings("no-destroy")})
	connect(s, "web", repo, nil)
	s.Settle(s.RunOf("web", first).ID, "applied")
	waiting := s.Settle(s.RunOf("web", repo.Commit("Drop b", rig.Files{"main.tf": things("a")})).ID, "waiting")

	key, err := os.ReadFile(filepath.Join(s.Store, "key"))
	rig.Must(t, err)
	dir, env := t.TempDir(), []string{"TERRACE_KEY=" + string(key)}
	for _, args := range [][]string{{"backup", "file", "--store", s.Store}, {"restore", "file", "--store", "restored"}} {
		if result := s.Terrace(dir, "", env, args...); result.Code != 0 {
			t.Fatalf("%s: %+v", args[0], result)
		}
	}
	runs, state := s.Runs("web"), stateOf(s.Client, "web", "default")
	s.Stop()

	restored := rig.NewServer(t, rig.Options{Store: filepath.Join(dir, "restored"), Env: env})
	if diff := cmp.Diff(runs, restored.Runs("web")) + cmp.Diff(waiting, restored.Run(waiting.ID)) + cmp.Diff(state, stateOf(restored.Client, "web", "default")); diff != "" {
		t.Error(diff)
	}
	restored.Approve(waiting.ID, "default")
	restored.Settle(waiting.ID, "applied")
}
