package value

import (
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestSecretKeysAreThoseOfSensitiveMapsOnly(t *testing.T) {
	user := cty.ObjectVal(map[string]cty.Value{"password": cty.StringVal("x")})
	users := cty.ObjectVal(map[string]cty.Value{"alice": user})
	asMap := cty.Map(user.Type())
	for i, c := range []struct {
		value    cty.Value
		declared cty.Type
		hidden   bool
		want     []string
	}{
		{users, asMap, true, []string{"alice"}},
		{users, asMap, false, nil},
		{users, users.Type(), true, nil},
		{users, cty.DynamicPseudoType, true, nil},
		{cty.TupleVal([]cty.Value{users.WithMarks(Sensitive)}), cty.List(asMap), false, []string{"alice"}},
		{cty.ObjectVal(map[string]cty.Value{"users": users}), cty.Object(map[string]cty.Type{"users": asMap}), true, []string{"alice"}},
		{cty.MapVal(map[string]cty.Value{"alice": user}), cty.NilType, true, []string{"alice"}},
	} {
		if got := SecretKeysIn(c.value, c.declared, c.hidden); !slices.Equal(got, c.want) {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}
