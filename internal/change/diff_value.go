package change

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/terrace/terrace/internal/redact"
)

// The limits that keep a diff readable, and small enough to store.
const (
	maxNodes  = 1000    // for each attribute
	maxDepth  = 32      // of nesting
	maxString = 500     // bytes of one string or line
	maxJSON   = 4 << 20 // bytes of a string that is compared by structure
	maxInline = 60      // bytes of a list that is shown on one line
)

const knownAfterApply = "(known after apply)"

// differ compares values for display.
type differ struct {
	censor
	room   int // how many more nodes this attribute may have
	depth  int
	inJSON bool // where null is not the same as unset
}

// unchanged reports whether two values are known to be the same, marks included.
func unchanged(a, b *value) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.kind == b.kind && a.kind != unknownKind && a.text == b.text && (a.sensitive == b.sensitive || a.kind == nullKind) &&
		slices.EqualFunc(a.items, b.items, unchanged) && maps.EqualFunc(a.fields, b.fields, unchanged)
}

func (d *differ) attribute(name string, before, after *value) Node {
	d.room = maxNodes
	n := d.node(before, after)
	n.Name = name
	return n
}

// node compares two values, of which one may be absent.
func (d *differ) node(before, after *value) Node {
	d.room--
	d.depth++
	defer func() { d.depth-- }()
	n := Node{Op: Changed, Shape: Scalar, Forces: before != nil && before.forces || after != nil && after.forces}
	switch {
	case before == nil:
		n.Op = Added
	case after == nil:
		n.Op = Removed
	}
	both := func(k kind) bool { return (before == nil || before.kind == k) && (after == nil || after.kind == k) }
	switch {
	case before.isMarked() || after.isMarked():
		return hidden(n, before, after)
	case both(stringKind):
		return d.stringNode(n, before, after)
	case d.depth > maxDepth, before.isZero() && after.isZero():
	case both(objectKind):
		n.Shape, n.Children = Object, d.fields(before, after)
		return n
	case both(listKind) && !inline(before, after):
		n.Shape, n.Children = List, d.items(before, after)
		return n
	case n.Op == Changed && !after.is(unknownKind) && len(after.fields)+len(after.items) > 0 && !fitsLine(after):
		// The type changes. What it becomes matters most, so that is shown in full.
		whole := d.node(nil, after)
		whole.Op, whole.Note = Changed, "was "+d.literal(before)
		whole.Forces = n.Forces
		return whole
	}
	n.Before, n.After, n.Forces = d.literal(before), d.literal(after), forces(before, after)
	return n
}

// hidden shows a change of which one side is sensitive. The other side is hidden too: it is often the same secret.
func hidden(n Node, before, after *value) Node {
	side := func(v *value) string {
		switch {
		case v == nil:
			return ""
		case v.kind == unknownKind:
			return knownAfterApply
		}
		return redact.Mask
	}
	n.Before, n.After = side(before), side(after)
	switch {
	case !equal(before, after) || before.sensitive == after.sensitive:
	case after.sensitive:
		n.Note = "same value, now sensitive"
	default:
		n.Note = "same value, no longer sensitive"
	}
	return n
}

