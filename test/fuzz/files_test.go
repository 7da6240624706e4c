package fuzz

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/generate"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

type reader func(*testing.T, *source.Tree) diag.List

// fuzzFiles changes one file at a time of a set that reads well. Whatever it then holds, its encoding must not matter.
func fuzzFiles(f *testing.F, files map[string]string, read reader) {
	names := slices.Sorted(maps.Keys(files))
	for i, name := range names {
		f.Add(uint8(i), files[name])
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		name := names[int(which)%len(names)]
		with := func(content string) diag.List {
			changed := maps.Clone(files)
			changed[name] = content
			return read(t, source.FromMap(".", changed))
		}
		diags := with(content)
		if content == files[name] && diags.HasErrors() {
			t.Fatalf("the seed does not read: %v", diags)
		}
		for _, d := range diags {
			if d.Summary == "" || strings.Contains(d.Detail, "%!") && !strings.Contains(content, "%") {
				t.Errorf("%s gives a broken message: %+v", name, d)
			}
		}
		if plainText(content) {
			if other := with(string(encodings(content)[len(content)%3])); other.HasErrors() != diags.HasErrors() {
				t.Errorf("%s gives %v, and with a byte order mark %v", name, diags, other)
			}
		}
	})
}

// evaluate reads a stack and all its units, as terrace validate does.
func evaluate(t *testing.T, tree *source.Tree, given ...stack.Given) diag.List {
	s, diags := format.Read(tree)
	if diags.HasErrors() {
		return diags
	}
	if s == nil {
		t.Fatal("there is no stack, and no error")
	}
	if len(s.Unfetched) > 0 {
		return diags
	}
	scope := stack.Scope{Offline: true, Given: given}
	for _, d := range s.Deployments {
		for _, c := range s.Components {
			_, more := d.Expand(c.Addr, scope)
			diags = append(diags, more...)
		}
		_, env := d.Env(scope)
		_, outputs := d.Outputs(scope)
		diags = slices.Concat(diags, env, outputs)
	}
	return diags
}

func readStack(t *testing.T, tree *source.Tree) diag.List { return evaluate(t, tree) }

const module = `variable "size" {
  type    = number
  default = 1
}
variable "tags" {
  type    = map(object({ a = optional(list(string), []) }))
  default = {}
}
resource "terraform_data" "x" { input = var.size }
output "id" { value = terraform_data.x.id }
`

func FuzzConfig(f *testing.F) {
	fuzzFiles(f, map[string]string{
		"main.tf": module, ".opentofu-version": "latest:^1.11\n", ".terraform-version": "v1.15.5 # pinned\n",
		"terrace.hcl": `name = "shop"
checkov { skip_checks = ["CKV_AWS_1"] }
approval {
  auto    = "no-destroy"
  timeout = "2d"
  protect = ["aws_db_*"]
}
deployment "dev" { env = { TF_VAR_size = "2" } }
deployment "prd" { after = ["dev"] }
`}, readStack)
}

func FuzzRootModule(f *testing.F) {
	fuzzFiles(f, map[string]string{
		"main.tf": module, "child/main.tf": module,
		"backend.tf":         "terraform {\n  required_version = \">= 1.6\"\n  backend \"s3\" {\n    bucket = \"b\"\n    key = \"k\"\n  }\n}\nmodule \"c\" { source = \"./child\" }\n",
		"more.tf.json":       `{"variable": {"name": {"type": "list(string)", "default": ["a"]}}}`,
		"terraform.tfvars":   "size = 1e3\ntags = { k = { a = [\"${1}\", <<-E\n  x\n  E\n] } }\n",
		"a.auto.tfvars.json": `{"size": "4", "tags": {"k": {}}}`,
	}, readStack)
}

func FuzzStacks(f *testing.F) {
	fuzzFiles(f, map[string]string{
		"unit/main.tf": module, "values.tfvars": "size = 3\n",
		"main.tfcomponent.hcl": `required_providers {
  null = { source = "hashicorp/null", version = "~> 3" }
}
provider "null" "this" {
  for_each = var.regions
  config {}
}
variable "regions" { type = set(string) }
variable "size" { type = number }
locals { twice = var.size * 2 }
component "a" {
  for_each = var.regions
  source   = "./unit"
  inputs   = { size = local.twice }
}
component "b" {
  source     = "./unit"
  inputs     = { tags = { for k, a in component.a : k => { a = [a.id] } } }
  depends_on = [component.a]
}
removed {
  from   = component.old
  source = "./unit"
}
output "id" {
  type  = string
  value = component.b.id
}
`,
		"main.tfdeploy.hcl": `store "tfvars" "values" { path = "values.tfvars" }
identity_token "aws" { audience = ["sts"] }
deployment "dev" {
  inputs = { regions = ["eu", "us"], size = store.tfvars.values.size }
}
orchestrate "auto_approve" "safe" {
  check {
    condition = context.plan.changes.remove == 0
    reason    = "It destroys."
  }
}
`}, readStack)
}

