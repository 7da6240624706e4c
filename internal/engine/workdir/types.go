package workdir

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

const typedLocal = "terrace_typed_"

// keepType makes a variable whose type contains "any" hold a value exactly as a calling module would pass it. It
// returns the value to write to the variable file. That file can hold only tuples, objects and untyped nulls, and
// for_each refuses a tuple.
func (g *generator) keepType(name string, marked cty.Value, origin diag.Pos) cty.Value {
	variable := g.Unit.Module.Variables[name]
	given, _ := marked.UnmarkDeep()
	if variable.Type == cty.NilType || !variable.Type.HasDynamicTypes() || survivesJSON(given) || given.IsNull() && variable.NotNull {
		return given
	}
	want, err := module.Convert(variable, given)
	if err != nil { // the engine reports it
		return given
	}
	if got, err := module.Convert(variable, throughJSON(given)); err == nil && got.Type().Equals(want.Type()) {
		return given
	}
	if constraint, ok := constraintFor(want); ok {
		unusedDefault := ""
		if !variable.Required { // it need not fit the new type
			unusedDefault = "  default  = null\n  nullable = true\n"
		}
		g.marks.linef(variable.Pos, "variable %s {\n  type = %s\n%s}", quote(name), constraint, unusedDefault)
		return want
	}
	// No type can be written, as for an object whose keys are not names, so the module reads a local value instead.
	typed := &carrier{name: typedLocal + name, sensitive: variable.Sensitive || hasMark(marked, stack.Sensitive), ephemeral: variable.Ephemeral}
	g.additions.linef(origin, "locals {\n  %s = %s\n}", typed.name, typed.expression(want))
	g.declare(typed, origin)
	// A validation rule must still mention its own variable.
	g.retyped["var."+name] = fmt.Sprintf("[local.%s, var.%s][0]", typed.name, name)
	return want
}

// retype returns the edits for keepType's local values. Before version 1.9, a validation rule can read no local value.
func (g *generator) retype(f *config) []edit {
	edits := f.swap(g.retyped)
	have, err := version.NewVersion(g.EngineVersion)
	if err != nil || have.Core().GreaterThanOrEqual(version.Must(version.NewVersion("1.9"))) {
		return edits
	}
	return slices.DeleteFunc(edits, func(e edit) bool {
		return slices.ContainsFunc(f.blocksOf("variable"), func(b block) bool { return b.holds(e.span) })
	})
}

// constraintFor returns HCL for a type constraint that turns a value's JSON back into the value.
func constraintFor(v cty.Value) (string, bool) {
	constraint := typeExpression(v.Type(), []cty.Value{v})
	expr, diags := hclsyntax.ParseExpression([]byte(constraint), "", hcl.InitialPos)
	if diags.HasErrors() {
		return "", false
	}
	ty, diags := typeexpr.TypeConstraint(expr)
	if diags.HasErrors() {
		return "", false
	}
	back, err := funcs.Convert(throughJSON(v), ty, nil)
	return constraint, err == nil && back.Type().Equals(v.Type())
}

// typeExpression returns HCL for the type that some values share, with "any" for an object or tuple that JSON keeps as it is.
func typeExpression(ty cty.Type, values []cty.Value) string {
	parts := func(pick func(cty.Value) []cty.Value) (all []cty.Value) {
		for _, v := range values {
			if !v.IsNull() {
				all = append(all, pick(v)...)
			}
		}
		return all
	}
	var members []string
	switch {
	case ty.IsCollectionType():
		return collectionKind(ty) + "(" + typeExpression(ty.ElementType(), parts(cty.Value.AsValueSlice)) + ")"
	case !ty.IsObjectType() && !ty.IsTupleType():
		return typeexpr.TypeString(ty)
	case len(values) > 0 && allSurviveJSON(values):
		return "any"
	case ty.IsTupleType():
		for i, element := range ty.TupleElementTypes() {
			members = append(members, typeExpression(element, parts(func(v cty.Value) []cty.Value { return v.AsValueSlice()[i : i+1] })))
		}
		return "tuple([" + strings.Join(members, ", ") + "])"
	}
	for _, name := range slices.Sorted(maps.Keys(ty.AttributeTypes())) {
		key := name
		if !hclsyntax.ValidIdentifier(name) {
			key = `""` // which is no valid constraint, and keeps the name out of the text
		}
		members = append(members, key+" = "+typeExpression(ty.AttributeType(name), parts(func(v cty.Value) []cty.Value { return []cty.Value{v.GetAttr(name)} })))
	}
	return "object({" + strings.Join(members, ", ") + "})"
}

