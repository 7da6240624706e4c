// Package value stores, marks and masks cty values.
package value

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Sensitive is the set of marks of a sensitive value.
var Sensitive = cty.NewValueMarks(stack.Sensitive)

// Packed is a stored value. Unlike JSON, MessagePack keeps types, unknowns and exact numbers.
type Packed struct {
	Value     []byte       `json:"value"`
	Sensitive bool         `json:"sensitive,omitempty"` // the value or some part of it
	Parts     [][]string   `json:"parts,omitempty"`     // paths of the sensitive parts; nil if the whole value is sensitive
	Origin    stack.Origin `json:"origin,omitzero"`
}

func pack(v cty.Value) (Packed, error) {
	plain, marks := v.UnmarkDeep()
	_, hidden := marks[stack.Sensitive]
	data, err := msgpack.Marshal(plain, cty.DynamicPseudoType)
	return Packed{Value: data, Sensitive: hidden, Parts: sensitiveParts(v)}, err
}

// Unpack returns the value with its sensitive marks.
func (p Packed) Unpack() (cty.Value, error) {
	v, err := msgpack.Unmarshal(p.Value, cty.DynamicPseudoType)
	if err == nil && p.Parts != nil {
		return markParts(v, p.Parts)
	}
	if err == nil && p.Sensitive {
		v = v.Mark(stack.Sensitive)
	}
	return v, err
}

// Put stores named values, such as a unit's outputs.
func Put(blobs source.Blobs, values map[string]cty.Value) (source.Hash, error) {
	doc := map[string]Packed{}
	for name, v := range values {
		var err error
		doc[name], err = pack(v)
		if err != nil {
			return "", fmt.Errorf("storing %s: %w", name, err)
		}
	}
	return source.PutJSON(blobs, doc)
}

// Get reads what Put stored.
func Get(blobs source.Blobs, h source.Hash) (map[string]cty.Value, error) {
	doc, err := source.JSON[map[string]Packed](blobs, h)
	if err != nil {
		return nil, err
	}
	values := map[string]cty.Value{}
	for name, p := range doc {
		values[name], err = p.Unpack()
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}
