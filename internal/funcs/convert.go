package funcs

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/funcs/wire"
	"github.com/terrace/terrace/internal/isolate"
)

var conversions = isolate.Task[conversion, converted]{Name: "convert", Limits: expressions.Limits, Do: convertInChild}

// conversion is a call of Convert, in the form of package wire.
type conversion struct {
	Value, Type []byte
	Defaults    *encodedDefaults
}

type encodedDefaults struct {
	Type     []byte
	Values   map[string][]byte
	Children map[string]*encodedDefaults
}

type converted struct {
	Value    []byte
	TooLarge bool
	Error    string
	Path     []encodedStep // where in the value the error is
}

// encodedStep is an attribute's name, or else a key.
type encodedStep struct {
	Name string
	Key  []byte
}

// Convert fills in the defaults, which may be nil, and converts a value to a type, within the limits of an expression.
// Limits are needed because a default is copied into each element, and building a list takes quadratic time.
func Convert(v cty.Value, ty cty.Type, defaults *typeexpr.Defaults) (cty.Value, error) {
	if defaults == nil && (ty == cty.DynamicPseudoType || ty.IsPrimitiveType() && ty == v.Type()) || isLightConversion(v, ty, defaults) {
		return convertHere(v, ty, defaults)
	}
	if _, ok := weigh(v, maxHeld); !ok {
		return cty.NilVal, errors.New(tooLarge)
	}
	var codec wire.Codec
	c, err := conversions.Run(context.Background(), nil, conversion{codec.Encode(v), codec.Encode(cty.NullVal(ty)), encodeDefaults(&codec, defaults)})
	switch {
	case err != nil:
		return cty.NilVal, conversionError{err}
	case c.TooLarge:
		return cty.NilVal, errors.New(tooLarge)
	case c.Error == "":
		return codec.Decode(c.Value), nil
	}
	var path cty.Path
	for _, step := range c.Path {
		if step.Key == nil {
			path = path.GetAttr(step.Name)
		} else {
			path = path.Index(codec.Decode(step.Key))
		}
	}
	return cty.NilVal, path.NewErrorf("%s", c.Error)
}

// conversionError words a stopped conversion as the end of a sentence, like cty's own errors.
type conversionError struct{ error }

func (e conversionError) Error() string {
	return "the conversion was stopped. " + strings.TrimSuffix(e.error.Error(), ".")
}

func isLightConversion(v cty.Value, ty cty.Type, defaults *typeexpr.Defaults) bool {
	weight, lightValue := weighOperand(v, maxOperand)
	_, lightType := weigh(cty.NullVal(ty), maxOperand)
	return lightValue && lightType && filledWeight(weight, defaults) <= maxValue/8
}

// filledWeight bounds the weight of a value after defaults are filled in, which can hold objects that get defaults too.
func filledWeight(weight int64, defaults *typeexpr.Defaults) int64 {
	if defaults == nil || weight > maxValue {
		return weight
	}
	objects := weight / valueWeight
	for _, v := range defaults.DefaultValues {
		each, ok := weighOperand(v, maxOperand)
		if !ok {
			return maxValue + 1
		}
		weight += objects * each
	}
	most := weight
	for _, child := range defaults.Children {
		most += filledWeight(weight, child) - weight
	}
	return most
}

func convertHere(v cty.Value, ty cty.Type, defaults *typeexpr.Defaults) (_ cty.Value, err error) {
	defer func() {
		if recover() != nil { // cty panics on some mixes of types
			err = errors.New("its parts have types that cannot be combined")
		}
	}()
	if defaults != nil && !v.IsNull() {
		v = defaults.Apply(v)
	}
	return convert.Convert(v, ty)
}

func convertInChild(_ *isolate.Job, c conversion) converted {
	var codec wire.Codec
	v, err := convertHere(codec.Decode(c.Value), codec.Decode(c.Type).Type(), decodeDefaults(&codec, c.Defaults))
	if err == nil {
		if !Fits(v) {
			return converted{TooLarge: true}
		}
		return converted{Value: codec.Encode(v)}
	}
	out := converted{Error: err.Error()}
	located, _ := errors.AsType[cty.PathError](err)
	for _, step := range located.Path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			out.Path = append(out.Path, encodedStep{Name: step.Name})
		case cty.IndexStep:
			out.Path = append(out.Path, encodedStep{Key: codec.Encode(step.Key)})
		}
	}
	return out
}

func encodeDefaults(codec *wire.Codec, d *typeexpr.Defaults) *encodedDefaults {
	if d == nil {
		return nil
	}
	out := &encodedDefaults{codec.Encode(cty.NullVal(d.Type)), map[string][]byte{}, map[string]*encodedDefaults{}}
	for name, v := range d.DefaultValues {
		out.Values[name] = codec.Encode(v)
	}
	for name, child := range d.Children {
		out.Children[name] = encodeDefaults(codec, child)
	}
	return out
}

func decodeDefaults(codec *wire.Codec, d *encodedDefaults) *typeexpr.Defaults {
	if d == nil {
		return nil
	}
	out := &typeexpr.Defaults{Type: codec.Decode(d.Type).Type(), DefaultValues: map[string]cty.Value{}, Children: map[string]*typeexpr.Defaults{}}
	for name, v := range d.Values {
		out.DefaultValues[name] = codec.Decode(v)
	}
	for name, child := range d.Children {
		out.Children[name] = decodeDefaults(codec, child)
	}
	return out
}
