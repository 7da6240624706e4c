package tfstacks

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func TestVariablePrecedence(t *testing.T) {
	tree := source.FromMap(".", with(files{
		components:    `variable "v" {;type = list(number);default = [0];}`,
		deployments:   `deployment "bare" {};deployment "set" {;inputs = {;v = [2];};};deployment "env" {}`,
		"terrace.hcl": `deployment "env" { env = { TF_VAR_v = "[6]" } }`,
	}))
	cfg, _ := config.Read(tree)
	env := stack.Given{Name: "v", Text: "[1]", Origin: stack.Origin{Kind: stack.FromEnvironment}}
	flag := stack.Given{Name: "v", Value: []byte("[12345678901234567890]"), Origin: stack.Origin{Kind: stack.FromFlag}}
	secrets := []stack.Secret{{Name: "v", Value: "[3]"}, {Name: "v", Value: "[4]", Env: true}, {Name: "v", Value: "[5]", Varset: "s"}}
	for _, c := range []struct {
		deployment string
		scope      stack.Scope
		want       string
	}{
		{"bare", stack.Scope{}, "{0} default:1"},
		{"bare", stack.Scope{Given: []stack.Given{env}}, "{1} environment:0 default:1"},
		{"env", stack.Scope{Given: []stack.Given{env}}, "{6} environment:1 environment:0 default:1"},
		{"set", stack.Scope{Given: []stack.Given{env}}, "{2} file:4 environment:0 default:1"},
		{"set", stack.Scope{Secrets: secrets}, "{3}(S) secret:0 file:4 default:1"},
		{"set", stack.Scope{Given: []stack.Given{flag}, Secrets: secrets}, "{12345678901234567890} flag:0 secret:0 file:4 default:1"},
	} {
		s, _ := Read(tree, cfg)
		inputs, diags := s.Deployment(c.deployment).Inputs(c.scope)
		got := show(inputs["v"].Value)
		for _, o := range append([]stack.Origin{inputs["v"].Origin}, inputs["v"].Overridden...) {
			got += fmt.Sprintf(" %s:%d", o.Kind, o.Line)
		}
		equal(t, c.want, got+diags.Error())
	}
}

func TestMistypedFlag(t *testing.T) {
	s := read(t, files{components: `variable "region" { default = "" };` + echo("a", "")})
	_, diags := s.Deployments[0].Expand("a", stack.Scope{Given: []stack.Given{{Name: "regoin", Origin: stack.Origin{Kind: stack.FromFlag}}}})
	contains(t, diags.Only(diag.Error).Error(), `Did you mean "region"?`)
}

func TestTokensAreMintedOnlyWhenNeeded(t *testing.T) {
	s := read(t, files{
		components: `variable "plain" {};variable "file" {};variable "jwt" { ephemeral = true };variable "other" { ephemeral = true };` +
			echo("none", "inputs = { in = var.plain }") + echo("some", `for_each = toset(["a", "b"]);inputs = { token = var.jwt, in = var.file }`),
		deployments: `identity_token "a" { audience = ["aud-a"] };identity_token "b" { audience = ["aud-b"] }
locals { common = { jwt = "Bearer ${identity_token.a.jwt}", other = identity_token.b.jwt } }
deployment "dev" { inputs = merge(local.common, { plain = 1, file = identity_token.a.jwt_filename }) }`,
	})
	var minted []string
	scope := stack.Scope{Token: func(audience []string) (stack.Token, error) {
		minted = append(minted, audience...)
		return stack.Token{JWT: "J", File: "/f"}, nil
	}}
	wantUnits(t, expand(t, s, "none", scope), "none {in=1}")
	equal(t, 0, len(minted))
	wantUnits(t, expand(t, s, "some", scope), `some["a"] {in="/f" token="Bearer J"(S)(E)}`, `some["b"] {in="/f" token="Bearer J"(S)(E)}`)
	equal(t, []string{"aud-a"}, minted)

	x := expand(t, s, "some", stack.Scope{})
	wantUnits(t, x, `some["a"] {in=? token=?(S)(E)}`, `some["b"] {in=? token=?(S)(E)}`)
	equal(t, false, x.Units[0].Inputs["in"].Value.IsMarked())

	_, diags := s.Deployments[0].Expand("some", stack.Scope{Token: func([]string) (stack.Token, error) { return stack.Token{}, errors.New("no issuer") }})
	equal(t, "main.tfdeploy.hcl:1: Cannot issue identity token a: no issuer", diags.Error())
}

