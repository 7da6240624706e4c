package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// stateUser sends state commands for the stack web, and has nothing but a token.
type stateUser struct {
	*rig.Client
	t      *testing.T
	server *rig.Server
}

func newStateUser(t *testing.T, s *rig.Server, name string, grant rig.Object) stateUser {
	s.Call(http.MethodPost, "/service-accounts", rig.Object{"name": name, "grants": []rig.Object{grant}}, nil)
	var made struct{ Token string }
	s.Call(http.MethodPost, "/tokens", rig.Object{"name": "tests", "user": name}, &made)
	return stateUser{&rig.Client{T: t, URL: s.URL, Token: made.Token}, t, s}
}

var stateAdmin = rig.Object{"role": "admin", "stack": "web", "state": true}

// run checks a command's exit code, and that it prints some words. It returns the standard output.
func (u stateUser) run(code int, stdin, line, words string) string {
	u.t.Helper()
	got := u.server.Terrace(u.t.TempDir(), stdin, []string{"TERRACE_TOKEN=" + u.Token, "TERRACE_SERVER=" + u.URL, "TERRACE_STACK=web"}, strings.Fields(line)...)
	if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, words) {
		u.t.Fatalf("terrace %s: exit %d, want %d and %q\n%s%s", line, got.Code, code, words, got.Stdout, got.Stderr)
	}
	return got.Stdout
}

type stateCommand struct {
	Status, Waiting string
	Result          struct{ Version int }
	Diagnostics     []struct{ Summary, Detail string }
}

func commandPath(id string) string { return "/stacks/web/states/commands/" + id }

func (u stateUser) command(id string) (c stateCommand) {
	u.Call(http.MethodGet, commandPath(id), nil, &c)
	return c
}

// settle waits for a command to end with a status, and with some words in its errors.
func (u stateUser) settle(id, status, words string) (c stateCommand) {
	u.t.Helper()
	rig.Await(u.t, "the command "+id+" to end", func() bool {
		c = u.command(id)
		return c.Status != "queued" && c.Status != "running"
	})
	if c.Status != status || !strings.Contains(fmt.Sprint(c.Diagnostics), words) {
		u.t.Fatalf("the command %s: %+v, want %s and %q", id, c, status, words)
	}
	return c
}

// notes returns the notes of a deployment's versions, newest first.
func (u stateUser) notes(deployment string) (notes []string) {
	var doc struct{ Versions []struct{ Note string } }
	u.Call(http.MethodGet, "/stacks/web/states/history?deployment="+deployment, nil, &doc)
	for _, v := range doc.Versions {
		notes = append(notes, v.Note)
	}
	return notes
}

// stateWith is a state with one terraform_data for each name.
func stateWith(lineage string, serial int, names ...string) string {
	var resources []string
	for _, name := range names {
		resources = append(resources, fmt.Sprintf(`{"mode": "managed", "type": "terraform_data", "name": %[1]q,
			"provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [{"schema_version": 0, "attributes": {"id": "id-of-%[1]s"}}]}`, name))
	}
	return fmt.Sprintf(`{"version": 4, "terraform_version": "1.5.0", "lineage": %q, "serial": %d, "resources": [%s]}`, lineage, serial, strings.Join(resources, ","))
}