// literal formats a value on one line.
func (d *differ) literal(v *value) string {
	switch {
	case v == nil:
		return ""
	case v.kind == unknownKind:
		return knownAfterApply
	case v.sensitive:
		return redact.Mask
	case v.kind == nullKind:
		return "null"
	case v.kind == stringKind:
		return quote(d.text(v.text), 0)
	case v.kind == objectKind && len(v.fields) == 0:
		return "{}"
	case v.kind == objectKind:
		return "{…}"
	case v.kind == listKind && !fitsLine(v):
		return "[…]"
	case v.kind == listKind:
		items := make([]string, len(v.items))
		for i, item := range v.items {
			items[i] = d.literal(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return cut(d.text(v.text), 0)
}

// inline reports whether a change to a list reads best on one line.
func inline(before, after *value) bool {
	if before != nil && after != nil {
		if len(before.items) > 1 || len(after.items) > 1 || before.has((*value).isMarked) || after.has((*value).isMarked) {
			return false
		}
	}
	return fitsLine(before) && fitsLine(after)
}

// fitsLine reports whether v is absent, or a short list of simple values.
func fitsLine(v *value) bool {
	if v == nil {
		return true
	}
	width := 0
	for _, item := range v.items {
		width += len(item.text) + len(`"", `)
		if width > maxInline || item.kind == listKind || item.kind == objectKind {
			return false
		}
	}
	return v.kind == listKind
}

func quote(s string, from int) string {
	if s == redact.Mask {
		return s
	}
	return strconv.Quote(cut(s, from))
}

// cut returns the part of a long string that starts at from, and says how much it leaves out.
// Secrets are hidden before it, since half of one is not recognised.
func cut(s string, from int) string {
	if len(s) <= maxString {
		return s
	}
	boundary := func(i int) int {
		for n := 0; n < utf8.UTFMax && i > 0 && i < len(s) && !utf8.RuneStart(s[i]); n++ {
			i--
		}
		return i
	}
	start, end := boundary(min(from, len(s))), boundary(min(from+maxString, len(s)))
	part := s[start:end]
	if start > 0 {
		part = fmt.Sprintf("(%d bytes) …%s", start, part)
	}
	if end < len(s) {
		part = fmt.Sprintf("%s… (%d more bytes)", part, len(s)-end)
	}
	return part
}

// nearDifference returns an offset just before the first difference between two strings, so that shortening them keeps it
// visible.
func nearDifference(a, b string) int {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	if i < maxString/2 {
		return 0
	}
	return i - maxString/10
}

func (d *differ) stringNode(n Node, before, after *value) Node {
	var was, is string
	if before != nil {
		was = d.text(before.text)
	}
	if after != nil {
		is = d.text(after.text)
	}
	if n.Op == Changed && was == is { // only a secret in it changes
		n.Before, n.After = redact.Mask, redact.Mask
		return n
	}
	if a, b := decodeJSON(was), decodeJSON(is); (a != nil) == (before != nil) && (b != nil) == (after != nil) {
		if equal(a, b) {
			n.Before, n.After, n.Note = "(JSON)", "(JSON)", "only the formatting changes"
			return n
		}
		outer := d.inJSON
		d.inJSON = true
		inner := d.node(a, b)
		d.inJSON = outer
		inner.JSON, inner.Forces = true, n.Forces
		return inner
	}
	if strings.Contains(strings.TrimSuffix(was, "\n"), "\n") || strings.Contains(strings.TrimSuffix(is, "\n"), "\n") {
		n.Shape, n.Children = Text, d.lines(was, is)
		if was != "" && is != "" && strings.HasSuffix(was, "\n") != strings.HasSuffix(is, "\n") {
			n.Note = "the final newline changes"
		}
		return n
	}
	from := nearDifference(was, is)
	if before != nil {
		n.Before = quote(was, from)
	}
	if after != nil {
		n.After = quote(is, from)
	}
	return n
}

// decodeJSON returns the object or list that s encodes, or nil.
func decodeJSON(s string) *value {
	s = strings.TrimSpace(s)
	var doc document
	if s == "" || s[0] != '{' && s[0] != '[' || len(s) > maxJSON || json.Unmarshal([]byte(s), &doc) != nil {
		return nil
	}
	return newValue(doc.data, nil, nil)
}

func (d *differ) fields(before, after *value) []Node {
	var nodes []Node
	if before != nil && after != nil {
		nodes = slices.DeleteFunc(d.identifying(before, after), func(n Node) bool { return after.field(n.Name) == nil })
	}
	folded, left := -len(nodes), 0
	for _, key := range keysOf(before, after) {
		a, b := before.field(key), after.field(key)
		if !d.inJSON {
			a, b = orAbsent(a), orAbsent(b)
		}
		switch {
		case a == nil && b == nil:
		case unchanged(a, b):
			folded++
		case d.room <= 0:
			left++
		default:
			n := d.node(a, b)
			n.Name = d.key(key)
			if len(n.Name) > maxString || !identifier.MatchString(n.Name) {
				n.Name = quote(n.Name, 0)
			}
			nodes = append(nodes, n)
		}
	}
	return appendCount(appendCount(nodes, Cut, left), Folded, folded)
}

// appendCount adds a node that stands for count others, joining it to one of its kind just before.
func appendCount(nodes []Node, shape Shape, count int) []Node {
	switch last := len(nodes) - 1; {
	case count <= 0:
		return nodes
	case last >= 0 && nodes[last].Shape == shape:
		nodes[last].Count += count
		return nodes
	}
	return append(nodes, Node{Op: Kept, Shape: shape, Count: count})
}
