package cloud

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/server/cloud"
	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// readsWorld is a server whose stacks read each other.
type readsWorld struct {
	*rig.Server
	t      *testing.T
	engine string
	serial int
}

func onReadsWorlds(t *testing.T, options func(*testing.T) rig.Options, test func(*testing.T, *readsWorld)) {
	t.Parallel()
	for _, engine := range testenv.SomeEngines() {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			var o rig.Options
			if options != nil {
				o = options(t)
			}
			o.TLS = true
			s := rig.NewServer(t, o)
			var made struct{ Token string } // the first administrator's is refused after many bad ones
			s.Call(http.MethodPost, "/tokens", rig.Object{"name": "test"}, &made)
			s.Token = made.Token
			test(t, &readsWorld{Server: s, t: t, engine: engine})
		})
	}
}

func (w *readsWorld) settings() string {
	return fmt.Sprintf("engine {\n  name = %q\n}\ncheckov {\n  enable = false\n}\napproval {\n  auto = \"none\"\n}\n", w.engine)
}

// block returns a terraform_remote_state named up.
func (w *readsWorld) block(workspace string) string {
	return fmt.Sprintf(`data "terraform_remote_state" "up" {
  backend = "remote"
  config  = { hostname = %q, organization = "acme", workspaces = { name = %q } }
}
`, w.Host(), workspace)
}

// readsUsing is a resource that is replaced whenever a value changes, and an output that passes that on.
func readsUsing(value string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"on\" {\n  input = %[1]s\n  triggers_replace = %[1]s\n}\noutput \"id\" { value = terraform_data.on.output }\n", value)
}

const readsID = "data.terraform_remote_state.up.outputs.id"

// connect adds a stack with a repository of its own, and returns that and the stack's first run.
func (w *readsWorld) connect(name, code string, more rig.Object) (*rig.Repo, string) {
	repo := rig.NewRepo(w.t)
	commit := repo.Commit("Add it", rig.Files{"terrace.hcl": w.settings(), "main.tf": code})
	body := rig.Object{"name": name, "repo": repo.Dir, "branch": "main"}
	for key, value := range more {
		body[key] = value
	}
	w.Call(http.MethodPost, "/stacks", body, nil)
	return repo, w.RunOf(name, commit).ID
}

func (w *readsWorld) share(stack string, readers ...string) {
	w.Call(http.MethodPatch, "/stacks/"+stack, rig.Object{"shared_with": append([]string{}, readers...)}, nil)
}

func (w *readsWorld) start(stack string) string {
	var r rig.Run
	w.Call(http.MethodPost, "/stacks/"+stack+"/runs", rig.Object{}, &r)
	return r.ID
}

// next waits for a stack to have a newer run than one.
func (w *readsWorld) next(stack, last string) (id string) {
	rig.Await(w.t, "another run of "+stack, func() bool {
		id = w.Runs(stack)[0].ID
		return id != last
	})
	return id
}

func (w *readsWorld) apply(id string) {
	w.t.Helper()
	w.Settle(id, "waiting")
	w.Approve(id, "default")
	w.Settle(id, "applied")
}

func (w *readsWorld) get(path string) string {
	_, answer := w.Try(http.MethodGet, path, nil)
	return string(answer)
}

// shown returns all that the command line tells of a run, with its logs.
func (w *readsWorld) shown(id string) (text string) {
	for _, command := range []string{"show", "logs"} {
		got := w.Terrace(w.t.TempDir(), "", []string{"TERRACE_SERVER=" + w.URL, "TERRACE_TOKEN=" + w.Token}, command, id)
		text += got.Stdout + got.Stderr
	}
	return strings.Join(strings.Fields(text), " ")
}