func TestStateCommandsLoseNothing(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	repo.Commit("Add", rig.Files{"terrace.hcl": settings("no-destroy", `deployment "dev" {}`, `deployment "prd" {}`), "main.tf": things("a", "c")})
	connect(s, "web", repo, rig.Object{"paused": true})
	u := newStateUser(t, s, "operator", rig.Object{"role": "admin", "stack": "web", "deployment": "dev", "state": true})

	// The state that is accepted is larger than any other request may be.
	u.run(1, stateWith("one", 5, "a", "b"), "state push - -d prd", "the admin role on prd")
	u.run(1, stateWith("one", 5, "a", "b"), "state push -", "one of: dev.")
	u.run(0, stateWith("one", 5, "a", "b")+strings.Repeat(" ", 5<<20), "state push - -d dev", "has that state now")
	u.run(1, stateWith("one", 4, "a"), "state push - -d dev", "is older")
	u.run(1, stateWith("one", 5, "a"), "state push - -d dev", "is not newer")
	u.run(1, stateWith("two", 9, "a"), "state push - -d dev", "lineage differs")
	u.run(1, "", "import terraform_data.c id -d dev", "to = terraform_data.c")
	oversized := io.MultiReader(strings.NewReader(stateWith("one", 9)), strings.NewReader(strings.Repeat(" ", 256<<20)))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, s.URL+"/api/v1/stacks/web/states/pushes/large?deployment=dev", oversized)
	rig.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+u.Token)
	response, err := http.DefaultClient.Do(request)
	rig.Must(t, err)
	rig.Must(t, response.Body.Close())
	if response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("an oversized state: %s", response.Status)
	}

	waiting := s.Settle(start(s.Client, "web", rig.Object{"deployments": []string{"dev"}}).ID, "waiting").ID
	u.run(0, "", "state mv terraform_data.b terraform_data.c -d dev", "now version 2")
	s.Settle(waiting, "stale")

	// A request that is sent again does not undo what came between.
	restore := rig.Object{"command": "restore", "deployment": "dev", "version": 1}
	u.Call(http.MethodPut, commandPath("first"), restore, nil)
	u.settle("first", "done", "")
	u.run(0, "", "state rm terraform_data.b -d dev", "Removed terraform_data.b")
	var again stateCommand
	u.Call(http.MethodPut, commandPath("first"), restore, &again)
	if again.Status != "done" || again.Result.Version != 3 {
		t.Errorf("the repeated request: %+v", again)
	}
	refused(t, u.Client, http.StatusConflict, "another command", http.MethodPut, commandPath("first"), rig.Object{"command": "restore", "deployment": "dev", "version": 2})
	refused(t, u.Client, http.StatusConflict, "now version 4", http.MethodPut, commandPath("second"), rig.Object{"command": "restore", "deployment": "dev", "version": 1, "if_version": 3})
	refused(t, s.Client, http.StatusNotFound, "No such state command", http.MethodGet, commandPath("first"), nil)

	u.run(0, "", "state show terraform_data.a -d dev", `id = "id-of-a"`)
	if got, want := u.notes("dev"), []string{"rm terraform_data.b", "restore version 1", "mv terraform_data.b terraform_data.c", "push -"}; !slices.Equal(got, want) {
		t.Errorf("history: %q, want %q", got, want)
	}
	var audit struct{ Events []struct{ By, Detail string } }
	rig.Must(t, json.Unmarshal([]byte(u.run(0, "", "audit --json", "")), &audit))
	for _, detail := range []string{"requested: push -", "failed: push -", "mv terraform_data.b terraform_data.c, as version 2", "requested: show terraform_data.a"} {
		if !slices.Contains(audit.Events, struct{ By, Detail string }{"operator", detail}) {
			t.Errorf("the audit record lacks %q: %v", detail, audit.Events)
		}
	}
}

func TestAStateCommandThatWaitedIsCheckedAgain(t *testing.T) {
	t.Parallel()
	s, repo, world := rig.NewServer(t, rig.Options{}), rig.NewRepo(t), newCloud(t)
	repo.Commit("Add", rig.Files{"terrace.hcl": settings("all"), "main.tf": world.resource("made")})
	connect(s, "web", repo, rig.Object{"paused": true})
	u, leaver := newStateUser(t, s, "operator", stateAdmin), newStateUser(t, s, "leaver", stateAdmin)
	release := world.hold("/made")
	applying := start(s.Client, "web", nil).ID
	world.await(t, "/made")

	u.Call(http.MethodPut, "/stacks/web/states/pushes/late?force=true&wait_seconds=600", json.RawMessage(stateWith("old", 1)), nil)
	leaver.Call(http.MethodPut, commandPath("unlock"), rig.Object{"command": "unlock", "wait_seconds": 600}, nil)
	rig.Await(t, "the push to wait for the run", func() bool { return strings.Contains(u.command("late").Waiting, "locked by run "+applying) })
	s.Call(http.MethodPut, "/users/leaver/grants", rig.Object{"grants": []rig.Object{{"role": "viewer"}}}, nil)
	release()
	s.Settle(applying, "applied")
	u.settle("late", "failed", "has changed")
	if !strings.Contains(stateOf(s.Client, "web", "default"), `"made"`) {
		t.Error("the push undid the apply")
	}
	rig.Await(t, "the unlock to be refused", func() bool {
		_, audit := s.Try(http.MethodGet, "/audit", nil)
		return strings.Contains(string(audit), "failed: unlock")
	})

	// A worker with another label leaves the command alone.
	s.Call(http.MethodPatch, "/stacks/web", rig.Object{"labels": rig.Object{"default": "secure"}}, nil)
	u.run(1, "", "state rm terraform_data.made --lock-timeout 2s", "a worker with the label secure")
}

