//go:build unix

package api

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func administrator(t *testing.T, s *rig.Server, dir string) session {
	return session{t: t, s: s, dir: dir, env: []string{"TERRACE_SERVER=" + s.URL, "TERRACE_TOKEN=" + s.Token}}
}

func TestAChangeKeepsWhatItDoesNotMention(t *testing.T) {
	t.Parallel()
	s := rig.NewServer(t, rig.Options{})
	u := administrator(t, s, t.TempDir()).with(secret)
	api := func(want int, method, path, body string, parts ...string) string {
		t.Helper()
		status, answer := send(t, s.Client, method, "/api/v1"+path, body)
		if status != want {
			t.Fatalf("%s %s: %d %s", method, path, status, answer)
		}
		has(t, answer, parts...)
		return answer
	}

	api(201, "POST", "/credentials", `{"host": "git.example", "token": "old", "kind": "gitea", "webhook_secret": "hook", "stacks": ["shop"]}`)
	u.run(0, "credential add git.example", "It is for shop.", "/webhooks/git.example")
	u.run(0, "credential add git.example --only billing", "Stored git.example-2", "no stack named billing")
	u.run(1, "credential add git.example --only shop,web", "already a credential")
	u.run(1, "credential add git.example", "already a credential")
	u.run(1, "credential add git.example --name git.example --only=", "--only is empty")
	api(422, "POST", "/credentials", `{"name": "git.example", "host": "elsewhere.example"}`, "cannot be sent to another address")
	api(200, "GET", "/credentials", "", `"kind":"gitea","stacks":["shop"]`, `"stacks":["billing"]`)
	u.run(0, "credential set git.example --only shop,web", "It is for shop, web.", "/webhooks/", "no stack named web")
	u.run(0, "credential set git.example --clear only,webhook-secret", "It is for all stacks.", "!/webhooks/")
	u.run(1, "credential set git.exmaple --only shop", "No such credential")

	signatures := make(chan string, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { signatures <- r.Header.Get("X-Terrace-Signature") }))
	defer hook.Close()
	api(201, "POST", "/webhooks", `{"name": "chat", "url": "`+s.URL+`", "secret": "signing", "shape": "slack", "events": ["failed"], "stacks": ["shop"]}`, "no stack named shop")
	api(201, "POST", "/webhooks", `{"name": "chat", "url": "`+hook.URL+`"}`)
	api(200, "GET", "/webhooks", "", `"signed":true,"shape":"slack","events":["failed"],"stacks":["shop"]`)
	api(200, "POST", "/webhooks/chat/test", "")
	has(t, <-signatures, "sha256=")
	api(201, "POST", "/webhooks", `{"name": "chat", "secret": "", "stacks": []}`)
	api(200, "GET", "/webhooks", "", `"signed":false`, "failed", "!shop")

	api(201, "POST", "/stacks", `{"name": "shop", "repo": "`+shop(t).Dir+`", "path": "infra", "paused": true}`)
	for path, change := range map[string]string{"/settings": `"required": 2`, "/stacks/shop": `"no_pull_requests": true`} {
		read := parse[struct{ Version string }](t, api(200, "GET", path, ""))
		body := `{"version": "` + read.Version + `", ` + change + `}`
		api(200, "PATCH", path, body)
		api(409, "PATCH", path, body, "changed since you read them")
	}
}

func TestAnUploadLeavesOutIgnoredFiles(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	repo.Commit("Add the stack", rig.Files{".gitignore": ".env\n*.tfvars\n*.pem\n", "infra/terrace.hcl": settings, "infra/main.tf": `
variable "size" {}
variable "key" {}
resource "terraform_data" "a" { input = [var.size, file("cert.pem"), file(var.key)] }
`})
	repo.Write(rig.Files{
		"infra/.env": secret, "infra/other.tfvars": `size = "` + secret + `"`,
		"infra/a.auto.tfvars": `size = "from-the-auto-file"`, "infra/cert.pem": "the-certificate", "infra/key.pem": "the-key",
	})
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "shop", "repo": repo.Dir, "path": "infra", "paused": true}, nil)

	u := administrator(t, s, filepath.Join(repo.Dir, "infra"))
	sent := recordUploads(t, s)
	u.with("", "TERRACE_SERVER="+sent.URL).run(0, "plan --stack shop --var key=key.pem",
		"Sending 3 files that git ignores and the stack uses:\n  a.auto.tfvars\n  cert.pem\n  key.pem\n", "from-the-auto-file", "the-certificate", "the-key")
	has(t, <-sent.archives, "the-key", "!"+secret)
}

type uploads struct {
	URL      string
	archives chan string // unzipped
}

// recordUploads stands between the command line and a server.
func recordUploads(t *testing.T, s *rig.Server) uploads {
	target, err := url.Parse(s.URL)
	rig.Must(t, err)
	proxy, archives := httputil.NewSingleHostReverseProxy(target), make(chan string, 1)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/uploads") {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			var archive []byte
			if zipped, err := gzip.NewReader(bytes.NewReader(body[max(bytes.Index(body, []byte("\x1f\x8b")), 0):])); err == nil {
				archive, _ = io.ReadAll(zipped) // the form's last line follows the archive
			}
			archives <- string(archive)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return uploads{front.URL, archives}
}
