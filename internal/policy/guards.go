package policy

import (
	"context"
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/value"
)

// protectChecker denies a plan that destroys what its component protects.
func protectChecker(_ context.Context, _ *Checker, auth authority, p Plan) (checks change.Checks, _ error) {
	guards := auth.guards(p.Unit.Addr)
	for _, res := range p.Summary.Resources {
		if pattern, ok := res.ProtectedBy(guards.Protect); ok {
			checks.Findings = append(checks.Findings, change.Finding{
				Source: change.Terrace, ID: "protect", Level: change.Deny, Resource: res.Address, Pos: guards.ProtectPos,
				Message: fmt.Sprintf("the plan would %s %s in %s, which %q protects", res.Action, res.Address, p.Unit.Addr, pattern),
			})
		}
	}
	return checks, nil
}

// immutableChecker denies a plan whose immutable inputs differ from those of the last apply. It does nothing if the
// unit has no resources.
func immutableChecker(_ context.Context, ck *Checker, auth authority, p Plan) (checks change.Checks, err error) {
	immutables := auth.guards(p.Unit.Addr).Immutable
	if len(immutables) == 0 || p.Unit.Removal != "" || p.Last.Snapshot == "" {
		return checks, nil
	}
	occupied, err := history.OccupiedWhere(ck.store, func(u addr.Unit) bool { return u == p.Evaluated.Name })
	if err != nil || len(occupied) == 0 {
		return checks, err
	}
	last, err := source.JSON[value.Unit](ck.store, p.Last.Values)
	if err != nil {
		return checks, err
	}
	for _, rule := range immutables {
		found, err := checkImmutable(rule, last, p)
		if err != nil {
			return checks, err
		}
		checks.Findings = append(checks.Findings, found...)
	}
	return checks, nil
}

// checkImmutable compares one immutable input with its value at the last apply. A record without a key holds no
// secrets, so a sensitive input may have no last value; that gives a warning.
func checkImmutable(rule stack.Immutable, last value.Unit, p Plan) (found []change.Finding, err error) {
	name := rule.Path[0]
	stored, had := last.Inputs[name]
	in, has := p.Evaluated.Inputs[name]
	if !had && has && in.Value.HasMarkDeep(stack.Sensitive) && len(p.Summary.Resources) > 0 {
		return []change.Finding{{
			Source: change.Terrace, ID: "immutable", Level: change.Warn, Resource: name, Pos: rule.Pos,
			Message: name + " is immutable, but its last value is not on record; check that it is the same, and set TERRACE_KEY so that the record can hold it",
		}}, nil
	}
	if !had || !has {
		return nil, nil
	}
	was, err := stored.Unpack()
	if err != nil {
		return nil, err
	}
	at := rule.Pos
	if in.Origin.Kind != stack.FromDefault && in.Origin.File != "" {
		at = in.Origin.Pos
	}
	variable := p.Evaluated.Module.Variables[name]
	for _, place := range value.Differences(asDeclaredType(variable, was), asDeclaredType(variable, in.Value), name, rule.Path[1:]) {
		found = append(found, change.Finding{
			Source: change.Terrace, ID: "immutable", Level: change.Deny, Resource: place, Pos: at,
			Message: fmt.Sprintf("%s is immutable (%s) and differs from the last apply; put it back, or destroy first", place, rule.Pos),
		})
	}
	return found, nil
}

// asDeclaredType converts a value to its variable's type, so that 1 and "1" compare as equal where the module cannot
// tell them apart.
func asDeclaredType(variable stack.Variable, v cty.Value) cty.Value {
	v, _ = v.UnmarkDeep()
	if converted, err := module.Convert(variable, v); err == nil {
		return converted
	}
	return v
}
