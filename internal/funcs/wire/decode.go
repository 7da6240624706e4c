package wire

import (
	"encoding/binary"
	"math/big"

	"github.com/zclconf/go-cty/cty"
)

// Decode returns the value that the other process encoded.
func (c *Codec) Decode(encoded []byte) cty.Value {
	d := decoder{c, encoded}
	return d.value()
}

type decoder struct {
	*Codec
	rest []byte
}

func (d *decoder) int() int {
	n, size := binary.Uvarint(d.rest)
	d.rest = d.rest[size:]
	return int(n)
}

func (d *decoder) bool() bool { return d.int() == 1 }

func (d *decoder) text() string {
	length := d.int()
	s := string(d.rest[:length])
	d.rest = d.rest[length:]
	return s
}

func (d *decoder) markSet() cty.ValueMarks {
	marks := cty.ValueMarks{}
	for range d.int() {
		marks[d.mark(d.int())] = struct{}{}
	}
	return marks
}

func (d *decoder) value() cty.Value {
	switch tag := d.int(); tag {
	case tagNil:
		return cty.NilVal
	case tagMarked:
		marks := d.markSet()
		return d.value().WithMarks(marks)
	case tagUnknown:
		return d.unknown()
	case tagNull:
		return cty.NullVal(d.typ())
	case tagBool:
		return cty.BoolVal(d.bool())
	case tagNumber:
		number := new(big.Float)
		if err := number.GobDecode([]byte(d.text())); err != nil {
			panic(err)
		}
		return cty.NumberVal(number)
	case tagString:
		return cty.StringVal(d.text())
	case tagCapsule:
		ty := d.typ()
		return cty.CapsuleVal(ty, d.capsule(d.int()))
	case tagMap, tagObject:
		return d.keyed(tag)
	default:
		return d.sequence(tag)
	}
}

func (d *decoder) keyed(tag int) cty.Value {
	length := d.int()
	elements := make(map[string]cty.Value, length)
	for range length {
		key := d.text()
		elements[key] = d.value()
	}
	switch {
	case tag == tagObject:
		return cty.ObjectVal(elements)
	case length == 0:
		return cty.MapValEmpty(d.typ())
	}
	return cty.MapVal(elements)
}

func (d *decoder) sequence(tag int) cty.Value {
	elements := make([]cty.Value, d.int())
	for i := range elements {
		elements[i] = d.value()
	}
	switch {
	case tag == tagTuple:
		return cty.TupleVal(elements)
	case tag == tagList && len(elements) == 0:
		return cty.ListValEmpty(d.typ())
	case tag == tagList:
		return cty.ListVal(elements)
	case len(elements) == 0:
		return cty.SetValEmpty(d.typ())
	}
	return cty.SetVal(elements)
}

func (d *decoder) unknown() cty.Value {
	ty := d.typ()
	v := cty.UnknownValWithNestedMarks(ty, d.markSet().All())
	notNull := d.bool()
	if ty == cty.DynamicPseudoType {
		return v
	}
	known := v.Refine()
	if notNull {
		known.NotNull()
	}
	switch {
	case ty == cty.String:
		known.StringPrefixFull(d.text())
	case ty == cty.Number:
		d.bound(known.NumberRangeLowerBound)
		d.bound(known.NumberRangeUpperBound)
	case ty.IsCollectionType():
		known.CollectionLengthLowerBound(d.int())
		known.CollectionLengthUpperBound(d.int())
	}
	return known.NewValue()
}

func (d *decoder) bound(set func(cty.Value, bool) *cty.RefinementBuilder) {
	number := d.value()
	inclusive := d.bool()
	if !number.AsBigFloat().IsInf() {
		set(number, inclusive)
	}
}

func (d *decoder) typ() cty.Type {
	switch d.int() {
	case tagDynamic:
		return cty.DynamicPseudoType
	case tagBool:
		return cty.Bool
	case tagNumber:
		return cty.Number
	case tagString:
		return cty.String
	case tagList:
		return cty.List(d.typ())
	case tagSet:
		return cty.Set(d.typ())
	case tagMap:
		return cty.Map(d.typ())
	case tagTuple:
		elements := make([]cty.Type, d.int())
		for i := range elements {
			elements[i] = d.typ()
		}
		return cty.Tuple(elements)
	case tagObject:
		return d.objectType()
	case tagCapsule:
		n := d.int()
		return d.capsuleType(n, d.text())
	}
	return cty.NilType
}

func (d *decoder) objectType() cty.Type {
	attributes := map[string]cty.Type{}
	var optional []string
	for range d.int() {
		name := d.text()
		if d.bool() {
			optional = append(optional, name)
		}
		attributes[name] = d.typ()
	}
	return cty.ObjectWithOptionalAttrs(attributes, optional)
}
