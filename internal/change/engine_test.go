package change_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/plantypes" //nolint:depguard // the test reads real plans as the pipeline does
	"github.com/terrace/terrace/internal/testenv"
)

var secretMark = cty.NewValueMarks("secret")

// module is a folder in which a real engine runs.
type module struct {
	*testing.T
	engine, dir string
	env         []string
}

func onBothEngines(t *testing.T, test func(m module)) {
	t.Parallel()
	for _, name := range testenv.SomeEngines() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(module{t, testenv.Tool(t, name), t.TempDir(), testenv.Env(t)})
		})
	}
}

func (m module) write(config string) {
	m.Helper()
	if err := os.WriteFile(filepath.Join(m.dir, "main.tf"), []byte(config), 0o600); err != nil {
		m.Fatal(err)
	}
}

func (m module) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.Context(), m.engine, args...)
	cmd.Dir, cmd.Env = m.dir, m.env
	return cmd
}

func (m module) run(args ...string) []byte {
	m.Helper()
	var stderr bytes.Buffer
	cmd := m.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		m.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	return out
}

func (m module) apply(config string) {
	m.Helper()
	m.write(config)
	m.run("init")
	m.run("apply", "-auto-approve")
}

// giveTypes answers the last plan's request for types from the engine.
func (m module) giveTypes(p, shown *change.Plan) *change.Plan {
	m.Helper()
	file, err := os.ReadFile(filepath.Join(m.dir, "plan"))
	if err != nil {
		m.Fatal(err)
	}
	p.SetTypes(plantypes.Find(m.run("providers", "schema", "-json"), file, p.Untyped(shown)))
	return p
}

