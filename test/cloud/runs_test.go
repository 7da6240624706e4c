package cloud

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

const (
	question = "Enter a value"
	sized    = `
variable "size" {
  type    = number
  default = 1
}
resource "terraform_data" "a" {
  input = var.size
  provisioner "local-exec" { command = "echo made it" }
}
output "size" { value = var.size }
`
)

// lenient would let a rule apply anything, if it came from a branch.
const lenient = "approval {\n  auto = \"all\"\n}\n"

func TestRemoteRunsPassTheGate(t *testing.T) {
	onEngines(t, func(t *testing.T, engine string) {
		s := cliDriven(t)
		planner := ready(t, s, engine, s.Account("planner", rig.Object{"role": "planner", "stack": "web"}).Token, sized)
		planner.Write("terrace.hcl", settingsFor(engine)+lenient)
		expect(t, planner.Try("", "apply", "-auto-approve"), 1, "It needs the approver role")
		expect(t, planner.Try("yes\n", "apply"), 1, "terraform_data.a", "no rule approves uploaded files", "The run waits for an approver")
		waiting := s.Runs("web")[0].ID
		s.Settle(waiting, "waiting")

		admin := ready(t, s, engine, rig.AdminToken, sized)
		applied := admin.Try("yes\n", "apply", "-var", "size=3")
		expect(t, applied, 0, "Creation complete", "approved by admin", "Outputs: size = 3")
		if n := strings.Count(applied.Stdout, "Creation complete"); n != 1 {
			t.Errorf("a line of the engine was printed %d times:\n%s", n, applied.Stdout)
		}
		s.Settle(waiting, "stale")
		expect(t, admin.Try("", "output", "-raw", "size"), 0, "3")
		expect(t, planner.Try("", "plan", "-detailed-exitcode"), 2, "3 -> 1")
		audited(t, s, `"approved"`, `"applied"`)
	})
}

func TestRemoteExitCodes(t *testing.T) {
	testenv.Long(t)
	onEngines(t, func(t *testing.T, engine string) {
		s := cliDriven(t)
		cli := ready(t, s, engine, rig.AdminToken, sized)
		expect(t, cli.Try("no\n", "apply"), 1, "Apply discarded")
		s.Settle(s.Runs("web")[0].ID, "rejected")
		expect(t, cli.Try("", "apply", "-auto-approve"), 0, "made it", "approved by admin, in advance")
		expect(t, cli.Try("", "plan", "-detailed-exitcode"), 0, "no changes")
		expect(t, cli.Try("", "apply"), 0, "no changes")
		expect(t, cli.Try("", "plan", "-detailed-exitcode", "-replace", "terraform_data.a"), 2, "replace")
		expect(t, cli.Try("", "plan", "-generate-config-out", "new.tf"), 1, "does not take -generate-config-out")

		cli.Write("more.tf", "resource \"terraform_data\" \"b\" {\n  input = var.absent\n}\n")
		expect(t, cli.Try("", "plan"), 1, "more.tf:2", "absent")
		cli.Write("more.tf", "resource \"terraform_data\" \"b\" {\n  provisioner \"local-exec\" { command = \"exit 7\" }\n}\n")
		expect(t, cli.Try("", "plan", "-detailed-exitcode", "-target", "terraform_data.a"), 0)
		expect(t, cli.Try("", "apply", "-auto-approve"), 1, "exit status 7", "failed")

		s.Call(http.MethodPatch, "/settings", rig.Object{"policies": rig.Object{"none.rego": "package main\ndeny contains \"nothing new today\" if input.resource_changes[_].change.actions[_] == \"create\"\n"}}, nil)
		expect(t, cli.Try("", "plan"), 1, "nothing new today", "blocked")
		expect(t, cli.Try("", "apply", "-auto-approve"), 1, "nothing new today")
		expect(t, cli.Try("yes\n", "destroy"), 0, "Destruction complete")
		if left := cli.Run("state", "list"); left != "" {
			t.Errorf("the destroy left %s", left)
		}
	})
}

func TestSavedPlans(t *testing.T) {
	testenv.Long(t)
	onEngines(t, func(t *testing.T, engine string) {
		s := cliDriven(t)
		cli := ready(t, s, engine, rig.AdminToken, sized)
		cli.Run("plan", "-out", "two.plan", "-var", "size=2")
		cli.Run("plan", "-out", "three.plan", "-var", "size=3")
		expect(t, cli.Try("", "show", "-json", "two.plan"), 0, `"resource_changes"`)
		expect(t, cli.Try("", "apply", "two.plan"), 0, "Creation complete")
		expect(t, cli.Try("", "apply", "two.plan"), 1, "already applied")
		expect(t, cli.Try("", "apply", "three.plan"), 1)
		expect(t, cli.Try("", "output", "-raw", "size"), 0, "2")
	})
}

