package server

import (
	"archive/zip"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/engine/providerhost/toytest"
	"github.com/terrace/terrace/test/rig"
)

func failsWith(t *testing.T, s *rig.Server, id, words string) {
	t.Helper()
	if said := fmt.Sprint(s.Settle(id, "failed").Diagnostics); !strings.Contains(said, words) {
		t.Errorf("want %q in: %s", words, said)
	}
}

func TestAWithdrawnCredentialTakesItsModulesAlong(t *testing.T) {
	t.Parallel()
	s, repo, module := rig.NewServer(t, rig.Options{}), rig.NewRepo(t), rig.NewRepo(t)
	pinned := module.Commit("Add a module", rig.Files{"main.tf": things("private")})
	url := overHTTP(t, module, func(r *http.Request) bool { _, token, _ := r.BasicAuth(); return token == "a-token" })
	repo.Commit("Add the stack", rig.Files{"main.tf": fmt.Sprintf("module \"m\" { source = \"git::%s?ref=%s\" }\n", url, pinned), "terrace.hcl": noScan})
	s.Call(http.MethodPost, "/credentials", rig.Object{"name": "git", "host": url, "token": "a-token", "stacks": []string{"web"}}, nil)
	connect(s, "web", repo, rig.Object{"paused": true})
	waiting := s.Settle(start(s.Client, "web", nil).ID, "waiting").ID

	s.Call(http.MethodPost, "/credentials", rig.Object{"name": "git", "stacks": []string{"other"}}, nil)
	s.Approve(waiting, "default")
	failsWith(t, s, waiting, "was withdrawn")
	failsWith(t, s, start(s.Client, "web", nil).ID, "download")

	// Neither a new token nor the end of another credential stops what waits.
	s.Call(http.MethodPost, "/credentials", rig.Object{"name": "git", "stacks": []string{"web"}}, nil)
	s.Call(http.MethodPost, "/credentials", rig.Object{"host": "git.example", "token": "unused"}, nil)
	waiting = s.Settle(start(s.Client, "web", nil).ID, "waiting").ID
	s.Call(http.MethodDelete, "/credentials/git.example", nil, nil)
	s.Call(http.MethodPost, "/credentials", rig.Object{"name": "git", "username": "another", "token": "a-token"}, nil)
	s.Approve(waiting, "default")
	s.Settle(waiting, "applied")
}

func TestACachedProviderNeedsItsCredential(t *testing.T) {
	t.Parallel()
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	rig.Must(t, errors.Join(zipped.AddFS(os.DirFS(filepath.Dir(toytest.Build(t)))), zipped.Close()))
	mirror := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch name := path.Base(r.URL.Path); {
		case name == "toy.zip": // engines send no token for this
			_, _ = w.Write(archive.Bytes())
		case r.Header.Get("Authorization") != "Bearer a-token":
			w.WriteHeader(http.StatusUnauthorized)
		case name == "index.json":
			fmt.Fprint(w, `{"versions": {"1.0.0": {}}}`)
		default:
			fmt.Fprintf(w, `{"archives": {%q: {"url": "toy.zip"}}}`, toytest.Platform)
		}
	}))
	defer mirror.Close()
	dir := t.TempDir()
	rig.Must(t, errors.Join(
		os.WriteFile(filepath.Join(dir, "cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw}), 0o600),
		os.WriteFile(filepath.Join(dir, "rc"), fmt.Appendf(nil, "provider_installation {\n  network_mirror {\n    url = %q\n  }\n}\n", mirror.URL+"/"), 0o600)))
	s := rig.NewServer(t, rig.Options{
		Env:  []string{"SSL_CERT_FILE=" + filepath.Join(dir, "cert.pem"), "TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "rc")},
		Args: []string{"--sandbox-read", dir},
	})
	repo := rig.NewRepo(t)
	repo.Commit("Add the stack", rig.Files{
		"terrace.hcl": noScan,
		"main.tf":     "terraform {\n  required_providers {\n    toy = { source = \"example.com/test/toy\" }\n  }\n}\nresource \"toy_thing\" \"a\" {}\n",
	})
	s.Call(http.MethodPost, "/credentials", rig.Object{"name": "mirror", "host": strings.TrimPrefix(mirror.URL, "https://"), "token": "a-token"}, nil)
	connect(s, "web", repo, rig.Object{"paused": true})
	s.Settle(start(s.Client, "web", rig.Object{"plan_only": true}).ID, "planned")
	s.Call(http.MethodDelete, "/credentials/mirror", nil, nil)
	failsWith(t, s, start(s.Client, "web", rig.Object{"plan_only": true}).ID, "credentials")
}
