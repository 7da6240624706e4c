package change

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// typedValue is a wholly known output, as plans and states give it.
type typedValue struct {
	Value, Type json.RawMessage
	Sensitive   bool
}

func (t typedValue) value() *value {
	return newValue(Decoded(t.Value), nil, t.Sensitive)
}

// Outputs returns an object of the root outputs as they will be after the apply, with unknown values where
// the plan has them, and the marks on those that are sensitive. The plan's JSON gives no type for an output
// that is partly unknown, so its collections are tuples and objects unless SetTypes has had its type.
func (p *Plan) Outputs(sensitive cty.ValueMarks) (cty.Value, error) {
	all := map[string]cty.Value{}
	for name, o := range p.outputs {
		if o.action == Delete {
			continue
		}
		v, err := outputValue(name, o.after, o.typed, sensitive)
		if err != nil {
			return cty.NilVal, err
		}
		if o.ty != cty.NilType && !o.after.known() {
			if typed, err := convert.Convert(v, o.ty); err == nil {
				v = typed
			}
		}
		all[name] = v
	}
	return cty.ObjectVal(all), nil
}

// Evaluates reports whether the plan gives an output a value. One that leaves blocks out does not for all.
func (p *Plan) Evaluates(output string) bool {
	o := p.outputs[output]
	return o != nil && !o.leftOut
}

func outputValue(name string, v *value, typed typedValue, sensitive cty.ValueMarks) (cty.Value, error) {
	decode := v.toCty
	if typed.Type != nil && typed.Value != nil && v.known() {
		decode = typed.toCty
	}
	out, err := decode()
	if err != nil { // its text can quote the value
		return cty.NilVal, fmt.Errorf("the value of output %q does not fit the type recorded with it", name)
	}
	if v.has((*value).isMarked) {
		out = out.WithMarks(sensitive)
	}
	return out, nil
}

func (t typedValue) toCty() (v cty.Value, err error) {
	defer func() {
		if recover() != nil { // cty panics on a collection of mixed types, which an edited state can hold
			v, err = cty.NilVal, errors.New("inconsistent types")
		}
	}()
	ty, err := ctyjson.UnmarshalType(t.Type)
	if err != nil {
		return cty.NilVal, err
	}
	return ctyjson.Unmarshal(t.Value, ty)
}

func (v *value) toCty() (cty.Value, error) {
	var err error
	switch v.kind {
	case unknownKind:
		return cty.DynamicVal, nil
	case boolKind:
		return cty.BoolVal(v.text == "true"), nil
	case numberKind:
		return cty.ParseNumberVal(v.text)
	case stringKind:
		return cty.StringVal(v.text), nil
	case listKind:
		items := make([]cty.Value, len(v.items))
		for i, item := range v.items {
			items[i], err = item.toCty()
			if err != nil {
				return cty.NilVal, err
			}
		}
		return cty.TupleVal(items), nil
	case objectKind:
		fields := make(map[string]cty.Value, len(v.fields))
		for key, field := range v.fields {
			fields[key], err = field.toCty()
			if err != nil {
				return cty.NilVal, err
			}
		}
		return cty.ObjectVal(fields), nil
	default:
		return cty.NullVal(cty.DynamicPseudoType), nil
	}
}
