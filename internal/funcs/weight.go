package funcs

import (
	"regexp"

	"github.com/zclconf/go-cty/cty"
)

// A value's weight is about the bytes that it takes once it is written out. Values share their parts,
// so a list that holds another twice takes little memory, and yet doubles the work of whoever walks it.
const (
	valueWeight = 64
	maxLevels   = 1000
)

// scale adds up weights, and stops as soon as they pass its limit.
type scale struct {
	left int64
	// asNumbers is for values that may be converted, since "1e99999999" is light only while it is text.
	asNumbers bool
}

// weigh returns a value's weight, and false if that is over the limit or the value has too many levels.
func weigh(v cty.Value, limit int64) (int64, bool) {
	s := scale{left: limit}
	ok := s.value(v, level{})
	return limit - s.left, ok
}

// Fits reports whether a value is small enough to be the result of an evaluation.
func Fits(v cty.Value) bool {
	_, ok := weigh(v, maxValue)
	return ok
}

// weighOperand is weigh for a value that is about to be worked on.
func weighOperand(v cty.Value, limit int64) (int64, bool) {
	s := scale{left: limit, asNumbers: true}
	ok := s.value(v, level{})
	return limit - s.left, ok
}

// level is a place within a value.
type level struct{ depth, sets int }

func (l level) within(ty cty.Type) level {
	l.depth++
	if ty.IsSetType() {
		l.sets++
	}
	return l
}

func (s *scale) add(weight int64, at level) bool {
	// A set is sorted at each walk, by walking its elements. So each set within a set multiplies the work.
	for i := 1; i < at.sets && weight <= s.left; i++ {
		weight *= 4
	}
	s.left -= weight
	return s.left >= 0 && at.depth <= maxLevels
}

var largeExponent = regexp.MustCompile(`^[-+]?[0-9.]+[eEpP][-+]?[0-9]{4,}$`)

func (s *scale) value(v cty.Value, at level) bool {
	v, _ = v.Unmark()
	ty := v.Type()
	switch {
	case !v.IsKnown() || v.IsNull():
		return s.typ(ty, at)
	case ty == cty.String:
		text := v.AsString()
		return s.add(valueWeight+int64(len(text)), at) && (!s.asNumbers || !largeExponent.MatchString(text))
	case ty == cty.Number: // the time to write a number's digits grows with the square of their count
		exponent := int64(v.AsBigFloat().MantExp(nil))
		return s.add(valueWeight+exponent*exponent/256, at)
	case !v.CanIterateElements() || v.LengthInt() == 0:
		return s.typ(ty, at)
	}
	inner := at.within(ty)
	if !s.add(valueWeight, inner) || int64(v.LengthInt())*valueWeight > s.left {
		return false
	}
	keyed := ty.IsMapType() || ty.IsObjectType()
	for key, element := range v.Elements() {
		if keyed && !s.add(int64(len(key.AsString())), inner) || !s.value(element, inner) {
			return false
		}
	}
	return true
}

func (s *scale) typ(ty cty.Type, at level) bool {
	inner := at.within(ty)
	switch {
	case !s.add(valueWeight, at):
		return false
	case ty.IsCollectionType():
		return s.typ(ty.ElementType(), inner)
	case ty.IsTupleType():
		for _, element := range ty.TupleElementTypes() {
			if !s.typ(element, inner) {
				return false
			}
		}
	case ty.IsObjectType():
		for name, attribute := range ty.AttributeTypes() {
			if !s.add(int64(len(name)), inner) || !s.typ(attribute, inner) {
				return false
			}
		}
	}
	return true
}
