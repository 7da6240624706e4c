package golden

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/test/rig"
)

var update = flag.String("update", "", "make the set of this `name`, with today's binary or TERRACE_TEST_BINARY")

const settings = `name = "shop"
checkov {
  enable = false
}
approval {
  timeout = "36500d"
}
policy {}
`

var stackFiles = map[string]string{
	"terrace.hcl":      settings,
	"policy/main.rego": "package main\n\nwarn contains \"it grows\" if input.variables.size.value == \"2\"\n",
	"main.tf": `variable "size" { default = "1" }
variable "password" { sensitive = true }

resource "terraform_data" "db" {
  triggers_replace = var.size
}
resource "terraform_data" "app" {
  input = { size = var.size, exact = 9007199254740993, text = "é" }
}
output "app" {
  value = terraform_data.app.output
}
output "password" {
  value     = var.password
  sensitive = true
}
`,
}

func replaceable(set string) error {
	if _, err := os.Stat(filepath.Join(set, releasedFile)); err == nil {
		return errors.New(set + " is from a released version, and must stay as it is; name a new set")
	}
	return nil
}

func TestAReleasedSetIsNotMadeAgain(t *testing.T) {
	if replaceable("testdata/cli-only") == nil {
		t.Error("it would be overwritten")
	}
}

// makeSet uses only what the binary has, so that it can make the set of an earlier version.
func makeSet(t *testing.T, set string) {
	rig.Must(t, replaceable(set))
	rig.Must(t, os.Mkdir(home, 0o755))
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	p := newPlace(t, home)
	out := p.path("set")
	for name, content := range stackFiles {
		for _, dir := range []string{home, out} {
			write(t, []byte(content), dir, "stack", filepath.Dir(name), filepath.Base(name))
		}
	}
	help := string(p.terrace(0, "", "--help"))
	p.terrace(0, "not-a-real-password", "secret set password")
	p.terrace(0, "not-a-real-key", "secret set CLOUD_KEY --env")
	key := read(t, home, "store", keyFile)
	p.useKey(key)
	id := func(code int, line string) string { return decode[rig.Run](t, p.terrace(code, "", line+" --json")).ID }
	applied := id(0, "apply --auto-approve --comment first")
	rejected := id(3, "apply --var size=3")
	id(0, "reject "+rejected+" --comment no")
	id(0, "plan --var size=2 --out ../set/"+runFile)
	waiting := id(3, "apply --var size=2")

	if strings.Contains(help, "\n  server ") {
		fillServer(p, out, waiting)
	}
	lines := []string{"runs", "show " + applied, "show " + rejected, "show " + waiting, "show ../set/" + runFile, "logs " + applied,
		"output --show-sensitive", "state list", "state history", "secret list", "audit", "vars list", "graph"}
	if strings.Contains(help, "\n  resources ") {
		lines = append(lines, "resources")
	}
	answers := map[string]json.RawMessage{"state pull": p.terrace(0, "", "state pull")}
	for _, line := range lines {
		answers[line+" --json"] = p.terrace(0, "", line+" --json")
	}
	writeJSON(t, answers, out, commandsFile)
	if strings.Contains(help, "\n  backup ") {
		p.terrace(0, "", "backup ../set/"+backupFile)
	}
	if log, _ := os.ReadFile(p.path("store/terrace.db-wal")); len(log) > 0 {
		t.Fatal("the database is not whole without its log")
	}
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, err := z.Write(read(t, home, "store", "terrace.db"))
	rig.Must(t, errors.Join(err, z.Close()))
	write(t, packed.Bytes(), out, databaseFile)
	write(t, key, out, keyFile)

	shared := strings.Replace(settings, "shop", "shared", 1) + "backend \"local\" {\n  config = { path = \"" + home + "/bucket/${deployment}/${component}.tfstate\" }\n}\n"
	write(t, []byte(shared), home, "stack", "terrace.hcl")
	rig.Must(t, os.RemoveAll(p.path("store")))
	id(0, "apply --auto-approve --var password=not-a-real-password")
	write(t, read(t, home, "bucket", "default", "terrace.record.tfstate"), out, recordFile)

	if strings.Contains(string(p.terrace(0, "", "approve --help")), "--recursive") {
		addRollout(p)
	}

	rig.Must(t, os.RemoveAll(set))
	rig.Must(t, os.CopyFS(set, os.DirFS(out)))
}

