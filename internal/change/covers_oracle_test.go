package change_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"github.com/terrace/terrace/internal/change"
)

// The oracle here compares nothing part by part. Values are few enough to list all that a preview could turn into.

var leaves = []cty.Value{cty.StringVal("a"), cty.StringVal("b"), cty.StringVal("c"), cty.NullVal(cty.String), cty.UnknownVal(cty.String)}

// shape builds a value from three leaves, or from the first few.
type shape func([]cty.Value) cty.Value

var shapes = map[string]shape{
	"list": cty.ListVal,
	"set":  cty.SetVal,
	"object": func(v []cty.Value) cty.Value {
		fields := map[string]cty.Value{}
		for i := range v {
			fields[fmt.Sprint("k", i)] = v[i]
		}
		return cty.ObjectVal(fields)
	},
	"set of objects": func(v []cty.Value) cty.Value {
		var members []cty.Value
		for pair := range slices.Chunk(v, 2) {
			members = append(members, cty.ObjectVal(map[string]cty.Value{"x": pair[0], "y": pair[len(pair)-1]}))
		}
		return cty.SetVal(members)
	},
}

// futures lists every way to fill in the unknown leaves, which may also stay unknown.
func futures(shown []cty.Value) [][]cty.Value {
	if len(shown) == 0 {
		return [][]cty.Value{nil}
	}
	firsts := shown[:1]
	if !shown[0].IsKnown() {
		firsts = leaves
	}
	var all [][]cty.Value
	for _, rest := range futures(shown[1:]) {
		for _, first := range firsts {
			all = append(all, append([]cty.Value{first}, rest...))
		}
	}
	return all
}

func spelling(v cty.Value) string {
	if !v.Type().IsSetType() {
		return v.GoString()
	}
	var members []string
	for _, m := range v.AsValueSlice() {
		members = append(members, m.GoString())
	}
	slices.Sort(members)
	return strings.Join(members, ",")
}

func TestAValueIsCoveredExactlyIfThePreviewCouldBecomeIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom(slices.Sorted(maps.Keys(shapes))).Draw(t, "shape")
		build, size := shapes[kind], 3
		shown := rapid.SliceOfN(rapid.SampledFrom(leaves), 1, size).Draw(t, "shown")
		if kind == "set of objects" { // each leaf is used once
			shown = rapid.SliceOfN(rapid.SampledFrom(leaves), 4, 4).Draw(t, "shown")
			size = 4
		}
		possible := map[string]bool{}
		for _, future := range futures(shown) {
			possible[spelling(build(future))] = true
		}
		for range 20 {
			now := build(rapid.SliceOfN(rapid.SampledFrom(leaves[:4]), 1, size).Draw(t, "now"))
			if rapid.Bool().Draw(t, "a future") {
				now = build(rapid.SampledFrom(futures(shown)).Draw(t, "future"))
			}
			if got, want := change.CoversValue(build(shown), now), possible[spelling(now)]; got != want {
				t.Fatalf("%#v covers %#v: %t, want %t", build(shown), now, got, want)
			}
		}
	})
}

// step is one resource's change, with a single attribute. "?" is unknown.
type step struct{ verbs, before, after, importing, previous string }

func drawStep(t *rapid.T) step {
	from := func(label string, values ...string) string { return rapid.SampledFrom(values).Draw(t, label) }
	s := step{
		verbs:  from("verbs", "no-op", "create", "update", "delete,create", "create,delete", "delete", "forget", "invented"),
		before: from("before", "1", "1", "2"), after: from("after", "1", "?", "2"),
		importing: from("import", "", "", "", "", "i", "j"), previous: from("move", "", "", "", "", "x.p", "x.q"),
	}
	switch s.verbs {
	case "create":
		s.before = ""
	case "delete", "forget":
		s.after = ""
	case "no-op":
		s.after = s.before
	}
	return s
}

func (s step) idle() bool { return s.verbs == "" || s.verbs == "no-op" && s.importing+s.previous == "" }

// allows is the rule as docs/guides/stacks.md gives it.
func (s step) allows(now step) bool {
	if now.idle() {
		return true
	}
	if s.idle() || s.importing != now.importing || s.previous != now.previous {
		return false
	}
	promised, replaces := s.after == "?" || s.after == now.after, strings.Contains(s.verbs, ",")
	switch {
	case now.verbs == "no-op" && s.verbs != "no-op":
		return true
	case now.verbs == "update":
		return (s.verbs == "update" || replaces) && promised
	case now.verbs == "create" || now.verbs == "no-op":
		return s.verbs == now.verbs && promised
	}
	return s.verbs == now.verbs && s.before == now.before && promised
}

func planWith(t *rapid.T, steps map[string]step) *change.Plan {
	type object = map[string]any
	changes := []object{}
	for address, s := range steps {
		c := object{"actions": strings.Split(s.verbs, ",")}
		for key, v := range map[string]string{"before": s.before, "after": s.after, "importing": s.importing} {
			if v == "?" {
				c[key], c["after_unknown"] = object{}, object{"id": true}
			} else if v != "" {
				c[key] = object{"id": v}
			}
		}
		changes = append(changes, object{"address": address, "previous_address": s.previous, "mode": "managed", "change": c})
	}
	text, _ := json.Marshal(object{"format_version": "1.2", "resource_changes": changes})
	plan, err := change.Parse(text, false)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestAPlanIsUncoveredAtExactlyTheResourcesThatGoBeyondTheApproval(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shown, now := map[string]step{}, map[string]step{}
		for i := range 30 {
			address, s, other := fmt.Sprintf("x.r[%d]", i), drawStep(t), drawStep(t)
			switch rapid.IntRange(0, 4).Draw(t, "how") {
			case 0:
				shown[address], now[address] = s, s
			case 1:
				shown[address], now[address] = s, other
			case 2:
				other.importing, other.previous = s.importing, s.previous
				shown[address], now[address] = s, other
			case 3:
				shown[address] = s
			default:
				now[address] = s
			}
		}
		reasons := strings.Join(change.Uncovered(planWith(t, shown), planWith(t, now)), "\n")
		deferred := strings.Join(change.Uncovered(nil, planWith(t, now)), "\n")
		for address, s := range now {
			if got, want := !strings.Contains(reasons, address+":"), shown[address].allows(s); got != want {
				t.Fatalf("%+v covers %+v: %t, want %t", shown[address], s, got, want)
			}
			if got, want := !strings.Contains(deferred, address+":"), s.idle() || s.verbs == "create" && s.importing+s.previous == ""; got != want {
				t.Fatalf("a deferred unit covers %+v: %t, want %t", s, got, want)
			}
		}
	})
}
