package workdir

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/stack"
)

// A preview replaces a tfe_outputs in the same way as a terraform_remote_state; see previewstate.go.

// addOutputsModule writes the module that stands for one tfe_outputs. Each instance gets the first of the planned states
// whose conditions it meets, and otherwise asks the provider.
func (l *layout) addOutputsModule(dir string, states []stack.PlannedState) error {
	var (
		code            text
		fits, all, open []string
	)
	for i, s := range states {
		values, nonsensitive, err := l.addPlannedOutputs(dir, fmt.Sprint("planned_", i), s.Outputs)
		if err != nil {
			return err
		}
		fits, all, open = append(fits, l.addConditions(dir, fmt.Sprint("conditions_", i), s)), append(all, values), append(open, nonsensitive)
	}
	chosen := func(planned []string, attribute string) string {
		return fmt.Sprintf("[%s, one(data.tfe_outputs.real[*].%s)][local.choice]", strings.Join(planned, ", "), attribute)
	}
	at := states[0].Pos
	code.linef(at, "terraform {\nrequired_providers {\ntfe = { source = %s }\n}\n}", quote(states[0].Provider))
	code.linef(at, "variable \"organization\" { default = null }\nvariable \"workspace\" {}")
	code.linef(at, "locals { choice = index([%s, true], true) }", strings.Join(fits, ", "))
	code.linef(at, "data \"tfe_outputs\" \"real\" {\ncount = local.choice == %d ? 1 : 0\norganization = var.organization\nworkspace = var.workspace\n}", len(states))
	code.linef(at, "locals { organization = coalesce(var.organization, one(data.tfe_outputs.real[*].organization), tostring(%s)) }", unknown)
	code.linef(at, "output \"organization\" { value = local.organization }\noutput \"workspace\" { value = var.workspace }")
	code.linef(at, `output "id" { value = "${local.organization}-${var.workspace}" }`)
	code.linef(at, "output \"values\" {\nvalue = %s\nsensitive = true\n}", chosen(all, "values"))
	code.linef(at, "output \"nonsensitive_values\" { value = %s }", chosen(open, "nonsensitive_values"))
	l.emit(path.Join(dir, "main.tf"), &code, item{})
	return nil
}

// addPlannedOutputs returns expressions for all of a planned state's outputs, and for those that are not sensitive.
func (l *layout) addPlannedOutputs(dir, name string, outputs cty.Value) (all, nonsensitive string, _ error) {
	if !outputs.IsKnown() {
		return unknown, unknown, nil
	}
	parts := &carrier{from: readJSON(name), sensitive: true}
	var members, open []string
	byName := outputs.AsValueMap()
	for _, output := range slices.Sorted(maps.Keys(byName)) {
		plain, _ := byName[output].UnmarkDeep()
		if plain.IsNull() { // a state has no null output
			continue
		}
		member := quote(output) + " = " + parts.expression(asProviderReads(plain))
		members = append(members, member)
		if !hasMark(byName[output], stack.Sensitive) {
			open = append(open, member)
		}
	}
	carried, err := ctyjson.SimpleJSONValue{Value: cty.TupleVal(parts.parts)}.MarshalJSON()
	l.putPrivate(path.Join(dir, name+".json"), carried)
	return "{" + strings.Join(members, ", ") + "}", "{" + strings.Join(open, ", ") + "}", err
}

// asProviderReads gives a value the type that the tfe provider infers from its JSON: a map is an object, a null is a
// string, and any sequence is a list if its members have one type, and otherwise a tuple.
func asProviderReads(v cty.Value) cty.Value {
	ty := v.Type()
	switch {
	case v.IsNull():
		return cty.NullVal(cty.String)
	case ty.IsPrimitiveType():
		return v
	case !v.IsKnown(), ty.IsSetType() && !v.IsWhollyKnown():
		return cty.DynamicVal
	case ty.IsObjectType() || ty.IsMapType():
		members := v.AsValueMap()
		for name, member := range members {
			members[name] = asProviderReads(member)
		}
		return cty.ObjectVal(members)
	case v.LengthInt() == 0:
		return cty.ListValEmpty(cty.DynamicPseudoType)
	}
	members := v.AsValueSlice()
	for i, member := range members {
		members[i] = asProviderReads(member)
	}
	if slices.ContainsFunc(members, func(m cty.Value) bool { return m.Type().HasDynamicTypes() || !m.Type().Equals(members[0].Type()) }) {
		return cty.TupleVal(members)
	}
	return cty.ListVal(members)
}