func (w *readsWorld) want(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func (w *readsWorld) client(token string) *tfe.Client {
	c, err := tfe.NewClient(&tfe.Config{Address: w.URL, Token: token, HTTPClient: &http.Client{Transport: rig.Transport()}})
	rig.Must(w.t, err)
	return c
}

// push gives a CLI-driven stack a state with two outputs, as state push does. It returns the workspace and the version.
func (w *readsWorld) push(name, id string) (*tfe.Workspace, *tfe.StateVersion) {
	w.t.Helper()
	w.serial++
	state := fmt.Sprintf(`{"version": 4, "terraform_version": "1.5.0", "serial": %d, "lineage": %q, "resources": [], "outputs": {
		"id": {"value": %[3]q, "type": "string"}, "key": {"value": "secret-of-%[3]s", "type": "string", "sensitive": true}}}`, w.serial, name, id)
	c, ctx := w.client(w.Token), w.t.Context()
	ws, err := c.Workspaces.Read(ctx, "acme", name)
	rig.Must(w.t, err)
	_, err = c.Workspaces.Lock(ctx, ws.ID, tfe.WorkspaceLockOptions{})
	rig.Must(w.t, err)
	version, err := c.StateVersions.Create(ctx, ws.ID, tfe.StateVersionCreateOptions{
		Serial: new(int64(w.serial)), MD5: new(fmt.Sprintf("%x", md5.Sum([]byte(state)))), State: new(base64.StdEncoding.EncodeToString([]byte(state))),
	})
	rig.Must(w.t, err)
	_, err = c.Workspaces.Unlock(ctx, ws.ID)
	rig.Must(w.t, err)
	return ws, version
}

// pushed adds a CLI-driven stack with a state.
func (w *readsWorld) pushed(name, id string, readers ...string) (*tfe.Workspace, *tfe.StateVersion) {
	w.Call(http.MethodPost, "/stacks", rig.Object{"name": name, "cli_driven": true, "shared_with": readers}, nil)
	return w.push(name, id)
}

// status sends a request with a token to any path of the server.
func (w *readsWorld) status(token, method, path string) int {
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.URL+path, nil)
	rig.Must(w.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	answer, err := rig.Transport().RoundTrip(request)
	rig.Must(w.t, err)
	rig.Must(w.t, answer.Body.Close())
	return answer.StatusCode
}

func TestARunReadsWhatIsSharedWithIt(t *testing.T) {
	onReadsWorlds(t, nil, func(t *testing.T, w *readsWorld) {
		// The apply hands its CLI configuration to the test, and waits.
		configs, release := make(chan []byte, 1), make(chan struct{})
		listener := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			text, _ := io.ReadAll(r.Body)
			configs <- text
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}))
		t.Cleanup(listener.Close)
		code := w.block("net") + readsUsing(readsID) + `resource "terraform_data" "key" {
  input = data.terraform_remote_state.up.outputs.key
  provisioner "local-exec" {
    command = "cat $TF_CLI_CONFIG_FILE; curl --silent --data-binary @$TF_CLI_CONFIG_FILE ` + listener.URL + `"
  }
}`
		net, oldest := w.pushed("net", "one", "another")
		private, hidden := w.pushed("private", "one", "apps.*")
		_, first := w.connect("app", code, nil)
		w.Settle(first, "failed")
		w.want(w.get("/runs/"+first), "The workspace net is not shared with app", "--share-with app")

		w.share("net", "app")
		stale := w.Settle(w.start("app"), "waiting").ID
		w.push("net", "two")
		fresh := w.next("app", stale)
		w.want(w.Settle(stale, "stale").Deployment("default").Reason, "the outputs of the workspace net have changed")
		w.Settle(fresh, "waiting")
		w.push("net", "two") // the same outputs
		w.Approve(fresh, "default")

		var config []byte
		rig.Await(t, "the apply", func() bool {
			select {
			case config = <-configs:
			default:
			}
			return config != nil || w.Run(fresh).Status != "running" && w.Run(fresh).Status != "queued"
		})
		found := regexp.MustCompile(`credentials "` + w.Host() + `" {\s+token = "(\S+)"`).FindSubmatch(config)
		if found == nil {
			t.Fatalf("the engine has no token: %s\n%s", config, w.shown(fresh))
		}
		token := string(found[1])
		w.readOutputsWith(token)
		for path, want := range map[string]int{
			"/api/v2/workspaces/" + net.ID + "/current-state-version":             http.StatusOK,
			"/api/v2/state-versions/" + oldest.ID + "/download":                   http.StatusForbidden,
			"/api/v2/organizations/acme/workspaces/private":                       http.StatusForbidden,
			"/api/v2/organizations/acme/workspaces/app":                           http.StatusForbidden,
			"/api/v2/organizations/acme/workspaces/mistyped":                      http.StatusForbidden,
			"/api/v2/workspaces/" + private.ID + "/current-state-version":         http.StatusForbidden,
			"/api/v2/workspaces/" + private.ID + "/current-state-version-outputs": http.StatusForbidden,
			"/api/v2/state-versions/" + hidden.ID + "/download":                   http.StatusForbidden,
			"/api/v1/stacks/net/outputs":                                          http.StatusUnauthorized,
			"/stacks/net":                                                         http.StatusUnauthorized,
			"/metrics":                                                            http.StatusUnauthorized,
		} {
			if got := w.status(token, http.MethodGet, path); got != want {
				t.Errorf("%s: %d, want %d", path, got, want)
			}
		}
		w.wantOtherRoutesClosed(token, net)
		close(release)
		w.Settle(fresh, "applied")
		rig.Await(t, "the token to end", func() bool { return w.status(token, http.MethodGet, "/api/v2/ping") != http.StatusNoContent })

		w.want(w.get("/stacks/app/outputs"), `"two"`)
		w.want(w.get("/audit?stack=net"), "run "+fresh+" of app", "read version 2", "read the outputs", "read the sensitive output key")
		shown := w.shown(fresh)
		w.want(shown, "credentials")
		if all := shown + w.get("/runs/"+fresh) + w.Log(); strings.Contains(all, token) || strings.Contains(all, "secret-of-") {
			t.Errorf("a secret is shown:\n%s", shown)
		}
		if runs := w.Runs("app"); len(runs) != 3 {
			t.Errorf("app has %d runs, want 3", len(runs))
		}
	})
}