func collectionKind(ty cty.Type) string {
	switch {
	case ty.IsListType():
		return "list"
	case ty.IsSetType():
		return "set"
	}
	return "map"
}

// survivesJSON reports whether an unmarked value is known, and has the type that the engine gives to its JSON.
func survivesJSON(v cty.Value) bool {
	ty := v.Type()
	switch {
	case !v.IsKnown() || ty.IsCollectionType():
		return false
	case v.IsNull():
		return ty == cty.DynamicPseudoType
	case ty.IsPrimitiveType():
		return true
	}
	return allSurviveJSON(v.AsValueSlice())
}

func allSurviveJSON(values []cty.Value) bool {
	return !slices.ContainsFunc(values, func(v cty.Value) bool { return !survivesJSON(v) })
}

// throughJSON returns a known value as the engine reads it from JSON.
func throughJSON(v cty.Value) cty.Value {
	ty := v.Type()
	switch {
	case v.IsNull():
		return cty.NullVal(cty.DynamicPseudoType)
	case ty.IsPrimitiveType():
		return v
	case ty.IsObjectType() || ty.IsMapType():
		fields := v.AsValueMap()
		for name, field := range fields {
			fields[name] = throughJSON(field)
		}
		return cty.ObjectVal(fields)
	}
	items := v.AsValueSlice()
	for i, item := range items {
		items[i] = throughJSON(item)
	}
	return cty.TupleVal(items)
}

// sampleOf returns HCL for some value of a type, from which a conditional can take that type.
func sampleOf(ty cty.Type) string {
	var members []string
	switch {
	case ty == cty.DynamicPseudoType:
		return "null"
	case ty.IsPrimitiveType():
		return "to" + ty.FriendlyName() + "(null)"
	case ty.IsMapType():
		return "tomap({k = " + sampleOf(ty.ElementType()) + "})"
	case ty.IsCollectionType():
		return "to" + collectionKind(ty) + "([" + sampleOf(ty.ElementType()) + "])"
	case ty.IsTupleType():
		for _, element := range ty.TupleElementTypes() {
			members = append(members, sampleOf(element))
		}
		return "[" + strings.Join(members, ", ") + "]"
	}
	for _, name := range slices.Sorted(maps.Keys(ty.AttributeTypes())) {
		members = append(members, quote(name)+" = "+sampleOf(ty.AttributeType(name)))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// emptyOf returns HCL for the empty collection of a type.
func emptyOf(ty cty.Type) string {
	if ty.IsMapType() {
		return fmt.Sprintf("tomap(true ? {} : %s)", sampleOf(ty))
	}
	return fmt.Sprintf("to%s(true ? [] : %s)", collectionKind(ty), sampleOf(cty.List(ty.ElementType())))
}

// hideEphemeralOutputs lets a component's module run as a root module, which may have no ephemeral output.
// Nothing reads them. The override keeps their preconditions.
func (g *generator) hideEphemeralOutputs() {
	for _, name := range slices.Sorted(maps.Keys(g.Unit.Module.Outputs)) {
		if o := g.Unit.Module.Outputs[name]; g.Unit.Component && o.Ephemeral && g.declares("output", name) {
			g.setup.linef(o.Pos, "output %s {\n  value     = null\n  ephemeral = false\n}", quote(name))
		}
	}
}
