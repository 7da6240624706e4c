package change

import (
	"maps"
	"math/big"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// order says whether the places of a list's items mean anything.
type order uint8

const (
	orderUnsure order = iota // read from JSON, where a set looks like a list
	ordered
	unordered
)

// CoversValue reports whether now is one of the values that shown could turn out to be.
// Marks are ignored. So is the kind of collection, which a preview's partly unknown values have lost.
func CoversValue(shown, now cty.Value) bool { return covers(fromCty(shown), fromCty(now)) }

func fromCty(c cty.Value) *value {
	c, _ = c.Unmark()
	v := &value{order: ordered}
	switch ty := c.Type(); {
	case ty == cty.NilType:
	case !c.IsKnown():
		v.kind = unknownKind
	case c.IsNull():
	case ty == cty.Bool:
		v.kind, v.text = boolKind, strconv.FormatBool(c.True())
	case ty == cty.String:
		v.kind, v.text = stringKind, c.AsString()
	case ty == cty.Number:
		v.kind, v.text = numberKind, numberText(c.AsBigFloat())
	case ty.IsObjectType() || ty.IsMapType():
		v.kind, v.fields = objectKind, map[string]*value{}
		for key, field := range c.AsValueMap() {
			v.fields[key] = fromCty(field)
		}
	case c.CanIterateElements():
		if v.kind = listKind; ty.IsSetType() {
			v.order = unordered
		}
		for _, item := range c.AsValueSlice() {
			v.items = append(v.items, fromCty(item))
		}
	default:
		v.kind, v.text = stringKind, c.GoString()
	}
	return v
}

// numberText spells a number the same whatever precision it was computed with.
func numberText(f *big.Float) string {
	if whole, accuracy := f.Int(nil); whole != nil && accuracy == big.Exact {
		return whole.String()
	}
	return f.Text('g', -1)
}

func covers(shown, now *value) bool {
	switch {
	case shown.is(unknownKind):
		return true
	case shown == nil || now == nil:
		return shown == now
	case shown.kind != now.kind || shown.text != now.text:
		return false
	case shown.kind == listKind:
		return slices.EqualFunc(shown.items, now.items, covers) || areSets(shown, now) && coversSet(shown.items, now.items)
	}
	return maps.EqualFunc(shown.fields, now.fields, covers)
}

// areSets reports whether to compare without regard to order. The members of a set change places, and can
// merge, as they become known. Without a type, two lists are taken for sets only if one has unknown parts
// and both are in the order in which the engine writes sets.
func areSets(shown, now *value) bool {
	if shown.order != orderUnsure {
		return shown.order == unordered || now.order == unordered
	}
	return !shown.known() && inSetOrder(shown.items) && inSetOrder(now.items)
}

func inSetOrder(items []*value) bool {
	for i := 1; i < len(items); i++ {
		if !mayPrecede(items[i-1], items[i]) {
			return false
		}
	}
	return true
}

// mayPrecede reports whether a can come just before b in a set: strings and numbers ascend, unknown members
// come last, and objects go by the first attribute in which they differ.
func mayPrecede(a, b *value) bool {
	switch {
	case a.kind == unknownKind:
		return b.kind == unknownKind || b.kind == nullKind
	case equal(a, b):
		return !a.known()
	case a.kind != b.kind:
		return b.kind == unknownKind || b.kind == nullKind
	case a.kind == stringKind:
		return a.text < b.text
	case a.kind == numberKind:
		x, errA := cty.ParseNumberVal(a.text)
		y, errB := cty.ParseNumberVal(b.text)
		return errA == nil && errB == nil && x.LessThan(y).True()
	}
	for _, key := range keysOf(a, b) {
		if x, y := a.fields[key], b.fields[key]; !equal(x, y) {
			return !x.is(stringKind) || !y.is(stringKind) || strconv.Quote(x.text) < strconv.Quote(y.text)
		}
	}
	return true
}

// coversSet reports whether each member of shown becomes one of now, and none of now is left over.
func coversSet(shown, now []*value) bool {
	if len(now) > len(shown) {
		return false
	}
	var open []*value
	present, taken := map[string]bool{}, map[string]bool{}
	for _, n := range now {
		present[n.identity()] = true
	}
	for _, s := range shown {
		switch {
		case s.known() && present[s.identity()]:
			taken[s.identity()] = true
		case s.known() || !slices.ContainsFunc(now, func(n *value) bool { return covers(s, n) }):
			return false
		default:
			open = append(open, s)
		}
	}
	m := matching{open: open, holds: make([]*value, len(open))}
	for _, n := range now {
		if !taken[n.identity()] && !m.place(n, make([]bool, len(open))) {
			return false
		}
	}
	return true
}

// matching gives each new member of a set a partly unknown member of its own.
type matching struct{ open, holds []*value }

// place finds a member for v, moving others if it must: the first that fits may be the only one for another.
func (m matching) place(v *value, tried []bool) bool {
	for i, s := range m.open {
		if m.holds[i] == nil && covers(s, v) {
			m.holds[i] = v
			return true
		}
	}
	for i, s := range m.open {
		if tried[i] || !covers(s, v) {
			continue
		}
		if tried[i] = true; m.place(m.holds[i], tried) {
			m.holds[i] = v
			return true
		}
	}
	return false
}
