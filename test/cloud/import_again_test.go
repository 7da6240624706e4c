package cloud

import (
	"bytes"
	"crypto/sha256"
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

func (im *importing) add(k *hcpWorkspace) *hcpWorkspace {
	k.addState("finalized", hcpStateFile(k.name, 1))
	im.source.change(func() { im.source.workspaces = append(im.source.workspaces, k) })
	return k
}

func TestImportCarriesSettingsAndListsTheRest(t *testing.T) {
	im := newImporting(t)
	repo, _ := importRepo(t, importPlainModule, "net", "shop")
	repo.Commit("Add policies", rig.Files{
		"rules/policies.hcl": "policy \"small\" {\n  query = \"data.small.deny\"\n  enforcement_level = \"mandatory\"\n}\n",
		"rules/small.rego":   "package small\n\ndeny contains \"too large\" if count(input.plan.resource_changes) > 100\n",
	})
	repo.Git("tag", "v1.0.0")
	auto := rig.Object{"auto-apply": true, "auto-apply-run-trigger": true, "terraform-version": "1.9.8", "tag-names": []string{"web"}}
	im.add(&hcpWorkspace{name: "net", project: "base", repo: repo.Dir, dir: "net", consumers: []string{"shop-dev"}, attributes: rig.Object{"auto-apply": true, "execution-mode": "agent"}})
	im.add(&hcpWorkspace{name: "shop-dev", project: "shop", repo: repo.Dir, dir: "/shop/", upstreams: []string{"net"}, consumers: []string{"net"}, attributes: auto, vars: []hcpVar{
		{key: "AWS_REGION", value: "eu-north-1", env: true}, {key: "AWS_SECRET_ACCESS_KEY", value: "not marked sensitive", env: true},
		{key: "TF_CLI_ARGS_plan", value: "-parallelism=5 -var-file dev.tfvars", env: true},
	}})
	im.add(&hcpWorkspace{
		name: "shop-prd", project: "shop", repo: repo.Dir, dir: "shop", upstreams: []string{"shop-dev"}, vars: []hcpVar{{key: "TFC_AWS_PROVIDER_AUTH", value: "true", env: true}},
		attributes: rig.Object{"auto-apply": true, "auto-apply-run-trigger": true, "terraform-version": "1.10.1"},
	})
	im.add(&hcpWorkspace{name: "laptop", project: "base", attributes: rig.Object{"execution-mode": "local", "global-remote-state": true}, vars: []hcpVar{{key: "unused", sensitive: true}}})
	vcs := rig.Object{"identifier": "acme/infra", "repository-http-url": repo.Dir, "branch": ""}
	im.source.policies = map[string]string{"pol-1": "package few\n\ndeny contains \"too many\" if count(input.plan.resource_changes) > 100\n"}
	im.source.included = []rig.Object{hcpResource("policies", "pol-1", rig.Object{"name": "few", "kind": "opa", "query": "data.few.deny", "enforcement-level": "advisory"}, nil)}
	im.source.lists = map[string][]rig.Object{
		"policy-sets": {
			hcpResource("policy-sets", "polset-1", rig.Object{"name": "old", "kind": "sentinel"}, rig.Object{"workspaces": hcpMany("workspaces", "ws-", []string{"net"})}),
			hcpResource("policy-sets", "polset-2", rig.Object{"name": "managed", "kind": "opa", "global": true}, rig.Object{
				"policies": hcpMany("policies", "pol-", []string{"1"}), "workspace-exclusions": hcpMany("workspaces", "ws-", []string{"laptop"}),
			}),
			hcpResource("policy-sets", "polset-3", rig.Object{"name": "versioned", "kind": "opa", "vcs-repo": vcs, "policies-path": "/rules"}, rig.Object{"projects": hcpMany("projects", "prj-", []string{"shop"})}),
		},
		"registry-modules": {
			hcpResource("registry-modules", "mod-1", rig.Object{"name": "net", "provider": "aws", "registry-name": "private", "vcs-repo": vcs}, nil),
			hcpResource("registry-modules", "mod-2", rig.Object{"name": "uploaded", "provider": "aws", "registry-name": "private"}, nil),
		},
		"teams":                              {hcpResource("teams", "team-1", rig.Object{"name": "ops"}, nil)},
		"ws-net/teams":                       {hcpResource("team-workspaces", "tws-1", rig.Object{"access": "write"}, rig.Object{"team": hcpOne("teams", "team-1")})},
		"ws-net/notification-configurations": {hcpResource("notification-configurations", "nc-1", rig.Object{"name": "chat", "destination-type": "slack", "url": "https://chat.example.com/secret"}, nil)},
		"ws-net/tasks":                       {hcpResource("workspace-tasks", "wstask-1", rig.Object{"enforcement-level": "advisory"}, rig.Object{"task": hcpOne("tasks", "task-1")})},
		"ws-shop-dev/effective-tag-bindings": {hcpResource("effective-tag-bindings", "tb-1", rig.Object{"key": "env", "value": "dev"}, nil)},
	}

	dry := im.text(0, "--dry-run", "--lock", "--checkout", repo.Dir).Stdout
	importSays(t, dry, "Would make 3 new stacks", "ops has write access", "chat (slack)")
	left, _ := os.ReadDir(im.dir)
	if len(im.stacks())+len(im.source.writes())+len(left) > 0 || repo.Git("status", "--porcelain") != "" || len(im.source.seen("GET /v1/object")) > 0 {
		t.Fatal("a dry run changed something, or downloaded a state")
	}

	r := im.run(3, "--no-plan", "--checkout", repo.Dir)
	var notes []string
	for _, n := range r.NotCarried {
		notes = append(notes, n.Kind+" "+n.Subject)
	}
	importSame(t, "notes", notes, []string{
		"injected_variable acme", "cli_arguments shop-dev", "dynamic_credentials shop-prd", "auto_apply net", "auto_apply shop-dev", "auto_apply shop-prd", "engine_version shop-dev",
		"local_execution laptop", "agent_pool net", "state_sharing shop-dev", "policy_set old", "run_task net", "team acme", "team net", "notification net", "module acme/uploaded/aws",
	})
	importSame(t, "secrets", len(r.Secrets), 0)
	stacks := im.stacks()
	importSame(t, "sharing", [][]string{stacks["net"].SharedWith, stacks["shop"].SharedWith, stacks["laptop"].SharedWith}, [][]string{{"shop"}, nil, {"*"}})
	importSame(t, "run_after", stacks["shop"].RunAfter, []string{"net"})
	importSame(t, "the workspace", fmt.Sprint(stacks["shop"].Workspaces["shop-dev"]), "{shop-dev acme shop [web env=dev]}")

	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(repo.Dir, name))
		rig.Must(t, err)
		_, body, _ := strings.Cut(string(text), "\n\n")
		return body
	}
	importSays(t, read("net/terrace.hcl"), `auto = "none"`) // its Sentinel policies are gone
	importSame(t, "shop/terrace.hcl", read("shop/terrace.hcl"), `engine {
  name    = "terraform"
  version = "1.10.1"
}

deployment "shop-dev" {
  workspace = "shop-dev"
  var_files = ["dev.tfvars"]
  env = {
    AWS_REGION                                  = "eu-north-1"
    TF_VAR_TFC_CONFIGURATION_VERSION_GIT_BRANCH = "main"
    TF_VAR_TFC_PROJECT_NAME                     = "shop"
    TF_VAR_TFC_WORKSPACE_NAME                   = "shop-dev"
    TF_VAR_TFC_WORKSPACE_SLUG                   = "acme/shop-dev"
  }
  approval {
    auto = "no-destroy"
  }
}

deployment "shop-prd" {
  workspace = "shop-prd"
  after     = ["shop-dev"]
  env = {
    TF_VAR_TFC_CONFIGURATION_VERSION_GIT_BRANCH = "main"
    TF_VAR_TFC_PROJECT_NAME                     = "shop"
    TF_VAR_TFC_WORKSPACE_NAME                   = "shop-prd"
    TF_VAR_TFC_WORKSPACE_SLUG                   = "acme/shop-prd"
  }
  approval {
    auto = "none"
  }
}
`)
	_, secrets := im.Try(http.MethodGet, "/stacks/shop/secrets", nil)
	importSays(t, string(secrets), "AWS_SECRET_ACCESS_KEY")
	_, module := im.Try(http.MethodGet, "/modules/acme/net/aws", nil)
	importSays(t, string(module), "1.0.0")
	var settings struct {
		Sets map[string]struct{ Stacks, Except []string } `json:"policy_sets"`
	}
	im.Call(http.MethodGet, "/settings", nil, &settings)
	importSame(t, "policy sets", fmt.Sprint(settings.Sets), "map[managed:{[] [laptop]} versioned:{[shop] []}]")

	_, before := im.Try(http.MethodGet, "/audit", nil)
	again := im.run(3, "--no-plan", "--checkout", repo.Dir)
	_, after := im.Try(http.MethodGet, "/audit", nil)
	importSame(t, "the audit record after the same import", string(after), string(before))
	importSame(t, "modules and policy sets", slices.Concat(again.Modules, again.PolicySets), []string{"acme/net/aws", "managed", "versioned"})
	for _, f := range again.Files {
		importSame(t, f.Path, f.Status, "unchanged")
	}
}

