// Package plantypes finds the types of a plan's values, which its JSON leaves out.
// Providers' schemas give most. Only the saved plan has those of outputs, and of attributes that take any type.
package plantypes

import (
	"encoding/json"
	"sync"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/planfile"
)

// Find takes the output of `providers schema -json` and a saved plan. Either may be missing or unreadable,
// as an encrypted plan is. Types are then missing too, or dynamic.
func Find(schemasJSON, plan []byte, subjects []change.Subject) map[change.Subject]cty.Type {
	var all schemas
	_ = json.Unmarshal(schemasJSON, &all)
	planned := sync.OnceValue(func() map[planfile.ValueKey][]byte { return planfile.Values(plan) })
	declared, types := map[change.Subject]cty.Type{}, map[change.Subject]cty.Type{}
	for _, s := range subjects {
		kind := change.Subject{Mode: s.Mode, Provider: s.Provider, Type: s.Type}
		ty, seen := declared[kind]
		if !seen {
			ty = all.typeOf(s)
			declared[kind] = ty
		}
		if ty == cty.NilType {
			continue
		}
		if ty.HasDynamicTypes() {
			ty = actualType(planned()[planfile.ValueKey{Output: s.Mode == change.OutputMode, Address: s.Address}], ty)
		}
		types[s] = ty
	}
	return types
}

// actualType returns the type of an encoded value, or else the declared one.
func actualType(encoded []byte, declared cty.Type) (ty cty.Type) {
	defer func() {
		if recover() != nil { // cty panics on a collection of mixed types
			ty = declared
		}
	}()
	v, err := msgpack.Unmarshal(encoded, declared)
	if err != nil {
		return declared
	}
	return v.Type()
}
