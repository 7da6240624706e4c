package workdir

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestPlannedOutputsHaveTheTypesThatTheProviderInfers(t *testing.T) {
	type values = []cty.Value
	a, one := cty.StringVal("a"), cty.NumberIntVal(1)
	for _, c := range []struct{ planned, want cty.Value }{
		{cty.MapVal(map[string]cty.Value{"k": cty.SetVal(values{a})}), cty.ObjectVal(map[string]cty.Value{"k": cty.ListVal(values{a})})},
		{cty.TupleVal(values{a, cty.UnknownVal(cty.String)}), cty.ListVal(values{a, cty.UnknownVal(cty.String)})},
		{cty.ListVal(values{one, cty.NullVal(cty.Number)}), cty.TupleVal(values{one, cty.NullVal(cty.String)})},
		{cty.SetVal(values{a, cty.UnknownVal(cty.String)}), cty.DynamicVal},
		{cty.MapValEmpty(cty.String), cty.EmptyObjectVal},
		{cty.EmptyTupleVal, cty.ListValEmpty(cty.DynamicPseudoType)},
	} {
		if got := asProviderReads(c.planned); !got.RawEquals(c.want) {
			t.Errorf("%#v gives %#v, want %#v", c.planned, got, c.want)
		}
	}
}
