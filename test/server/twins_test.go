package server

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func TestAFolderThatAnotherStackHasAppliedIsNotNew(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	commit := repo.Commit("Add the stack", rig.Files{"web/main.tf": things("a"), "web/terrace.hcl": settings("all")})
	add := func(name, folder, status, words string) {
		t.Helper()
		address := map[string]string{"second": repo.Dir + "/.git"}[name]
		connect(s, name, repo, rig.Object{"path": folder, "repo": cmp.Or(address, repo.Dir)})
		r := s.Settle(s.RunOf(name, commit).ID, status)
		if _, whole := s.Try(http.MethodGet, "/runs/"+r.ID, nil); !strings.Contains(string(whole), words) {
			t.Errorf("the run of %s does not say %q: %s", name, words, whole)
		}
	}
	add("first", "web", "applied", "")
	add("second", "web", "waiting", "the stack first has resources from the same files")

	repo.Git("mv", "web", "shop")
	commit = repo.Commit("Move the stack", nil)
	add("moved", "shop", "failed", "terrace stack set first --path shop")

	s.Call(http.MethodDelete, "/stacks/first?force=true", nil, nil)
	add("first", "shop", "waiting", "the stack first-deleted-")
}
