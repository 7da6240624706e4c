package cloud

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

const withOutputs = `
resource "terraform_data" "a" { input = "one" }
output "plain" { value = { list = [1, 2.5, "x"], none = null, set = toset(["a"]), map = tomap({ k = true }) } }
`

func TestStateCommands(t *testing.T) {
	onEngines(t, func(t *testing.T, engine string) {
		s := cliDriven(t)
		// The state is made without a server, and moves there at init.
		cli := s.Stock(t, engine, rig.AdminToken)
		cli.Write("main.tf", withOutputs)
		cli.Write("terrace.hcl", settingsFor(engine))
		cli.Run("apply", "-auto-approve")
		before := cli.Run("output", "-json")
		cli.Write("cloud.tf", cloudBlock(s, `name = "web"`))
		expect(t, cli.Try("yes\n", "init"), 0)
		if diff := cmp.Diff(before, cli.Run("output", "-json")); diff != "" {
			t.Errorf("the outputs differ:\n%s", diff)
		}
		expect(t, cli.Try("", "state", "show", "terraform_data.a"), 0, `input = "one"`)
		old := cli.Run("state", "pull")

		cli.Write("more.tf", `resource "terraform_data" "b" {}`)
		expect(t, cli.Try("", "apply", "-input=false"), 1, "1 to create")
		waiting := s.Settle(s.Runs("web")[0].ID, "waiting").ID
		cli.Run("import", "terraform_data.b", "some-id")
		s.Settle(waiting, "stale")
		cli.Run("state", "mv", "terraform_data.b", "terraform_data.c")
		cli.Run("state", "rm", "terraform_data.a")
		expect(t, cli.Try("", "state", "list"), 0, "terraform_data.c")

		cli.Write("old.tfstate", old)
		expect(t, cli.Try("", "state", "push", "old.tfstate"), 1)
		expect(t, cli.Try("", "state", "push", "-force", "old.tfstate"), 1, "not newer", "stays locked")
		cli.Run("force-unlock", "-force", "any/web")
		cli.Write("old.tfstate", regexp.MustCompile(`"serial": ?\d+`).ReplaceAllString(old, `"serial": 20`))
		cli.Run("state", "push", "old.tfstate")
		if got := cli.Run("state", "list"); got != "terraform_data.a\n" {
			t.Errorf("the state has %s", got)
		}
		var history struct {
			Versions []struct{ Serial, Resources int }
		}
		s.Call(http.MethodGet, "/stacks/web/states/history?deployment=default", nil, &history)
		if v := history.Versions; len(v) != 5 || v[0].Serial <= v[1].Serial || v[2].Resources != 2 {
			t.Errorf("the history is %+v", v)
		}
		audited(t, s, `"lock"`, `"unlock"`, "as version 5", "read version 1")
	})
}

func TestOutputsAreExactAndGuarded(t *testing.T) {
	testenv.Long(t)
	onEngines(t, func(t *testing.T, engine string) {
		s := cliDriven(t)
		cli := ready(t, s, engine, rig.AdminToken, withOutputs)
		viewer := ready(t, s, engine, s.Account("viewer", rig.Object{"role": "viewer", "stack": "web"}).Token, withOutputs)
		expect(t, viewer.Try("", "output"), 0, "No outputs")
		cli.Run("apply", "-auto-approve")
		expect(t, viewer.Try("", "output"), 0, "2.5")
		expect(t, viewer.Try("", "state", "list"), 1, "the right to read state")
		expect(t, viewer.Try("", "plan"), 1, "Insufficient rights")

		cli.Write("more.tf", `output "long" { value = 12345678901234567891 }`)
		cli.Run("apply", "-auto-approve")
		expect(t, cli.Try("", "output", "-raw", "long"), 0, "12345678901234567891")
		cli.Write("more.tf", "output \"password\" {\n  value = upper(\"hunter2-hunter2\")\n  sensitive = true\n}")
		if printed := cli.Run("apply", "-auto-approve"); strings.Contains(printed, "HUNTER2") {
			t.Errorf("the log has the secret:\n%s", printed)
		}
		var outputs map[string]struct{ Value any }
		rig.Must(t, json.Unmarshal([]byte(cli.Run("output", "-json")), &outputs))
		if outputs["password"].Value != "HUNTER2-HUNTER2" {
			t.Errorf("got %v", outputs)
		}
		expect(t, viewer.Try("", "output", "-json"), 1, "the right to read state")
	})
}

func TestAnEncryptedState(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	cli := ready(t, cliDriven(t), "tofu", rig.AdminToken, withOutputs+`terraform {
  encryption {
    key_provider "pbkdf2" "k" { passphrase = "a long enough passphrase" }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}`)
	cli.Run("apply", "-auto-approve")
	expect(t, cli.Try("", "output"), 0, "2.5")
	cli.Run("state", "mv", "terraform_data.a", "terraform_data.b")
	expect(t, cli.Try("", "plan", "-detailed-exitcode"), 2, "1 to create", "1 to destroy")
}

func TestARunWaitsForALock(t *testing.T) {
	testenv.Long(t)
	onEngines(t, func(t *testing.T, engine string) {
		s := cliDriven(t)
		cli, holder := ready(t, s, engine, rig.AdminToken, sized), connect(t, s, rig.AdminToken)
		holder.lock()
		applying := begin(t, cli, "apply", "-auto-approve")
		applying.await("Waiting for the lock that is held by admin")
		expect(t, cli.Try("", "state", "rm", "terraform_data.a"), 1, "already locked")
		cli.Run("force-unlock", "-force", "any/web")
		expect(t, applying.end(), 0, "Creation complete")
	})
}