func TestStateCommandsReachABackendFromTheSandbox(t *testing.T) {
	t.Parallel()
	s, repo, backend := rig.NewServer(t, rig.Options{}), rig.NewRepo(t), newHTTPBackend(t)
	// Only the deployment's credentials for applying have the address at which the lock is freed.
	address := strings.Split(backend.block, `"`)[3]
	block := fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %[1]q\n    lock_address = %[1]q\n  }\n}\n", address)
	deployment := fmt.Sprintf("deployment \"default\" {\n  env = { TF_HTTP_UNLOCK_ADDRESS = %q }\n  plan_env = { TF_HTTP_UNLOCK_ADDRESS = \"\" }\n}\n", address)
	files := rig.Files{"terrace.hcl": settings("all", deployment), "main.tf": things("a", "b") + block}
	repo.Commit("Add", files)
	connect(s, "web", repo, rig.Object{"paused": true})
	u := newStateUser(t, s, "operator", stateAdmin)
	backend.mu.Lock()
	backend.state = []byte(stateWith("one", 5, "a", "b"))
	backend.mu.Unlock()

	backend.locked.Store(true)
	u.run(1, "", "state rm terraform_data.b", "lock")
	u.run(0, "", "force-unlock -force another", "now unlocked")
	u.run(0, "", "state rm terraform_data.b", "Removed terraform_data.b")
	if backend.locked.Load() || backend.has("id-of-b") || !backend.has("id-of-a") {
		t.Fatalf("locked: %t; has a: %t; has b: %t", backend.locked.Load(), backend.has("id-of-a"), backend.has("id-of-b"))
	}
	u.run(0, "", "state pull --version 1", "id-of-b")
	backend.mu.Lock()
	backend.state = []byte(stateWith("one", 20, "outside"))
	backend.mu.Unlock()
	u.run(0, "", "state list", "terraform_data.outside")

	// A program that the branch names can read neither the server's files nor the credentials for applying.
	private := filepath.Join(s.Store, "key")
	key, err := os.ReadFile(private)
	rig.Must(t, err)
	repo.Commit("Look around", rig.Files{"main.tf": things("a") + block + fmt.Sprintf(`terraform {
  encryption {
    key_provider "external" "look" {
      command = ["sh", "-c", "cat %s >&2; echo unlock at \"$TF_HTTP_UNLOCK_ADDRESS\". >&2; exit 1"]
    }
    method "aes_gcm" "m" { keys = key_provider.external.look }
    state { method = method.aes_gcm.m }
  }
}
`, private)})
	u.Call(http.MethodPut, commandPath("look"), rig.Object{"command": "rm", "addresses": []string{"terraform_data.outside"}}, nil)
	said := strings.Join(strings.Fields(fmt.Sprint(u.settle("look", "failed", "").Diagnostics)), " ")
	if !strings.Contains(said, "Permission denied") || !strings.Contains(said, "unlock at .") || strings.Contains(said, strings.TrimSpace(string(key))) {
		t.Errorf("the program said: %s", said)
	}
}

func TestAStateCommandIsNotRepeatedAfterACrash(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	for _, o := range []rig.Options{{}, {Store: testenv.Postgres(t), Env: []string{"TERRACE_KEY=" + strings.Repeat("ab", 32)}}} {
		s, repo, world := rig.NewServer(t, o), rig.NewRepo(t), newCloud(t)
		block := fmt.Sprintf("terraform {\n  backend \"http\" { address = %q }\n}\n", world.URL+"/state")
		repo.Commit("Add", rig.Files{"terrace.hcl": settings("all"), "main.tf": things("a") + block})
		connect(s, "web", repo, rig.Object{"paused": true})
		u := newStateUser(t, s, "operator", stateAdmin)
		release := world.hold("/state")
		u.Call(http.MethodPut, commandPath("lost"), rig.Object{"command": "rm", "addresses": []string{"terraform_data.a"}}, nil)
		world.await(t, "/state")
		s.Kill()
		release()
		s.Start()
		u.settle("lost", "interrupted", "worker was lost")
		u.run(1, "", "state rm terraform_data.a", "No matching objects") // so the lock is free
	}
}

func TestStateCommandsWhileTheStackIsBusyOrBroken(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	database := fmt.Sprintf("backend \"pg\" {\n  config = { conn_str = %q, schema_name = \"${deployment}_${component}\" }\n}", testenv.Postgres(t))
	s, repo, world := rig.NewServer(t, rig.Options{}), rig.NewRepo(t), newCloud(t)
	repo.Commit("Add", rig.Files{"terrace.hcl": `name = "web"` + "\n" + settings("all", database), "main.tf": things("a", "b")})
	connect(s, "web", repo, rig.Object{"paused": true})
	u := newStateUser(t, s, "operator", stateAdmin)
	s.Settle(start(s.Client, "web", nil).ID, "applied")

	repo.Commit("Add a slow one", rig.Files{"main.tf": things("a", "b") + world.resource("slow")})
	release := world.hold("/slow")
	applying := start(s.Client, "web", nil).ID
	world.await(t, "/slow")
	u.run(0, "", "state show terraform_data.a", `resource "terraform_data" "a"`)
	u.run(1, "", "state rm terraform_data.a --lock-timeout 20s", "locked by run "+applying)
	release()
	s.Settle(applying, "applied")

	// Writing the record would run this program with the credentials for applying.
	const encryption = `key_provider "external" "k" { command = ["false"] }`
	deployment := fmt.Sprintf("deployment \"default\" {\n  env = { TF_ENCRYPTION = %q }\n  plan_env = { TF_ENCRYPTION = \"\" }\n}\n", encryption)
	repo.Commit("Name a program", rig.Files{"terrace.hcl": `name = "web"` + "\n" + settings("all", database, deployment)})
	u.run(1, "", "state rm terraform_data.b", "names a program")

	repo.Commit("Break", rig.Files{"terrace.hcl": "{"})
	u.run(0, "", "state rm terraform_data.b", "the configuration of the last apply is used")
	if got := u.run(0, "", "state list", ""); got != "terraform_data.a\nterraform_data.slow\n" {
		t.Errorf("the state has: %s", got)
	}
}
