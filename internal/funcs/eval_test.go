package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/isolate"
	"github.com/terrace/terrace/internal/stack"
)

type privateMark string

// awkwardValues are those that an encoding could lose a part of.
func awkwardValues() map[string]cty.Value {
	capsule := cty.Capsule("provider", reflect.TypeFor[int]())
	pair := cty.Object(map[string]cty.Type{"a": cty.String, "b": cty.Tuple([]cty.Type{cty.Set(cty.Bool)})})
	values := map[string]cty.Value{
		"secret":  cty.StringVal("hunter2").Mark(stack.Sensitive),
		"token":   cty.UnknownVal(cty.String).Mark(privateMark("aws")).Mark(stack.Ephemeral),
		"later":   cty.DynamicVal,
		"arn":     cty.UnknownVal(cty.String).Refine().NotNull().StringPrefixFull("arn:").NewValue(),
		"port":    cty.UnknownVal(cty.Number).Refine().NumberRangeLowerBound(cty.Zero, false).NewValue(),
		"some":    cty.UnknownVal(cty.List(cty.String)).Refine().NotNull().CollectionLengthLowerBound(1).NewValue(),
		"veiled":  cty.UnknownValWithNestedMarks(pair, cty.NewValueMarks(stack.Sensitive).All()),
		"none":    cty.NullVal(pair),
		"empty":   cty.TupleVal([]cty.Value{cty.MapValEmpty(pair), cty.SetValEmpty(cty.Number), cty.ListValEmpty(capsule), cty.EmptyObjectVal}),
		"one":     cty.NumberVal(new(big.Float).SetPrec(512).SetInt64(1)),
		"three":   cty.NumberVal(new(big.Float).SetPrec(512).SetInt64(3)),
		"aws":     cty.CapsuleVal(capsule, new(1)),
		"google":  cty.CapsuleVal(capsule, new(2)),
		"names":   cty.SetVal([]cty.Value{cty.StringVal("b"), cty.StringVal("a")}),
		"servers": cty.ListVal([]cty.Value{cty.MapVal(map[string]cty.Value{"ips": cty.ListVal([]cty.Value{cty.StringVal("1").Mark(stack.Sensitive)})})}),
	}
	values["all"] = cty.ObjectVal(values)
	return values
}

var everySyntax = []string{
	`all`, `(one / three)`, `-one + 2 * three % 2 - 1`, `!(one < 2) || one >= 1 && one != 3 && one <= 1 && one > 0`,
	`[aws == aws, aws == google, [for p in [aws, google] : p]]`, `"${arn}x" == "y"`, `port > -1`, `length(some) > 0`, `veiled.a`,
	`"${secret}"`, `"a${token}"`, `"%{ for k, v in names }${k}${v}%{ if v == "a" }!%{ endif }%{ endfor }"`,
	`{ a = 1, (secret) = 2, "${one}" = 3, null = 4 }`, `{ all.one = 1 }`, `{ for n in names : "k" => n... if n != "" }`,
	`servers[*].ips[*]`, `servers.*.ips`, `servers[*].ips[one - 1]`, `servers[0]["ips"].0`, `[servers][*][*].ips[[one][*][0] - 1]`,
	`max([1, 2]...)`, `try(none.a, all.nothing, can(nothing))`, `convert(names, list(string))`, `later ? secret : null`,
	`nonsensitive(token)`, `ephemeralasnull(all.token)`, `issensitive(secret)`, `format("%s-%02d", "a", 1)`,
	`nothing`, `all.secrt`, `uper(1)`, `servers[5]`, `true ? [1] : {}`, `try(servers[5], none.a)`, `tonumber(secret)`, "[\n1,\nupper()]",
}

