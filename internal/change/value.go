package change

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

type kind uint8

const (
	nullKind kind = iota
	unknownKind
	boolKind
	numberKind
	stringKind
	listKind   // also sets and tuples, which the engine's JSON does not tell apart
	objectKind // also maps
)

// value is a value from the engine's JSON, combined with its separate unknown and sensitive masks. A nil value is absent.
type value struct {
	kind      kind
	sensitive bool // holds for everything inside too
	forces    bool // a change here forces a replacement
	order     order
	text      string // of a bool, number or string; numbers keep every digit
	items     []*value
	fields    map[string]*value
}

// document is any JSON, with exact numbers.
type document struct{ data any }

func (d *document) UnmarshalJSON(raw []byte) error {
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	return dec.Decode(&d.data)
}

// newValue joins decoded JSON with its masks, which have its shape and hold true where they apply.
func newValue(data, unknown, sensitive any) *value {
	v := &value{sensitive: sensitive == true}
	if unknown == true {
		v.kind = unknownKind
		return v
	}
	switch data := data.(type) {
	case bool:
		v.kind, v.text = boolKind, strconv.FormatBool(data)
	case json.Number:
		v.kind, v.text = numberKind, data.String()
	case string:
		v.kind, v.text = stringKind, data
	case []any:
		v.kind, v.items = listKind, make([]*value, len(data))
		for i, item := range data {
			v.items[i] = newValue(item, maskAt(unknown, i), maskAt(sensitive, i))
		}
	case map[string]any:
		v.kind, v.fields = objectKind, make(map[string]*value, len(data))
		for key, field := range data {
			v.fields[key] = newValue(field, maskOf(unknown, key), maskOf(sensitive, key))
		}
		unknowns, _ := unknown.(map[string]any)
		for key, mask := range unknowns {
			if mask == true { // the engine leaves these keys out of the value
				v.fields[key] = newValue(nil, true, maskOf(sensitive, key))
			}
		}
	}
	return v
}

func maskAt(mask any, i int) any {
	if list, ok := mask.([]any); ok && i < len(list) {
		return list[i]
	}
	return mask == true
}

func maskOf(mask any, key string) any {
	if object, ok := mask.(map[string]any); ok {
		return object[key]
	}
	return mask == true
}

func (v *value) is(k kind) bool { return v != nil && v.kind == k }
func (v *value) isNull() bool   { return v == nil || v.kind == nullKind }
func (v *value) isMarked() bool { return v != nil && v.sensitive }

// isZero reports whether v is what some providers store in place of null.
func (v *value) isZero() bool {
	switch {
	case v.is(boolKind):
		return v.text == "false"
	case v.is(numberKind):
		return v.text == "0"
	}
	return v == nil || v.kind != unknownKind && len(v.text)+len(v.items)+len(v.fields) == 0
}

func (v *value) field(key string) *value {
	if v == nil {
		return nil
	}
	return v.fields[key]
}

// child takes one step of a path: a key, or an index in digits.
func (v *value) child(step string) *value {
	if i, err := strconv.Atoi(step); err == nil && v.is(listKind) && i >= 0 && i < len(v.items) {
		return v.items[i]
	}
	return v.field(step)
}

// keysOf returns the keys of all the values, sorted.
func keysOf(values ...*value) []string {
	var keys []string
	for _, v := range values {
		if v != nil {
			keys = slices.AppendSeq(keys, maps.Keys(v.fields))
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// has reports whether test holds for v or for anything inside it.
func (v *value) has(test func(*value) bool) bool {
	if v == nil {
		return false
	}
	if test(v) {
		return true
	}
	for _, field := range v.fields {
		if field.has(test) {
			return true
		}
	}
	return slices.ContainsFunc(v.items, func(item *value) bool { return item.has(test) })
}

// each visits v and everything inside it.
func (v *value) each(visit func(*value)) {
	v.has(func(v *value) bool { visit(v); return false })
}

func (v *value) known() bool { return !v.has(func(v *value) bool { return v.kind == unknownKind }) }

func (v *value) mark() { v.each(func(v *value) { v.sensitive = true }) }

// markLike marks v wherever the value that it was copied from is marked.
func (v *value) markLike(source *value) {
	switch {
	case v == nil || source == nil:
	case source.sensitive:
		v.mark()
	default:
		for key, field := range v.fields {
			field.markLike(source.fields[key])
		}
		for i := range min(len(v.items), len(source.items)) {
			v.items[i].markLike(source.items[i])
		}
	}
}

// equal reports whether two values are the same, marks aside.
func equal(a, b *value) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.kind == b.kind && a.text == b.text &&
		slices.EqualFunc(a.items, b.items, equal) && maps.EqualFunc(a.fields, b.fields, equal)
}

// identity returns a string that is the same for two values only if they are equal.
func (v *value) identity() string {
	var b strings.Builder
	v.writeIdentity(&b)
	return b.String()
}

func (v *value) writeIdentity(b *strings.Builder) {
	b.WriteByte(byte(v.kind))
	b.WriteString(strconv.Itoa(len(v.text)) + ":")
	b.WriteString(v.text)
	for _, item := range v.items {
		item.writeIdentity(b)
	}
	for _, key := range keysOf(v) {
		b.WriteString(strconv.Quote(key))
		v.fields[key].writeIdentity(b)
	}
	b.WriteByte(';')
}
