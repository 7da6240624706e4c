package tfstacks

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/diag"
)

const (
	awsThis     = requireAWS + `provider "aws" "this" {};`
	secretVar   = `variable "e" {;ephemeral = true;default = "x";};`
	varsetStore = `store "varset" "s" {;id = "i";category = "terraform";};`
)

func bucket(arguments string) string {
	return `component "b" {;source = "./bucket";` + arguments + ";};"
}

func sourced(arguments string) files { return files{components: `component "a" {;` + arguments + ";}"} }

func TestErrors(t *testing.T) {
	for want, own := range map[string]files{
		"hcl:6: Cycle: Each of these needs the next: component.a -> local.x -> component.b -> component.a": {
			components: echo("a", "inputs = { in = local.x }") + `component "b" {;depends_on = [component.a];source = "./echo";};locals { x = component.b }`},
		"component.a -> provider.aws.p -> component.a": {components: requireAWS + `provider "aws" "p" {;config { r = component.a.out };};` + echo("a", "providers = { aws = provider.aws.p }")},
		"local.a -> local.b -> local.a":                {deployments: `locals {;a = local.b;b = local.a;}`},
		"Stack contains itself":                        {components: `stack "s" { source = "./s" }`, "s/s.tfstack.hcl": `stack "up" { source = "../" }`},

		`no variable "regoin" is declared. Did you mean "region"?`:   {components: `variable "region" {};locals { a = var.regoin }`},
		`no component "dv" is declared. Did you mean "db"?`:          {components: echo("db", "") + echo("b", "depends_on = [component.dv]")},
		`component.a has no output "pasword". Did you mean`:          {components: echo("a", "for_each = {}") + echo("b", "for_each = {};inputs = { in = component.a[each.key].pasword }")},
		`no provider configuration "awss.this" is declared. Did you`: {components: awsThis + echo("a", "providers = { aws = provider.awss.this }")},
		`required_providers has no entry "aws"`:                      {components: `provider "aws" "this" {}`},
		"Name one component, as in component.NAME":                   {components: `locals { a = component }`},
		"each is available only":                                     {components: echo("a", "inputs = { in = each.key }")},
		"no terraform.workspace":                                     {components: `locals { a = terraform.workspace }`},
		"but not to path":                                            {components: `locals { a = path.module }`},
		`No locals block in a *.tfdeploy.hcl file declares "a"`:      {components: `locals { a = 1 }`, deployments: `deployment "d" { inputs = { v = local.a } }`},
		"read only by publish_output":                                {components: `variable "v" {}`, deployments: `deployment "d" { inputs = { v = deployment.d } }`},
		`deployment.d has no output "id"`:                            {deployments: `deployment "d" {};publish_output "p" { value = deployment.d.id }`},
		`no deployment group "g"`:                                    {deployments: `deployment "d" { deployment_group = deployment_group.g }`},
		`attribute named "removed"`:                                  {deployments: ruleBlock(`orchestrate "auto_approve" "r"`, "context.plan.changes.removed == 0")},
		"read the file in a local":                                   {deployments: ruleBlock(`orchestrate "auto_approve" "r"`, `fileexists("x")`)},
		"Rule without a check":                                       {deployments: `deployment_auto_approve "r" {}`},
		"Provider functions are not available":                       {components: `locals { a = provider::aws::arn_parse("x") }`},

		`hcl:1: Missing input: component.b needs a value for variable "name"`:  {components: bucket("for_each = {}")},
		`tfdeploy.hcl:1: Missing input: Deployment "dev" needs a value for va`: {components: `variable "unused" {};` + echo("a", "")},
		`stack.s needs a value for variable "v"`:                               {components: `stack "s" { source = "./s" }`, "s/s.tfstack.hcl": `variable "v" {}`},
		"Add aws = provider.aws.this to providers":                             {components: awsThis + bucket(`inputs = { name = "n" }`)},
		"component.a needs provider aws (hashicorp/aws)":                       {components: awsThis + echo("a", ""), "echo/child.tf": `module "c" { source = "../bucket" }`},
		"needs provider aws.peer":                                              {components: echo("a", ""), "echo/p.tf": `terraform {;required_providers { aws = { configuration_aliases = [aws.peer] } };}`},
		"Provider is configured twice":                                         {components: awsThis + echo("a", "providers = { aws = provider.aws.this }"), "echo/p.tf": `provider "aws" {}`},
		"Wrong kind of provider":                                               {components: awsThis + echo("a", "providers = { aws = provider.aws.this }"), "echo/p.tf": `terraform {;required_providers { aws = { source = "other/aws" } };}`},
		"with a [key] if that block has for_each":                              {components: requireAWS + `provider "aws" "by" { for_each = { a = 1 } };` + echo("a", "providers = { aws = provider.aws.by }")},
		"Provider used as a value":                                             {components: awsThis + echo("a", "inputs = { in = [provider.aws.this] }")},
		"Move this into config":                                                {components: requireAWS + `provider "aws" "this" { region = "x" }`},

		"hcl:4: Value of the wrong type: This does not fit variable count_of": {components: echo("a", `inputs = merge({}, {;count_of = "many";})`)},
		"tfdeploy.hcl:1: Value of the wrong type":                             {components: `variable "v" { type = list(number) }`, deployments: `deployment "d" { inputs = { v = ["a"] } }`},
		"tfdeploy.hcl:1: Invalid value for variable v: 0 is too few.": {
			components: `variable "v" {;validation {;condition = var.v > 0;error_message = "${var.v} is too few.";};};` + echo("a", ""), deployments: `deployment "d" { inputs = { v = 0 } }`},
		"inputs must be an object": {components: echo("a", `inputs = ["x"]`)},
		"Wrap it in toset()":       {components: echo("a", `for_each = ["x"]`)},
		"must hold strings only":   {components: echo("a", `for_each = toset([1])`)},
		"wrap it in nonsensitive":  {components: echo("a", `for_each = sensitive({})`)},

		"hcl:7: Ephemeral value in a stored place: This value is ephemeral, and the module's variable in": {components: secretVar + echo("a", "inputs = { in = { deep = var.e } }")},
		"ephemeral, and each key of for_each is stored":                                                   {components: secretVar + echo("a", "for_each = toset([var.e])")},
		"ephemeral, and output o is stored":                                                               {components: secretVar + `output "o" { value = var.e }`},
		"ephemeral, and publish_output p is stored":                                                       {deployments: varsetStore + `publish_output "p" { value = store.varset.s.K }`},
		"store.varset.NAME.stable.KEY through a variable":                                                 {components: `variable "v" {};` + echo("a", "inputs = { in = var.v }"), deployments: varsetStore + `deployment "d" { inputs = { v = store.varset.s.K } }`},

		"component.a is already declared at main.tfcomponent.hcl:1": {components: echo("a", ""), "z.tfstack.hcl": echo("a", "")},
		"local.a is already declared":                               {components: `locals { a = 1 };locals { a = 2 }`},
		"deployment.dev is already declared":                        {"z.tfdeploy.hcl": `deployment "dev" {}`},
		"Removed but still declared":                                {components: echo("a", "") + `removed {;from = component.a;source = "./echo";}`},
		"Instance is claimed twice":                                 {components: echo("a", "for_each = { k = 1 }") + `removed {;from = component.a["k"];source = "./echo";}`},
		"from must pick an instance":                                {components: `removed {;for_each = {};from = component.a;source = "./echo";}`},
		"from names a component":                                    {components: `removed {;from = component.a.b;source = "./echo";}`},

		`no folder "ech" in the repository. Did you mean "echo"?`: sourced(`source = "./ech"`),
		`Write "./echo"`:                                sourced(`source = "echo"`),
		"needs a version argument":                      sourced(`source = "acme/vpc/aws"`),
		"comes from HCP Terraform's component registry": {components: `stack "net" {;source = "app.terraform.io/acme/network";version = "1.0";}`},
		"Only a registry source takes a version":        sourced(`source = "github.com/a/b";version = "1.0"`),
		"holds credentials":                             sourced(`source = "git::https://me:hunter2@example.com/a.git"`),
		"a git:: URL or an https URL":                   sourced(`source = "s3::https://example.com/a.zip"`),
		"source must be a literal":                      sourced(`source = var.where`),
		"For a module, use a component block":           {components: `stack "s" { source = "./echo" }`},

		"belong in a file named *.tfdeploy.hcl":           {components: `deployment "d" {}`},
		`Rename it to "inputs"`:                           {deployments: `deployment "d" { variables = {} }`},
		"destroy must be computed from the configuration": {deployments: varsetStore + `deployment "d" { destroy = store.varset.s.K }`},
		"Invalid audience":                                {deployments: `identity_token "t" { audience = [] }`},
		"terrace.hcl:1: Unknown deployment":               {"terrace.hcl": `deployment "prd" {}`},
		"are for root modules":                            {"terrace.hcl": `deployment "dev" { var_files = ["a.tfvars"] }`, "a.tfvars": ""},
	} {
		errs := validate(own).Only(diag.Error).Unique()
		if len(errs) != 1 || !strings.Contains(errs.Error(), want) || errs[0].Line == 0 || strings.Contains(errs.Error(), "hunter2") {
			t.Errorf("want only %q, got:\n%s", want, errs)
		}
	}
}