func TestStores(t *testing.T) {
	s := read(t, files{
		components: `variable "a" {};variable "b" { type = list(string) };variable "c" {};variable "d" {};` +
			echo("x", "inputs = { token = [var.a, var.d], in = [var.b, var.c] }"),
		"v.tfvars": "size = 3",
		deployments: `store "varset" "s" {;name = "creds";category = "env";};store "tfvars" "f" { path = "v.tfvars" }
deployment "dev" { inputs = { a = store.varset.s.A, b = store.varset.s.stable.B, c = store.tfvars.f.size, d = try(store.varset.s.NONE, 0) } }`,
	})
	secrets := []stack.Secret{
		{Name: "A", Value: "env", Env: true, Varset: "creds"}, {Name: "A", Value: "other kind", Varset: "creds"},
		{Name: "A", Value: "other set", Env: true, Varset: "x"}, {Name: "B", Value: `["b"]`, Varset: "creds"},
	}
	wantUnits(t, expand(t, s, "x", stack.Scope{Secrets: secrets}), `x {in={{"b"}(S) 3} token={"env"(S)(E) 0}}`)
	contains(t, showUnits(expand(t, s, "x", stack.Scope{Offline: true}))[0], `x {in={?(S) 3} token={?(S)(E) ?`)
	_, diags := s.Deployments[0].Expand("x", stack.Scope{Secrets: secrets[:1]})
	equal(t, `main.tfdeploy.hcl:6: Missing value: The variable set "creds" has no key "B". Run "terrace secret set B --varset creds".`, diags.Error())
}

func TestSecretsStayOutOfErrors(t *testing.T) {
	s := read(t, files{components: `variable "n" { type = number };variable "m" { type = map(number) }
variable "v" {;validation {;condition = var.v == "";error_message = "Not ${var.v}.";};};` + echo("a", "inputs = { in = [var.n, var.m, file(var.v)] }")})
	_, diags := s.Deployments[0].Expand("a", stack.Scope{Secrets: []stack.Secret{
		{Name: "n", Value: "hunter2"}, {Name: "m", Value: `{ hunter2 = "x" }`}, {Name: "v", Value: "hunter2"},
	}})
	if len(diags) != 4 || strings.Contains(diags.Error(), "hunter2") {
		t.Error(diags)
	}
}

func TestLinkedStacks(t *testing.T) {
	s := read(t, files{
		components: `variable "v" { default = 0 };output "id" {;type = string;value = component.a.out;};` + echo("a", "inputs = { in = var.v }"),
		deployments: `upstream_input "net" {;type = "stack";source = "app.terraform.io/acme/My Project/network";}
deployment "dev" { inputs = { v = upstream_input.net.vpc } };deployment "prd" {}
publish_output "dev" { value = deployment.dev.id };publish_output "both" { value = [deployment.dev.id, deployment.prd.id] }`,
	})
	publishing := func(key string) stack.Scope {
		return stack.Scope{Upstream: func(name string) (map[string]cty.Value, error) {
			return map[string]cty.Value{key: cty.StringVal(name)}, nil
		}}
	}
	wantUnits(t, expand(t, s, "a", publishing("vpc")), `a {in="network"}`)
	wantUnits(t, expand(t, s, "a", stack.Scope{}), `a {in=?}`)
	_, diags := s.Deployments[0].Expand("a", publishing("vpcs"))
	contains(t, diags.Error(), `Stack "network" has not published "vpc"`)

	published, diags := s.Publish(map[string]map[string]cty.Value{"dev": {"id": cty.StringVal("i").Mark(stack.Sensitive)}}, stack.Scope{})
	equal(t, `{dev="i"(S)}`, show(cty.ObjectVal(published))+diags.Error())
}

func TestDeploymentSettings(t *testing.T) {
	s := read(t, files{
		components:    "\ufefflanguage = TFStack2023\r\n",
		deployments:   `locals { done = true };deployment "prd" { migrate = true };deployment "old" { destroy = local.done }`,
		"terrace.hcl": `deployment "prd" { after = ["old"] }`,
	})
	var got []string
	for _, d := range s.Deployments {
		got = append(got, fmt.Sprint(d.Name, " ", d.Destroy, d.Adopts, d.Rules == nil))
	}
	equal(t, []string{"old true false true", "prd false true true"}, got)
}