// readOutputsWith makes the requests of tfe_outputs.
func (w *readsWorld) readOutputsWith(token string) {
	c, ctx := w.client(token), w.t.Context()
	ws, err := c.Workspaces.ReadWithOptions(ctx, "acme", "net", &tfe.WorkspaceReadOptions{Include: []tfe.WSIncludeOpt{tfe.WSOutputs}})
	rig.Must(w.t, err)
	key, err := c.StateVersionOutputs.Read(ctx, ws.Outputs[1].ID)
	rig.Must(w.t, err)
	if ws.Outputs[0].Value != "two" || ws.Outputs[1].Value != nil || key.Value != "secret-of-two" {
		w.t.Errorf("the outputs are %v, %v and %v", ws.Outputs[0], ws.Outputs[1], key)
	}
}

// wantOtherRoutesClosed tries every route that is not for reading a workspace. So many bad tokens also meet the rate limit.
func (w *readsWorld) wantOtherRoutesClosed(token string, shared *tfe.Workspace) {
	for _, route := range cloud.Routes() {
		method, path, found := strings.Cut(route.Pattern, " ")
		if !found || !route.TakesToken() || route.TakesRunToken() && method == http.MethodGet {
			continue
		}
		path = strings.NewReplacer("{workspace}", shared.ID, "{name}", shared.Name, "{", "", "}", "").Replace(path)
		if got := w.status(token, method, path); got != http.StatusUnauthorized && got != http.StatusTooManyRequests {
			w.t.Errorf("%s: %d", route.Pattern, got)
		}
	}
}

// withTFE builds the stand-in for the tfe provider, and returns the environment of an engine that finds it.
func withTFE(t *testing.T) rig.Options {
	mirror := t.TempDir()
	program := filepath.Join(t.TempDir(), "provider")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./tfeprovider").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		dir := filepath.Join(mirror, registry, "hashicorp", "tfe", "0.1.0", runtime.GOOS+"_"+runtime.GOARCH)
		rig.Must(t, os.MkdirAll(dir, 0o755))
		rig.Must(t, os.Link(program, filepath.Join(dir, "terraform-provider-tfe_v0.1.0")))
	}
	config := filepath.Join(t.TempDir(), "terraformrc")
	rig.Must(t, os.WriteFile(config, fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror), 0o644))
	return rig.Options{Env: []string{"TF_CLI_CONFIG_FILE=" + config}}
}