func TestImportAgainTakesWhatIsNewAndHarmsNothing(t *testing.T) {
	im := newImporting(t)
	repo, _ := importRepo(t, importPlainModule, "shop", "mine")
	im.Call(http.MethodPost, "/stacks", rig.Object{"name": "mine", "repo": repo.Dir, "path": "mine", "paused": true}, nil)
	dev := im.add(&hcpWorkspace{name: "shop-dev", project: "shop", repo: repo.Dir, dir: "shop", vars: []hcpVar{{key: "size", value: "small"}}})
	prd := im.add(&hcpWorkspace{name: "shop-prd", project: "shop", repo: repo.Dir, dir: "shop", vars: []hcpVar{{key: "TOKEN", env: true, sensitive: true}}})
	im.add(&hcpWorkspace{name: "mine", project: "odd"})
	im.add(&hcpWorkspace{name: "twin", project: "odd", repo: repo.Dir, dir: "mine"})
	im.add(&hcpWorkspace{name: "gone", project: "odd", repo: repo.Dir, dir: "gone"})
	im.add(&hcpWorkspace{name: "no-values", project: "odd", hidden: []string{"vars"}})
	im.add(&hcpWorkspace{name: "no-state", project: "odd", hidden: []string{"current-state-version"}})
	im.add(&hcpWorkspace{name: "busy", project: "odd", lockedFor: new("an apply")})

	importSays(t, im.text(1, "--workspace", "shop-dve").Stderr, `Did you mean "shop-dev"?`)
	r := im.run(1, "--no-plan", "--project", "odd", "--lock")
	problems := map[string]string{}
	for _, w := range r.Workspaces {
		problems[w.Name] = w.Errors[0].Summary
	}
	importSame(t, "errors", problems, map[string]string{
		"mine": "The server already has a stack named mine", "twin": "The stack mine already runs this folder", "gone": "Cannot connect the stack gone",
		"no-values": "Cannot read the variables of no-values", "no-state": "Cannot read the state of no-state", "busy": "busy is locked by a run or by someone else",
	})
	importSame(t, "locks, which only a workspace with a stack gets", len(im.source.writes()), 2)
	importSame(t, "the other stack's deployments", im.stacks()["mine"].Only, nil)

	// A second workspace joins the stack of the first, whose file a person has edited meanwhile.
	im.run(3, "--no-plan", "--workspace", "shop-dev", "--checkout", repo.Dir, "--lock")
	repo.Write(rig.Files{"shop/env_vars/shop-dev.tfvars": "# mine\n"})
	im.run(3, "--no-plan", "--workspace", "*-prd", "--checkout", repo.Dir)
	repo.Commit("Move to Terrace", nil)
	importSame(t, "deployments", im.stacks()["shop"].Only, []string{"shop-dev", "shop-prd"})
	importSame(t, "the edited file", repo.Git("show", "HEAD:shop/env_vars/shop-dev.tfvars"), "# mine")
	importSays(t, repo.Git("show", "HEAD:shop/terrace.hcl"), `deployment "shop-dev"`, `deployment "shop-prd"`)
	im.refusesRun("shop", "secret set: TOKEN.")

	// While newer versions are on their way, no run starts from an older one.
	im.source.change(func() {
		for serial := 2; serial <= 3; serial++ {
			dev.addState("finalized", hcpStateFile(dev.name, serial))
			prd.addState("finalized", hcpStateFile(prd.name, serial))
		}
		im.source.onDownload = func(id string) bool { return id != prd.states[2].id }
	})
	failed := im.text(1, "--no-plan", "--project", "shop", "--skip-variable", "TOKEN", "--lock")
	if strings.Contains(failed.Stdout+failed.Stderr, "/v1/object") {
		t.Errorf("a download's URL is shown:\n%s", failed.Stderr)
	}
	im.hasHistory("shop", dev)
	im.refusesRun("shop", "The newest state of shop-prd has not been imported")
	im.source.change(func() { im.source.onDownload = nil })
	r = im.run(3, "--no-plan", "--project", "shop")
	importSame(t, "secrets after one was skipped", len(r.Secrets), 0)
	im.hasHistory("shop", prd)

	if cleared := im.Terrace(im.dir, "", im.env, "stack", "set", "shop", "--clear", "import"); cleared.Code != 0 {
		t.Fatal(cleared.Stderr)
	}
	importSays(t, im.text(1, "--no-plan", "--project", "shop").Stderr, "The server already has a stack named shop")
}

