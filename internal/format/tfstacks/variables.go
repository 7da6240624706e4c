package tfstacks

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// variable returns a variable's value: converted, marked and validated. Its origin is zero if it has no value.
func (in *instance) variable(name string) stack.Input {
	if input, ok := in.variables[name]; ok {
		return input
	}
	v := in.config.variables[name]
	unknown := cty.UnknownVal(v.Type.WithoutOptionalAttributesDeep())
	var input stack.Input
	switch {
	case in.parent != nil:
		input = in.passedIn(name, v)
	case in.deployment != nil:
		input = in.supplied(name, v)
	}
	switch {
	case input.Origin.Kind != "":
		input.Value = in.convertTo(v.Variable, input.Value, in.errorPos(input.Origin), func() string { return "variable " + name })
	case in.parent == nil && in.deployment == nil:
		input.Value = unknown
	case v.Required:
		in.reportUnset(name, v)
		input.Value = unknown
	default:
		input = stack.Input{Value: v.Default, Origin: stack.Origin{Kind: stack.FromDefault, Pos: v.Pos}}
	}
	if !v.Required && input.Origin.Kind != stack.FromDefault {
		input.Overridden = append(input.Overridden, stack.Origin{Kind: stack.FromDefault, Pos: v.Pos})
	}
	input.Value = marked(v.Variable, input.Value)
	in.variables[name] = input // before the validations, which refer to it
	for _, rule := range v.validations {
		if in.toBool(in.eval(rule.condition, nil), rule.condition.pos).RawEquals(cty.False) {
			in.errorf(in.errorPos(input.Origin), "Invalid value for variable "+name, "%s (Checked at %s.)", failureMessage(in.eval(rule.message, nil)), rule.condition.pos)
		}
	}
	return input
}

// errorPos returns the position to report for a value. For a value from outside the configuration, that is its deployment
// block.
func (e *evaluation) errorPos(o stack.Origin) diag.Pos {
	if o.File == "" && e.deployment != nil {
		return e.deployment.pos
	}
	return o.Pos
}

// setsValue reports whether an input sets a variable. As on HCP, null selects the default.
func setsValue(v cty.Value, declared stack.Variable) bool { return declared.Required || !v.IsNull() }

func (in *instance) argument(x *expr) cty.Value {
	return in.arguments.get(x, func() cty.Value { return in.parent.eval(x, in.slot.each) })
}

func (in *instance) passedIn(name string, v *variable) stack.Input {
	inputs := in.config.call.inputs
	if value, ok := in.input(inputs, name, in.argument); ok && setsValue(value, v.Variable) {
		return stack.Input{Value: value, Origin: inputs.origin(name)}
	}
	return stack.Input{}
}

// supplied finds a root variable's setting with the highest precedence, and evaluates only that one.
func (e *evaluation) supplied(name string, v *variable) stack.Input {
	var input stack.Input
	offer := func(origin stack.Origin, value func() (cty.Value, bool)) {
		if input.Origin.Kind != "" {
			input.Overridden = append(input.Overridden, origin)
		} else if got, ok := value(); ok {
			input.Value, input.Origin = got, origin
		}
	}
	offerGiven := func(fromEnvironment bool) {
		for _, g := range slices.Backward(e.scope.Given) {
			if g.Name == name && (g.Origin.Kind == stack.FromEnvironment) == fromEnvironment {
				offer(g.Origin, func() (cty.Value, bool) { return e.given(g, v), true })
			}
		}
	}

	offerGiven(false)
	for _, s := range slices.Backward(e.scope.Secrets) {
		if s.Name == name && !s.Env && s.Varset == "" {
			offer(stack.Origin{Kind: stack.FromSecret}, func() (cty.Value, bool) {
				return e.typedText(cty.StringVal(s.Value).Mark(stack.Sensitive), v.Type), true
			})
		}
	}
	inputs := e.deployment.inputs
	if _, written := inputs.lines[name]; written || inputs.whole != nil && input.Origin.Kind == "" {
		offer(inputs.origin(name), func() (cty.Value, bool) {
			value, ok := e.outside.deploymentInput(inputs, name, v.Type)
			return value, ok && setsValue(value, v.Variable)
		})
	}
	if input.Origin.Kind == "" {
		if set, ok := e.outside.envVariables()[name]; ok {
			offer(set.Origin, func() (cty.Value, bool) { return e.typedText(set.Value, v.Type), true })
		}
	}
	offerGiven(true)
	return input
}

// checkGiven reports flags that name no variable, as the engine does.
func (e *evaluation) checkGiven() {
	for _, g := range e.scope.Given {
		if e.root.variables[g.Name] != nil || g.Origin.Kind == stack.FromEnvironment {
			continue
		}
		e.diags = append(e.diags, vars.UndeclaredValue(g.Name, g.Origin, keys(e.root.variables)))
	}
}

func (e *evaluation) given(g stack.Given, v *variable) cty.Value {
	if g.Value == nil {
		if v.Typed && v.Type == cty.DynamicPseudoType {
			return e.parsedText(cty.StringVal(g.Text))
		}
		return e.typedText(cty.StringVal(g.Text), v.Type)
	}
	var parsed ctyjson.SimpleJSONValue
	if err := parsed.UnmarshalJSON(g.Value); err != nil {
		e.errorf(e.errorPos(g.Origin), "Invalid value for variable "+g.Name, "The value given for it is not valid JSON.")
		return cty.DynamicVal
	}
	return parsed.Value
}

// typedText reads text as the engine reads --var: as an HCL value if the type is a collection or structure.
// Text that is no such value stays text, and then fails to convert without being quoted.
func (e *evaluation) typedText(text cty.Value, ty cty.Type) cty.Value {
	if ty.IsPrimitiveType() || ty == cty.DynamicPseudoType {
		return text
	}
	return e.parsedText(text)
}

func (e *evaluation) parsedText(text cty.Value) cty.Value {
	plain, marks := text.Unmark()
	switch {
	case plain.Type() != cty.String || plain.IsNull():
		return text
	case !plain.IsKnown():
		return cty.DynamicVal.WithMarks(marks)
	}
	if syntax, diags := module.ParseExpression("", []byte(plain.AsString())); !diags.HasErrors() {
		if v, diags := e.budget.Eval(syntax, nil); !diags.HasErrors() {
			return v.WithMarks(marks)
		}
	}
	return text
}

func (in *instance) reportUnset(name string, v *variable) {
	if call := in.config.call; call != nil {
		in.errorf(call.inputs.pos, "Missing input", "%s needs a value for variable %q, declared at %s. Add it to inputs.", call, name, v.Pos)
		return
	}
	d := in.deployment
	report := in.errorf
	if in.scope.Offline && (v.Sensitive || v.Ephemeral) {
		report = in.warnf // the secret store, which is not available offline, may have it
	}
	report(d.inputs.pos, "Missing input", `Deployment %q needs a value for variable %q, declared at %s. Add it to inputs, pass --var, or run "terrace secret set %s -d %s".`,
		d.name, name, v.Pos, name, d.name)
}