func TestTheRemoteBackend(t *testing.T) {
	testenv.Long(t)
	onEngines(t, func(t *testing.T, engine string) {
		s := rig.NewServer(t, rig.Options{TLS: true})
		s.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "cli_driven": true, "only_deployments": []string{"dev", "prd"}}, nil)
		cli := s.Stock(t, engine, rig.AdminToken)
		cli.Write("main.tf", remoteBackend(s, `prefix = "web-"`)+sized)
		cli.Write("terrace.hcl", settingsFor(engine))
		cli.Write("env_vars/dev.tfvars", "size = 2\n")
		cli.Write("env_vars/prd.tfvars", "size = 9\n")
		expect(t, cli.Try("1\n", "init"), 0)
		expect(t, cli.Try("", "workspace", "list"), 0, "* dev prd")
		cli.Run("workspace", "select", "prd")
		expect(t, cli.Try("", "plan", "-detailed-exitcode"), 2, "input = 9")
		expect(t, cli.Try("", "apply", "-auto-approve"), 0, "Creation complete")
		cli.Run("state", "mv", "terraform_data.a", "terraform_data.b")
		expect(t, cli.Try("", "state", "list"), 0, "terraform_data.b")
		expect(t, cli.Try("", "output", "-raw", "size"), 0, "9")
		cli.Write("other.tfstate", string(stateFile("unrelated", 1, "x").text))
		cli.Run("state", "push", "-force", "other.tfstate")
		expect(t, cli.Try("", "state", "list"), 0, "terraform_data.a")
		audited(t, s, "as version 3, by force")
	})
}

func TestOthersDecideWhileThePersonWaits(t *testing.T) {
	testenv.Long(t)
	onEngines(t, func(t *testing.T, engine string) {
		s := cliDriven(t)
		colleague := s.Account("colleague", rig.Object{"role": "approver", "stack": "web"})
		cli := ready(t, s, engine, rig.AdminToken, sized)
		nextWaiting := func(before int) string {
			rig.Await(t, "a new run", func() bool { return len(s.Runs("web")) > before })
			return s.Settle(s.Runs("web")[0].ID, "waiting").ID
		}

		rejected := begin(t, cli, "apply")
		colleague.Call(http.MethodPost, "/runs/"+nextWaiting(0)+"/reject", rig.Object{}, nil)
		expect(t, rejected.end(), 1)

		// The approval comes before the client has asked its question. It must still wait for the apply, and see it fail.
		cli.Write("more.tf", "resource \"terraform_data\" \"b\" {\n  provisioner \"local-exec\" { command = \"exit 7\" }\n}\n")
		overtaken := begin(t, cli, "apply")
		colleague.Approve(nextWaiting(1), "default")
		expect(t, overtaken.end(), 1)

		cli.Write("more.tf", "")
		s.Call(http.MethodPatch, "/settings", rig.Object{"required": 2}, nil)
		expect(t, cli.Try("", "apply", "-auto-approve"), 1, "cannot be approved in advance")
		first := begin(t, cli, "apply")
		first.answer(question, "yes")
		first.await("1 of 2 approvals")
		colleague.Approve(nextWaiting(2), "default")
		expect(t, first.end(), 0, "Destruction complete", "approved by colleague")
	})
}

func TestLogsAreLiveAndCtrlCCancels(t *testing.T) {
	testenv.Long(t)
	onEngines(t, func(t *testing.T, engine string) {
		s := cliDriven(t)
		cli := ready(t, s, engine, rig.AdminToken, `resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "echo under $((1+1)) way; exec sleep 600" }
}`)
		applying := begin(t, cli, "apply", "-auto-approve")
		applying.await("(local-exec): under 2 way")
		rig.Must(t, applying.command.Process.Signal(os.Interrupt))
		applying.await("successfully cancelled")
		applying.end()
		s.Settle(s.Runs("web")[0].ID, "interrupted")
	})
}

func TestAnApplyOutlivesAStopOfTheServer(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := cliDriven(t)
	cli := ready(t, s, "tofu", rig.AdminToken, `resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "echo under $((1+1)) way; sleep 5" }
}`)
	applying := begin(t, cli, "apply", "-auto-approve")
	applying.await("(local-exec): under 2 way")
	s.Stop()
	expect(t, applying.end(), 0, "Apply complete")
}

