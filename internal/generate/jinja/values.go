package jinja

import (
	"fmt"

	"github.com/nikolalohinski/gonja/v2/exec"
)

// Mapping makes a value whose keys are walked in the given order.
func Mapping(keys []string, values []any) any {
	if len(keys) == 0 {
		return map[string]any{} // the library takes its own empty Dict for true
	}
	dict := exec.NewDict()
	for i, key := range keys {
		dict.Pairs = append(dict.Pairs, &exec.Pair{Key: exec.AsValue(key), Value: exec.AsValue(values[i])})
	}
	return dict
}

// Record is a mapping that remembers which of its fields a template has read.
type Record map[string]*field

type field struct {
	value any
	read  bool
}

func (f *field) String() string { return fmt.Sprint(f.value) }

// NewRecord makes a record of which nothing has been read.
func NewRecord(values map[string]any) Record {
	r := make(Record, len(values))
	for key, value := range values {
		r[key] = &field{value: value}
	}
	return r
}

// WasRead reports whether a template has read any of the fields.
func (r Record) WasRead(keys ...string) bool {
	for _, key := range keys {
		if r[key].read {
			return true
		}
	}
	return false
}

// GetAttribute serves record.key.
func (r Record) GetAttribute(key string) (*exec.Value, bool) {
	f, ok := r[key]
	if !ok {
		return exec.AsValue(nil), false
	}
	f.read = true
	return exec.AsValue(f.value), true
}

// GetItem serves record["key"], and walks over the record.
func (r Record) GetItem(key any) (*exec.Value, bool) { return r.GetAttribute(fmt.Sprint(key)) }

// pairs lists a mapping in its own order.
func pairs(mapping *exec.Value) []*exec.Pair {
	if dict, ok := mapping.Interface().(*exec.Dict); ok {
		return dict.Pairs
	}
	var out []*exec.Pair
	for _, key := range sortedKeys(mapping) {
		value, _ := mapping.GetItem(key.Interface())
		out = append(out, &exec.Pair{Key: key, Value: value})
	}
	return out
}

func elements(list *exec.Value) []*exec.Value {
	var out []*exec.Value
	list.Iterate(func(_, _ int, element, _ *exec.Value) bool {
		out = append(out, element)
		return true
	}, func() {})
	return out
}
