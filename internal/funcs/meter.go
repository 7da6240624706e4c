package funcs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Most expressions take microseconds, and starting a process would cost far more. So each is first tried in this
// process under a meter. The meter adds up the weight of every operand before HCL works on it, and gives up when the
// total passes maxWork. The expression then goes to a child process.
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

// watch wraps an expression in the meter. Each evaluation of it costs price plus the weight of its value.
func (m *meter) watch(e hclsyntax.Expression, price int64) hclsyntax.Expression {
	return &metered{hclsyntax.ParenthesesExpr{Expression: e, SrcRange: e.Range()}, m, price}
}

// metered is an expression under a meter. It embeds ParenthesesExpr because only HCL's own types can be syntax nodes.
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

// cheapFunctions take little time and memory for any small arguments, so they may run in this process. Any other
// function runs in a child process.
var cheapFunctions = strings.Fields(`
	abs ceil floor max min signum sum
	chomp lower upper title trimprefix trimsuffix trimspace substr split startswith endswith strcontains basename dirname
	alltrue anytrue coalesce coalescelist compact concat contains element flatten index keys length lookup merge one
	range reverse slice sort values zipmap
	base64decode base64encode jsonencode urlencode md5 sha1 sha256 sha512
	cidrhost cidrnetmask cidrsubnet plantimestamp timestamp uuid
	tobool tonumber tostring tolist tomap toset can try sensitive nonsensitive issensitive ephemeralasnull`)

// multiplyingArguments lists, by function, the arguments that can make the result much larger than the input, such as
// the separator of join. The call is cheap if those are literal strings that do not match multiplies.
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
		text, written := literalText(call.Parts[i], literals)
		if !written || multiplies.MatchString(text) {
			return false
		}
	}
	return true
}

// literalText returns the text of a quoted string that has no template in it.
func literalText(n node, literals []cty.Value) (string, bool) {
	if n.Kind != templateNode || len(n.Parts) != 1 || n.Parts[0].Kind != literalNode {
		return "", false
	}
	v := literals[n.Parts[0].Number]
	if v.Type() != cty.String || v.IsMarked() || !v.IsKnown() || v.IsNull() {
		return "", false
	}
	return v.AsString(), true
}

// isLiteral reports whether an expression is made only of literals, so that evaluating it costs no more than parsing
// it. With no context, references and calls count too, because they fail at once.
func isLiteral(expr hcl.Expression, noContext bool) bool {
	all := func(exprs ...hclsyntax.Expression) bool {
		return !slices.ContainsFunc(exprs, func(e hclsyntax.Expression) bool { return !isLiteral(e, noContext) })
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
