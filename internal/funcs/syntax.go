package funcs

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// node is an expression as plain data, which can be sent to a child process. Sending source text would not work: some
// expressions are merged from several files, and HCL does not keep their text.
type node struct {
	Kind   nodeKind
	Names  []string
	Number int // of a literal or an operator
	Flag   bool
	Ranges []hcl.Range // the first is that of the whole expression
	Parts  []node
}

type nodeKind uint8

const (
	absentNode nodeKind = iota
	literalNode
	parenthesesNode
	referenceNode
	stepsNode
	rootStep
	attributeStep
	keyStep
	indexNode
	tupleNode
	objectNode
	jsonObjectNode
	keyNode
	callNode
	conditionalNode
	operatorNode
	forNode
	splatNode
	splatItemNode
	templateNode
	templateJoinNode
	templateWrapNode
)

var operators = []*hclsyntax.Operation{
	hclsyntax.OpLogicalOr, hclsyntax.OpLogicalAnd, hclsyntax.OpLogicalNot, hclsyntax.OpEqual, hclsyntax.OpNotEqual,
	hclsyntax.OpGreaterThan, hclsyntax.OpGreaterThanOrEqual, hclsyntax.OpLessThan, hclsyntax.OpLessThanOrEqual,
	hclsyntax.OpAdd, hclsyntax.OpSubtract, hclsyntax.OpMultiply, hclsyntax.OpDivide, hclsyntax.OpModulo, hclsyntax.OpNegate,
}

// copier turns expressions into nodes.
type copier struct {
	literals []cty.Value
	errs     hcl.Diagnostics // in the templates of JSON strings, which are parsed only now
}

func (c *copier) literal(kind nodeKind, v cty.Value, at hcl.Range) node {
	c.literals = append(c.literals, v)
	return node{Kind: kind, Number: len(c.literals) - 1, Ranges: []hcl.Range{at}}
}

func (c *copier) nodes(exprs ...hclsyntax.Expression) []node {
	nodes := make([]node, len(exprs))
	for i, e := range exprs {
		if e != nil {
			nodes[i] = c.node(e)
		}
	}
	return nodes
}

