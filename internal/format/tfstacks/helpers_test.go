package tfstacks

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

type files = map[string]string

const (
	components  = "main.tfcomponent.hcl"
	deployments = "main.tfdeploy.hcl"
	requireAWS  = `required_providers { aws = { source = "hashicorp/aws", version = "~> 5.0" } }` + "\n"
)

// with adds some modules and a deployment to a test's own files. In those, ";" ends a line.
func with(own files) files {
	all := files{
		deployments: `deployment "dev" {}`,
		"echo/main.tf": `variable "in" { default = null }
variable "count_of" {;type = number;default = 1;}
variable "token" {;ephemeral = true;default = null;}
output "out" { value = var.in }
output "password" {;value = "x";sensitive = true;}`,
		"bucket/main.tf": `variable "name" { type = string };resource "aws_s3_bucket" "b" {}`,
	}
	maps.Copy(all, own)
	for name, text := range all {
		all[name] = strings.ReplaceAll(text, ";", "\n")
	}
	return all
}

func echo(name, arguments string) string {
	return fmt.Sprintf("component %q {\nsource = \"./echo\"\n%s\n}\n", name, arguments)
}

func readTree(tree *source.Tree) (*stack.Stack, diag.List) {
	cfg, diags := config.Read(tree)
	s, more := Read(tree, cfg)
	return s, append(diags, more...)
}

func read(t testing.TB, own files) *stack.Stack {
	t.Helper()
	s, diags := readTree(source.FromMap(".", with(own)))
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return s
}

// validate does what validate --config-only does.
func validate(own files) diag.List {
	s, diags := readTree(source.FromMap(".", with(own)))
	for _, d := range s.Deployments {
		for _, c := range s.Components {
			_, more := d.Expand(c.Addr, stack.Scope{Offline: true})
			diags = append(diags, more...)
		}
	}
	return diags
}

func expand(t testing.TB, s *stack.Stack, block addr.Component, scope stack.Scope) stack.Expansion {
	t.Helper()
	x, diags := s.Deployments[0].Expand(block, scope)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return x
}

// show writes a value on one line: ? is unknown, and (S) and (E) are marks.
func show(v cty.Value) string {
	v, marks := v.Unmark()
	var text string
	switch {
	case !v.IsKnown():
		text = "?"
	case v.IsNull() || v.Type().IsPrimitiveType():
		text = string(hclwrite.TokensForValue(v).Bytes())
	default:
		var parts []string
		for k, part := range v.Elements() {
			if v.Type().IsObjectType() || v.Type().IsMapType() {
				parts = append(parts, k.AsString()+"="+show(part))
			} else {
				parts = append(parts, show(part))
			}
		}
		text = "{" + strings.Join(parts, " ") + "}"
	}
	if marks.Has(stack.Sensitive) {
		text += "(S)"
	}
	if marks.Has(stack.Ephemeral) {
		text += "(E)"
	}
	return text
}

func showUnits(x stack.Expansion) []string {
	var lines []string
	for _, u := range x.Units {
		values := map[string]cty.Value{}
		for name, input := range u.Inputs {
			values[name] = input.Value
		}
		line := strings.TrimSpace(fmt.Sprintf("%s %s %s", u.Addr, show(cty.ObjectVal(values)), u.Removal))
		for _, p := range u.Providers {
			line += fmt.Sprintf(" %s:%s", passedProvider{name: p.Name, alias: p.Alias}, showBody(p.Config))
		}
		lines = append(lines, line)
	}
	return lines
}

func showBody(b stack.Body) string {
	text := show(cty.ObjectVal(b.Attributes))
	for _, n := range b.Blocks {
		text += "<" + strings.Join(append([]string{n.Type}, n.Labels...), " ") + showBody(n.Body) + ">"
	}
	return text
}

func wantUnits(t *testing.T, x stack.Expansion, want ...string) {
	t.Helper()
	equal(t, want, showUnits(x))
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if d := cmp.Diff(want, got); d != "" {
		t.Errorf("(-want +got)\n%s", d)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}

func out(v cty.Value) cty.Value { return cty.ObjectVal(map[string]cty.Value{"out": v}) }

func outputs(pairs map[addr.Component]cty.Value) stack.Scope { return stack.Scope{Outputs: pairs} }