const readsOutputs = "data \"tfe_outputs\" \"up\" {\n  organization = \"acme\"\n  workspace = %q\n}\n"

func TestReadersOfOneRepositoryArePreviewed(t *testing.T) {
	testenv.Long(t)
	onReadsWorlds(t, withTFE, func(t *testing.T, w *readsWorld) {
		network := func(name string) string {
			return readsUsing(`"`+name+`"`) + fmt.Sprintf("output \"name\" { value = \"name-%[1]s\" }\noutput \"key\" {\n  value = \"secret-of-%[1]s\"\n  sensitive = true\n}\n", name)
		}
		repo := rig.NewRepo(t)
		commit := repo.Commit("Add the stacks", rig.Files{
			"terrace.hcl": w.settings(), "net/main.tf": network("one"),
			"app/main.tf": strings.NewReplacer(`name = "infra.net"`, `prefix = "infra."`, "  backend", "  workspace = \"net\"\n  backend").Replace(w.block("infra.net")) + readsUsing(readsID),
			"web/main.tf": fmt.Sprintf(readsOutputs, "infra.net") + readsUsing("data.tfe_outputs.up.nonsensitive_values.id") + `
provider "tfe" {
  alias    = "named"
  hostname = "` + w.Host() + `"
}
data "tfe_outputs" "each" {
  provider     = tfe.named
  for_each     = toset(["infra.net", "dns"])
  organization = "acme"
  workspace    = each.key
}
resource "terraform_data" "key" { input = data.tfe_outputs.up.values.key }
resource "terraform_data" "names" {
  input = join("+", concat(keys(data.tfe_outputs.up.nonsensitive_values), [data.tfe_outputs.up.id]))
}
resource "terraform_data" "both" {
  input = "${data.tfe_outputs.each["infra.net"].nonsensitive_values.name}+${data.tfe_outputs.each["dns"].nonsensitive_values.id}"
}
`,
		})
		w.pushed("dns", "zone", "*")
		w.Call(http.MethodPost, "/repositories", rig.Object{"name": "infra", "repo": repo.Dir, "shared_with": []string{"infra.*"}}, nil)
		o := w.SettleRollout(w.RunOf("infra.app", commit).ID, "net waiting, app waiting, web waiting")
		w.want(w.shown(o.Run("web").ID), "id+name+acme-infra.net", "name-one+zone")
		w.ApproveRollout(o)
		w.SettleRollout(o.ID, "net applied, app applied, web applied")
		w.want(w.get("/stacks/infra.web/outputs"), `"one"`)

		commit = repo.Commit("Rename the network", rig.Files{"net/main.tf": network("two")})
		o = w.SettleRollout(w.RunOf("infra.net", commit).ID, "net waiting, app waiting, web waiting")
		for _, reader := range []string{"app", "web"} {
			if changes := o.Run(reader).Deployment("default").Changes; changes["replace"] != 1 {
				t.Errorf("the preview of %s has %v", reader, changes)
			}
		}
		if shown := w.shown(o.Run("web").ID); strings.Contains(shown, "secret-of-") {
			t.Errorf("a secret is shown:\n%s", shown)
		}
		w.ApproveRollout(o)
		w.SettleRollout(o.ID, "net applied, app applied, web applied")
		w.want(w.get("/stacks/infra.app/outputs"), `"two"`)

		// A reader that has lost its access gets neither the planned outputs nor the real ones.
		w.share("infra.net", "infra.app")
		commit = repo.Commit("Rename it again", rig.Files{"net/main.tf": network("three")})
		o = w.SettleRollout(w.RunOf("infra.net", commit).ID, "net waiting, app waiting, web failed")
		shown := w.shown(o.Run("web").ID)
		w.want(shown, "is not shared with infra.web")
		if strings.Contains(shown, "three") {
			t.Errorf("it got the planned outputs:\n%s", shown)
		}
		if runs := w.Runs("infra.app"); len(runs) != 3 {
			t.Errorf("app has %d runs, want one for each commit", len(runs))
		}
	})
}