// putImport sends one version as a script would, and returns the status and the answer.
func (im *importing) putImport(id, query string, content []byte) string {
	im.t.Helper()
	if !strings.Contains(query, "sha256=") {
		query += fmt.Sprintf("&sha256=%x", sha256.Sum256(content))
	}
	request, err := http.NewRequestWithContext(im.t.Context(), http.MethodPut, im.URL+"/api/v1/stacks/web/states/imports/"+id+"?"+query, bytes.NewReader(content))
	rig.Must(im.t, err)
	request.Header.Set("Authorization", "Bearer "+rig.AdminToken)
	response, err := http.DefaultClient.Do(request)
	rig.Must(im.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	rig.Must(im.t, err)
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}

func TestImportOfAStateOnlyContinuesAnImportedHistory(t *testing.T) {
	im := newImporting(t)
	repo, _ := importRepo(t, importPlainModule, "web")
	im.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "repo": repo.Dir, "path": "web", "paused": true, "only_deployments": []string{"default"}}, nil)
	const then, later = "created_at=2021-01-01T00:00:00Z", "created_at=2022-01-01T00:00:00Z"
	first, second := hcpStateFile("a", 5), hcpStateFile("b", 1)
	for _, step := range []struct {
		id, query    string
		content      []byte
		status, says string
	}{
		{"sv-1", later + "&sha256=00", first, "422", "checksum"},
		{"sv-1", later, first[:100], "422", "Not a state file"},
		{"sv-1", "", first, "422", "no time"},
		{"sv-1", later + "&deployment=typo", first, "404", "No such deployment"},
		{"sv-2", later + "&after=sv-1", second, "409", "does not come next"},
		{"sv-1", later, first, "200", `"version":1`},
		{"sv-1", later, second, "409", "other content"},
		{"sv-2", then + "&after=sv-1", second, "409", "is older"},
		{"sv-2", later + "&after=sv-1", second, "200", `"version":2`},
		{"sv-1", later, first, "200", `"version":1`},
		{"sv-2", later + "&after=sv-1", second, "200", `"version":2`},
	} {
		importSays(t, im.putImport(step.id, step.query, step.content), step.status+" {", step.says)
	}
	_, audit := im.Try(http.MethodGet, "/audit", nil)
	importSame(t, "imports in the audit record", strings.Count(string(audit), "import sv-"), 2)
	larger := append(bytes.Repeat([]byte(" "), 5<<20), second...) // than any other request may be
	importSays(t, im.putImport("sv-large", later+"&after=sv-2", larger), "200 {")

	rig.Must(t, os.WriteFile(filepath.Join(im.dir, "own.tfstate"), hcpStateFile("b", 2), 0o644))
	if pushed := im.Terrace(im.dir, "", im.env, "state", "push", "own.tfstate", "--stack", "web"); pushed.Code != 0 {
		t.Fatal(pushed.Stderr)
	}
	for _, after := range []string{"", "sv-large"} {
		importSays(t, im.putImport("sv-3", later+"&after="+after, hcpStateFile("b", 9)), "409 {", "has a state that was not imported")
	}
}

