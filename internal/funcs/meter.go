package funcs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Most expressions take microseconds, and starting a process would cost far more. So each is first tried in
// this process under a meter, which weighs every operand before HCL works on it, and gives up early.
const (
	maxOperand = 128 << 10
	maxWork    = 1 << 20
	nodeWeight = 4
)

type meter struct {
	work         int64
	hasFunctions bool
}

func (m *meter) gaveUp() bool { return m.work > maxWork }

func (m *meter) charge(operand cty.Value) {
	weight, ok := weighOperand(operand, maxOperand)
	if !ok {
		weight = maxWork + 1
	}
	m.work += weight
}

// watch returns e under the meter. Each evaluation of it costs price, and the weight of its value.
func (m *meter) watch(e hclsyntax.Expression, price int64) hclsyntax.Expression {
	return &metered{hclsyntax.ParenthesesExpr{Expression: e, SrcRange: e.Range()}, m, price}
}

// metered looks like parentheses to whoever walks the syntax, since only HCL's own types can be nodes.
type metered struct {
	hclsyntax.ParenthesesExpr
	meter *meter
	price int64
}

// Value is unknown once the meter has given up, which ends every loop and call around it.
func (e *metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	e.meter.work += e.price
	if e.meter.gaveUp() {
		return cty.DynamicVal, nil
	}
	v, diags := e.Expression.Value(ctx)
	e.meter.charge(v)
	e.meter.work += diagnosticWeight * int64(len(diags))
	if e.meter.gaveUp() {
		return cty.DynamicVal, nil
	}
	return v, diags
}

const diagnosticWeight = 256

// cheapFunctions take little time and memory whatever their arguments are, so long as those are light.
// A function that is missing here still works: it costs a process.
var cheapFunctions = strings.Fields(`
	abs ceil floor max min signum sum
	chomp lower upper title trimprefix trimsuffix trimspace substr split startswith endswith strcontains basename dirname
	alltrue anytrue coalesce coalescelist compact concat contains element flatten index keys length lookup merge one
	range reverse slice sort values zipmap
	base64decode base64encode jsonencode urlencode md5 sha1 sha256 sha512
	cidrhost cidrnetmask cidrsubnet plantimestamp timestamp uuid
	tobool tonumber tostring tolist tomap toset can try sensitive nonsensitive issensitive ephemeralasnull`)

// multiplyingArguments are those that set how much a function's result can outgrow the other arguments.
// The call is cheap if they are written out and harmless.
var multiplyingArguments = map[string][]int{"format": {0}, "join": {0}, "replace": {1, 2}}

// multiplies matches text that is long, holds a large width, or is a regular expression to replace.
var multiplies = regexp.MustCompile(`(?s)^.{65}|[0-9]{3}|^/.*/$`)

func isCheap(call node, literals []cty.Value) bool {
	name := call.Names[0]
	places, ok := multiplyingArguments[name]
	if !ok {
		return slices.Contains(cheapFunctions, name)
	}
	for _, i := range places {
		if i >= len(call.Parts) {
			return false
		}
		text, written := writtenText(call.Parts[i], literals)
		if !written || multiplies.MatchString(text) {
			return false
		}
	}
	return true
}

// writtenText returns the text of a quoted string that has no template in it.
func writtenText(n node, literals []cty.Value) (string, bool) {
	if n.Kind != templateNode || len(n.Parts) != 1 || n.Parts[0].Kind != literalNode {
		return "", false
	}
	v := literals[n.Parts[0].Number]
	if v.Type() != cty.String || v.IsMarked() || !v.IsKnown() || v.IsNull() {
		return "", false
	}
	return v.AsString(), true
}

// isWrittenOut reports whether evaluating an expression takes no more than reading it, whatever its size.
// Without a context, a reference or a call is such an expression, since it fails at once.
func isWrittenOut(expr hcl.Expression, noContext bool) bool {
	all := func(exprs ...hclsyntax.Expression) bool {
		return !slices.ContainsFunc(exprs, func(e hclsyntax.Expression) bool { return !isWrittenOut(e, noContext) })
	}
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if e.Val.Type() != cty.Number {
			return true
		}
		_, light := weigh(e.Val, 2*valueWeight)
		return light
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.FunctionCallExpr:
		return noContext
	case *hclsyntax.UnaryOpExpr:
		number, ok := e.Val.(*hclsyntax.LiteralValueExpr)
		return ok && number.Val.Type() == cty.Number && all(number)
	case *hclsyntax.TemplateExpr:
		return all(e.Parts...)
	case *hclsyntax.TupleConsExpr:
		return all(e.Exprs...)
	case *hclsyntax.ObjectConsExpr:
		return !slices.ContainsFunc(e.Items, func(item hclsyntax.ObjectConsItem) bool { return !all(item.KeyExpr, item.ValueExpr) })
	case *hclsyntax.ObjectConsKeyExpr:
		return !e.ForceNonLiteral && hcl.ExprAsKeyword(e.Wrapped) != "" || all(e.Wrapped)
	case hclsyntax.Expression:
		return false
	case jsonExpression:
		return false
	}
	return true // hcl.StaticExpr
}
