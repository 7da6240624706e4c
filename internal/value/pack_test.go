package value

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/stack"
)

func TestAStoredInputIsCoveredOnlyByItselfOrByAnUnknown(t *testing.T) {
	distinct := []cty.Value{
		cty.DynamicVal, cty.NullVal(cty.String), cty.StringVal(""), cty.StringVal("1"), cty.NumberIntVal(1), cty.True, cty.StringVal("true"),
		cty.MustParseNumberVal("9007199254740993"), cty.MustParseNumberVal("9007199254740992"),
		cty.MustParseNumberVal("0.1"), cty.MustParseNumberVal("0.1000000000000000000001"), cty.EmptyTupleVal, cty.EmptyObjectVal,
		cty.ListVal([]cty.Value{cty.True, cty.False}), cty.ListVal([]cty.Value{cty.False, cty.True}),
	}
	const absent, unknown = -1, 0
	rapid.Check(t, func(t *rapid.T) {
		var want []string
		shown, now := map[string]Packed{}, map[string]Packed{}
		for i := range 10 {
			name, nested := fmt.Sprint("v", i), rapid.Bool().Draw(t, "nested")
			was, is := rapid.IntRange(absent, len(distinct)-1).Draw(t, "was"), rapid.IntRange(absent, len(distinct)-1).Draw(t, "is")
			for side, n := range []int{was, is} {
				if n == absent {
					continue
				}
				v := distinct[n]
				if rapid.Bool().Draw(t, "sensitive") {
					v = v.Mark(stack.Sensitive)
				}
				if nested {
					v = cty.ObjectVal(map[string]cty.Value{"part": v})
				}
				p, err := pack(v)
				if err != nil {
					t.Fatal(err)
				}
				[]map[string]Packed{shown, now}[side][name] = p
			}
			if was != is && (was != unknown || is == absent) {
				want = append(want, "input "+name+" has another value")
			}
		}
		if got, err := Uncovered("input", shown, now); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	})
}