func TestImportOfAStateOf120MB(t *testing.T) {
	testenv.Long(t)
	im := newImporting(t)
	k := im.add(&hcpWorkspace{name: "large", project: "core"})
	k.addState("finalized", bytes.Replace(hcpStateFile(k.name, 2), []byte("<2>"), bytes.Repeat([]byte("0123456789"), 12_000_000), 1))
	im.run(3, "--no-plan")
	im.hasHistory("large", k)
}

func TestImportOfAWorkspaceThatWasNeverApplied(t *testing.T) {
	testenv.Long(t)
	im := newImporting(t)
	repo, _ := importRepo(t, importPlainModule+importValuesFiles["shop/cloud.tf"], "shop")
	k := im.add(&hcpWorkspace{name: "shop-prd", project: "core", repo: repo.Dir, dir: "shop"})
	k.states = nil
	im.run(3, "--checkout", repo.Dir)
	repo.Commit("Move to Terrace", nil)
	importSame(t, "the plan", im.run(2).Workspaces[0].Plan.Status, "changes")

	im.source.change(func() { k.addState("finalized", hcpStateFile(k.name, 1)) })
	importSame(t, "versions", im.run(3, "--no-plan").Workspaces[0].StateVersions, 1)
	_, current := im.Try(http.MethodGet, "/stacks/shop-prd/states/content?deployment=shop-prd", nil)
	importSame(t, "the current state", string(current), string(k.states[0].content))
}

