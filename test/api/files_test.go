//go:build unix

package api

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace/terrace/test/rig"
)

func TestWrittenFilesAreFetchedAsStateIs(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	repo.Commit("Write a key", rig.Files{"terrace.hcl": settings, "main.tf": `resource "terraform_data" "key" {
  provisioner "local-exec" { command = "umask 077; echo PRIVATE | tr A-Z a-z > id.pem" }
}`})
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "keys", "repo": repo.Dir, "branch": "main", "paused": true}, nil)
	admin := session{t: t, s: s, dir: t.TempDir(), env: []string{"TERRACE_SERVER=" + s.URL, "TERRACE_STACK=keys", "TERRACE_TOKEN=" + rig.AdminToken}}
	admin.run(0, "apply", "id.pem", "terrace files get PATH -d default", "!private")
	admin.run(0, "show latest --json", `"path": "id.pem"`, `"delivered": false`)

	viewer := admin.with("", "TERRACE_TOKEN="+s.Account("viewer", rig.Object{"role": "viewer", "stack": "keys"}).Token)
	viewer.run(1, "files list", "!id.pem")
	viewer.run(1, "files get id.pem", "!private")

	reader := admin.with("", "TERRACE_TOKEN="+s.Account("reader", rig.Object{"role": "viewer", "stack": "keys", "state": true}).Token)
	reader.run(0, "files list", "id.pem", "0600")
	reader.run(0, "files get id.pem --json", `"content_base64": "cHJpdmF0ZQo="`)
	reader.run(0, "files get id.pem --output saved")
	content, unread := os.ReadFile(filepath.Join(admin.dir, "saved"))
	info, err := os.Stat(filepath.Join(admin.dir, "saved"))
	rig.Must(t, err)
	has(t, fmt.Sprint(string(content), info.Mode(), unread), "private\n-rw-------")
	admin.run(0, "audit", "reader", `read the file "id.pem"`)
}

func TestAnUploadLeavesOutDeliveredFiles(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	repo.Commit("Write a key", rig.Files{"terrace.hcl": settings, "main.tf": `resource "terraform_data" "key" {
  provisioner "local-exec" { command = "echo PRIVATE-KEY | tr A-Z a-z > id.pem" }
}
output "has_key" { value = fileexists("id.pem") }`})
	local := session{t: t, s: s, dir: repo.Dir}
	local.run(0, "apply --auto-approve", "wrote: id.pem")
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "keys", "repo": repo.Dir, "paused": true}, nil)

	sent := recordUploads(t, s)
	administrator(t, s, repo.Dir).with("", "TERRACE_SERVER="+sent.URL).run(0, "plan --stack keys", "id.pem was not sent")
	has(t, <-sent.archives, "has_key", "!private-key")
}
