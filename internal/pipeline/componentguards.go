package pipeline

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// component returns the block that a unit is an instance of, and whether the files have it.
func (s *Source) component(c addr.Component) (stack.Component, bool) {
	i := slices.IndexFunc(s.Stack.Components, func(have stack.Component) bool { return have.Addr == c.Block() })
	if i < 0 {
		return stack.Component{}, false
	}
	return s.Stack.Components[i], true
}

// withGuards adds to the fingerprint of the gate's settings all that components and units set for themselves.
func (s *Source) withGuards(settings string, checks moduleChecks) string {
	guards := map[addr.Component]json.RawMessage{}
	for _, c := range s.Stack.Components {
		if text, _ := json.Marshal(c.Guards); string(text) != "{}" { // strings and booleans always encode
			guards[c.Addr] = text
		}
	}
	if len(guards) == 0 {
		return settings
	}
	text, _ := json.Marshal([]any{settings, guards, checks})
	return string(source.HashOf(text))
}

// guardFindings denies what a plan does against its component's guards.
func (s *planning) guardFindings() ([]change.Finding, error) {
	j, err := s.judgeOf(s.d)
	if err != nil {
		return nil, err
	}
	guards := j.guards(s.u.Addr)
	var found []change.Finding
	for _, res := range s.Plan.Summary.Resources {
		if pattern, ok := res.ProtectedBy(guards.Protect); ok {
			found = append(found, change.Finding{
				Source: change.Terrace, ID: "protect", Level: change.Deny, Resource: res.Address, Pos: guards.ProtectPos,
				Message: fmt.Sprintf("the plan would %s %s in %s, which %q protects", res.Action, res.Address, s.u.Addr, pattern),
			})
		}
	}
	changed, err := s.changedImmutables(guards.Immutable)
	return append(found, changed...), err
}

// changedImmutables compares the inputs with those of the last apply, unless that made nothing.
func (s *planning) changedImmutables(immutables []stack.Immutable) (found []change.Finding, err error) {
	if len(immutables) == 0 || s.u.Removal != "" || s.rec.Snapshot == "" {
		return nil, nil
	}
	if occupied, err := occupied(s.Store, func(u addr.Unit) bool { return u == s.t.name }); err != nil || len(occupied) == 0 {
		return nil, err
	}
	last, err := source.JSON[unitValues](s.Store, s.rec.Values)
	if err != nil {
		return nil, err
	}
	for _, rule := range immutables {
		name := rule.Path[0]
		stored, had := last.Inputs[name]
		in, has := s.t.Inputs[name]
		if !had && has && in.Value.HasMarkDeep(stack.Sensitive) && len(s.Plan.Summary.Resources) > 0 {
			found = append(found, change.Finding{
				Source: change.Terrace, ID: "immutable", Level: change.Warn, Resource: name, Pos: rule.Pos,
				Message: name + " is immutable, but its last value is not on record; check that it is the same, and set TERRACE_KEY so that the record can hold it",
			})
		}
		if !had || !has {
			continue
		}
		was, err := stored.unpack()
		if err != nil {
			return nil, err
		}
		at := rule.Pos
		if in.Origin.Kind != stack.FromDefault && in.Origin.File != "" {
			at = in.Origin.Pos
		}
		variable := s.t.Module.Variables[name]
		for _, place := range differences(asSeen(variable, was), asSeen(variable, in.Value), name, rule.Path[1:]) {
			found = append(found, change.Finding{
				Source: change.Terrace, ID: "immutable", Level: change.Deny, Resource: place, Pos: at,
				Message: fmt.Sprintf("%s is immutable (%s) and differs from the last apply; put it back, or destroy first", place, rule.Pos),
			})
		}
	}
	return found, nil
}

// asSeen returns a value as the module sees it, so that how it was written makes no difference.
func asSeen(variable stack.Variable, v cty.Value) cty.Value {
	v, _ = v.UnmarkDeep()
	if converted, err := module.Convert(variable, v); err == nil {
		return converted
	}
	return v
}

// differences names the places at path where two values certainly differ. An element may be added or removed whole.
func differences(was, is cty.Value, at string, path []string) (places []string) {
	if len(path) == 0 {
		if !change.CoversValue(is, was) {
			return []string{at}
		}
		return nil
	}
	before, after := partsOf(was), partsOf(is)
	if is.IsNull() && path[0] != stack.EachElement {
		after = map[string]cty.Value{} // to drop an object drops its fields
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
		return differences(before[path[0]], after[path[0]], at+"."+path[0], path[1:])
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if part, kept := after[key]; kept {
			places = append(places, differences(before[key], part, at+"["+key+"]", path[1:])...)
		}
	}
	return places
}

// partsOf indexes a collection. It is nil for any other value.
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