// Each way to evaluate must give what HCL gives for the original syntax: value, marks, messages and lines.
func TestEveryWayOfEvaluatingAgrees(t *testing.T) {
	_, ctx := sampleFolder()
	ctx = ctx.NewChild()
	ctx.Variables = awkwardValues()
	var exprs []hcl.Expression
	for _, text := range slices.Concat(everySyntax, sampleCalls()) {
		exprs = append(exprs, parse(t, text))
	}
	for _, text := range []string{`{"${one}": ["${all}", 1.5, null, true, [], {}], "b": "$${a}"}`, "[\n\"${nothing}\"]", `"${"`} {
		expr, _ := hcljson.ParseExpression([]byte(text), "test.json")
		exprs = append(exprs, expr)
	}
	for i, expr := range exprs {
		want, wantDiags := evaluate(expr, ctx)
		check := func(way string, got cty.Value, diags diag.List) {
			if !got.RawEquals(want) || !slices.Equal(diags, wantDiags) {
				t.Errorf("expression %d %s: got %#v %v, want %#v %v", i, way, got, diags, want, wantDiags)
			}
		}
		got, diags := Eval(expr, ctx)
		check("by Eval", got, diags)
		var c copier
		if syntax := c.node(expr); c.errs == nil {
			got, a, err := evalIsolated(&expressions, syntax, c.literals, ctx)
			check("in an evaluator", got, append(a.Diags, diag.From(err)...))
		}
	}
}

func TestJSONRefusesARepeatedKey(t *testing.T) {
	expr, _ := hcljson.ParseExpression([]byte(`{"a": 1, "${\"a\"}": 2}`), "test.json")
	if _, diags := Eval(expr, &hcl.EvalContext{}); !strings.Contains(diags.Error(), "Duplicate object attribute") {
		t.Errorf("got %v", diags)
	}
}

func TestOrdinaryExpressionsNeedNoProcess(t *testing.T) {
	defer isolate.Lower(isolate.Limits{Time: time.Nanosecond})()
	ctx := testContext(stack.Scope{})
	for text, inProcess := range map[string]bool{
		`merge({ a = "${secret}-x" }, { for i in range(20) : format("n%02d", i) => cidrsubnet("10.0.0.0/16", 8, i + 1) })`: true,
		`toset(split(",", replace(join("/", secrets[*]), "/", ",")))`:                                                      true,
		`later ? try(later.id, null) : jsonencode({ a = lower(secret) })`:                                                  true,
		`format("%999s", "a")`: false,
	} {
		if _, diags := Eval(parse(t, text), ctx); diags.HasErrors() == inProcess {
			t.Errorf("%s: got %v", text, diags)
		}
	}
	for _, name := range cheapFunctions {
		if !slices.Contains(functionNames(ctx), name) {
			t.Errorf("there is no function %s", name)
		}
	}
}

var (
	shortTime   = isolate.Limits{Time: 300 * time.Millisecond}
	smallMemory = isolate.Limits{Memory: 64 << 20}
)

const ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"

// nest puts text into itself, in place of its X, and inner into the last.
func nest(text string, times int, inner string) string {
	for range times {
		inner = strings.ReplaceAll(text, "X", inner)
	}
	return inner
}

func endlessLoop() string { return nest("[for a in "+ten+" : 1 if X == []]", 12, "[]") }

