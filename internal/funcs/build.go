package funcs

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// builder turns nodes back into expressions.
type builder struct {
	literals []cty.Value
	meter    *meter                    // nil in an evaluator's process
	item     *hclsyntax.AnonSymbolExpr // of the splat that is being built
	size     int64                     // of all that has been built
}

// operand builds an expression whose value HCL will compute with, and so must be metered. A value that is only passed
// along or indexed need not be.
func (b *builder) operand(n node) hclsyntax.Expression {
	before := b.size
	e := b.expr(n)
	if b.meter == nil || e == nil {
		return e
	}
	return b.meter.watch(e, b.size-before)
}

func (b *builder) operands(nodes []node) []hclsyntax.Expression {
	exprs := make([]hclsyntax.Expression, len(nodes))
	for i, n := range nodes {
		exprs[i] = b.operand(n)
	}
	return exprs
}

func (b *builder) expr(n node) hclsyntax.Expression {
	if n.Kind == absentNode {
		return nil
	}
	b.size += nodeWeight
	at, parts := n.Ranges[0], n.Parts
	switch n.Kind {
	case literalNode:
		return &hclsyntax.LiteralValueExpr{Val: b.literals[n.Number], SrcRange: at}
	case parenthesesNode:
		return &hclsyntax.ParenthesesExpr{Expression: b.expr(parts[0]), SrcRange: at}
	case referenceNode:
		return &hclsyntax.ScopeTraversalExpr{Traversal: b.steps(parts), SrcRange: at}
	case stepsNode:
		return &hclsyntax.RelativeTraversalExpr{Source: b.expr(parts[0]), Traversal: b.steps(parts[1:]), SrcRange: at}
	case indexNode:
		return &hclsyntax.IndexExpr{Collection: b.expr(parts[0]), Key: b.operand(parts[1]), SrcRange: at, OpenRange: n.Ranges[1], BracketRange: n.Ranges[2]}
	case tupleNode:
		tuple := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: n.Ranges[1]}
		for _, part := range parts {
			tuple.Exprs = append(tuple.Exprs, b.expr(part))
		}
		return tuple
	case objectNode:
		return b.object(n)
	case jsonObjectNode:
		return jsonObject{b.object(n)}
	case keyNode:
		return &hclsyntax.ObjectConsKeyExpr{Wrapped: b.expr(parts[0]), ForceNonLiteral: n.Flag}
	case callNode:
		return b.call(n)
	case conditionalNode:
		return &hclsyntax.ConditionalExpr{Condition: b.operand(parts[0]), TrueResult: b.operand(parts[1]), FalseResult: b.operand(parts[2]), SrcRange: at}
	case operatorNode:
		if len(parts) == 1 {
			return &hclsyntax.UnaryOpExpr{Op: operators[n.Number], Val: b.operand(parts[0]), SrcRange: at, SymbolRange: n.Ranges[1]}
		}
		return &hclsyntax.BinaryOpExpr{LHS: b.operand(parts[0]), Op: operators[n.Number], RHS: b.operand(parts[1]), SrcRange: at}
	case forNode:
		return &hclsyntax.ForExpr{
			KeyVar: n.Names[0], ValVar: n.Names[1], Group: n.Flag, SrcRange: at, OpenRange: n.Ranges[1], CloseRange: n.Ranges[2],
			CollExpr: b.operand(parts[0]), KeyExpr: b.operand(parts[1]), ValExpr: b.operand(parts[2]), CondExpr: b.operand(parts[3]),
		}
	case splatNode:
		return b.splat(n)
	case splatItemNode:
		return b.item
	case templateNode:
		return &hclsyntax.TemplateExpr{Parts: b.operands(parts), SrcRange: at}
	case templateJoinNode:
		return &hclsyntax.TemplateJoinExpr{Tuple: b.operand(parts[0])}
	case templateWrapNode:
		return &hclsyntax.TemplateWrapExpr{Wrapped: b.expr(parts[0]), SrcRange: at}
	default:
		panic("funcs: a step stands in place of an expression")
	}
}

func (b *builder) steps(nodes []node) hcl.Traversal {
	steps := make(hcl.Traversal, len(nodes))
	b.size += nodeWeight * int64(len(nodes))
	for i, n := range nodes {
		switch n.Kind {
		case rootStep:
			steps[i] = hcl.TraverseRoot{Name: n.Names[0], SrcRange: n.Ranges[0]}
		case attributeStep:
			steps[i] = hcl.TraverseAttr{Name: n.Names[0], SrcRange: n.Ranges[0]}
		default:
			steps[i] = hcl.TraverseIndex{Key: b.literals[n.Number], SrcRange: n.Ranges[0]}
			if b.meter != nil {
				b.meter.charge(b.literals[n.Number])
			}
		}
	}
	return steps
}

func (b *builder) object(n node) *hclsyntax.ObjectConsExpr {
	object := &hclsyntax.ObjectConsExpr{SrcRange: n.Ranges[0], OpenRange: n.Ranges[1]}
	for i := 0; i < len(n.Parts); i += 2 {
		object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: b.operand(n.Parts[i]), ValueExpr: b.expr(n.Parts[i+1])})
	}
	return object
}

func (b *builder) call(n node) hclsyntax.Expression {
	call := &hclsyntax.FunctionCallExpr{
		Name: n.Names[0], Args: b.operands(n.Parts), ExpandFinal: n.Flag,
		NameRange: n.Ranges[1], OpenParenRange: n.Ranges[2], CloseParenRange: n.Ranges[3],
	}
	if b.meter != nil && b.meter.hasFunctions && !isCheap(n, b.literals) {
		return b.meter.watch(call, maxWork+1)
	}
	return call
}

func (b *builder) splat(n node) hclsyntax.Expression {
	splat := &hclsyntax.SplatExpr{
		Source: b.operand(n.Parts[0]), Item: &hclsyntax.AnonSymbolExpr{SrcRange: n.Ranges[2]},
		SrcRange: n.Ranges[0], MarkerRange: n.Ranges[1],
	}
	outer := b.item
	b.item = splat.Item
	splat.Each = b.operand(n.Parts[1])
	b.item = outer
	return splat
}

// jsonObject refuses a repeated key, as JSON syntax does. In native syntax the last one wins.
type jsonObject struct{ *hclsyntax.ObjectConsExpr }

func (o jsonObject) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := o.ObjectConsExpr.Value(ctx)
	if ty := v.Type(); ty.IsObjectType() && len(ty.AttributeTypes()) < len(o.Items) {
		diags = append(diags, &hcl.Diagnostic{
			Severity: hcl.DiagError, Summary: "Duplicate object attribute", Detail: "Two keys of this object are the same. Remove one.", Subject: &o.SrcRange,
		})
	}
	return v, diags
}
