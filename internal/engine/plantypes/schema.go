package plantypes

import (
	"encoding/json"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
)

// schemas is the output of `providers schema -json`. A large provider has thousands, so each is decoded on demand.
type schemas struct {
	Providers map[string]struct {
		Resources map[string]json.RawMessage `json:"resource_schemas"`
		Data      map[string]json.RawMessage `json:"data_source_schemas"`
		Actions   map[string]json.RawMessage `json:"action_schemas"`
	} `json:"provider_schemas"`
}

// typeOf returns cty.NilType for a subject that has no schema.
func (all schemas) typeOf(s change.Subject) cty.Type {
	var raw json.RawMessage
	provider := all.Providers[s.Provider]
	switch s.Mode {
	case change.OutputMode:
		return cty.DynamicPseudoType
	case change.ManagedMode:
		raw = provider.Resources[s.Type]
	case change.DataMode:
		raw = provider.Data[s.Type]
	case change.ActionMode:
		raw = provider.Actions[s.Type]
	}
	var schema nested
	if json.Unmarshal(raw, &schema) != nil {
		return cty.NilType
	}
	return schema.Block.objectType()
}

type block struct {
	Attributes map[string]struct {
		Type   *cty.Type
		Nested *nested `json:"nested_type"`
	}
	Blocks map[string]nested `json:"block_types"`
}

// nested is a nested block, which has Block, or an attribute with attributes of its own.
type nested struct {
	block
	Block    *block
	Mode     string `json:"nesting_mode"`
	MaxItems int    `json:"max_items"`
}

func (b *block) objectType() cty.Type {
	if b == nil {
		return cty.EmptyObject
	}
	types := map[string]cty.Type{}
	for name, a := range b.Attributes {
		switch {
		case a.Nested != nil:
			types[name] = a.Nested.collection(a.Nested.objectType())
		case a.Type != nil:
			types[name] = *a.Type
		}
	}
	for name, n := range b.Blocks {
		object := n.Block.objectType()
		types[name] = n.collection(object)
		// Such blocks can differ in type, so the engine keeps them in a tuple or an object, with its type.
		if object.HasDynamicTypes() && (n.Mode == "list" || n.Mode == "map") {
			types[name] = cty.DynamicPseudoType
		}
	}
	return cty.Object(types)
}

// collection returns the type of the collection that holds the objects. A set of at most one object has no order to
// lose, so it counts as a list, and a diff can show what changes inside it.
func (n *nested) collection(object cty.Type) cty.Type {
	switch {
	case n.Mode == "list", n.Mode == "set" && n.MaxItems == 1:
		return cty.List(object)
	case n.Mode == "set":
		return cty.Set(object)
	case n.Mode == "map":
		return cty.Map(object)
	}
	return object
}
