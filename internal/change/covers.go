package change

import (
	"maps"
	"math/big"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// CoversValue reports whether now is one of the values that shown could turn out to be.
// Marks are ignored. Items are compared by position, unless now has them in a set.
func CoversValue(shown, now cty.Value) bool { return covers(fromCty(shown), fromCty(now)) }

func fromCty(c cty.Value) *value {
	c, _ = c.Unmark()
	v := &value{}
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
		v.kind, v.order = listKind, orderOf(ty)
		for _, item := range c.AsValueSlice() {
			v.items = append(v.items, fromCty(item))
		}
	default:
		v.kind, v.text = stringKind, c.GoString()
	}
	return v
}

// numberText formats a number in the same way, whatever precision it was computed with.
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
		// The members of a set can change order, and can merge, as they become known. Use the type of the value that is
		// applied, because a preview may have lost it.
		return slices.EqualFunc(shown.items, now.items, covers) || now.order == unordered && coversSet(shown.items, now.items)
	}
	return maps.EqualFunc(shown.fields, now.fields, covers)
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

// matching assigns each new member of a set to a different partly unknown member of the approved set (a bipartite matching).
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
		tried[i] = true
		if m.place(m.holds[i], tried) {
			m.holds[i] = v
			return true
		}
	}
	return false
}
