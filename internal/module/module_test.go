package module

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func read(t *testing.T, files map[string]string) *stack.Module {
	t.Helper()
	m, diags := Read(source.FromMap(".", files), ".")
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	return m
}

func TestFileSelection(t *testing.T) {
	m := read(t, map[string]string{
		"a.tf": `variable "hidden" {}`, "a.tofu": `variable "tofu" {}`, "a.tf.json": `{"variable": {"json": {}}}`,
		"b.tf.json": `{"variable": {"hidden_json": {}}}`, "b.tofu.json": `{"variable": {"tofu_json": {}}}`,
		"windows.tf": "\ufeffvariable \"windows\" {\r\n}\r\nfuture \"block\" {}\r\n",
		".x.tf":      "{", "x.tf~": "{", "#x.tf#": "{", "folder.tf/x.tf": "{",
	})
	if diff := cmp.Diff([]string{"json", "tofu", "tofu_json", "windows"}, slices.Sorted(maps.Keys(m.Variables))); diff != "" {
		t.Error(diff)
	}
	names := []string{"a.tf", "a.tofu", "a.tf.json", "b.tf.json", "b.tofu.json", "c.tofu", "d.txt"}
	if diff := cmp.Diff([]string{"a.tf", "a.tf.json", "b.tf.json"}, Loaded(names, stack.Terraform)); diff != "" {
		t.Error(diff)
	}
	tree := source.FromMap(".", map[string]string{"m/main.tofu": "", "n/.main.tf": ""})
	if !Has(tree, "m") || Has(tree, "n") || Has(tree, ".") {
		t.Error("only m holds a module")
	}
	if _, diags := Read(For(tree, stack.Terraform), "m"); len(diags) != 1 || diags[0].Summary != "No module found for Terraform" {
		t.Errorf("a module of .tofu files gave Terraform %v", diags)
	}
}

func TestOverridesMerge(t *testing.T) {
	m := read(t, map[string]string{
		"a_override.tf": "variable \"n\" { sensitive = true }\noutput \"o\" { sensitive = true }\nmodule \"m\" { source = \"./new\" }\nterraform {\ncloud {}\n}",
		"main.tf":       "variable \"n\" {\ntype = number\ndefault = \"3\"\n}\noutput \"o\" {\nvalue = 1\n}\nmodule \"m\" { source = \"./old\" }\nterraform {\nbackend \"s3\" {}\n}",
	})
	if n := m.Variables["n"]; !n.Sensitive || n.Required || !n.Default.RawEquals(cty.NumberIntVal(3)) || n.Pos.String() != "main.tf:1" {
		t.Errorf("variable: %#v", n)
	}
	if want := (stack.Output{Sensitive: true, Pos: diag.Pos{File: "main.tf", Line: 5}, LastLine: 7}); m.Outputs["o"] != want {
		t.Errorf("output: %+v", m.Outputs["o"])
	}
	if len(m.Calls) != 1 || m.Calls[0].Source != "./new" || m.Backend != "cloud" || m.BackendPos.String() != "a_override.tf:5" {
		t.Errorf("calls %v, backend %s at %s", m.Calls, m.Backend, m.BackendPos)
	}
}

func TestWhatOnlyTheEngineCanJudge(t *testing.T) {
	m := read(t, map[string]string{"main.tf": `
variable "quoted" { type = "map" }
variable "bare" { type = list }
variable "computed" { default = upper("a") }
variable "maybe" { sensitive = var.bare == [] }
module "m" { source = "./${var.quoted.a}" }`,
		"j.tf.json": `{"variable": {"j": {"type": "set(string)"}}, "module": {"j": {"source": "${var.x}"}}}`,
	})
	for name, want := range map[string]cty.Type{"quoted": cty.Map(cty.DynamicPseudoType), "bare": cty.List(cty.DynamicPseudoType), "j": cty.Set(cty.String)} {
		if got := m.Variables[name].Type; !got.Equals(want) {
			t.Errorf("%s has type %#v", name, got)
		}
	}
	if v := m.Variables["computed"]; v.Required || v.Default.IsKnown() || !m.Variables["maybe"].Sensitive {
		t.Errorf("variables: %#v", m.Variables)
	}
	if m.Calls[0].Source+m.Calls[1].Source != "" {
		t.Errorf("calls: %v", m.Calls)
	}
}

func TestProviders(t *testing.T) {
	m := read(t, map[string]string{"main.tf": `
terraform {
  required_providers {
    cloud = { source = "acme/cloud", version = "~> 2", configuration_aliases = [cloud.west] }
    old   = "1.0"
  }
}
provider "aws" {}
provider "aws" { alias = "eu" }
resource "random_pet" "a" {}
resource "terraform_data" "b" {}
resource "google_thing" "c" { provider = google-beta.by_region[each.key] }
check "up" {
  data "http" "d" {}
}`})
	want := map[string]stack.RequiredProvider{
		"cloud": {Source: "acme/cloud", Version: "~> 2", Aliases: []string{"west"}, Declared: true},
		"old":   {Source: "hashicorp/old", Version: "1.0", Declared: true},
		"aws":   {Source: "hashicorp/aws"}, "random": {Source: "hashicorp/random"},
		"google-beta": {Source: "hashicorp/google-beta"}, "http": {Source: "hashicorp/http"},
	}
	if diff := cmp.Diff(want, m.RequiredProviders) + cmp.Diff([]string{"aws", "aws.eu"}, m.ProviderBlocks); diff != "" {
		t.Error(diff)
	}
}

func TestBadInput(t *testing.T) {
	deep := strings.Repeat("[", 100000)
	for _, c := range []struct{ file, text, want string }{
		{"a.tf", "\nvariable \"x\" {", "a.tf:2: Unclosed"},
		{"a.tf", "variable \"x\" {}\nvariable \"x\" {}", "a.tf:2: Duplicate variable"},
		{"a.tf", "variable \"x\" {\ntype = strin\n}", "a.tf:2: Invalid type"},
		{"a.tf", "terraform {\ncloud {}\nbackend \"s3\" {}\n}", "a.tf:3: Duplicate backend"},
		{"a.tf", "\nx = " + deep, "a.tf:2: Nested too deeply"},
		{"a.tf", "x = " + strings.Repeat("!", 100000) + "true", "a.tf:1: Nested too deeply"},
		{"a.tf", `x = "` + strings.Repeat("%{if true}", 30000) + `"`, "a.tf:1: Nested too deeply"},
		{"a.tf.json", "\n" + deep, "a.tf.json:2: Nested too deeply"},
		{"a.tf.json", `{"x": "${` + deep + `"}`, "a.tf.json:1: Nested too deeply"},
		{"a.tf.json", `{"x": hunter}`, "a.tf.json:1: Invalid JSON keyword: Only"},
		{"a.tf", strings.Repeat(" ", MaxFileSize+1), "a.tf: File is too large"},
		{"readme.md", "", "No module found"},
	} {
		_, diags := Read(source.FromMap(".", map[string]string{c.file: c.text}), ".")
		if !diags.HasErrors() || !strings.HasPrefix(diags.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, diags)
		}
	}
}

func TestLongFlatFilesPassTheLimits(t *testing.T) {
	m := read(t, map[string]string{"a.tf": `variable "x" { default = [` + strings.Repeat("[-1],", 25000) + "] }"})
	if n := m.Variables["x"].Default.LengthInt(); n != 25000 {
		t.Errorf("%d elements", n)
	}
}
