package server

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace/terrace/test/rig"
)

// overHTTP serves a repository to the requests that admit lets in, and returns its URL.
func overHTTP(t *testing.T, repo *rig.Repo, admit func(*http.Request) bool) string {
	git, err := exec.LookPath("git")
	rig.Must(t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/shop", Env: []string{"GIT_PROJECT_ROOT=" + repo.Dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !admit(r) {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/shop"
}

func TestEachStackIsPolledWithItsOwnCredentials(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	first := repo.Commit("Add the stack", rig.Files{"main.tf": things(), "terrace.hcl": settings("none")})
	url := overHTTP(t, repo, func(r *http.Request) bool { _, token, _ := r.BasicAuth(); return token == "a-token" })
	grant := func(stacks ...string) {
		s.Call(http.MethodPost, "/credentials", rig.Object{"name": "git", "host": url, "token": "a-token", "stacks": stacks}, nil)
	}
	readable := func(name string) bool {
		var k struct{ Problem []struct{} }
		s.Call(http.MethodGet, "/stacks/"+name, nil, &k)
		return len(k.Problem) == 0
	}
	grant("web", "db")
	for _, name := range []string{"web", "db"} {
		connect(s, name, repo, rig.Object{"repo": url})
		s.RunOf(name, first)
	}

	grant("web")
	// A fetch that began before the change may still end well, so db must be seen without access for many polls in a row.
	inARow := 0
	rig.Await(t, "db to lose the repository for good", func() bool {
		time.Sleep(200 * time.Millisecond)
		if !readable("web") {
			t.Fatal("web was polled with db's credentials")
		}
		inARow++
		if readable("db") {
			inARow = 0
		}
		return inARow == 20
	})
}

func TestASlowChangeDoesNotBringADeletedStackBack(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	repo.Commit("Add the stack", rig.Files{"main.tf": things("a"), "terrace.hcl": settings("all")})
	connect(s, "web", repo, rig.Object{"paused": true})
	var meanwhile sync.Once
	url := overHTTP(t, repo, func(*http.Request) bool {
		meanwhile.Do(func() {
			if status, answer := s.Try(http.MethodDelete, "/stacks/web", nil); status != http.StatusOK {
				t.Errorf("deleting: %d %s", status, answer)
			}
		})
		return true
	})
	refused(t, s.Client, http.StatusNotFound, "No such stack", http.MethodPatch, "/stacks/web", rig.Object{"repo": url, "paused": false})
	if _, record := s.Try(http.MethodGet, "/audit", nil); strings.Contains(string(record), url) {
		t.Errorf("the deleted stack was connected again: %s", record)
	}
}
