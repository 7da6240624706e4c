package filedeps

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// value describes all the values that an expression may have. It "covers" a real value if that is among them. It may
// cover too many, but never too few. One value may describe strings and collections at once. The nil value covers
// nothing. A value is never changed after it is made.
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
	// open, if set, is a hole. The value may then also be any collection whose strings match that hole.
	open string

	// origin says where a hole came from, for messages.
	origin string
	// contentOf lists files, if the value can only be the content of one of them.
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

// unknown covers any string that matches a hole, and any collection of such strings.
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

// measured sets the size of a new value. If that is too large, as when a value is nested in itself repeatedly, it
// returns a less detailed value that covers it.
func (v *value) measured() *value {
	v.size = len(v.texts)
	for _, part := range v.parts() {
		v.size += 1 + part.size
	}
	if v.size > maxSize {
		return widen(v)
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

// only returns the string that v is, if it can be exactly one known string.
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

// union covers everything that any of the values covers.
func union(values ...*value) *value {
	values = slices.Compact(slices.DeleteFunc(slices.Clone(values), func(v *value) bool { return v == nil }))
	switch len(values) {
	case 0:
		return nil
	case 1:
		return values[0]
	}
	sum, allContent := &value{origin: originOf(values...)}, true
	var rests, keys, withUnknownKeys []*value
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
			withUnknownKeys = append(withUnknownKeys, v)
		}
		for name, field := range v.fields {
			fields[name] = append(fields[name], field)
		}
	}
	if !allContent {
		sum.contentOf = nil
	}
	if len(fields)*len(withUnknownKeys) > maxSize {
		return widen(values...)
	}
	sum.texts, sum.rest, sum.keys = limitTexts(sum.texts), union(rests...), union(keys...)
	if len(fields) > 0 {
		sum.fields = make(map[string]*value, len(fields))
	}
	for name, found := range fields {
		for _, v := range withUnknownKeys {
			if _, has := v.fields[name]; !has {
				found = append(found, v.other())
			}
		}
		sum.fields[name] = union(found...)
	}
	return sum.measured()
}

// limitTexts removes duplicate texts. If there are still too many, it replaces them with one: their common folder, followed
// by a hole.
func limitTexts(texts []string) []string {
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

// widen covers the result of a function that the analysis does not model, given its arguments.
func widen(values ...*value) *value {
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

// concat covers the strings that are made by joining one string of each part, in order.
func concat(parts ...*value) *value {
	texts := []string{""}
	for _, part := range parts {
		next := make([]string, 0, len(texts)*len(part.strings()))
		for _, start := range texts {
			for _, end := range part.strings() {
				next = append(next, shortened(start+end))
			}
		}
		texts = limitTexts(next)
	}
	return &value{texts: texts, origin: originOf(parts...), size: len(texts)}
}

// shortened replaces a text that is too long to be a path with a hole, because a function could still extract a path
// from it.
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
	return &value{texts: limitTexts(texts), origin: v.origin, size: len(texts)}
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
		if file != "" && hasDotDot(data) {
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
