package tfstacks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func needs(s *stack.Stack) []string {
	var lines []string
	for _, c := range s.Components {
		lines = append(lines, fmt.Sprint(c.Addr, c.Needs))
	}
	return lines
}

func TestOutputsFlowDownstream(t *testing.T) {
	s := read(t, files{components: echo("b", "inputs = {;in = [component.a.out, component.a.password];count_of = local.n;}") +
		echo("a", "") + `locals { n = "9007199254740993" };output "o" {;type = string;value = component.a.out;}`})
	equal(t, []string{"a[]", "b[a]"}, needs(s))
	wantUnits(t, expand(t, s, "b", stack.Scope{}), "b {count_of=9007199254740993 in={? ?(S)}}")

	known := outputs(map[addr.Component]cty.Value{"a": out(cty.NumberIntVal(7).Mark(stack.Sensitive))})
	x := expand(t, s, "b", known)
	wantUnits(t, x, "b {count_of=9007199254740993 in={7(S) null(S)}}")
	equal(t, stack.Origin{Kind: stack.FromFile, Pos: diag.Pos{File: components, Line: 5}}, x.Units[0].Inputs["count_of"].Origin)

	before, _ := s.Deployments[0].Outputs(stack.Scope{})
	after, _ := s.Deployments[0].Outputs(known)
	equal(t, `{} {o="7"(S)}`, show(cty.ObjectVal(before))+" "+show(cty.ObjectVal(after)))
}

func TestOnlyOneInstanceIsEvaluated(t *testing.T) {
	s := read(t, files{components: echo("a", `for_each = toset(["x", "y"]);inputs = { in = each.key }`)})
	wantUnits(t, expand(t, s, "a", stack.Scope{Only: `a["y"]`}), `a["y"] {in="y"}`)
}

func TestUnknownForEachDefers(t *testing.T) {
	s := read(t, files{components: echo("a", "") + echo("b", "for_each = toset(component.a.out);inputs = { in = each.key }") +
		echo("c", "inputs = { in = { for k, b in component.b : k => b.out } }")})
	contains(t, expand(t, s, "b", stack.Scope{}).Deferred, "for_each of component.b (main.tfcomponent.hcl:7)")
	wantUnits(t, expand(t, s, "c", stack.Scope{}), "c {in=?}")

	scope := outputs(map[addr.Component]cty.Value{
		"a": out(cty.TupleVal([]cty.Value{cty.StringVal("y"), cty.StringVal(`x"`)})), `b["y"]`: out(cty.True),
	})
	wantUnits(t, expand(t, s, "b", scope), `b["x\""] {in="x\""}`, `b["y"] {in="y"}`)
	wantUnits(t, expand(t, s, "c", scope), `c {in={x"=? y=true}}`)
}

func TestNullInputTakesTheDefault(t *testing.T) {
	s := read(t, files{
		components:  `variable "v" {;type = object({ a = optional(number, 2) });default = {};};` + echo("a", "inputs = { in = var.v, count_of = null }"),
		deployments: `deployment "dev" { inputs = { v = null } }`,
	})
	wantUnits(t, expand(t, s, "a", stack.Scope{}), "a {in={a=2}}")
}

const nested = `variable "first" { type = any };variable "second" { type = any }
component "one" {;source = "../echo";inputs = { in = var.first };}
component "two" {;source = "../echo";for_each = toset(["x"]);inputs = { in = var.second };}
output "one" {;type = any;value = component.one.out;}
output "two" {;type = any;value = component.two["x"].out;}`

func TestNestedStacks(t *testing.T) {
	// mid sits between two components of the nested stack, which is no cycle.
	s := read(t, files{"net/n.tfstack.hcl": nested, components: echo("last", "depends_on = [stack.net]") + echo("keys", "") + echo("early", "") +
		echo("mid", `for_each = toset(["a"]);inputs = { in = stack.net[each.key].one }`) + `stack "net" {
source = "./net";for_each = component.keys.out;depends_on = [component.early]
inputs = { first = each.value, second = component.mid[each.key].out };}`})
	equal(t, []string{
		"keys[]", "early[]", "stack.net.component.one[early keys]", "mid[keys stack.net.component.one]",
		"stack.net.component.two[early keys mid]", "last[stack.net.component.one stack.net.component.two]",
	}, needs(s))
	contains(t, expand(t, s, "stack.net.component.two", stack.Scope{}).Deferred, "for_each of stack.net")

	scope := outputs(map[addr.Component]cty.Value{
		"keys":                         out(cty.ObjectVal(map[string]cty.Value{"a": cty.NumberIntVal(1)})),
		`stack.net["a"].component.one`: out(cty.NumberIntVal(2)), `mid["a"]`: out(cty.NumberIntVal(3)),
	})
	wantUnits(t, expand(t, s, "stack.net.component.one", scope), `stack.net["a"].component.one {in=1}`)
	wantUnits(t, expand(t, s, "mid", scope), `mid["a"] {in=2}`)
	wantUnits(t, expand(t, s, "stack.net.component.two", scope), `stack.net["a"].component.two["x"] {in=3}`)
}

