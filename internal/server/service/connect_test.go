package service

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
)

// commit writes a file to a repository, which it first makes if need be.
func commit(t *testing.T, repo, name, content string) {
	t.Helper()
	file := filepath.Join(repo, name)
	must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, []byte(content), 0o600))
	for _, args := range []string{"init -q -b main", "add .", "-c user.name=ann -c user.email=ann@example.com commit -qm change"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(args)...)
		git.Dir = repo
		git.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		out, err := git.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v: %s", args, err, out)
		}
	}
}

func TestConnectChecksTheRepository(t *testing.T) {
	f, repo := newFixture(t), t.TempDir()
	commit(t, repo, "infra/main.tf", "")
	f.refused(errOf(f.Connect(f.root, "web", Connection{Repo: repo, Path: "other"})), http.StatusUnprocessableEntity, "No folder other")
	k, err := f.Connect(f.root, "web", Connection{Repo: repo, Path: "/infra/"})
	must(t, err)
	if k.Branch != "main" || k.Path != "infra" || k.Local {
		t.Errorf("got %+v", k.Stack)
	}
	f.refused(errOf(f.Connect(f.root, "web", Connection{Repo: repo})), http.StatusConflict, "name is taken")
}

func TestReconnectKeepsLabelsThatTheCallerHasNotSeen(t *testing.T) {
	f := newFixture(t)
	k := f.addStack("web")
	must(t, errOf(k.AddState(addr.Unit{Deployment: "prd", Component: addr.Main}, store.StateVersion{}, []byte("{}"))))
	labelled, err := f.Reconnect(f.root, "web", StackChange{Labels: map[string]string{"prd": "secure"}})
	must(t, err)
	change := StackChange{Labels: map[string]string{"dev": "cheap"}}
	f.refused(errOf(f.Reconnect(f.root, "web", change)), http.StatusUnprocessableEntity, "prd would lose its label secure")
	change.Version = "old"
	f.refused(errOf(f.Reconnect(f.root, "web", change)), http.StatusConflict, "have changed since")
	change.Version = Version(labelled.Connection)
	after, err := f.Reconnect(f.root, "web", change)
	must(t, err)
	if after.Label("prd") != jobs.DefaultLabel || after.Label("dev") != "cheap" {
		t.Errorf("got %v", after.Labels)
	}
}

func TestDeletingAStackLeavesNothingToItsName(t *testing.T) {
	f := newFixture(t)
	k := f.addStack("web")
	f.addRun(k, "r1", nil, "prd")
	must(t, errOf(k.AddState(addr.Unit{Deployment: "prd", Component: addr.Main}, store.StateVersion{Resources: 1}, []byte("{}"))))
	_, _, err := f.PutCredential(f.root, CredentialChange{Host: "git.example.com", Token: new("secret"), Stacks: []string{"web"}})
	must(t, err)
	f.refused(f.DeleteStack(f.as("bob", approver), "web", true), http.StatusForbidden, "admin role")
	f.refused(f.DeleteStack(f.root, "web", false), http.StatusConflict, "still has resources")
	must(t, f.DeleteStack(f.root, "web", true))

	f.refused(errOf(f.Stack(f.root, "web")), http.StatusNotFound, "No such stack")
	r, err := k.Run("r1")
	must(t, err)
	if r.Status() != run.Cancelled {
		t.Errorf("its run is %s", r.Status())
	}
	all, err := catalog.Credentials.List(f.store.Server())
	must(t, err)
	if len(all) != 1 || all[0].Serves("web") {
		t.Errorf("a new stack named web would get %+v", all)
	}
}

func TestAStoredTokenIsNotSentToAnotherHost(t *testing.T) {
	f := newFixture(t)
	put := func(ch CredentialChange) (CredentialInfo, error) {
		info, _, err := f.PutCredential(f.root, ch)
		return info, err
	}
	info, err := put(CredentialChange{Host: "git.example.com", Token: new("secret")})
	must(t, err)
	f.refused(errOf(put(CredentialChange{Name: info.Name, Host: "other.example.com"})), http.StatusUnprocessableEntity, "another address")
	must(t, errOf(put(CredentialChange{Name: info.Name, Host: "git.example.com/acme"})))
	must(t, errOf(put(CredentialChange{Name: info.Name, Host: "other.example.com", Token: new("another")})))
}

func TestReadingStateNeedsItsOwnRightAndIsRecorded(t *testing.T) {
	f := newFixture(t)
	unit := addr.Unit{Deployment: "prd", Component: addr.Main}
	must(t, errOf(f.addStack("web").AddState(unit, store.StateVersion{}, []byte(`{"version":4}`))))
	f.refused(errOf(f.State(f.as("bob", approver), "web", unit, 0)), http.StatusForbidden, "right to read state")
	content, err := f.State(f.as("sam", store.Grant{Role: store.Viewer, Stack: "web", State: true}), "web", unit, 0)
	must(t, err)
	if string(content) != `{"version":4}` {
		t.Errorf("got %s", content)
	}
	events, _, err := f.Audit(f.root, AuditFilter{Stack: "web"})
	must(t, err)
	if len(events) != 1 || events[0].By != "sam" || events[0].Detail != "read version 1" {
		t.Errorf("recorded %+v", events)
	}
}