func TestStacksElsewhereFollowAnApply(t *testing.T) {
	testenv.Long(t)
	onReadsWorlds(t, nil, func(t *testing.T, w *readsWorld) {
		upstream, first := w.connect("net", readsUsing(`"one"`), rig.Object{"shared_with": []string{"app", "manual"}})
		w.Settle(first, "waiting")
		// A reader that came too early is run again, and its workspace may be known only to the engine.
		hiddenName := strings.Replace(w.block("net"), `name = "net"`, `name = substr("net${plantimestamp()}", 0, 3)`, 1)
		_, early := w.connect("app", hiddenName+readsUsing(readsID), nil)
		w.Settle(early, "failed")
		w.apply(first)
		app := w.next("app", early)
		w.apply(app)
		_, after := w.connect("after", readsUsing(`"same"`), rig.Object{"run_after": []string{"net"}})
		w.apply(after)

		// A person's own token reads outside a run. A CLI-driven reader is run again with the code of its last apply.
		cli := w.Stock(t, w.engine, w.Token)
		cli.Write("main.tf", w.block("net")+readsUsing(readsID))
		w.want(cli.Run("plan"), `"one"`)
		w.Call(http.MethodPost, "/stacks", rig.Object{"name": "manual", "cli_driven": true}, nil)
		cli.Write("terrace.hcl", w.settings())
		cli.Write("cloud.tf", fmt.Sprintf("terraform {\n  cloud {\n    hostname = %q\n    organization = \"acme\"\n    workspaces { name = \"manual\" }\n  }\n}\n", w.Host()))
		cli.Run("init")
		cli.Run("apply", "-auto-approve")
		manual := w.Runs("manual")[0].ID

		w.apply(w.RunOf("net", upstream.Commit("Rename it", rig.Files{"main.tf": readsUsing(`"two"`)})).ID)
		for stack, last := range map[string]string{"app": app, "manual": manual} {
			next := w.next(stack, last)
			if stack == "manual" { // a planner could have made those files the last apply's
				w.Settle(next, "waiting")
				w.want(w.get("/runs/"+next), "no rule approves uploaded files")
			}
			w.apply(next)
			w.want(w.get("/stacks/"+stack+"/outputs"), `"two"`)
		}
		after = w.Settle(w.next("after", after), "no_changes").ID
		w.want(w.get("/runs/"+after), "net has applied")
		if shown := w.shown(after); !strings.Contains(shown, w.engine+" plan") {
			t.Errorf("it was not planned:\n%s", shown)
		}

		// --changed never skips a reader.
		var changed rig.Run
		w.Call(http.MethodPost, "/stacks/app/runs", rig.Object{"changed": true}, &changed)
		w.Settle(changed.ID, "no_changes")
		w.want(w.get("/audit?stack=net&limit=500"), "run "+changed.ID+" of app")
	})
}

func TestAnApprovedPlanOnOldOutputsIsNotApplied(t *testing.T) {
	testenv.Long(t)
	onReadsWorlds(t, nil, func(t *testing.T, w *readsWorld) {
		w.pushed("net", "one", "app")
		_, first := w.connect("app", w.block("net")+readsUsing(readsID), nil)
		w.Settle(first, "waiting")
		// The approval is given while no worker can take it, and the outputs change before one does.
		w.Call(http.MethodPatch, "/stacks/app", rig.Object{"labels": rig.Object{"*": "absent"}}, nil)
		w.Approve(first, "default")
		w.push("net", "two")
		w.Call(http.MethodPatch, "/stacks/app", rig.Object{"labels": rig.Object{"*": "default"}}, nil)
		w.want(w.Settle(first, "stale").Deployment("default").Reason, "the outputs of the workspace net have changed")
		w.apply(w.next("app", first))
		w.want(w.get("/stacks/app/outputs"), `"two"`)
	})
}

