package funcs

import (
	"regexp"

	"github.com/zclconf/go-cty/cty"
)

// A value's weight is roughly its size in bytes when serialised. That is a better measure than its memory, because
// values share their parts: a list that contains another twice takes little memory, but twice the time to walk.
const (
	valueWeight = 64
	maxLevels   = 1000
)

// scale adds up weights, and stops as soon as the total passes its limit.
type scale struct {
	left int64
	// asNumbers is set if strings may be converted to numbers. "1e99999999" is small as a string, but huge as a number.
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

// level is how deep a part of a value is: inside how many collections, and how many of those are sets.
type level struct{ depth, sets int }

func (l level) within(ty cty.Type) level {
	l.depth++
	if ty.IsSetType() {
		l.sets++
	}
	return l
}

func (s *scale) add(weight int64, at level) bool {
	// cty sorts a set each time it is walked, which walks its elements too. So each nested set multiplies the work.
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
