package module

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
)

// Variable reads the arguments of a variable block. A default that only the engine can evaluate is unknown.
func Variable(args hcl.Attributes, pos diag.Pos) (stack.Variable, diag.List) {
	v := stack.Variable{
		Type: cty.DynamicPseudoType, Default: cty.NullVal(cty.DynamicPseudoType), Required: true,
		Sensitive: flag(args["sensitive"]), Ephemeral: flag(args["ephemeral"]), Pos: pos,
	}
	v.NotNull = args["nullable"] != nil && !flag(args["nullable"])
	var diags diag.List
	if attr := args["type"]; attr != nil {
		v.Typed = true
		v.Type, v.Defaults, diags = variableType(attr.Expr)
	}
	if attr := args["default"]; attr != nil {
		v.Required = false
		v.Default, _ = funcs.Eval(attr.Expr, nil)
		if converted, err := Convert(v, v.Default); err == nil {
			v.Default = converted
		}
	}
	return v, diags
}

// Convert returns a value as the module sees it: optional attributes filled in, and of the variable's type.
func Convert(v stack.Variable, value cty.Value) (cty.Value, error) {
	return funcs.Convert(value, v.Type, v.Defaults)
}

func variableType(expr hcl.Expression) (cty.Type, *typeexpr.Defaults, diag.List) {
	keyword := hcl.ExprAsKeyword(expr)
	if _, quoted := expr.(*hclsyntax.TemplateExpr); quoted {
		keyword = literal(expr)
	}
	switch keyword { // the forms from before element types
	case "string":
		return cty.String, nil, nil
	case "list":
		return cty.List(cty.DynamicPseudoType), nil, nil
	case "map":
		return cty.Map(cty.DynamicPseudoType), nil, nil
	}
	if stopped := funcs.CheckType(expr); stopped != nil {
		return cty.DynamicPseudoType, nil, stopped
	}
	t, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
	if diags.HasErrors() {
		return cty.DynamicPseudoType, nil, diag.FromHCL(diags)
	}
	return t, defaults, nil
}