func TestImportVouchesOnlyForTheSourcesValuesAndHoldsTheFirstApply(t *testing.T) {
	testenv.Long(t)
	im := newImporting(t)
	repo, _ := importRepo(t, importPlainModule+`variable "size" {}`, "shop")
	k := im.add(&hcpWorkspace{name: "shop", project: "core", repo: repo.Dir, dir: "shop", attributes: rig.Object{"auto-apply": true}, vars: []hcpVar{
		{key: "size", value: "1"}, {key: "API_TOKEN", value: "the old token", env: true}, {key: "OLD_SECRET", value: "soon deleted", env: true},
	}})
	k.states = nil
	im.run(3, "--no-plan", "--checkout", repo.Dir)
	repo.Commit("Move to Terrace", nil)
	im.source.change(func() {
		k.vars = []hcpVar{{key: "size", value: "2"}, {key: "API_TOKEN", value: "the new token", env: true}}
	})
	importSays(t, im.run(3, "--checkout", repo.Dir).Workspaces[0].Plan.Reason, "These differ: size.")
	if _, secrets := im.Try(http.MethodGet, "/stacks/shop/secrets", nil); strings.Contains(string(secrets), "OLD_SECRET") {
		t.Error("a secret that the source has deleted is still there")
	}

	commit := repo.Commit("Take the new value", nil)
	im.Call(http.MethodPatch, "/stacks/shop", rig.Object{"paused": false}, nil)
	im.Settle(im.RunOf("shop", commit).ID, "waiting")
	im.source.change(func() { k.vars[1].value = "the third token" })
	importSays(t, im.run(3).Workspaces[0].Plan.Reason, "These differ: API_TOKEN.")
}
