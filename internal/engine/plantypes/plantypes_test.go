package plantypes

import (
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
)

func TestTypesComeFromTheSchemaAloneIfThePlanCannotBeRead(t *testing.T) {
	const inner = `{"attributes":{"ids":{"type":["set","string"]}}}`
	schemas := []byte(`{"provider_schemas":{"p":{"resource_schemas":{"t":{"block":{
		"attributes":{"any":{"type":"dynamic"},"nested":{"nested_type":{"nesting_mode":"set","attributes":{"ids":{"type":["set","string"]}}}}},
		"block_types":{
			"set":{"nesting_mode":"set","block":` + inner + `},
			"one":{"nesting_mode":"set","max_items":1,"block":` + inner + `},
			"list":{"nesting_mode":"list","block":` + inner + `},
			"map":{"nesting_mode":"map","block":` + inner + `},
			"single":{"nesting_mode":"single","block":` + inner + `}}}}}}}}`)
	resource := change.Subject{Mode: change.ManagedMode, Address: "t.x", Provider: "p", Type: "t"}
	data := change.Subject{Mode: change.DataMode, Address: "data.t.x", Provider: "p", Type: "t"}
	object := cty.Object(map[string]cty.Type{"ids": cty.Set(cty.String)})
	want := cty.Object(map[string]cty.Type{
		"any": cty.DynamicPseudoType, "nested": cty.Set(object),
		"set": cty.Set(object), "one": cty.List(object), "list": cty.List(object), "map": cty.Map(object), "single": object,
	})
	got := Find(schemas, []byte("an encrypted plan"), []change.Subject{resource, data})
	if len(got) != 1 || !got[resource].Equals(want) {
		t.Errorf("got %#v", got)
	}
}