func TestProviders(t *testing.T) {
	s := read(t, files{
		"pair/main.tf": `terraform {;required_providers {;cloud = { source = "hashicorp/aws", configuration_aliases = [cloud.peer] };};}`,
		components: requireAWS + echo("role", "") + `
provider "aws" "by" {;for_each = toset(["eu", "us"]);config {
  region = each.key
  features {}
  dynamic "assume_role" {;for_each = component.role.out;iterator = r;content { arn = "${r.value}/${each.key}" };}
};}
provider "aws" "plain" {}
component "p" {;source = "./pair";providers = {
  cloud = provider.aws.plain, cloud.peer = provider.aws.by["us"], aws = provider.aws.by["eu"], aws.old = provider.aws.plain
};}`,
	})
	equal(t, []string{"role[]", "p[role]"}, needs(s))
	x := expand(t, s, "p", stack.Scope{})
	wantUnits(t, x, `p {} cloud:{} cloud.peer:{region="us"}<features{}><assume_role{arn=?}> aws.old:{}`)
	equal(t, "hashicorp/aws ~> 5.0", x.Units[0].Providers[0].Source+" "+x.Units[0].Providers[0].Version)

	roles := cty.ListVal([]cty.Value{cty.StringVal("a"), cty.StringVal("b")}).Mark(stack.Sensitive)
	wantUnits(t, expand(t, s, "p", outputs(map[addr.Component]cty.Value{"role": out(roles)})),
		`p {} cloud:{} cloud.peer:{region="us"}<features{}><assume_role{arn="a/us"(S)}><assume_role{arn="b/us"(S)}> aws.old:{}`)
}

func TestProviderTravelsIntoANestedStack(t *testing.T) {
	s := read(t, files{
		components: requireAWS + echo("k", "") + `provider "aws" "by" {;for_each = toset(["eu"]);config { region = each.key };}
stack "in" {;source = "./in";inputs = { all = provider.aws.by, pick = component.k.out };}`,
		"in/x.tfcomponent.hcl": requireAWS + `variable "all" { type = map(providerconfig(aws)) };variable "pick" { type = string }
component "b" {;source = "../bucket";inputs = { name = "n" };providers = { aws = var.all[var.pick] };}`,
	})
	contains(t, expand(t, s, "stack.in.component.b", stack.Scope{}).Deferred, "choice of provider aws")
	wantUnits(t, expand(t, s, "stack.in.component.b", outputs(map[addr.Component]cty.Value{"k": out(cty.StringVal("eu"))})),
		`stack.in.component.b {name="n"} aws:{region="eu"}`)
}

func TestJSON(t *testing.T) {
	s := read(t, files{
		"a.tfcomponent.json": `{
"required_providers": {"aws": {"source": "hashicorp/aws"}},
"variable": {"names": {"type": "set(string)"}},
"provider": {"aws": {"this": {"config": {
  "region": "eu", "zones": ["a"], "options": "${{ a = 1 }}", "features": {},
  "default_tags": [{"tags": {"team": "x"}}],
  "dynamic": {"endpoints": {"for_each": "${var.names}", "content": {"s3": "${endpoints.value}"}}}}}}},
"component": {
  "b": {"source": "./bucket", "for_each": "${var.names}", "inputs": {"name": "${each.key}"}, "providers": {"aws": "${provider.aws.this}"}, "depends_on": ["component.a"]},
  "a": {"source": "./echo"}},
"removed": [{"from": "component.b[each.key]", "for_each": {"old": 1}, "source": "./bucket", "providers": {"aws": "${provider.aws.this}"}}]}`,
		deployments: "",
		"a.tfdeploy.json": `{"deployment": {"dev": {"inputs": {"names": ["n"]}, "deployment_group": "${deployment_group.g}"}},
"deployment_group": {"g": {"auto_approve_checks": ["deployment_auto_approve.r"]}},
"deployment_auto_approve": {"r": {"check": {"condition": "${context.success}", "reason": "no"}}}}`,
	})
	equal(t, []string{"a[]", "b[a]"}, needs(s))
	config := `aws:{options={a=1} region="eu" zones={"a"}}<features{}><default_tags{tags={team="x"}}><endpoints{s3="n"}>`
	wantUnits(t, expand(t, s, "b", stack.Scope{}), `b["n"] {name="n"} `+config, `b["old"] {} destroy `+config)
	verdict, _ := s.Deployments[0].Rules.Approve(stack.RuleContext{Success: true})
	equal(t, true, verdict.Passed)
}

