package value

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

func TestWhatCountsAsAChangeOfAnImmutable(t *testing.T) {
	parse := func(text string) cty.Value {
		expr, _ := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
		v, diags := expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"unknown": cty.DynamicVal}})
		if diags.HasErrors() {
			t.Fatal(diags)
		}
		return v
	}
	for _, c := range []struct{ path, was, is, want string }{
		{"", `"a"`, `"b"`, "x"},
		{"", `null`, `"b"`, "x"},
		{"", `"a"`, `null`, "x"},
		{"", `"a"`, `unknown`, ""},
		{"", `{a = 1, b = 2}`, `{a = unknown, b = 3}`, "x"},
		{"a", `{a = 1, b = 1}`, `{a = 1, b = 2}`, ""},
		{"a", `{a = 1}`, `{}`, "x.a"},
		{"a", `{a = 1}`, `null`, "x.a"},
		{"a b", `{a = {b = 1}}`, `{}`, "x.a.b"},
		{"a", `{b = 1}`, `null`, ""},
		{"a", `{a = 1}`, `unknown`, ""},
		{"a", `{}`, `{}`, ""},
		{"a", `null`, `{a = 1}`, ""},
		{"* a", `[{a = 1}, {a = 2}]`, `[{a = 1}, {a = 3}, {a = 4}]`, "x[1].a"},
		{"* a", `[{a = 1}, {a = 2}]`, `[{a = 1}]`, ""},
	} {
		if got := Differences(parse(c.was), parse(c.is), "x", strings.Fields(c.path)); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
