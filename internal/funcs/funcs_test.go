package funcs

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func parse(t *testing.T, text string) hclsyntax.Expression {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(text), "test.hcl", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return expr
}

func TestMarksAndUnknownsPassThrough(t *testing.T) {
	_, ctx := sampleFolder()
	for _, text := range sampleCalls() {
		call, _ := parse(t, text).(*hclsyntax.FunctionCallExpr)
		_, diags := Eval(call, ctx)
		if diags.HasErrors() || slices.Contains([]string{"can", "try", "convert", "issensitive", "nonsensitive"}, call.Name) {
			continue
		}
		first, _ := call.Args[0].Value(ctx)
		for _, arg := range []cty.Value{first, cty.UnknownVal(first.Type()), cty.DynamicVal} {
			call.Args[0] = &hclsyntax.LiteralValueExpr{Val: arg.Mark(stack.Sensitive)}
			got, diags := Eval(call, ctx)
			if diags.HasErrors() || !got.HasMarkDeep(stack.Sensitive) {
				t.Errorf("%s with a sensitive %#v = %#v %v", text, arg, got, diags)
			}
			if arg == cty.DynamicVal && got.IsWhollyKnown() {
				t.Errorf("%s with an unknown = %#v", text, got)
			}
		}
	}
}

func testContext(scope stack.Scope) *hcl.EvalContext {
	tree := source.FromMap("live/app", map[string]string{"live/app/loop.tftpl": `${templatefile("loop.tftpl", {})}`, "shared.txt": "s"})
	ctx := Context(tree, scope).NewChild()
	ctx.Variables = map[string]cty.Value{
		"secret":  cty.StringVal("hunter2").Mark(stack.Sensitive),
		"secrets": cty.ListVal([]cty.Value{cty.StringVal("hunter2"), cty.StringVal("hunter2")}).Mark(stack.Sensitive),
		"token":   cty.StringVal("jwt").Mark(stack.Sensitive).Mark(stack.Ephemeral),
		"later":   cty.DynamicVal,
	}
	return ctx
}

func TestValues(t *testing.T) {
	ctx := testContext(stack.Scope{Phase: stack.Planning, PlanTime: time.Unix(0, 0).In(time.FixedZone("", 3600))})
	for text, want := range map[string]cty.Value{
		`plantimestamp()`:                     cty.StringVal("1970-01-01T00:00:00Z"),
		`file("../../shared.txt")`:            cty.StringVal("s"),
		`file(abspath("../../shared.txt"))`:   cty.StringVal("s"),
		`fileexists("/etc/passwd")`:           cty.False,
		`nonsensitive(token)`:                 cty.StringVal("jwt").Mark(stack.Ephemeral),
		`ephemeralasnull([token, 1])`:         cty.TupleVal([]cty.Value{cty.NullVal(cty.String).Mark(stack.Sensitive), cty.NumberIntVal(1)}),
		`issensitive(later)`:                  cty.UnknownVal(cty.Bool),
		`lookup({ a = 1, b = later }, "a")`:   cty.NumberIntVal(1),
		`length([later, secret])`:             cty.NumberIntVal(2),
		`anytrue([tobool(later), true])`:      cty.True,
		`alltrue([tobool(later), true])`:      cty.UnknownVal(cty.Bool),
		`templatestring("$${a}!", {a=token})`: cty.StringVal("jwt!").Mark(stack.Sensitive).Mark(stack.Ephemeral),
	} {
		if got, diags := Eval(parse(t, text), ctx); !got.RawEquals(want) {
			t.Errorf("%s = %#v %v, want %#v", text, got, diags, want)
		}
	}
}

func TestImpureFunctionsWaitForApply(t *testing.T) {
	for _, text := range []string{`timestamp()`, `core::uuid()`, `bcrypt("a", 4)`} {
		for _, phase := range []stack.Phase{"", stack.Planning, stack.Applying} {
			got, diags := Eval(parse(t, text), testContext(stack.Scope{Phase: phase}))
			if diags.HasErrors() || got.IsKnown() != (phase == stack.Applying) {
				t.Errorf("%s in phase %q = %#v %v", text, phase, got, diags)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		`uper("a")`:                      `Did you mean "upper"?`,
		`provider::aws::arn_parse("a")`:  "Call provider::aws::arn_parse inside a module",
		`file("../../../outside")`:       "cannot leave its repository",
		`file("~/.ssh/id_rsa")`:          "home folder",
		`templatefile("loop.tftpl", {})`: "too deeply",
		`[secret, file("missing")]`:      `no file "missing"`,
		`templatestring(join("", ["$", "{", replace(format("%99999s", ""), " ", "(")]), {})`: "nests too deeply",
		`file(secret)`:                          "not shown",
		`lookup({}, secret)`:                    "not shown",
		`cidrhost(sensitive("hunter2"), 1)`:     "not shown",
		`[for s in secrets : parseint(s, 10)]`:  "not shown",
		`{ for s in secrets : s => 1 }`:         "not shown",
		`try(parseint(secret, 10), file("no"))`: "not shown",
	} {
		_, diags := Eval(parse(t, text), testContext(stack.Scope{}))
		if got := diags.Error(); !strings.Contains(got, want) || !strings.HasPrefix(got, "test.hcl:1") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
