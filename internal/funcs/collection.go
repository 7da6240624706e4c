package funcs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func isSequence(ty cty.Type) bool { return ty.IsListType() || ty.IsTupleType() || ty.IsSetType() }

// quantifier makes anytrue (one true element decides) or alltrue (one that is not true decides).
func quantifier(decisive bool) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{param("list", cty.List(cty.Bool))},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			result := cty.BoolVal(!decisive)
			for _, v := range args[0].AsValueSlice() {
				if !v.IsKnown() {
					result = cty.UnknownVal(cty.Bool)
				} else if v.RawEquals(cty.True) == decisive {
					return cty.BoolVal(decisive), nil
				}
			}
			return result, nil
		},
	})
}

var coalesce = function.New(&function.Spec{
	VarParam: &function.Parameter{Name: "vals", Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true},
	Type: func(args []cty.Value) (cty.Type, error) {
		ty, _ := convert.UnifyUnsafe(cty.TupleVal(args).Type().TupleElementTypes())
		if ty == cty.NilType {
			return ty, errors.New("all arguments must have the same type")
		}
		return ty, nil
	},
	Impl: func(args []cty.Value, ty cty.Type) (cty.Value, error) {
		for i, arg := range args {
			v, err := convert.Convert(arg, ty)
			if err != nil {
				return cty.NilVal, function.NewArgError(i, err)
			}
			if !v.IsKnown() {
				return cty.UnknownVal(ty), nil
			}
			if !v.IsNull() && !v.RawEquals(cty.StringVal("")) {
				return v, nil
			}
		}
		return cty.NilVal, errors.New("every argument is null or an empty string")
	},
})

var index = define(cty.Number, func(args []cty.Value) (cty.Value, error) {
	if ty := args[0].Type(); !ty.IsListType() && !ty.IsTupleType() {
		return cty.NilVal, function.NewArgErrorf(0, "must be a list or tuple")
	}
	i := slices.IndexFunc(args[0].AsValueSlice(), func(v cty.Value) bool { return v.Equals(args[1]).True() })
	if i < 0 {
		return cty.NilVal, errors.New("the list does not contain that value")
	}
	return cty.NumberIntVal(int64(i)), nil
}, param("list", cty.DynamicPseudoType), param("value", cty.DynamicPseudoType))

var length = inspector(func(arg cty.Value) (cty.Value, error) {
	v, marks := arg.Unmark()
	switch ty := v.Type(); {
	case v.IsNull():
		return cty.NilVal, function.NewArgErrorf(0, "must not be null")
	case ty == cty.DynamicPseudoType:
		return cty.UnknownVal(cty.Number).WithMarks(marks), nil
	case ty == cty.String:
		return stdlib.Strlen(arg)
	case ty.IsObjectType():
		return cty.NumberIntVal(int64(len(ty.AttributeTypes()))).WithMarks(marks), nil
	case ty.IsCollectionType() || ty.IsTupleType():
		return arg.Length(), nil
	}
	return cty.NilVal, function.NewArgErrorf(0, "must be a string, a collection or an object")
})

// lookup differs from cty's in that the default is optional and may be null.
var lookup = function.New(&function.Spec{
	Params: []function.Parameter{
		{Name: "map", Type: cty.DynamicPseudoType, AllowMarked: true},
		{Name: "key", Type: cty.String, AllowMarked: true},
	},
	VarParam: new(anything("default")),
	Type:     dynamic,
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		m, mapMarks := args[0].Unmark()
		key, keyMarks := args[1].Unmark()
		ty := m.Type()
		switch {
		case len(args) > 3:
			return cty.NilVal, errors.New("it takes two or three arguments")
		case !ty.IsObjectType() && !ty.IsMapType():
			return cty.NilVal, function.NewArgErrorf(0, "must be a map or an object")
		case ty.IsObjectType() && ty.HasAttribute(key.AsString()):
			return m.GetAttr(key.AsString()).WithMarks(mapMarks, keyMarks), nil
		case ty.IsMapType() && m.HasIndex(key).True():
			return m.Index(key).WithMarks(mapMarks, keyMarks), nil
		case len(args) == 2:
			return cty.NilVal, fmt.Errorf("there is no key %q and no default", key.AsString())
		case ty.IsObjectType():
			return args[2].WithMarks(mapMarks, keyMarks), nil
		}
		v, err := convert.Convert(args[2], ty.ElementType())
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(2, "must have the type of the map's elements")
		}
		return v.WithMarks(mapMarks, keyMarks), nil
	},
})

