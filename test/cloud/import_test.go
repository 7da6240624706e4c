package cloud

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// importing is a server, a source, and the folder in which a person runs the import.
type importing struct {
	*rig.Server
	t      *testing.T
	source *hcpStandIn
	dir    string
	env    []string
}

func newImporting(t *testing.T) *importing {
	t.Parallel()
	s, source := rig.NewServer(t, rig.Options{}), newHCPStandIn(t)
	return &importing{s, t, source, t.TempDir(), append(source.env(), "TERRACE_SERVER="+s.URL, "TERRACE_TOKEN="+rig.AdminToken)}
}

// importResult is the part of the command's JSON that tests read.
type importResult struct {
	Outcome     string
	Diagnostics []struct{ Summary, Detail string }
	Workspaces  []importedWorkspace
	Files       []struct{ Path, Status string }
	Secrets     []struct{ Name, Command string }
	Modules     []string
	PolicySets  []string                                 `json:"policy_sets"`
	NotCarried  []struct{ Kind, Subject, Detail string } `json:"not_carried_over"`
}

type importedWorkspace struct {
	Name, Stack, Deployment string
	StateVersions           int `json:"state_versions"`
	Plan                    struct{ Status, From, Reason string }
	Errors                  []struct{ Summary string }
}

func (r importResult) workspace(name string) importedWorkspace {
	return r.Workspaces[slices.IndexFunc(r.Workspaces, func(w importedWorkspace) bool { return w.Name == name })]
}

func (im *importing) args(more ...string) []string {
	return append([]string{"hcp", "import", "--hostname", im.source.host(), "--organization", "acme"}, more...)
}

func (im *importing) text(code int, more ...string) rig.Result {
	im.t.Helper()
	result := im.Terrace(im.dir, "", im.env, im.args(more...)...)
	if result.Code != code {
		im.t.Fatalf("import %v: exit code %d, want %d\n%.6000s\n%.3000s", more, result.Code, code, result.Stdout, result.Stderr)
	}
	return result
}

func (im *importing) run(code int, more ...string) (r importResult) {
	im.t.Helper()
	rig.Must(im.t, json.Unmarshal([]byte(im.text(code, append(more, "--json")...).Stdout), &r))
	return r
}

type importedStack struct {
	Name, Repo, Branch, Path string
	Paused                   bool
	CLIDriven                bool     `json:"cli_driven"`
	Only                     []string `json:"only_deployments"`
	SharedWith               []string `json:"shared_with"`
	RunAfter                 []string `json:"run_after"`
	Varsets                  []string
	Workspaces               map[string]struct {
		Name, Organization, Project string
		Tags                        []string
	}
}

func (im *importing) stacks() map[string]importedStack {
	var list struct{ Stacks []importedStack }
	im.Call(http.MethodGet, "/stacks?limit=500", nil, &list)
	all := map[string]importedStack{}
	for _, k := range list.Stacks {
		all[k.Name] = k
	}
	return all
}

// hasHistory checks that the server has a workspace's versions, and no others: in order, at their times, and byte for byte.
func (im *importing) hasHistory(stack string, k *hcpWorkspace) {
	im.t.Helper()
	var history struct{ Versions []struct{ At time.Time } }
	im.Call(http.MethodGet, "/stacks/"+stack+"/states/history?deployment="+k.name, nil, &history)
	if len(history.Versions) != len(k.kept()) {
		im.t.Fatalf("%s has %d versions, want %d", k.name, len(history.Versions), len(k.kept()))
	}
	slices.Reverse(history.Versions)
	for i, want := range k.kept() {
		status, content := im.Try(http.MethodGet, fmt.Sprintf("/stacks/%s/states/content?deployment=%s&version=%d", stack, k.name, i+1), nil)
		if status != http.StatusOK || !bytes.Equal(content, want.content) || !history.Versions[i].At.Equal(want.created) {
			im.t.Fatalf("version %d of %s is not %s: %d, at %s\n%.500s", i+1, k.name, want.id, status, history.Versions[i].At, content)
		}
	}
}

// refusesRun checks that the server starts no run of the deployment shop-prd, and why.
func (im *importing) refusesRun(stack, why string) {
	im.t.Helper()
	status, answer := im.Try(http.MethodPost, "/stacks/"+stack+"/runs", rig.Object{"deployments": []string{"shop-prd"}, "auto_approve": "all"})
	if status != http.StatusUnprocessableEntity || !strings.Contains(string(answer), why) {
		im.t.Fatalf("a run got %d, want a refusal with %q:\n%s", status, why, answer)
	}
}

