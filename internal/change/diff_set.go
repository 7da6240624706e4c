package change

import (
	"slices"
	"strconv"
	"strings"
)

// alignSet lines up the members of two sets in this order: removed, changed, added, unchanged. Members have no position, so
// two that differ count as different members, unless they share a name that no other member has.
func alignSet(was, is []*value) []step {
	partner := slices.Repeat([]int{-1}, len(was))
	taken := make([]bool, len(is))
	match := func(keyOf func(*value) string) {
		free := map[string][]int{}
		for j, member := range is {
			if key := keyOf(member); !taken[j] && key != "" {
				free[key] = append(free[key], j)
			}
		}
		for i, member := range was {
			if key := keyOf(member); partner[i] < 0 && len(free[key]) > 0 {
				partner[i], free[key] = free[key][0], free[key][1:]
				taken[partner[i]] = true
			}
		}
	}
	match((*value).identity)
	match((*value).identityIgnoringNulls)
	match(uniqueNames(was, is))

	var removed, changed, added, reworded, kept []step
	for i, j := range partner {
		switch {
		case j < 0:
			removed = append(removed, step{before: i, after: -1})
		case unchanged(was[i], is[j]):
			kept = append(kept, step{before: i, after: j, same: true})
		case !equal(was[i], is[j]) && was[i].identityIgnoringNulls() == is[j].identityIgnoringNulls():
			reworded = append(reworded, step{before: i, after: j})
		default:
			changed = append(changed, step{before: i, after: j})
		}
	}
	for j := range is {
		if !taken[j] {
			added = append(added, step{before: -1, after: j})
		}
	}
	// When one member changes, some providers plan null for the empty attributes of all the others.
	for at := range reworded {
		reworded[at].same = len(removed)+len(changed)+len(added) > 0
	}
	return slices.Concat(removed, changed, added, reworded, kept)
}

// identityIgnoringNulls is like identity, but treats a null attribute and an empty one as the same.
func (v *value) identityIgnoringNulls() string {
	var b strings.Builder
	switch v.kind {
	case listKind:
		for _, item := range v.items {
			b.WriteString(item.identityIgnoringNulls())
		}
		return "[" + b.String() + "]"
	case objectKind:
		for _, key := range keysOf(v) {
			b.WriteString(strconv.Quote(key))
			if field := v.fields[key]; !field.isZero() || field.text != "" { // false and 0 are not empty
				b.WriteString(field.identityIgnoringNulls())
			}
		}
		return "{" + b.String() + "}"
	}
	return v.identity()
}

// uniqueNames returns a function that gives a member's first identifier, or "" if another member of its set has that too.
func uniqueNames(sets ...[]*value) func(*value) string {
	nameOf := func(v *value) string {
		for _, key := range identifiers {
			if name := v.field(key); name.is(stringKind) && name.text != "" {
				return key + "=" + name.text
			}
		}
		return ""
	}
	shared := map[string]bool{}
	for _, set := range sets {
		seen := map[string]bool{}
		for _, member := range set {
			name := nameOf(member)
			shared[name] = shared[name] || seen[name]
			seen[name] = true
		}
	}
	return func(v *value) string {
		if name := nameOf(v); !shared[name] {
			return name
		}
		return ""
	}
}