var anyList = cty.List(cty.DynamicPseudoType)

var matchKeys = define(anyList, func(args []cty.Value) (cty.Value, error) {
	values := args[0].AsValueSlice()
	if len(values) != args[1].LengthInt() {
		return cty.NilVal, errors.New("values and keys must have the same length")
	}
	lists, err := convert.Convert(cty.TupleVal(args[1:]), anyList)
	if err != nil {
		return cty.NilVal, errors.New("keys and searchset must have the same type")
	}
	keys, wanted := lists.AsValueSlice()[0].AsValueSlice(), lists.AsValueSlice()[1].AsValueSlice()
	var found []cty.Value
	for i, key := range keys {
		if slices.ContainsFunc(wanted, func(w cty.Value) bool { return w.Equals(key).True() }) {
			found = append(found, values[i])
		}
	}
	if found == nil {
		return cty.ListValEmpty(args[0].Type().ElementType()), nil
	}
	return cty.ListVal(found), nil
}, param("values", anyList), param("keys", anyList), param("searchset", anyList))

var one = function.New(&function.Spec{
	Params: []function.Parameter{param("list", cty.DynamicPseudoType)},
	Type:   dynamic,
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		switch v, ty := args[0], args[0].Type(); {
		case !isSequence(ty):
		case !v.Length().IsKnown():
			return cty.DynamicVal, nil
		case v.LengthInt() == 1:
			return v.AsValueSlice()[0], nil
		case v.LengthInt() == 0 && ty.IsTupleType():
			return cty.NullVal(cty.DynamicPseudoType), nil
		case v.LengthInt() == 0:
			return cty.NullVal(ty.ElementType()), nil
		}
		return cty.NilVal, function.NewArgErrorf(0, "must be a list, set or tuple of at most one element")
	},
})

var sum = define(cty.Number, func(args []cty.Value) (cty.Value, error) {
	if !isSequence(args[0].Type()) || args[0].LengthInt() == 0 {
		return cty.NilVal, function.NewArgErrorf(0, "must be a list, set or tuple of at least one number")
	}
	total := cty.Zero
	for _, v := range args[0].AsValueSlice() {
		n, err := convert.Convert(v, cty.Number)
		if err != nil || n.IsNull() {
			return cty.NilVal, function.NewArgErrorf(0, "must contain only numbers")
		}
		total = total.Add(n)
	}
	return total, nil
}, param("list", cty.DynamicPseudoType))

var listsByKey = cty.Map(cty.List(cty.String))

var transpose = define(listsByKey, func(args []cty.Value) (cty.Value, error) {
	swapped := map[string][]cty.Value{}
	for key, list := range args[0].Elements() {
		if list.IsNull() || slices.ContainsFunc(list.AsValueSlice(), cty.Value.IsNull) {
			return cty.NilVal, function.NewArgErrorf(0, "must not contain null")
		}
		for _, v := range list.AsValueSlice() {
			swapped[v.AsString()] = append(swapped[v.AsString()], key)
		}
	}
	if len(swapped) == 0 {
		return cty.MapValEmpty(cty.List(cty.String)), nil
	}
	lists := make(map[string]cty.Value, len(swapped))
	for key, list := range swapped {
		lists[key] = cty.ListVal(list)
	}
	return cty.MapVal(lists), nil
}, param("values", listsByKey))

// to differs from cty's conversion functions in that a mark stays on the element that has it.
func to(ty cty.Type) function.Function {
	return inspector(func(v cty.Value) (cty.Value, error) {
		converted, err := convert.Convert(v, ty)
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "cannot convert this %s to %s: %s",
				v.Type().FriendlyName(), ty.FriendlyNameForConstraint(), err)
		}
		return converted, nil
	})
}