func TestWarnings(t *testing.T) {
	const unused = `terraform {;required_providers { aws = { source = "hashicorp/aws" } };};`
	for want, own := range map[string]files{
		"No deployments": {deployments: ""},
		`no variable "tokn", so this value is ignored. Did you mean "token"?`: {components: echo("a", "for_each = { a = 1, b = 2 };inputs = { tokn = 1 }")},
		`no variable "extra"`:                {components: echo("a", "inputs = merge({ extra = 1 })")},
		`The stack has no variable "extra"`:  {components: echo("a", ""), deployments: `deployment "d" { inputs = { extra = 1 } }`},
		"terrace secret set key -d dev":      {components: `variable "key" { sensitive = true };` + echo("a", "")},
		`source of module "m" is ./absent`:   {components: echo("a", ""), "echo/r.tf": `module "m" { source = "./absent" }`},
		"echo/lib/main.tf:1":                 {components: echo("a", ""), "echo/r.tf": `module "m" { source = "./lib" }`, "echo/lib/main.tf": "variable {"},
		"Provider is not locked":             {components: requireAWS, lockFile: "# empty"},
		`to 6.0.0, which "~> 5.0" does not`:  {components: requireAWS, lockFile: `provider "registry.opentofu.org/hashicorp/aws" { version = "6.0.0" }`},
		"which the stack does not declare":   {components: requireAWS + echo("a", ""), "echo/r.tf": `resource "random_pet" "p" {}`},
		"a remote module that may need prov": {components: awsThis + echo("a", ""), "echo/r.tf": unused + `module "m" { source = "a/b/c" }`},
	} {
		if diags := validate(own); len(diags) != 1 || diags.HasErrors() || !strings.Contains(diags.Error(), want) {
			t.Errorf("want only the warning %q, got:\n%s", want, diags)
		}
	}
}

func TestNoFalseErrors(t *testing.T) {
	for name, own := range map[string]files{
		"a required provider that nothing uses": {components: awsThis + echo("a", ""), "echo/r.tf": `terraform {;required_providers { aws = { source = "hashicorp/aws" } };}`},
		"the built-in provider":                 {components: awsThis + `provider "terraform" "t" {};` + echo("a", "providers = { terraform = provider.terraform.t }") + echo("b", ""), "echo/r.tf": `resource "terraform_data" "d" {}`},
		"a stack that declares no providers":    {components: bucket(`inputs = { name = "n" }`)},
		"an ephemeral key in unknown inputs":    {components: secretVar + echo("a", "") + echo("b", "inputs = merge(component.a.out, { token = var.e })")},
		"an editor's hidden file":               {".#x.tfcomponent.hcl": "{{"},
		"a check without a reason":              {deployments: `deployment "d" {};orchestrate "auto_approve" "r" {;check { condition = true };}`},
	} {
		if diags := validate(own); len(diags) > 0 {
			t.Errorf("%s: %s", name, diags)
		}
	}
}
