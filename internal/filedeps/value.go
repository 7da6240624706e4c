package filedeps

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// value covers every value that an expression may have. It may be a string and a collection at once.
// The nil value covers none. A value is not changed once it is made.
type value struct {
	texts []string
	null  bool

	fields map[string]*value
	// rest covers the elements whose keys are not in fields, and keys covers those keys.
	rest, keys *value
	// list means that it may be a list or a set, whose elements rest covers.
	list bool
	// items has a list's elements, if their number and order are known. rest covers them too.
	items []*value
	// open is a hole if the value may also be any collection of such holes.
	open string

	// origin names where a hole came from, for people.
	origin string
	// contentOf has the files whose content it is, if it is nothing else.
	contentOf []string
	// size estimates the work of walking it.
	size int
}

const (
	maxTexts = 256
	maxSize  = 100_000
)

func str(texts ...string) *value { return &value{texts: texts, size: len(texts)} }

func null() *value { return &value{null: true} }

// unknown covers any string or collection that is made of one kind of hole.
func unknown(hole, origin string) *value {
	return &value{texts: []string{hole}, open: hole, origin: origin, size: 1}
}

func listOf(element *value) *value {
	return (&value{rest: element, list: true}).measured()
}

func tuple(items []*value) *value {
	v := listOf(union(items...))
	if v.open == "" {
		v.items = items
	}
	return v
}

func object(fields map[string]*value) *value { return (&value{fields: fields}).measured() }

// measured finishes a new value. One that has grown too large, as by nesting a value in itself, loses its detail.
func (v *value) measured() *value {
	v.size = len(v.texts)
	for _, part := range v.parts() {
		v.size += 1 + part.size
	}
	if v.size > maxSize {
		return blur(v)
	}
	return v
}

func (v *value) parts() []*value {
	parts := slices.AppendSeq([]*value{v.rest, v.keys}, maps.Values(v.fields))
	return slices.DeleteFunc(parts, func(part *value) bool { return part == nil })
}

// strings returns the texts that v may be.
func (v *value) strings() []string {
	if v == nil {
		return nil
	}
	return v.texts
}

// only returns the one string that v is.
func (v *value) only() (string, bool) {
	if v == nil || len(v.texts) != 1 || !isKnown(v.texts[0]) {
		return "", false
	}
	return without(v.texts[0], emptyMarks), true
}

// other covers the elements that are not in fields.
func (v *value) other() *value {
	if v.open == "" {
		return v.rest
	}
	return union(v.rest, unknown(v.open, v.origin))
}

func (v *value) field(name string) *value {
	if v == nil {
		return nil
	}
	if field, ok := v.fields[name]; ok {
		return field
	}
	return v.other()
}

// elements covers every element.
func (v *value) elements() *value {
	if v == nil {
		return nil
	}
	all := []*value{v.other()}
	for _, name := range slices.Sorted(maps.Keys(v.fields)) {
		all = append(all, v.fields[name])
	}
	return union(all...)
}

// allKeys covers every key of a map or a set. The keys of a set are its elements.
func (v *value) allKeys() *value {
	if v == nil {
		return nil
	}
	all := []*value{v.keys, str(sortedKeys(v.fields)...)}
	if v.open != "" {
		all = append(all, unknown(v.open, v.origin))
	}
	if v.list {
		all = append(all, v.rest.mapTexts(func(text string) string { return text }))
	}
	return union(all...)
}

// keysOrIndexes is allKeys for a loop, which may also be over a list.
func (v *value) keysOrIndexes() *value {
	if v != nil && v.list {
		return union(v.allKeys(), str(segmentHole))
	}
	return v.allKeys()
}

func (v *value) index(key *value) *value {
	if v == nil {
		return nil
	}
	var found []*value
	for _, text := range key.strings() {
		if !isKnown(text) {
			return v.elements()
		}
		found = append(found, v.field(text))
	}
	if len(found) == 0 {
		return v.elements()
	}
	return union(found...)
}

// union covers all that some values do.
func union(values ...*value) *value {
	values = slices.Compact(slices.DeleteFunc(slices.Clone(values), func(v *value) bool { return v == nil }))
	switch len(values) {
	case 0:
		return nil
	case 1:
		return values[0]
	}
	sum, allContent := &value{origin: originOf(values...)}, true
	var rests, keys, loose []*value
	fields := map[string][]*value{}
	for _, v := range values {
		sum.texts = append(sum.texts, v.texts...)
		sum.null = sum.null || v.null
		sum.list = sum.list || v.list
		sum.open = max(sum.open, v.open)
		sum.contentOf = append(sum.contentOf, v.contentOf...)
		allContent = allContent && (len(v.contentOf) > 0 || strings.Join(v.texts, "") == "")
		rests, keys = append(rests, v.rest), append(keys, v.keys)
		if v.rest != nil || v.open != "" {
			loose = append(loose, v)
		}
		for name, field := range v.fields {
			fields[name] = append(fields[name], field)
		}
	}
	if !allContent {
		sum.contentOf = nil
	}
	if len(fields)*len(loose) > maxSize {
		return blur(values...)
	}
	sum.texts, sum.rest, sum.keys = fewer(sum.texts), union(rests...), union(keys...)
	if len(fields) > 0 {
		sum.fields = make(map[string]*value, len(fields))
	}
	for name, found := range fields {
		for _, v := range loose {
			if _, has := v.fields[name]; !has {
				found = append(found, v.other())
			}
		}
		sum.fields[name] = union(found...)
	}
	return sum.measured()
}