func TestRunawayExpressionsAreStopped(t *testing.T) {
	for _, c := range []struct {
		text   string
		limits isolate.Limits
		want   string
	}{
		{endlessLoop(), shortTime, "took longer than 300ms"},
		{"try(" + endlessLoop() + ", 1)", shortTime, "took longer than 300ms"},
		{`"${"1e-9999999" * 1}!"`, shortTime, "took longer than 300ms"},
		{`bcrypt("a", 31)`, shortTime, "took longer than 300ms"},
		{`format("%9999999999s", "")`, smallMemory, "more than 64 MiB of memory"},
		{`indent(9999999999, "a\nb")`, smallMemory, "more than 64 MiB of memory"},
		{`setproduct(range(1000), range(1000), range(1000))`, smallMemory, "more than 64 MiB of memory"},
		{`templatestring("$${indent(9999999999, a)}", { a = "\n" })`, smallMemory, "more than 64 MiB of memory"},
		{nest(`[for s in [X] : "${s}${s}${s}${s}"][0]`, 20, `"a"`), smallMemory, "more than 64 MiB of memory"},
		{nest(`[for l in [X] : [l, l]][0]`, 21, `1`), isolate.Limits{}, "too large"},
		{`[1e99999999]`, isolate.Limits{}, "too large"},
	} {
		restore := isolate.Lower(c.limits)
		v, diags := Eval(parse(t, c.text), testContext(stack.Scope{Phase: stack.Applying}))
		restore()
		if got := diags.Error(); v.IsKnown() || !strings.HasPrefix(got, "test.hcl:1: Expression was stopped") || !strings.Contains(got, c.want) {
			t.Errorf("%.80s: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestExpressionsShareABudget(t *testing.T) {
	ctx := testContext(stack.Scope{})
	for want, b := range map[string]*Budget{
		"more than 1 MiB of memory": {task: &expressions, maxTime: time.Hour, maxHeld: 1 << 20},
		"took longer than 1ns":      {task: &expressions, maxTime: time.Nanosecond, maxHeld: maxHeld},
	} {
		for range 3 {
			_, _ = b.Eval(parse(t, `format("%400000s", "")`), ctx)
		}
		if v, diags := b.Eval(parse(t, `1`), ctx); v.IsKnown() || !strings.Contains(diags.Error(), want) {
			t.Errorf("got %#v %v, want %q", v, diags, want)
		}
	}
}

func TestConstantsAreChecked(t *testing.T) {
	defer isolate.Lower(shortTime)()
	text := "a = [for x in var.list : upper(x)]\nblock {\n  b = [var.missing, " + endlessLoop() + "]\n}\n"
	file, _ := hclsyntax.ParseConfig([]byte(text), "a.tf", hcl.InitialPos)
	if got := CheckConstants(file).Error(); !strings.HasPrefix(got, "a.tf:3: Expression was stopped: It took longer") {
		t.Errorf("a file: got %q", got)
	}
	if got := CheckType(parse(t, "list(object({ a = optional(any, "+endlessLoop()+") }))")).Error(); !strings.Contains(got, "It took longer") {
		t.Errorf("a type: got %q", got)
	}
}

func TestConversions(t *testing.T) {
	many := func(n int, element cty.Value) cty.Value { return cty.TupleVal(slices.Repeat([]cty.Value{element}, n)) }
	padding := cty.StringVal(strings.Repeat("a", maxOperand)).Mark(stack.Sensitive)
	for _, c := range []struct {
		value    cty.Value
		ty, want string
	}{
		{many(2, cty.ObjectVal(map[string]cty.Value{"a": padding})), `list(object({ a = string, b = optional(object({ c = optional(number, 1) }), {}) }))`, ""},
		{many(2, cty.ObjectVal(map[string]cty.Value{"a": padding})), `list(object({ a = bool }))`, ""},
		{cty.StringVal("1e99999999"), `number`, "tens of thousands of digits"},
		{many(1000, cty.EmptyObjectVal), fmt.Sprintf(`list(object({ a = optional(string, "%100000s") }))`, ""), "more than 64 MiB"},
	} {
		ty, defaults, _ := typeexpr.TypeConstraintWithDefaults(parse(t, c.ty))
		got, err := Convert(c.value, ty, defaults)
		if c.want != "" {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%.80s: got %v, want %q", c.ty, err, c.want)
			}
			continue
		}
		want, wantErr := convertHere(c.value, ty, defaults)
		if fmt.Sprintf("%#v", pathOf(err)) != fmt.Sprintf("%#v", pathOf(wantErr)) || fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && !got.RawEquals(want) {
			t.Errorf("%s: got %v, want %v, or the values differ", c.ty, err, wantErr)
		}
	}
}

func pathOf(err error) cty.Path {
	located, _ := errors.AsType[cty.PathError](err)
	return located.Path
}
