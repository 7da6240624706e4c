package cloud

import (
	"fmt"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

const (
	stacksSettings = "checkov {\n  enable = false\n}\napproval {\n  auto = \"all\"\n}\n"
	stacksModule   = `
variable "size" { default = 0 }
resource "terraform_data" "app" { input = terraform.workspace }
output "workspace" { value = terraform.workspace }
`
	stacksState = `{"version": 4, "terraform_version": "1.6.0", "serial": 3, "lineage": "6f0c2f0e-0000-4000-8000-000000000001", "outputs": {}, "resources": [
  {"mode": "managed", "type": "terraform_data", "name": "old", "provider": "provider[\"terraform.io/builtin/terraform\"]",
   "instances": [{"schema_version": 0, "attributes": {"id": "1", "input": null, "output": null, "triggers_replace": null}}]}]}`
)

// stacksCommand runs terrace as the administrator, and checks its exit code and that it says some things.
func stacksCommand(t *testing.T, s *rig.Server, dir, line string, code int, says ...string) {
	t.Helper()
	got := s.Terrace(dir, "", []string{"TERRACE_SERVER=" + s.URL, "TERRACE_TOKEN=" + rig.AdminToken}, strings.Fields(line)...)
	text := strings.Join(strings.Fields(got.Stdout+got.Stderr), " ")
	if got.Code != code || slices.ContainsFunc(says, func(want string) bool { return !strings.Contains(text, want) }) {
		t.Fatalf("terrace %s: exit code %d, want %d and %q: %s", line, got.Code, code, says, text)
	}
}

func stacksRefuses(t *testing.T, s *rig.Server, method, path string, body rig.Object, says string) {
	t.Helper()
	if status, answer := s.Try(method, path, body); status/100 != 4 || !strings.Contains(string(answer), says) {
		t.Errorf("%s %s %v: %d, want a refusal with %q: %s", method, path, body, status, says, answer)
	}
}

func stacksCloudBlock(s *rig.Server, workspace string) string {
	return fmt.Sprintf("terraform {\n  cloud {\n    hostname = %q\n    organization = \"acme\"\n    workspaces { name = %q }\n  }\n}\n", s.Host(), workspace)
}

func stacksStart(s *rig.Server, stack string, options rig.Object) string {
	var r rig.Run
	s.Call(http.MethodPost, "/stacks/"+stack+"/runs", options, &r)
	return r.ID
}

func stacksLogIsQuiet(t *testing.T, s *rig.Server) {
	t.Helper()
	for line := range strings.Lines(s.Log()) {
		if strings.Contains(line, "level=ERROR") || strings.Contains(line, "level=WARN") && strings.Contains(line, "stack=") {
			t.Errorf("the server logged: %s", line)
		}
	}
}

func TestCLIDrivenStackNeedsNoRepository(t *testing.T) {
	t.Parallel()
	s, here := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	here.Git("remote", "add", "origin", "https://git.example.com/acme/infra.git")
	stacksCommand(t, s, here.Dir, "stack add web --cli-driven --drift-every 1s --workspace web-live --tag env=prd", 0,
		"web: CLI-driven, path ., only deployments default, workspace of default named web-live tagged env=prd")
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "db", "cli_driven": true, "only_deployments": []string{"dev", "prd"}}, nil)
	stacksCommand(t, s, here.Dir, "stack list", 0, "(CLI-driven)")

	named := func(deployment, name string) rig.Object {
		return rig.Object{"change_workspaces": rig.Object{deployment: rig.Object{"name": name}}}
	}
	for _, c := range []struct {
		method, path string
		body         rig.Object
		says         string
	}{
		{http.MethodPost, "/stacks/web/runs", rig.Object{}, "has no branch to run"},
		{http.MethodPost, "/stacks/web/runs", rig.Object{"commit": "v1"}, "has no branch to run"},
		{http.MethodPost, "/stacks/web/runs", rig.Object{"destroy": true, "from_files": true}, "has no branch to run"},
		{http.MethodPost, "/stacks/web/runs", rig.Object{"destroy": true}, "has never been applied"},
		{http.MethodPost, "/rollouts", rig.Object{"stacks": []string{"web", "db"}}, "has no branch to run"},
		{http.MethodPost, "/repositories", rig.Object{"name": "all", "cli_driven": true}, "cannot be CLI-driven"},
		{http.MethodPost, "/stacks", rig.Object{"name": "both", "cli_driven": true, "repo": here.Dir}, "has no repository"},
		{http.MethodPost, "/stacks", rig.Object{"name": "web-live", "cli_driven": true}, "is taken"},
		{http.MethodPatch, "/stacks/db", named("dev", "WEB-live"), "is taken"},
		{http.MethodPatch, "/stacks/db", named("dev", "db-prd"), "is taken"},
		{http.MethodPatch, "/stacks/web", named("default", "db-dev"), "is taken"},
		{http.MethodPatch, "/stacks/db", named("dev", "a/b"), "Invalid workspace name"},
		{http.MethodPatch, "/stacks/db", named("qa", "db-qa"), "does not run the deployment qa"},
		{http.MethodPatch, "/stacks/db", rig.Object{"workspaces": rig.Object{"dev": rig.Object{"tags": []string{"a,b"}}}}, "Invalid tag"},
		{http.MethodPatch, "/stacks/db", rig.Object{"only_deployments": []string{"dev", "dev"}}, "listed twice"},
		{http.MethodPatch, "/stacks/db", rig.Object{"labels": rig.Object{"prod": "secure"}}, "has no deployment prod"},
	} {
		stacksRefuses(t, s, c.method, c.path, c.body, c.says)
	}

	rig.Must(t, os.WriteFile(filepath.Join(here.Dir, "old.json"), []byte(stacksState), 0o600))
	stacksCommand(t, s, here.Dir, "--stack db state push old.json -d prd", 0)
	stacksRefuses(t, s, http.MethodPatch, "/stacks/db", rig.Object{"only_deployments": []string{"dev"}}, "prd of db still has resources")
	if testenv.All() {
		stacksCommand(t, s, here.Dir, "--stack db state push old.json", 1, "Say which deployment")
		stacksCommand(t, s, here.Dir, "stack set db --workspace one", 1, "Say whose workspace")
		stacksCommand(t, s, here.Dir, "stack set db -d prd --workspace live --tag a,b", 0, "workspace of prd named live tagged a b")
		stacksCommand(t, s, here.Dir, "stack set db -d prd --clear workspace", 0, "workspace of prd tagged a b")
		stacksCommand(t, s, here.Dir, "--stack db state mv terraform_data.old terraform_data.new -d prd", 0)
		stacksCommand(t, s, here.Dir, "--stack db state rm terraform_data.new -d prd", 0)
		stacksCommand(t, s, here.Dir, "stack set db --only-deployment dev", 0, "only deployments dev")
	}
	if runs := slices.Concat(s.Runs("web"), s.Runs("db")); len(runs) > 0 {
		t.Errorf("runs started by themselves: %+v", runs)
	}
	stacksLogIsQuiet(t, s)
}