var bundle = map[string]string{
	"src/main.tf": "resource \"terraform_data\" \"x\" { input = var.size }\noutput \"id\" { value = terraform_data.x.id }\n",
	"massdriver.yaml": `name: api
steps:
  - path: src
    provisioner: opentofu:1.10
    config: {checkov: {enable: .params.size > 1}}
params:
  properties:
    size: &n {type: integer, maximum: 9, default: 1}
    other: *n
    pin: {type: string, pattern: "^[a-z]+$", $md.sensitive: true}
    tags: {$ref: ./tags.json}
artifacts:
  properties:
    api: {type: object}
`,
	"tags.json":            `{"type": "object", "additionalProperties": {"type": "array", "items": {"type": "string"}}}`,
	"artifact_api.jq":      "{id: .outputs.id}",
	"src/validations.json": `{"do_not_delete": ["terraform_data.x"]}`,
}

func FuzzBundle(f *testing.F) { fuzzFiles(f, bundle, readStack) }

func FuzzBundleParams(f *testing.F) {
	f.Add("size: 3\ntags: {a: [b]}\n")
	f.Add(`{"size": 1e400, "pin": "abc"}`)
	f.Add("a: &a [*a]")
	f.Fuzz(func(t *testing.T, text string) {
		_ = evaluate(t, source.FromMap(".", bundle), stack.Given{Document: "params", Text: text}) // any text may be refused
	})
}

func FuzzGivenValues(f *testing.F) {
	f.Add(`-var 'tags={k={a=["x"]}}' -var=size=1e9 -parallelism=2`)
	f.Add(`-var size=1e999999999 -var "tags=`)
	f.Add(`-var secret={MARK1={MARK2=1}}`)
	tree := source.FromMap(".", map[string]string{"main.tf": module + "variable \"secret\" {\n  type = map(number)\n  sensitive = true\n}\n"})
	f.Fuzz(func(t *testing.T, args string) {
		flags, _, _ := vars.SplitArgs([]string{"TF_CLI_ARGS=" + args}, "apply")
		given, _ := vars.Gather(nil, slices.DeleteFunc(flags, func(f vars.Flag) bool { return f.File }), ".", ".")
		onlySecret := len(given) == 1 && given[0].Name == "secret"
		for _, d := range evaluate(t, tree, given...) {
			if onlySecret && strings.Contains(d.Summary+d.Detail, "MARK") {
				t.Errorf("an error quotes a secret: %v", d)
			}
		}
	})
}

func FuzzGenerate(f *testing.F) {
	fuzzFiles(f, map[string]string{
		"terrace.hcl":    "generate \"pets\" {\n  inventory = \"inventory.yaml\"\n  template = \"pets.j2\"\n  output = \"pets.tf\"\n}\n",
		"inventory.yaml": "base: &b {size: 2}\npets:\n  zebra: {<<: *b, says: \"${x}\"}\n  an ant: [1, 0x2, ~]\n",
		"pets.j2":        "{% for name, pet in pets.items() %}\nresource \"terraform_data\" \"{{ name | hcl_name }}\" {\ninput = {{ pet | hcl }}\n}\n{% endfor %}\n",
	}, func(t *testing.T, tree *source.Tree) diag.List {
		cfg, diags := config.Read(tree)
		if !diags.HasErrors() {
			_, diags = generate.Render(t.Context(), tree, cfg)
		}
		return diags
	})
}

func FuzzCheckSettings(f *testing.F) {
	fuzzFiles(f, map[string]string{
		".checkov.yaml":     "skip-check:\n  - CKV_AWS_1\nquiet: true\n",
		"baseline.json":     `{"failed_checks": [{"file": "/main.tf", "findings": [{"resource": "a.b", "check_ids": ["CKV_AWS_2"]}]}]}`,
		"policy/main.rego":  "package main\n\ndeny contains \"no\" if input.timestamp == data.most\n",
		"policy/data.yaml":  "most: 3\n",
		"policy/other.json": `{"least": [1]}`,
	}, func(t *testing.T, tree *source.Tree) diag.List {
		_, diags := checkov.Load(tree, stack.Checkov{Enable: true, Baseline: "baseline.json"}, []string{"."})
		_, more := rego.Load(t.Context(), tree, stack.Policy{Paths: []string{"policy"}})
		return append(diags, more...)
	})
}
