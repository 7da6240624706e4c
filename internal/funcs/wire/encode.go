package wire

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Encode returns a value as bytes. To send a type, encode a null of it.
func (c *Codec) Encode(v cty.Value) []byte {
	e := encoder{Codec: c}
	e.value(v)
	return e.out
}

type encoder struct {
	*Codec
	out []byte
}

func (e *encoder) int(n int) { e.out = binary.AppendUvarint(e.out, uint64(n)) }

func (e *encoder) bool(b bool) {
	if b {
		e.int(1)
	} else {
		e.int(0)
	}
}

func (e *encoder) text(s string) {
	e.int(len(s))
	e.out = append(e.out, s...)
}

func (e *encoder) markSet(marks cty.ValueMarks) {
	e.int(len(marks))
	for mark := range marks {
		e.int(e.markNumber(mark))
	}
}

func (e *encoder) value(v cty.Value) {
	switch ty := v.Type(); {
	case v.IsMarked():
		plain, marks := v.Unmark()
		e.int(tagMarked)
		e.markSet(marks)
		e.value(plain)
	case ty == cty.NilType:
		e.int(tagNil)
	case !v.IsKnown():
		e.int(tagUnknown)
		e.unknown(v)
	case v.IsNull():
		e.int(tagNull)
		e.typ(ty)
	case ty == cty.Bool:
		e.int(tagBool)
		e.bool(v.True())
	case ty == cty.Number:
		exact, _ := v.AsBigFloat().GobEncode() // it has no way to fail
		e.int(tagNumber)
		e.text(string(exact))
	case ty == cty.String:
		e.int(tagString)
		e.text(v.AsString())
	case ty.IsCapsuleType():
		e.int(tagCapsule)
		e.typ(ty)
		e.int(numberOf(&e.capsules, v.EncapsulatedValue()))
	default:
		e.elements(v)
	}
}

func (e *encoder) elements(v cty.Value) {
	ty, length := v.Type(), v.LengthInt()
	e.int(tagOf(ty))
	e.int(length)
	if length == 0 && ty.IsCollectionType() {
		e.typ(ty.ElementType())
	}
	for key, element := range v.Elements() {
		if ty.IsMapType() || ty.IsObjectType() {
			e.text(key.AsString())
		}
		e.value(element)
	}
}

func (e *encoder) unknown(v cty.Value) {
	_, _, nested := v.UnmarkDirectAndNested()
	ty, known := v.Type(), v.Range()
	e.typ(ty)
	e.markSet(nested)
	e.bool(known.DefinitelyNotNull())
	switch {
	case ty == cty.String:
		e.text(known.StringPrefix())
	case ty == cty.Number:
		e.bound(known.NumberLowerBound())
		e.bound(known.NumberUpperBound())
	case ty.IsCollectionType():
		e.int(known.LengthLowerBound())
		e.int(known.LengthUpperBound())
	}
}

func (e *encoder) bound(number cty.Value, inclusive bool) {
	e.value(number)
	e.bool(inclusive)
}

func (e *encoder) typ(ty cty.Type) {
	e.int(tagOf(ty))
	switch {
	case ty.IsCollectionType():
		e.typ(ty.ElementType())
	case ty.IsTupleType():
		e.int(ty.Length())
		for _, element := range ty.TupleElementTypes() {
			e.typ(element)
		}
	case ty.IsObjectType():
		e.int(len(ty.AttributeTypes()))
		for _, name := range slices.Sorted(maps.Keys(ty.AttributeTypes())) {
			e.text(name)
			e.bool(ty.AttributeOptional(name))
			e.typ(ty.AttributeType(name))
		}
	case ty.IsCapsuleType():
		e.int(numberOf(&e.capsuleTypes, ty))
		e.text(ty.FriendlyName())
	}
}

func tagOf(ty cty.Type) int {
	switch {
	case ty == cty.DynamicPseudoType:
		return tagDynamic
	case ty == cty.Bool:
		return tagBool
	case ty == cty.Number:
		return tagNumber
	case ty == cty.String:
		return tagString
	case ty.IsListType():
		return tagList
	case ty.IsSetType():
		return tagSet
	case ty.IsMapType():
		return tagMap
	case ty.IsTupleType():
		return tagTuple
	case ty.IsObjectType():
		return tagObject
	case ty.IsCapsuleType():
		return tagCapsule
	}
	return tagNil
}