func TestStackRunsOnlyItsDeployments(t *testing.T) {
	t.Parallel()
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	commit := repo.Commit("Start", rig.Files{
		"main.tf": stacksModule, "terrace.hcl": stacksSettings, "env_vars/dev.tfvars": "size = 1", "env_vars/prd.tfvars": "size = 2",
	})
	s.Call(http.MethodPost, "/stacks", rig.Object{
		"name": "live", "repo": repo.Dir, "only_deployments": []string{"prd"}, "workspaces": rig.Object{"prd": rig.Object{"name": "shop-live"}},
	}, nil)
	first := s.Settle(s.RunOf("live", commit).ID, "applied")
	var stack struct{ Deployments []string }
	s.Call(http.MethodGet, "/stacks/live", nil, &stack)
	if len(first.Deployments) != 1 || !slices.Equal(stack.Deployments, []string{"prd"}) {
		t.Fatalf("the stack has %v, and its run %+v", stack.Deployments, first.Deployments)
	}
	stacksCommand(t, s, repo.Dir, "--stack live output", 0, "shop-live")
	stacksRefuses(t, s, http.MethodPost, "/stacks/live/runs", rig.Object{"deployments": []string{"dev"}}, "does not run the deployment dev")
	stacksRefuses(t, s, http.MethodPatch, "/stacks/live", rig.Object{"only_deployments": []string{"dev"}}, "still has resources")

	fails := func(commit, says string) {
		t.Helper()
		r := s.Settle(s.RunOf("live", commit).ID, "failed")
		if !slices.ContainsFunc(r.Diagnostics, func(d struct{ Summary, Detail string }) bool { return strings.Contains(d.Summary, says) }) {
			t.Errorf("want %q in: %+v", says, r.Diagnostics)
		}
	}
	fails(repo.Commit("Promote", rig.Files{"terrace.hcl": stacksSettings + `deployment "prd" { after = ["dev"] }`}), "which this stack does not run")
	fails(repo.Commit("Lose prd", rig.Files{"terrace.hcl": stacksSettings, "env_vars/prd.tfvars": ""}), "has no deployment prd")
	stacksLogIsQuiet(t, s)
}