func (m module) plan(config string, args ...string) *change.Plan {
	m.Helper()
	m.write(config)
	m.run(append([]string{"plan", "-out=plan"}, args...)...)
	p, err := change.Parse(m.run("show", "-json", "plan"), slices.Contains(args, "-refresh-only"))
	if err != nil {
		m.Fatal(err)
	}
	return p
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func asJSON(t testing.TB, v any) string {
	t.Helper()
	raw, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(raw)
}

func TestEveryActionOfTheEngines(t *testing.T) {
	onBothEngines(t, func(m module) {
		testenv.Providers(m, "random")
		m.apply(`
resource "terraform_data" "update" { input = 1 }
resource "terraform_data" "replace" { triggers_replace = 1 }
resource "terraform_data" "replace_first" { triggers_replace = 1 }
resource "terraform_data" "requested" {}
resource "terraform_data" "tainted" {}
resource "terraform_data" "delete" {}
resource "terraform_data" "forget" {}
resource "terraform_data" "old" {}
resource "random_pet" "same" {}`)
		m.run("taint", "terraform_data.tainted")
		p := m.plan(`
resource "terraform_data" "create" {}
resource "terraform_data" "update" { input = 2 }
resource "terraform_data" "replace" { triggers_replace = 2 }
resource "terraform_data" "replace_first" {
  triggers_replace = 2
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "requested" {}
resource "terraform_data" "tainted" {}
resource "terraform_data" "move" {}
resource "random_pet" "same" {}
ephemeral "random_password" "none" { length = 8 }
resource "random_integer" "import" {
  min = 1
  max = 9
}
import {
  to = random_integer.import
  id = "5,1,9"
}
moved {
  from = terraform_data.old
  to   = terraform_data.move
}
removed {
  from = terraform_data.forget
  lifecycle { destroy = false }
}`, "-replace=terraform_data.requested")
		same(m, p.Summary(), change.Summary{Resources: []change.Resource{
			{Address: "terraform_data.delete", Action: change.Delete},
			{Address: "terraform_data.forget", Action: change.Forget},
			{Address: "terraform_data.replace", Action: change.Replace},
			{Address: "terraform_data.replace_first", Action: change.Replace},
			{Address: "terraform_data.requested", Action: change.Replace},
			{Address: "terraform_data.tainted", Action: change.Replace},
			{Address: "random_integer.import", Action: change.Import, Importing: true},
			{Address: "terraform_data.create", Action: change.Create},
			{Address: "terraform_data.move", Action: change.Move, Previous: "terraform_data.old"},
			{Address: "terraform_data.update", Action: change.Update},
		}})
		var why []string
		for _, r := range p.Diff(nil).Resources {
			why = append(why, r.Reason+strings.Join(r.ForcedBy, "")+r.ImportID+map[bool]string{true: ", first"}[r.CreateFirst])
		}
		same(m, why, []string{
			"removed from the configuration", "removed from the configuration", "triggers_replace",
			"triggers_replace, first", "asked for with --replace", "tainted", "", "", "5,1,9", "",
		})
		same(m, change.Uncovered(p, p), nil)
		same(m, len(change.Uncovered(nil, p)), 9)
	})
}

func TestPlansThatTouchNoResource(t *testing.T) {
	onBothEngines(t, func(m module) {
		const base = `resource "terraform_data" "a" {}` + "\n" + `output "kept" { value = toset(["x"]) }` + "\n"
		m.apply(base)
		same(m, m.plan(base).Summary().Empty(), true)
		same(m, m.plan(base+`output "new" { value = 1 }`).Summary(), change.Summary{Outputs: []string{"new"}})
		read := m.plan(base + `data "terraform_remote_state" "s" {
  backend = "local"
  config  = { path = timestamp() }
}`)
		same(m, read.Summary(), change.Summary{Reads: []string{"data.terraform_remote_state.s"}})
		same(m, change.Uncovered(nil, read), nil)

		outputs, err := m.plan(base, "-target=terraform_data.a").Outputs(secretMark)
		if want := cty.ObjectVal(map[string]cty.Value{"kept": cty.SetVal([]cty.Value{cty.StringVal("x")})}); err != nil || !outputs.RawEquals(want) {
			m.Errorf("a targeted plan's outputs: %#v, %v", outputs, err)
		}
		outputs, err = m.plan(base, "-destroy").Outputs(secretMark)
		if err != nil || outputs.LengthInt() != 0 {
			m.Errorf("a destroy's outputs: %#v, %v", outputs, err)
		}

		m.write(base + `resource "terraform_data" "b" { count = length(timestamp()) }`)
		if m.command("plan", "-out=errored").Run() == nil {
			m.Fatal("an unknown count was planned")
		}
		if _, err := change.Parse(m.run("show", "-json", "errored"), false); !errors.Is(err, change.ErrErrored) {
			m.Errorf("an errored plan: %v", err)
		}
		if _, err := change.Parse(m.run("show", "-json"), false); err == nil {
			m.Error("a state was taken for a plan")
		}
	})
}

func TestDriftIsAChangeOnlyWhenRefreshing(t *testing.T) {
	onBothEngines(t, func(m module) {
		testenv.Providers(m, "local")
		const config = `resource "local_file" "f" {
  filename = abspath("f.txt")
  content  = "x"
}`
		m.apply(config)
		p := m.plan(config)
		for text, want := range map[string]bool{filepath.Base(m.dir) + "/f.txt": true, "/elsewhere": false, "": false} {
			addresses, _ := p.Mentions(text)
			same(m, len(addresses) > 0, want)
		}
		if err := os.Remove(filepath.Join(m.dir, "f.txt")); err != nil {
			m.Fatal(err)
		}
		refresh := m.plan(config, "-refresh-only")
		same(m, refresh.Summary(), change.Summary{Drifted: []string{"local_file.f"}})
		same(m, refresh.Diff(nil).Drift[0].Action, change.Delete)
		same(m, []int{len(change.Uncovered(refresh, refresh)), len(change.Uncovered(p, refresh))}, []int{0, 1})
		ordinary, err := change.Parse(m.run("show", "-json", "plan"), false)
		if err != nil || !ordinary.Summary().Empty() || !ordinary.Diff(nil).Empty() {
			m.Errorf("drift alone is a change (%v)", err)
		}
	})
}

func TestOutputsSecretsAndState(t *testing.T) {
	onBothEngines(t, func(m module) {
		const config = `
variable "token" {
  default   = "first-token"
  sensitive = true
}
variable "unused" {
  default   = { password = "unused-secret" }
  sensitive = true
}
resource "terraform_data" "a" { input = { list = ["plain", var.token], pin = sensitive("77q") } }
resource "terraform_data" "whole" { input = sensitive({ key = var.token }) }
resource "terraform_data" "counted" { count = 11 }
resource "terraform_data" "keyed" { for_each = toset(["a\"b", "$${c}", "é\n"]) }
output "exact" { value = 12345678901234567890.5 }
output "set" { value = toset(["b", "a"]) }
output "none" { value = null }
output "partly" { value = { id = terraform_data.a.id, list = ["a", terraform_data.a.id], set = toset(["zz", terraform_data.a.id]) } }
output "hidden" {
  value     = tomap({ key = "output-secret" })
  sensitive = true
}`
		m.write(config)
		m.run("init")
		p := m.plan(config)
		same(m, p.Secrets(), []string{"77q", "first-token", "output-secret", "unused-secret"})
		planned, err := p.Outputs(secretMark)
		want := cty.ObjectVal(map[string]cty.Value{
			"exact":  cty.MustParseNumberVal("12345678901234567890.5"),
			"set":    cty.SetVal([]cty.Value{cty.StringVal("a"), cty.StringVal("b")}),
			"none":   cty.NullVal(cty.DynamicPseudoType),
			"hidden": cty.MapVal(map[string]cty.Value{"key": cty.StringVal("output-secret")}).WithMarks(secretMark),
			"partly": cty.ObjectVal(map[string]cty.Value{
				"id":   cty.DynamicVal,
				"list": cty.TupleVal([]cty.Value{cty.StringVal("a"), cty.DynamicVal}),
				"set":  cty.TupleVal([]cty.Value{cty.StringVal("zz"), cty.DynamicVal}),
			}),
		})
		if err != nil || !planned.RawEquals(want) {
			m.Fatalf("planned outputs: %#v, %v", planned, err)
		}

		m.run("apply", "plan")
		state, err := change.ParseState(m.run("state", "pull"))
		if err != nil {
			m.Fatal(err)
		}
		same(m, state.Addresses(), strings.Split(strings.TrimSpace(string(m.run("state", "list"))), "\n"))
		same(m, state.Managed(), 16)
		same(m, state.Secrets(), []string{"77q", "first-token", "output-secret"})
		applied, err := state.Outputs(secretMark)
		if err != nil {
			m.Fatal(err)
		}
		for _, name := range []string{"exact", "set", "hidden"} {
			if !applied.GetAttr(name).RawEquals(want.GetAttr(name)) {
				m.Errorf("%s is %#v in the state", name, applied.GetAttr(name))
			}
		}
		same(m, change.CoversValue(planned.GetAttr("partly"), applied.GetAttr("partly")), true)

		next := m.plan(config, "-var=token=second-token")
		for _, diff := range []change.Diff{next.Diff(nil), m.plan(config, "-destroy").Diff(nil)} {
			for _, secret := range append(next.Secrets(), "first-token") {
				if strings.Contains(asJSON(m, diff), secret) {
					m.Errorf("%s is in %s", secret, asJSON(m, diff))
				}
			}
		}
	})
}

func TestPreviewCoversTheRealPlan(t *testing.T) {
	onBothEngines(t, func(m module) {
		config := func(id, size string) string {
			return `locals { id = ` + id + ` }
resource "terraform_data" "replaced" {
  input            = local.id
  triggers_replace = local.id == "b"
}
resource "terraform_data" "sets" {
  input = {
    size    = ` + size + `
    strings = toset(["c", local.id])
    merged  = toset(["a", local.id])
    objects = toset([{ id = "c", n = 1 }, { id = local.id, n = 2 }, { id = "A", n = 3 }])
  }
}
output "id" { value = local.id }
output "known" { value = toset(["c", local.id]) }
output "open" { value = { ids = toset(["c", local.id]), time = timestamp() } }`
		}
		m.apply(config(`"old"`, "1"))
		preview := m.plan(config("tostring(jsondecode(timestamp()))", "1"))
		final := m.giveTypes(m.plan(config(`"a"`, "1")), preview)
		same(m, change.Uncovered(preview, final), nil)
		same(m, change.Uncovered(preview, m.giveTypes(m.plan(config(`"b"`, "2")), preview)), []string{
			"terraform_data.sets: differs from the approved plan at input.size",
		})
		same(m, len(change.Uncovered(final, preview)), 5)
	})
}

func TestStateEncryptedByOpenTofu(t *testing.T) {
	t.Parallel()
	m := module{t, testenv.Tool(t, "tofu"), t.TempDir(), testenv.Env(t)}
	m.apply(`
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "only used in this test"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}
output "o" { value = 1 }`)
	raw, err := os.ReadFile(filepath.Join(m.dir, "terraform.tfstate"))
	if err != nil {
		t.Fatal(err)
	}
	s, err := change.ParseState(raw)
	if err != nil || !s.Encrypted || s.Lineage == "" || s.Serial == 0 {
		t.Fatalf("got %+v, %v", s, err)
	}
	if _, err := s.Outputs(secretMark); err == nil {
		t.Error("unreadable outputs were taken for none")
	}
}