func TestAnUploadCannotQuietlyWeakenTheGate(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := cliDriven(t)
	cli := ready(t, s, "tofu", rig.AdminToken, sized)
	cli.Write("policy/size.rego", "package main\ndeny contains \"too large\" if to_number(input.variables.size.value) > 10\n")
	cli.Run("apply", "-auto-approve")
	cli.Write(".terraformignore", "policy/\n")
	expect(t, cli.Try("", "apply", "-auto-approve", "-var", "size=11"), 0, "policy/size.rego is removed")

	cli.Write("terrace.hcl", settingsFor("tofu")+"approval {\n  required = 2\n}\n")
	applying := begin(t, cli, "apply")
	applying.answer(question, "yes")
	applying.await("1 of 2 approvals")
	s.Account("colleague", rig.Object{"role": "approver", "stack": "web"}).Approve(s.Runs("web")[0].ID, "default")
	expect(t, applying.end(), 0)
	cli.Write("terrace.hcl", settingsFor("tofu"))
	expect(t, cli.Try("", "apply", "-auto-approve", "-var", "size=2"), 1, "cannot be approved in advance")
}

func TestAnUploadKeepsItsModes(t *testing.T) {
	testenv.Long(t)
	testenv.Providers(t, "archive")
	t.Parallel()
	s := cliDriven(t)
	cli := s.Stock(t, "tofu", rig.AdminToken)
	for name, mode := range map[string]os.FileMode{"src/a": 0o444, "src/b": 0o600, "src/c": 0o664, "src/d": 0o750} {
		cli.Write(name, name)
		rig.Must(t, os.Chmod(filepath.Join(cli.Dir, name), mode))
	}
	cli.Write("terrace.hcl", settingsFor("tofu"))
	cli.Write("main.tf", `data "archive_file" "z" {
  type        = "zip"
  source_dir  = "src"
  output_path = "z.zip"
}
resource "terraform_data" "function" { triggers_replace = data.archive_file.z.output_md5 }`)
	cli.Run("init")
	cli.Run("apply", "-auto-approve")
	cli.Write("cloud.tf", cloudBlock(s, `name = "web"`))
	expect(t, cli.Try("yes\n", "init"), 0)
	expect(t, cli.Try("", "plan", "-detailed-exitcode"), 0, "no changes")
}

func TestAStackThatFollowsABranch(t *testing.T) {
	onEngines(t, func(t *testing.T, engine string) {
		s, repo := rig.NewServer(t, rig.Options{TLS: true}), rig.NewRepo(t)
		repo.Commit("Add web", rig.Files{
			"infra/web/main.tf": cloudBlock(s, `tags = ["web"]`) + `module "m" { source = "../shared" }` + sized, "infra/shared/main.tf": "# nothing\n",
			"infra/web/terrace.hcl": settingsFor(engine), "infra/web/env_vars/dev.tfvars": "size = 2\n", "infra/web/env_vars/prd.tfvars": "size = 9\n",
			"infra/web/policy/size.rego": "package main\ndeny contains \"too large\" if to_number(input.variables.size.value) > 10\n",
		})
		s.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "repo": repo.Dir, "path": "infra/web", "paused": true}, nil)
		cli := s.Stock(t, engine, rig.AdminToken)
		cli.Dir = filepath.Join(repo.Dir, "infra", "web")
		expect(t, cli.Try("1\n", "init"), 0)
		expect(t, cli.Try("", "workspace", "list"), 0, "* web-dev web-prd")
		expect(t, cli.Try("", "workspace", "new", "web-prod"), 1, "There is no workspace web-prod", `Did you mean "web-prd"?`)
		expect(t, cli.Try("", "workspace", "delete", "web-prd"), 1, "cannot change or delete")
		cli.Run("workspace", "select", "web-prd")
		expect(t, cli.Try("", "apply", "-auto-approve"), 1, "Apply not allowed")

		// The branch's policy counts, although the upload has none.
		rig.Must(t, os.RemoveAll(filepath.Join(cli.Dir, "policy")))
		cli.Write("env_vars/prd.tfvars", "size = 11\n")
		expect(t, cli.Try("", "plan"), 1, "too large")
		if testenv.All() {
			expect(t, cli.Try("", "plan", "-detailed-exitcode", "-var", "size=4"), 2, "input = 4", "it starts from no state")
		}
	})
}