func TestSwitchBetweenRepositoryAndCLIDriven(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	commit := repo.Commit("Start", rig.Files{"main.tf": stacksModule, "terrace.hcl": stacksSettings, "env_vars/prd.tfvars": "size = 2"})
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "shop", "repo": repo.Dir, "workspaces": rig.Object{"prd": rig.Object{"name": "shop-live"}}}, nil)
	first := s.Settle(s.RunOf("shop", commit).ID, "applied").ID
	commit = repo.Commit("Ask first", rig.Files{"terrace.hcl": "checkov {\n  enable = false\n}\n", "more.tf": `resource "terraform_data" "more" {}`})
	waiting := s.Settle(s.RunOf("shop", commit).ID, "waiting").ID
	planned := s.Settle(stacksStart(s, "shop", rig.Object{"plan_only": true}), "planned").ID

	stacksCommand(t, s, repo.Dir, "stack set shop --cli-driven", 0, "CLI-driven, path ., only deployments prd")
	s.Settle(waiting, "cancelled")
	s.Call(http.MethodPost, "/runs/"+planned+"/apply", rig.Object{"deployments": []string{"prd"}}, nil)
	s.Settle(planned, "failed") // the branch's code no longer counts
	stacksRefuses(t, s, http.MethodPost, "/runs/"+first+"/rollback", rig.Object{}, "has no branch to run")

	// A new name is for new code. What was applied still has its own, so it has not drifted.
	stacksCommand(t, s, repo.Dir, "stack set shop --workspace renamed", 0, "named renamed")
	s.Settle(stacksStart(s, "shop", rig.Object{"drift": true}), "no_changes")
	stacksCommand(t, s, repo.Dir, "--stack shop why terraform_data.app --run "+first, 0)
	stacksCommand(t, s, repo.Dir, "--stack shop state show terraform_data.app", 0, "shop-live")

	// Another stack in its former folder must not create the same resources unasked.
	commit = repo.Commit("Apply unasked", rig.Files{"terrace.hcl": stacksSettings, "more.tf": ""})
	s.Call(http.MethodPost, "/stacks", rig.Object{"name": "twin", "repo": repo.Dir}, nil)
	twin := s.Settle(s.RunOf("twin", commit).ID, "waiting")
	if reasons := strings.Join(twin.Deployment("prd").Gate.Reasons, "; "); !strings.Contains(reasons, "the stack shop has resources") {
		t.Errorf("the twin waits because: %s", reasons)
	}
	s.Call(http.MethodDelete, "/stacks/twin", nil, nil)

	stacksCommand(t, s, repo.Dir, "--stack shop destroy --auto-approve", 0)
	stacksCommand(t, s, repo.Dir, "stack set shop --repo "+repo.Dir, 0, "branch main")
	rig.Await(t, "a run of the branch", func() bool { return s.Runs("shop")[0].Commit == commit })
	stacksLogIsQuiet(t, s)
}

