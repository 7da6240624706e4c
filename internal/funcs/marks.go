package funcs

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/terrace/terrace/internal/stack"
)

var sensitive = inspector(func(v cty.Value) (cty.Value, error) { return v.Mark(stack.Sensitive), nil })

var nonSensitive = inspector(func(v cty.Value) (cty.Value, error) {
	v, marks := v.Unmark()
	delete(marks, stack.Sensitive)
	return v.WithMarks(marks), nil
})

var isSensitive = inspector(func(v cty.Value) (cty.Value, error) {
	if !v.IsKnown() && !v.HasMark(stack.Sensitive) {
		return cty.UnknownVal(cty.Bool), nil
	}
	return cty.BoolVal(v.HasMark(stack.Sensitive)), nil
})

var ephemeralAsNull = inspector(func(v cty.Value) (cty.Value, error) {
	return cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if !part.HasMark(stack.Ephemeral) {
			return part, nil
		}
		part, marks := part.Unmark()
		delete(marks, stack.Ephemeral)
		if !part.IsKnown() {
			return cty.UnknownVal(part.Type()).WithMarks(marks), nil
		}
		return cty.NullVal(part.Type()).WithMarks(marks), nil
	})
})

// inspector makes a function that sees its one argument as it is, marks and all.
func inspector(impl func(cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{anything("value")},
		Type:   dynamic,
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args[0]) },
	})
}

// keepMarks wraps a function that handles marks itself. cty does not call such a function when an argument is unknown,
// so the unknown result would lose the arguments' marks.
func keepMarks(f function.Function) function.Function {
	params, rest := f.Params(), f.VarParam()
	handlesMarks := slices.ContainsFunc(params, func(p function.Parameter) bool { return p.AllowMarked })
	if !handlesMarks && (rest == nil || !rest.AllowMarked) {
		return f
	}
	open := func(p function.Parameter) function.Parameter {
		opened := anything(p.Name)
		opened.Type = p.Type
		return opened
	}
	for i, p := range params {
		params[i] = open(p)
	}
	if rest != nil {
		*rest = open(*rest)
	}
	return function.New(&function.Spec{
		Params: params, VarParam: rest, Type: dynamic,
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			v, err := f.Call(args)
			if err != nil || v.IsKnown() {
				return v, err
			}
			return v.WithSameMarks(args...), nil
		},
	})
}
