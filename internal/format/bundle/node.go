package bundle

import (
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

// node is a value of a JSON or YAML file, with the place where it is written.
// Its methods take nil as a value that is absent.
type node struct {
	pos    diag.Pos
	scalar any              // nil, bool, string or json.Number
	fields map[string]*node // not nil for an object
	items  []*node          // not nil for a list
}

func object(pos diag.Pos) *node { return &node{pos: pos, fields: map[string]*node{}} }

func (n *node) isObject() bool { return n != nil && n.fields != nil }
func (n *node) isList() bool   { return n != nil && n.items != nil }
func (n *node) isNull() bool   { return n == nil || n.scalar == nil && n.fields == nil && n.items == nil }
func (n *node) isTrue() bool   { return n != nil && n.scalar == true }

// get follows keys and list indexes.
func (n *node) get(path ...string) *node {
	for _, key := range path {
		switch i, err := strconv.Atoi(key); {
		case n.isObject():
			n = n.fields[key]
		case err == nil && i >= 0 && i < len(n.list()):
			n = n.items[i]
		default:
			return nil
		}
	}
	return n
}

// nearest returns the position of the longest prefix of a path that exists.
func (n *node) nearest(path []string) diag.Pos {
	for _, key := range path {
		if n.get(key) == nil {
			break
		}
		n = n.get(key)
	}
	return n.pos
}

func (n *node) keys() []string {
	if n == nil {
		return nil
	}
	return keys(n.fields)
}

func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

func (n *node) text() string {
	if n == nil {
		return ""
	}
	text, _ := n.scalar.(string)
	return text
}

// plain returns the value as encoding/json would decode it.
func (n *node) plain() any {
	switch {
	case n == nil:
		return nil
	case n.isObject():
		fields := make(map[string]any, len(n.fields))
		for key, field := range n.fields {
			fields[key] = field.plain()
		}
		return fields
	case n.isList():
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.plain()
		}
		return items
	}
	return n.scalar
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// value converts a node, which the parser has kept within the limits.
func (n *node) value() cty.Value {
	v, _ := toValue(n.plain())
	return v
}