func importSame[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func importSays(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// importRepo has a module in each folder. Checkov is off, since it costs more than all else here.
func importRepo(t *testing.T, module string, folders ...string) (*rig.Repo, rig.Files) {
	repo, files := rig.NewRepo(t), rig.Files{"terrace.hcl": "checkov {\n  enable = false\n}\n"}
	for _, folder := range folders {
		files[folder+"/main.tf"] = module
	}
	repo.Commit("Start", files)
	repo.Git("remote", "add", "origin", repo.Dir)
	return repo, files
}

const importPlainModule = `resource "terraform_data" "it" {}` + "\n"

func TestImportOfManyWorkspacesSurvivesAKill(t *testing.T) {
	im := newImporting(t)
	count, states := 250, 100
	if !testenv.All() { // small pages keep every list longer than one
		count, states = 25, 40
		im.source.change(func() { im.source.pageLimit = 10 })
	}
	folders := []string{"app", "data", "dns", "net"}
	repo, _ := importRepo(t, importPlainModule, folders...)
	repo.Git("branch", "next")
	for i := range count {
		folder := folders[i%len(folders)]
		k := &hcpWorkspace{name: fmt.Sprintf("%s-%03d", folder, i), project: "core", repo: repo.Dir, dir: folder, vars: []hcpVar{{key: "n", value: fmt.Sprint(i)}}}
		switch {
		case i >= count-5:
			k.repo = ""
		case i >= count-10:
			k.branch = "next"
		}
		k.addState("finalized", hcpStateFile(k.name, 1))
		im.source.workspaces = append(im.source.workspaces, k)
	}
	// One history has several pages, an old format, versions with no content, and a new lineage whose serial starts again.
	long := im.source.workspaces[0]
	long.states = nil
	long.addState("finalized", []byte(`{"version": 3, "serial": 7, "lineage": "old", "modules": [{"path": ["root"], "resources": {}}]}`))
	long.addState("discarded", nil)
	long.addState("backing_data_permanently_deleted", nil)
	for serial := range states {
		long.addState("finalized", hcpStateFile(fmt.Sprint("lineage-", serial/(states-10)), 1+serial%(states-10)))
	}
	long.addState("pending", nil)

	killed := "app-00*" // reading all of them twice is left to the long form
	if testenv.All() {
		killed = "*"
	}
	command := exec.Command(rig.Binary(t), im.args("--no-plan", "--workspace", killed)...)
	command.Dir, command.Env = im.dir, append(testenv.Env(t), im.env...)
	im.source.change(func() {
		im.source.onDownload = func(id string) bool {
			return id != long.states[20].id || command.Process.Kill() != nil
		}
		rig.Must(t, command.Start())
	})
	if command.Wait() == nil || command.ProcessState.ExitCode() != -1 {
		t.Fatalf("the import was not killed: %v", command.ProcessState)
	}

	broken := false // once, so that it is tried again
	im.source.change(func() {
		im.source.onDownload = func(id string) bool {
			first := id == long.states[30].id && !broken
			broken = broken || first
			return !first
		}
	})
	r := im.run(3, "--no-plan")
	importSame(t, "workspaces", len(r.Workspaces), count)
	importSame(t, "versions of the long history that were left to copy", r.workspace(long.name).StateVersions, len(long.kept())-18)
	importSame(t, "downloads of a version from before the kill", len(im.source.seen("GET /v1/object/"+long.states[19].id)), 1)
	stacks := im.stacks()
	importSame(t, "stacks", len(stacks), 4+4+5)
	for _, k := range im.source.workspaces {
		w := r.workspace(k.name)
		stack, branch := stacks[w.Stack], k.branch
		if k.repo != "" && branch == "" {
			branch = "main"
		}
		if !stack.Paused || stack.Repo != k.repo || stack.Branch != branch || stack.Path != k.dir || stack.CLIDriven != (k.repo == "") || !slices.Contains(stack.Only, k.name) {
			t.Fatalf("%s is in %+v", k.name, stack)
		}
		im.hasHistory(w.Stack, k)
	}
	importSame(t, "writes to the source", im.source.writes(), []string{})
	im.source.change(func() {
		if im.source.throttled < count/5 || !broken {
			t.Errorf("%d requests were throttled, and a download was broken: %t", im.source.throttled, broken)
		}
	})
	var runs struct{ Runs []rig.Run }
	im.Call(http.MethodGet, "/runs", nil, &runs)
	importSame(t, "runs", len(runs.Runs), 0)
}

const importValuesModule = `
variable "region" { default = "none" }
variable "size" { default = "none" }
variable "tier" { default = "none" }
variable "owner" { default = "none" }
variable "text" { default = "none" }
variable "from_env" { default = "none" }
variable "under_file" { default = "none" }
variable "plain_winner" { default = "none" }
variable "secret_winner" { default = "none" }
variable "shared_secret" { default = "none" }
variable "TFC_WORKSPACE_NAME" { default = "none" }
variable "shape" {
  type    = any
  default = null
}
variable "zones" {
  type    = list(string)
  default = []
}

resource "terraform_data" "it" {
  input = sensitive(jsonencode([
    var.region, var.size, var.tier, var.owner, var.text, var.from_env, var.under_file, var.plain_winner, var.secret_winner,
    var.shared_secret, var.TFC_WORKSPACE_NAME, var.shape, var.zones, terraform.workspace,
  ]))
}
`

const importAwkwardText = "say \"hi\"\n\ttwo ${lines} $${and} %{if} %%{ \\n ü 世界 🙂 \u2028\n"

// importValuesSource makes a workspace with every kind of variable. Its state is what the real engine applies from the values
// that HCP Terraform's documented precedence gives, which are written out here.
func importValuesSource(im *importing, code rig.Files, repo string) *hcpWorkspace {
	k := &hcpWorkspace{
		name: "shop-prd", project: "core", repo: repo, dir: "shop", code: code, attributes: rig.Object{"auto-apply": true},
		vars: []hcpVar{
			{key: "region", value: "loses to a priority set"}, {key: "size", value: "large"}, {key: "text", value: importAwkwardText}, {key: "plain_winner", value: "plain"},
			{key: "shape", hcl: true, value: "{ \"for\" = [1.5, true, null], \"a b\" = <<EOT\n$${x}\nEOT\n} # a comment"},
			{key: "zones", hcl: true, sensitive: true},
			{key: "TF_VAR_from_env", env: true, value: "from the environment"}, {key: "TF_VAR_under_file", env: true, value: "loses to a file"},
		},
	}
	im.source.sets = []hcpSet{
		{name: "Everywhere", global: true, vars: []hcpVar{{key: "tier", value: "global"}, {key: "secret_winner", value: "a plain loser"}, {key: "shared_secret", sensitive: true}, {key: "undeclared", sensitive: true}}},
		{name: "Forced", projects: []string{"core"}, priority: true, vars: []hcpVar{{key: "region", value: "eu-north-1"}}},
		{name: "b", workspaces: []string{k.name}, vars: []hcpVar{{key: "owner", value: "b"}, {key: "tier", value: "organization"}, {key: "size", value: "small"}}},
		{name: "Z", workspaces: []string{k.name}, vars: []hcpVar{{key: "owner", value: "Z"}, {key: "plain_winner", sensitive: true}, {key: "secret_winner", sensitive: true}}},
		{name: "of the project", owner: "core", projects: []string{"core"}, vars: []hcpVar{{key: "tier", value: "project"}}},
	}
	values, err := json.Marshal(rig.Object{
		"region": "eu-north-1", "size": "large", "tier": "project", "owner": "Z", "text": importAwkwardText, "from_env": "from the environment", "under_file": "auto",
		"plain_winner": "plain", "secret_winner": importSecrets["secret_winner"], "shared_secret": importSecrets["shared_secret"], "TFC_WORKSPACE_NAME": k.name,
		"shape": rig.Object{"for": []any{1.5, true, nil}, "a b": "${x}\n"}, "zones": []string{"zone-a", "zone-b"},
	})
	rig.Must(im.t, err)
	engine := im.Stock(im.t, "terraform", "")
	engine.Env = append(engine.Env, "TF_WORKSPACE="+k.name)
	engine.Write("main.tf", importValuesModule)
	engine.Write("terraform.tfvars.json", string(values))
	engine.Run("apply", "-auto-approve")
	state, err := os.ReadFile(filepath.Join(engine.Dir, "terraform.tfstate.d", k.name, "terraform.tfstate"))
	rig.Must(im.t, err)
	k.addState("finalized", state)
	im.source.workspaces = []*hcpWorkspace{k}
	return k
}

var importSecrets = map[string]string{"secret_winner": "the sensitive winner", "shared_secret": "the secret of a set", "zones": `["zone-a", "zone-b"]`}

// enterSecrets runs the commands that an import has listed, as a person would paste them.
func (im *importing) enterSecrets(r importResult) {
	im.t.Helper()
	for _, s := range r.Secrets {
		if value, known := importSecrets[s.Name]; known {
			if result := im.Terrace(im.dir, value, im.env, strings.Fields(s.Command)[1:]...); result.Code != 0 {
				im.t.Fatalf("%s: %s", s.Command, result.Stderr)
			}
		}
	}
}

var importValuesFiles = rig.Files{
	"shop/cloud.tf":      "terraform {\n  cloud {\n    organization = \"acme\"\n    workspaces { name = \"shop-prd\" }\n  }\n}\n",
	"shop/z.auto.tfvars": "size = \"auto\"\nunder_file = \"auto\"\n",
}

func TestImportKeepsTheEffectiveValues(t *testing.T) {
	im := newImporting(t)
	repo, _ := importRepo(t, importValuesModule, "shop")
	repo.Commit("Use HCP Terraform", importValuesFiles)
	importValuesSource(im, nil, repo.Dir)

	r := im.run(3, "--checkout", repo.Dir)
	var commands []string
	for _, s := range r.Secrets {
		commands = append(commands, s.Command)
	}
	importSame(t, "secrets", commands, []string{
		"terrace secret set secret_winner --stack shop-prd -d shop-prd", // its set would override plain_winner
		"terrace secret set shared_secret --varset acme.Everywhere",
		"terrace secret set undeclared --varset acme.Everywhere",
		"terrace secret set zones --stack shop-prd -d shop-prd",
	})
	importSame(t, "the plan", r.Workspaces[0].Plan.Status, "not_planned")

	// Neither half of the files, nor all of them without the secrets, lets a run start.
	im.refusesRun("shop-prd", "no deployment")
	repo.Git("add", "shop/env_vars")
	repo.Git("commit", "--quiet", "--message", "Half")
	im.refusesRun("shop-prd", "do not set: TF_VAR_from_env, TF_VAR_under_file.")
	repo.Commit("Move to Terrace", nil)
	im.refusesRun("shop-prd", "secret set: secret_winner, shared_secret, zones.")

	im.enterSecrets(r)
	importSays(t, im.text(0, "--lock").Stdout, "✓ no changes", "Ready, with no changes: 1 of 1 workspace.", "terrace stack set shop-prd --paused=false")
	importSame(t, "writes to the source", im.source.writes(), []string{"POST /api/v2/workspaces/ws-shop-prd/actions/lock"})
	log := im.source.seen("")
	if !slices.Contains(log[slices.Index(log, im.source.writes()[0]):], "GET /api/v2/workspaces/ws-shop-prd/current-state-version") {
		t.Error("the state was not read after the lock")
	}
}

func TestImportPlansTheLastConfigurationVersion(t *testing.T) {
	testenv.Long(t)
	for _, cliDriven := range []bool{false, true} {
		t.Run(fmt.Sprint("CLI-driven ", cliDriven), func(t *testing.T) {
			im := newImporting(t)
			repo, code := importRepo(t, importValuesModule, "shop")
			for name, text := range importValuesFiles {
				code[name] = text
			}
			repo.Commit("Use HCP Terraform", code)
			k, unchanged := importValuesSource(im, code, repo.Dir), 3 // the branch is still unchecked
			if cliDriven {
				k.repo, unchanged = "", 0
			}
			r := im.run(3)
			importSays(t, r.Workspaces[0].Plan.Reason, "lacks secrets")
			im.enterSecrets(r)
			plan := im.run(unchanged).Workspaces[0].Plan
			importSame(t, "the plan", plan.Status+" from "+plan.From, "no_changes from configuration_version")

			im.source.change(func() { k.vars[1].value = "larger" })
			importSame(t, "the plan", im.run(2).Workspaces[0].Plan.Status, "changes")
			im.source.change(func() { k.code["shop/broken.tf"] = `output "x" { value = file("absent") }` })
			importSame(t, "the plan", im.run(1).Workspaces[0].Plan.Status, "failed")
		})
	}
}

func TestImportedStackIsFreeOfItsImportOnceApplied(t *testing.T) {
	testenv.Long(t)
	im := newImporting(t)
	repo, _ := importRepo(t, importValuesModule, "shop")
	repo.Commit("Use HCP Terraform", importValuesFiles)
	k := importValuesSource(im, nil, repo.Dir)
	im.enterSecrets(im.run(3, "--no-plan", "--checkout", repo.Dir))
	first := repo.Commit("Move to Terrace", nil)
	im.Call(http.MethodPatch, "/stacks/shop-prd", rig.Object{"paused": false}, nil)
	im.Settle(im.RunOf("shop-prd", first).ID, "no_changes")

	second := im.RunOf("shop-prd", repo.Commit("Use the defaults", rig.Files{"shop/env_vars/shop-prd.tfvars": "\n"})).ID
	im.Settle(second, "applied") // the workspace had auto-apply

	im.source.change(func() { k.addState("finalized", k.states[0].content) })
	importSays(t, im.text(1, "--no-plan").Stderr, "The state of shop-prd has changed on both sides")
	if im.stacks()["shop-prd"].Paused {
		t.Error("the import paused a stack that is in use")
	}
}