// addRollout plans two linked stacks into one run file. The reader has a hook, and comes after its upstream.
func addRollout(p *place) {
	repo := rig.NewRepo(p.t)
	repo.Commit("Add two stacks", rig.Files{
		"terrace.hcl":     "checkov {\n  enable = false\n}\napproval {\n  timeout = \"36500d\"\n}\n",
		"net/main.tf":     "resource \"terraform_data\" \"it\" {}\noutput \"id\" { value = terraform_data.it.id }\n",
		"app/terrace.hcl": "after = [\"../net\"]\nhook \"check\" {\n  when = \"after_plan\"\n  command = [\"true\"]\n}\n",
		"app/main.tf": `data "terraform_remote_state" "net" {
  backend = "local"
  config  = { path = "../net/terraform.tfstate" }
}
resource "terraform_data" "it" { input = data.terraform_remote_state.net.outputs.id }
`,
	})
	rig.Must(p.t, os.CopyFS(p.path("linked"), os.DirFS(repo.Dir)))
	p.terrace(0, "", "-C ../linked plan --recursive --out ../set/"+rolloutFile)
}

func fillServer(p *place, out, waiting string) {
	repo := rig.NewRepo(p.t)
	repo.Commit("Add a stack", rig.Files{"main.tf": "# Empty.\n"})
	rig.Must(p.t, os.CopyFS(p.path("repo"), os.DirFS(repo.Dir)))
	s := p.server()
	grants := []rig.Object{{"role": "approver", "stack": "shop"}}
	s.Call(http.MethodPost, "/service-accounts", rig.Object{"name": "deployer", "grants": grants}, nil)
	s.Call(http.MethodPost, "/tokens", rig.Object{"user": "deployer", "name": "ci"}, nil)
	s.Call(http.MethodPost, "/invitations", rig.Object{"name": "developer@example.com", "grants": grants}, nil)
	s.Call(http.MethodPut, "/groups", rig.Object{"name": "platform", "grants": grants}, nil)
	s.Call(http.MethodPost, "/credentials", rig.Object{"name": "git", "host": "git.example.com", "token": "not-a-real-token"}, nil)
	s.Call(http.MethodPatch, "/settings", rig.Object{"ceiling": "no-destroy", "providers": []string{"hashicorp/*"}}, nil)
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "connected", "repo": p.path("repo"), "branch": "main", "paused": true, "labels": rig.Object{"default": "a"}}, nil)
	paths := []string{"/users", "/groups", "/credentials", "/settings", "/stacks/connected", "/runs/" + waiting}
	if status, _ := s.Try(http.MethodGet, "/modules", nil); status == http.StatusOK {
		paths = append(paths, addWorkspace(p, s)...)
	}
	answers := map[string]json.RawMessage{}
	for _, path := range paths {
		var answer json.RawMessage
		s.Call(http.MethodGet, path, nil, &answer)
		answers[path] = answer
	}
	s.Stop()
	writeJSON(p.t, answers, out, apiFile)
}

// addWorkspace adds a CLI-driven stack that is locked, whose state is large enough to be stored in parts, and a policy set.
// It returns the paths that show them.
func addWorkspace(p *place, s *rig.Server) []string {
	s.Call(http.MethodPost, "/stacks", rig.Object{
		"name": "uploaded", "cli_driven": true, "shared_with": []string{"connected"}, "workspaces": rig.Object{"default": rig.Object{"name": "live", "tags": []string{"env=prd"}}},
	}, nil)
	s.Call(http.MethodPost, "/policy-sets", rig.Object{"name": "sizes", "stacks": []string{"uploaded"}, "files": rig.Object{
		"policies.hcl": "policy \"small\" {\n  query = \"data.small.deny\"\n}\n",
		"small.rego":   "package small\n\ndeny contains \"too many\" if count(input.plan.resource_changes) > 9\n",
	}}, nil)
	state := []byte(`{"version": 4, "serial": 3, "lineage": "large", "resources": [{"mode": "managed", "type": "terraform_data", "name": "a",` +
		strings.Repeat(" ", 17<<20) + `"instances": [{"attributes": {"id": "last"}}]}]}`)
	client, err := tfe.NewClient(&tfe.Config{Address: s.URL, Token: s.Token})
	rig.Must(p.t, err)
	ctx := p.t.Context()
	workspace, err := client.Workspaces.Read(ctx, "any", "live")
	rig.Must(p.t, err)
	_, err = client.Workspaces.Lock(ctx, workspace.ID, tfe.WorkspaceLockOptions{})
	rig.Must(p.t, err)
	described := tfe.StateVersionCreateOptions{Serial: new(int64(3)), MD5: new(fmt.Sprintf("%x", md5.Sum(state)))}
	_, err = client.StateVersions.Upload(ctx, workspace.ID, tfe.StateVersionUploadOptions{StateVersionCreateOptions: described, RawState: state})
	rig.Must(p.t, err)
	return []string{"/stacks/uploaded", "/stacks/uploaded/resource?deployment=default&address=terraform_data.a"}
}

func writeJSON(t *testing.T, answers map[string]json.RawMessage, path ...string) {
	text, err := json.MarshalIndent(answers, "", " ")
	rig.Must(t, err)
	write(t, append(text, '\n'), path...)
}