func TestCodeThatIsNotMergedReadsWhatItsBranchDoes(t *testing.T) {
	testenv.Long(t)
	onReadsWorlds(t, nil, func(t *testing.T, w *readsWorld) {
		w.pushed("net", "one", "app")
		w.pushed("dns", "zone", "*")
		// The branch names net at a port where nothing listens, as it may still name HCP Terraform.
		elsewhere := strings.Replace(w.block("net"), w.Host(), testenv.Loopback(testenv.Port(t)), 1)
		repo, first := w.connect("app", elsewhere+readsUsing(readsID), nil)
		w.Settle(first, "failed")
		plan := func(code string) string {
			repo.Write(rig.Files{"main.tf": code + readsUsing(readsID)})
			got := w.Terrace(repo.Dir, "", []string{"TERRACE_SERVER=" + w.URL, "TERRACE_TOKEN=" + w.Token}, "plan", "--stack", "app")
			return strings.Join(strings.Fields(got.Stdout+got.Stderr), " ")
		}
		w.want(plan(w.block("net")), `"one"`)
		w.want(plan(w.block("dns")), "This plan may not read the workspace dns")
		if w.engine == "tofu" { // Terraform would ask app.terraform.io
			w.want(plan(regexp.MustCompile(`hostname = \S+`).ReplaceAllString(w.block("net"), "")), `set hostname = "`+w.Host()+`"`)
		}
	})
}

func TestARunReadsWithoutTheSandbox(t *testing.T) {
	testenv.Long(t)
	unconfined := func(t *testing.T) rig.Options {
		o := withTFE(t)
		o.Args = []string{"--no-sandbox"}
		return o
	}
	onReadsWorlds(t, unconfined, func(t *testing.T, w *readsWorld) {
		w.pushed("net", "one", "*")
		_, plain := w.connect("app", w.block("net")+readsUsing(readsID), nil)
		_, provided := w.connect("web", fmt.Sprintf(readsOutputs, "net")+readsUsing("data.tfe_outputs.up.nonsensitive_values.id"), nil)
		for _, id := range []string{plain, provided} {
			w.Settle(id, "waiting")
			w.want(w.shown(id), `"one"`)
		}
		// A token that may be meant for HCP Terraform is not sent to this server.
		_, own := w.connect("own", "provider \"tfe\" { token = \"for-hcp\" }\n"+fmt.Sprintf(readsOutputs, "net"), nil)
		w.Settle(own, "failed")
		w.want(w.shown(own), "this would go to app.terraform.io")
	})
}

func TestSharingIsSetByName(t *testing.T) {
	t.Parallel()
	w := &readsWorld{Server: rig.NewServer(t, rig.Options{}), t: t}
	stack := func(code int, line string) string {
		t.Helper()
		got := w.Terrace(t.TempDir(), "", []string{"TERRACE_SERVER=" + w.URL, "TERRACE_TOKEN=" + w.Token}, strings.Fields("stack "+line)...)
		if got.Code != code {
			t.Fatalf("%s: %+v", line, got)
		}
		return got.Stdout + got.Stderr
	}
	stack(0, "add app --cli-driven --run-after net")
	w.want(stack(0, "add net --cli-driven --share-with app,ap"), "There is no stack named ap")
	w.want(stack(1, "set net --share-with app*"), "Invalid stack to share with")
	w.want(stack(1, "set app --run-after a/b"), "Invalid workspace to run after")
	stack(0, "set net --share-with app,infra.*")
	w.want(w.get("/audit?stack=net"), "shared with app ap", "shared_with from")

	// A later stack of the same name has no access.
	stack(0, "rm app")
	w.want(w.get("/stacks/net"), `"shared_with":["app-deleted-`, `"infra.*"]`)
	stack(0, "set net --paused")
	stack(0, "set net --clear share-with")
	if settings := w.get("/stacks/net"); strings.Contains(settings, "shared_with") {
		t.Errorf("it is still shared: %s", settings)
	}
}