func TestRemoved(t *testing.T) {
	s := read(t, files{"net/n.tfstack.hcl": nested, components: `
removed {;from = component.gone;source = "./echo";lifecycle { destroy = false };}
removed {;from = stack.old["a"].component.db["k"];source = "./echo";}
removed {;from = stack.net;source = "./net";}`})
	wantUnits(t, expand(t, s, "gone", stack.Scope{}), "gone {} forget")
	wantUnits(t, expand(t, s, "stack.old.component.db", stack.Scope{}), `stack.old["a"].component.db["k"] {} destroy`)
	wantUnits(t, expand(t, s, "stack.net.component.two", stack.Scope{}), `stack.net.component.two["x"] {} destroy`)
}

func TestRootModulesAsComponents(t *testing.T) {
	own := files{
		"remote/main.tf":             `terraform {;backend "s3" {};};provider "aws" {};resource "aws_vpc" "v" {}`,
		"remote/.terraform.lock.hcl": "",
		"local/main.tf":              `terraform {;backend "local" { path = "../l.tfstate" };};resource "aws_vpc" "v" {}`,
		components:                   requireAWS + `component "r" { source = "./remote" };component "l" { source = "./local" }`,
		"terrace.hcl":                `deployment "dev" { workspace = "blue" }`,
	}
	contains(t, validate(own).Error(), "terrace state push FILE -d DEPLOYMENT -c r")
	s := read(t, own)
	r, l := expand(t, s, "r", stack.Scope{}).Units[0], expand(t, s, "l", stack.Scope{}).Units[0]
	equal(t, "true false remote/.terraform.lock.hcl blue", fmt.Sprint(r.Adopts, l.Adopts, " ", r.LockFile, " ", r.Workspace))
	equal(t, []string{"l.tfstate", "local/terraform.tfstate.d/blue/terraform.tfstate"}, l.Strays)
}

func TestStalePinsAreLeftOut(t *testing.T) {
	const good = `provider "registry.terraform.io/hashicorp/tls" { version = "4.0.0" }`
	s := read(t, files{
		components: requireAWS + echo("a", ""), "echo/.terraform.lock.hcl": "",
		lockFile: `provider "registry.terraform.io/hashicorp/aws" { version = "4.0.0" };` + good,
	})
	u := expand(t, s, "a", stack.Scope{}).Units[0]
	equal(t, good, strings.TrimSpace(string(u.Files[u.LockFile])))
}

func TestRemoteSources(t *testing.T) {
	own := with(files{components: `
component "a" {;source = "acme/thing/aws";version = "~> 1.0";inputs = { anything = 1 };}
stack "s" { source = "git::https://example.com/s.git//x?ref=v1" };` + echo("b", "inputs = { in = [component.a.out, stack.s.any] }"),
		"got/main.tf": `output "out" { value = 1 }`})
	tree := source.FromMap(".", own)
	s, diags := readTree(tree)
	equal(t, "", diags.Error())
	equal(t, []source.Remote{{Source: "acme/thing/aws", Version: "~> 1.0"}, {Source: "git::https://example.com/s.git//x?ref=v1"}}, s.Unfetched)
	contains(t, expand(t, s, "a", stack.Scope{}).Deferred, "has not been fetched")
	wantUnits(t, expand(t, s, "b", stack.Scope{}), "b {in={? ?}}")

	tree.Snapshot.Fetched = []source.Fetched{{Remote: s.Unfetched[0], Dir: "got"}}
	s, _ = readTree(tree)
	equal(t, "got 1", fmt.Sprint(s.Components[0].Dir, " ", len(s.Unfetched)))
}

func TestRequirements(t *testing.T) {
	list, diags := requiredProviders(source.FromMap(".", with(files{
		components:        requireAWS + `stack "s" { source = "./s" }`,
		"s/s.tfstack.hcl": `required_providers {;aws = { source = "hashicorp/aws", version = ">= 5.4" };a = { source = "x/a" };terraform = { source = "terraform.io/builtin/terraform" };}`,
	})))
	var got []string
	for _, p := range list {
		got = append(got, p.Name+" "+p.Source+" "+p.Version)
	}
	equal(t, "", diags.Error())
	equal(t, []string{"a x/a ", "aws hashicorp/aws ~> 5.0, >= 5.4"}, got)
}

func BenchmarkExpand500(b *testing.B) {
	const each = "for_each = local.keys;"
	s := read(b, files{components: requireAWS + `locals { keys = toset([for i in range(500) : "k${i}"]) }
provider "aws" "by" {;` + each + `config { region = each.key };};` + echo("a", each) +
		echo("b", each+"inputs = { in = component.a[each.key].out };providers = { aws = provider.aws.by[each.key] }")})
	for b.Loop() {
		expand(b, s, "b", stack.Scope{})
	}
}
