// Package wire encodes cty values exactly, to send them to a child process and back. It keeps marks, refinements of
// unknown values, the precision of numbers and capsules. cty's own encodings lose some of these.
package wire

import (
	"reflect"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/stack"
)

// Codec encodes and decodes the values of one job; each process has its own. A custom mark or a capsule cannot be
// encoded, so it is sent as a number, and the child uses a stand-in for it. The zero value is ready. Decoding bytes
// that no Codec encoded panics.
type Codec struct {
	marks        []any
	capsuleTypes []cty.Type
	capsules     []any
}

// A tag starts each value and type.
const (
	tagNil = iota
	tagMarked
	tagNull
	tagUnknown
	tagDynamic
	tagBool
	tagNumber
	tagString
	tagList
	tagSet
	tagMap
	tagTuple
	tagObject
	tagCapsule
)

// sharedMarks mean the same in both processes.
var sharedMarks = [...]any{stack.Sensitive, stack.Ephemeral}

// standIn takes the place of another mark, or of a capsule's content.
type standIn int

func (c *Codec) markNumber(mark any) int {
	if n := slices.Index(sharedMarks[:], mark); n >= 0 {
		return n
	}
	return len(sharedMarks) + numberOf(&c.marks, mark)
}

func (c *Codec) mark(n int) any {
	if n < len(sharedMarks) {
		return sharedMarks[n]
	}
	return numbered(&c.marks, n-len(sharedMarks), func(n int) any { return standIn(n) })
}

func (c *Codec) capsuleType(n int, name string) cty.Type {
	return numbered(&c.capsuleTypes, n, func(int) cty.Type { return cty.Capsule(name, reflect.TypeFor[standIn]()) })
}

func (c *Codec) capsule(n int) any {
	return numbered(&c.capsules, n, func(n int) any { return new(standIn(n)) })
}

// numberOf returns an item's place in a table, and adds it if it is new.
func numberOf[T comparable](table *[]T, item T) int {
	if n := slices.Index(*table, item); n >= 0 {
		return n
	}
	*table = append(*table, item)
	return len(*table) - 1
}

// numbered returns the item at a place in a table, which it fills with stand-ins as far as needed.
func numbered[T any](table *[]T, n int, makeStandIn func(int) T) T {
	for len(*table) <= n {
		*table = append(*table, makeStandIn(len(*table)))
	}
	return (*table)[n]
}