func TestRepositoryPassesOnItsDeployments(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	s, repo := rig.NewServer(t, rig.Options{}), rig.NewRepo(t)
	files := rig.Files{"net/terrace.hcl": stacksSettings, "app/terrace.hcl": `after = ["../net"]` + "\n" + stacksSettings}
	for _, dir := range []string{"net", "app"} {
		files[dir+"/main.tf"], files[dir+"/env_vars/dev.tfvars"], files[dir+"/env_vars/prd.tfvars"] = stacksModule, "size = 1", "size = 2"
	}
	commit := repo.Commit("Start", files)
	s.Call(http.MethodPost, "/repositories", rig.Object{"name": "infra", "repo": repo.Dir, "only_deployments": []string{"prd"}}, nil)
	for _, name := range []string{"infra.net", "infra.app"} {
		if r := s.Settle(s.RunOf(name, commit).ID, "applied"); len(r.Deployments) != 1 || r.Deployments[0].Name != "prd" {
			t.Errorf("%s ran %+v", name, r.Deployments)
		}
	}
	stacksRefuses(t, s, http.MethodPatch, "/repositories/infra", rig.Object{"only_deployments": []string{"dev"}}, "still has resources")
	stacksRefuses(t, s, http.MethodPatch, "/stacks/infra.net", rig.Object{"cli_driven": true}, "would come back")
	s.Call(http.MethodPatch, "/repositories/infra", rig.Object{"only_deployments": []string{}}, nil)
	rig.Await(t, "dev to be applied", func() bool { return s.Runs("infra.app")[0].Deployment("dev").Status == "applied" })
	stacksLogIsQuiet(t, s)
}

func TestCLIDrivenStackWorksFromItsLastApply(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	s := rig.NewServer(t, rig.Options{TLS: true})
	b := newLoginBrowser(t, s, "dev")
	for _, engine := range testenv.SomeEngines() {
		name, cli := "web-"+engine, s.Stock(t, engine, rig.AdminToken)
		s.Call(http.MethodPost, "/stacks", rig.Object{"name": name, "cli_driven": true}, nil)
		cli.Write("main.tf", stacksModule)
		cli.Write("terrace.hcl", stacksSettings)
		cli.Write("cloud.tf", stacksCloudBlock(s, name))
		cli.Run("init")
		cli.Run("apply", "-auto-approve")
		if got := cli.Run("output", "-raw", "workspace"); got != name {
			t.Errorf("terraform.workspace is %q, want %s", got, name)
		}
		applied := s.Runs(name)[0].ID
		s.Settle(stacksStart(s, name, rig.Object{"drift": true}), "no_changes")
		stacksCommand(t, s, cli.Dir, "--stack "+name+" plan", 0, "no changes")
		stacksCommand(t, s, cli.Dir, "--stack "+name+" apply", 1, "has no branch to run")
		stacksCommand(t, s, cli.Dir, "--stack "+name+" why terraform_data.app --run "+applied, 0)
		stacksCommand(t, s, cli.Dir, "--stack "+name+" state show terraform_data.app", 0, name)
		stacksRefuses(t, s, http.MethodPost, "/runs/"+applied+"/rollback", rig.Object{}, "has no branch to run")
		stacksCommand(t, s, cli.Dir, "--stack "+name+" destroy --auto-approve", 0, "1 destroyed")
	}

	seen := map[string]bool{}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		response, page := b.send(http.MethodGet, s.URL+queue[0], nil)
		if response.StatusCode != http.StatusOK || strings.Contains(page, `href=""`) || strings.Contains(page, `id="rollback"`) {
			t.Errorf("%s: %d %s", queue[0], response.StatusCode, page)
		}
		for _, found := range regexp.MustCompile(` href="(/[^"]*)`).FindAllStringSubmatch(page, -1) {
			to, _, _ := strings.Cut(html.UnescapeString(found[1]), "#")
			queue = append(queue, to)
		}
	}
	stacksLogIsQuiet(t, s)
}
