package funcs

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/isolate"
)

// constants is the task for CheckConstants, and shares its processes with expressions. Its limits are lower, because an
// expression that passes the check may later be evaluated with no limit.
var constants = task{Name: expressions.Name, Limits: isolate.Limits{Time: 10 * time.Second, Memory: 256 << 20}, Do: evalInChild}

// CheckConstants evaluates each argument of a file with no context, and returns an error only if one exceeds a limit.
//
// A loop over literals needs neither variables nor functions, and can still run for hours. Once a file has passed this
// check, it is safe for any reader, and for HCL's own decoders, to call Value(nil) on its expressions.
func CheckConstants(file *hcl.File) diag.List {
	b := &Budget{task: &constants, maxTime: constants.Limits.Time, maxHeld: 16<<20 + 32*int64(len(file.Bytes))}
	if body, ok := file.Body.(*hclsyntax.Body); ok { // JSON has no loops without a context
		b.checkBody(body)
	}
	return b.stopped
}

func (b *Budget) checkBody(body *hclsyntax.Body) {
	var computed []hcl.Expression
	for _, attr := range body.Attributes {
		if !isLiteral(attr.Expr, true) {
			computed = append(computed, attr.Expr)
		}
	}
	slices.SortFunc(computed, func(x, y hcl.Expression) int { return x.Range().Start.Byte - y.Range().Start.Byte })
	for _, expr := range computed {
		_, _ = b.Eval(expr, nil) // only a limit matters here, and the budget keeps that
	}
	for _, block := range body.Blocks {
		b.checkBody(block.Body)
	}
}

// CheckType is CheckConstants for the defaults of a type's optional attributes, which reading the type evaluates.
// They must also be small, since HCL converts them too.
func CheckType(expr hcl.Expression) diag.List {
	b := &Budget{task: &constants, maxTime: constants.Limits.Time, maxHeld: 2 << 20}
	for _, fallback := range typeDefaults(expr) {
		v, _ := b.Eval(fallback, nil)
		b.Keep(v, diag.PosOf(fallback.Range()))
	}
	return b.stopped
}

func typeDefaults(expr hcl.Expression) []hcl.Expression {
	var inner, defaults []hcl.Expression
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
	case *hclsyntax.TupleConsExpr:
		inner = e.ExprList()
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			inner = append(inner, item.ValueExpr)
		}
	default:
		call, _ := hcl.ExprCall(expr)
		if call != nil && len(call.Arguments) > 0 {
			inner, defaults = call.Arguments[:1], slices.Clone(call.Arguments[1:])
		}
	}
	for _, e := range inner {
		defaults = append(defaults, typeDefaults(e)...)
	}
	return defaults
}
