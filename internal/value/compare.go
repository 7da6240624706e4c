package value

import (
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/stack"
)

// Uncovered gives a reason for each value that differs from the one that an approver was shown, or that only one side has. A
// part that was unknown when shown may have any value now. kind starts each reason, as in "input".
func Uncovered(kind string, shown, now map[string]Packed) ([]string, error) {
	var reasons []string
	both := map[string]Packed{}
	maps.Copy(both, shown)
	maps.Copy(both, now)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		covered := shown[name].Value != nil && now[name].Value != nil
		if covered {
			was, err := shown[name].Unpack()
			if err != nil {
				return nil, err
			}
			is, err := now[name].Unpack()
			if err != nil {
				return nil, err
			}
			covered = change.CoversValue(was, is)
		}
		if !covered {
			reasons = append(reasons, fmt.Sprintf("%s %s has another value", kind, name))
		}
	}
	return reasons, nil
}

// Differences returns the places at path where two values certainly differ, each spelled starting with at. In path,
// stack.EachElement stands for every element of a collection; adding or removing a whole element is no difference.
func Differences(was, is cty.Value, at string, path []string) (places []string) {
	if len(path) == 0 {
		if !change.CoversValue(is, was) {
			return []string{at}
		}
		return nil
	}
	before, after := partsOf(was), partsOf(is)
	if is.IsNull() && path[0] != stack.EachElement {
		after = map[string]cty.Value{} // removing an object removes its fields
	}
	if before == nil || after == nil {
		return nil
	}
	if path[0] != stack.EachElement {
		for _, parts := range []map[string]cty.Value{before, after} {
			if _, set := parts[path[0]]; !set {
				parts[path[0]] = cty.NullVal(cty.DynamicPseudoType)
			}
		}
		return Differences(before[path[0]], after[path[0]], at+"."+path[0], path[1:])
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if part, kept := after[key]; kept {
			places = append(places, Differences(before[key], part, at+"["+key+"]", path[1:])...)
		}
	}
	return places
}

// partsOf returns the elements of a collection by key or index. It is nil for any other value.
func partsOf(v cty.Value) map[string]cty.Value {
	if !v.IsKnown() || v.IsNull() || !v.CanIterateElements() {
		return nil
	}
	parts := map[string]cty.Value{}
	for key, part := range v.Elements() {
		parts[pathKeys(cty.IndexPath(key))[0]] = part
	}
	return parts
}