// fewer removes repeats. Of too many texts it keeps the folder that they all start with.
func fewer(texts []string) []string {
	texts = sortedSet(texts)
	if len(texts) <= maxTexts {
		return texts
	}
	prefix := texts[0]
	for !strings.HasPrefix(texts[len(texts)-1], prefix) {
		prefix = prefix[:len(prefix)-1]
	}
	prefix = prefix[:strings.LastIndex(prefix, "/")+1]
	hole := freeHole
	for _, text := range texts {
		hole = max(hole, holeFor(text[len(prefix):]))
	}
	return []string{prefix + hole}
}

// originOf names the source of the widest hole in some values.
func originOf(values ...*value) string {
	origin := ""
	for _, v := range values {
		if v == nil || v.origin == "" {
			continue
		}
		if slices.ContainsFunc(v.texts, func(text string) bool { return strings.ContainsAny(text, wildHole+climbingHole+dataMark) }) {
			return v.origin
		}
		origin = cmp.Or(origin, v.origin)
	}
	return origin
}

// blur covers whatever a function that is not modelled may make of some values.
func blur(values ...*value) *value {
	hole, origin := freeHole, ""
	var visit func(v *value)
	visit = func(v *value) {
		widest := v.open
		for _, text := range slices.AppendSeq(slices.Clone(v.texts), maps.Keys(v.fields)) {
			widest = max(widest, holeFor(text))
		}
		if widest > hole || widest == hole && origin == "" {
			hole, origin = widest, v.origin
		}
		for _, part := range v.parts() {
			visit(part)
		}
	}
	for _, v := range values {
		if v != nil {
			visit(v)
		}
	}
	return unknown(hole, origin)
}

// concat covers the strings that are one of each part, in order.
func concat(parts ...*value) *value {
	texts := []string{""}
	for _, part := range parts {
		next := make([]string, 0, len(texts)*len(part.strings()))
		for _, start := range texts {
			for _, end := range part.strings() {
				next = append(next, shortened(start+end))
			}
		}
		texts = fewer(next)
	}
	return &value{texts: texts, origin: originOf(parts...), size: len(texts)}
}

// shortened replaces a text that is too long for a path, of which a function may still cut one.
func shortened(text string) string {
	if len(text) <= maxText {
		return text
	}
	return min(holeFor(text), wildHole) + "\n"
}

// mapTexts covers the results of a function on each string that v may be.
func (v *value) mapTexts(f func(string) string) *value {
	if v == nil {
		return nil
	}
	texts := make([]string, len(v.texts))
	for i, text := range v.texts {
		texts[i] = shortened(f(text))
	}
	return &value{texts: fewer(texts), origin: v.origin, size: len(texts)}
}

// fromCty covers one value. Its unknown parts may be anything.
func fromCty(v cty.Value, origin string) *value {
	v, _ = v.Unmark()
	switch t := v.Type(); {
	case !v.IsKnown():
		return unknown(wildHole, origin)
	case v.IsNull():
		return null()
	case t == cty.String:
		return str(shortened(literal(v.AsString())))
	case t.IsObjectType() || t.IsMapType():
		fields := map[string]*value{}
		for key, item := range v.Elements() {
			fields[literal(key.AsString())] = fromCty(item, origin)
		}
		return object(fields)
	case v.CanIterateElements():
		var items []*value
		for _, item := range v.Elements() {
			items = append(items, fromCty(item, origin))
		}
		return tuple(items)
	}
	return str(segmentHole)
}

// fromData covers what was decoded from JSON or YAML. file is "" unless it is a data file that the code reads.
func fromData(data any, file string) *value {
	switch data := data.(type) {
	case nil:
		return null()
	case string:
		v := str(shortened(literal(data)))
		if file != "" && climbs(data) {
			v.texts[0], v.origin = dataMark+v.texts[0], file
		}
		return v
	case []any:
		items := make([]*value, len(data))
		for i, item := range data {
			items[i] = fromData(item, file)
		}
		return tuple(items)
	case map[string]any:
		fields := map[string]*value{}
		for key, item := range data {
			fields[literal(key)] = fromData(item, file)
		}
		return object(fields)
	case map[any]any:
		var keys, items []*value
		for key, item := range data {
			keys, items = append(keys, fromData(key, file)), append(items, fromData(item, file))
		}
		return (&value{keys: union(keys...), rest: union(items...)}).measured()
	}
	return str(segmentHole)
}