func (c *copier) node(expr hcl.Expression) node {
	n := node{Ranges: []hcl.Range{expr.Range()}}
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return c.literal(literalNode, e.Val, e.SrcRange)
	case *hclsyntax.ParenthesesExpr:
		n.Kind, n.Parts = parenthesesNode, c.nodes(e.Expression)
	case *hclsyntax.ScopeTraversalExpr:
		n.Kind, n.Parts = referenceNode, c.steps(e.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		n.Kind, n.Parts = stepsNode, append(c.nodes(e.Source), c.steps(e.Traversal)...)
	case *hclsyntax.IndexExpr:
		n.Kind, n.Parts = indexNode, c.nodes(e.Collection, e.Key)
		n.Ranges = append(n.Ranges, e.OpenRange, e.BracketRange)
	case *hclsyntax.TupleConsExpr:
		n.Kind, n.Parts = tupleNode, c.nodes(e.Exprs...)
		n.Ranges = append(n.Ranges, e.OpenRange)
	case *hclsyntax.ObjectConsExpr:
		n.Kind = objectNode
		n.Ranges = append(n.Ranges, e.OpenRange)
		for _, item := range e.Items {
			n.Parts = append(n.Parts, c.node(item.KeyExpr), c.node(item.ValueExpr))
		}
	case *hclsyntax.ObjectConsKeyExpr:
		n.Kind, n.Flag, n.Parts = keyNode, e.ForceNonLiteral, c.nodes(e.Wrapped)
	case *hclsyntax.FunctionCallExpr:
		n.Kind, n.Names, n.Flag, n.Parts = callNode, []string{e.Name}, e.ExpandFinal, c.nodes(e.Args...)
		n.Ranges = append(n.Ranges, e.NameRange, e.OpenParenRange, e.CloseParenRange)
	case *hclsyntax.ConditionalExpr:
		n.Kind, n.Parts = conditionalNode, c.nodes(e.Condition, e.TrueResult, e.FalseResult)
	case *hclsyntax.BinaryOpExpr:
		n.Kind, n.Number, n.Parts = operatorNode, slices.Index(operators, e.Op), c.nodes(e.LHS, e.RHS)
	case *hclsyntax.UnaryOpExpr:
		n.Kind, n.Number, n.Parts = operatorNode, slices.Index(operators, e.Op), c.nodes(e.Val)
		n.Ranges = append(n.Ranges, e.SymbolRange)
	case *hclsyntax.ForExpr:
		n.Kind, n.Names, n.Flag = forNode, []string{e.KeyVar, e.ValVar}, e.Group
		n.Parts = c.nodes(e.CollExpr, e.KeyExpr, e.ValExpr, e.CondExpr)
		n.Ranges = append(n.Ranges, e.OpenRange, e.CloseRange)
	case *hclsyntax.SplatExpr:
		n.Kind, n.Parts = splatNode, c.nodes(e.Source, e.Each)
		n.Ranges = append(n.Ranges, e.MarkerRange, e.Item.SrcRange)
	case *hclsyntax.AnonSymbolExpr:
		n.Kind = splatItemNode
	case *hclsyntax.TemplateExpr:
		n.Kind, n.Parts = templateNode, c.nodes(e.Parts...)
	case *hclsyntax.TemplateJoinExpr:
		n.Kind, n.Parts = templateJoinNode, c.nodes(e.Tuple)
	case *hclsyntax.TemplateWrapExpr:
		n.Kind, n.Parts = templateWrapNode, c.nodes(e.Wrapped)
	case *hclsyntax.ExprSyntaxError:
		c.errs = append(c.errs, e.ParseDiags...)
		return c.literal(literalNode, cty.DynamicVal, e.SrcRange)
	case jsonExpression:
		return c.json(e)
	default:
		panic(fmt.Sprintf("funcs: cannot copy a %T", expr))
	}
	return n
}

func (c *copier) steps(traversal hcl.Traversal) []node {
	steps := make([]node, len(traversal))
	for i, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			steps[i] = node{Kind: rootStep, Names: []string{step.Name}, Ranges: []hcl.Range{step.SrcRange}}
		case hcl.TraverseAttr:
			steps[i] = node{Kind: attributeStep, Names: []string{step.Name}, Ranges: []hcl.Range{step.SrcRange}}
		case hcl.TraverseIndex:
			steps[i] = c.literal(keyStep, step.Key, step.SrcRange)
		default:
			panic(fmt.Sprintf("funcs: cannot copy a %T", step))
		}
	}
	return steps
}

// jsonExpression is an expression of a JSON file. No expression in native syntax has both methods.
type jsonExpression interface {
	hcl.Expression
	ExprList() []hcl.Expression
	ExprMap() []hcl.KeyValuePair
}

// json copies a JSON expression with the meaning that it has when there is a context: each string is a template.
func (c *copier) json(e jsonExpression) node {
	at := e.Range()
	n := node{Ranges: []hcl.Range{at, e.StartRange()}}
	if items := e.ExprList(); items != nil {
		n.Kind = tupleNode
		for _, item := range items {
			n.Parts = append(n.Parts, c.node(item))
		}
		return n
	}
	if pairs := e.ExprMap(); pairs != nil {
		n.Kind = jsonObjectNode
		for _, pair := range pairs {
			n.Parts = append(n.Parts, c.node(pair.Key), c.node(pair.Value))
		}
		return n
	}
	v, _ := e.Value(nil) // without a context, this only reads
	if v.Type() != cty.String {
		return c.literal(literalNode, v, at)
	}
	afterQuote := hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + 1, Byte: at.Start.Byte + 1}
	template, errs := hclsyntax.ParseTemplate([]byte(v.AsString()), at.Filename, afterQuote)
	if errs.HasErrors() {
		c.errs = append(c.errs, errs...)
		return c.literal(literalNode, cty.DynamicVal, at)
	}
	return c.node(template)
}
