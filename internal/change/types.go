package change

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// order says whether the order of a list's items matters.
type order uint8

const (
	orderUnsure order = iota // read from JSON, where a set looks like a list
	ordered
	unordered
)

func orderOf(ty cty.Type) order {
	if ty.IsSetType() {
		return unordered
	}
	return ordered
}

// Mode is the kind of thing that a plan has a value for.
type Mode string

// The modes.
const (
	ManagedMode Mode = "managed"
	DataMode    Mode = "data"
	ActionMode  Mode = "action"
	OutputMode  Mode = "output"
)

// Subject is a resource instance, an action or an output, with the names that lead to its schema.
type Subject struct {
	Mode           Mode
	Address        string // of an output, its name
	Provider, Type string // empty for an output
}

// Untyped returns the subjects for which Diff, or Uncovered against shown, has to tell sets from lists.
// The plan's JSON does not, and finding out takes the engine. Most plans have none. Shown may be nil.
func (p *Plan) Untyped(shown *Plan) []Subject {
	if shown == nil {
		shown = &Plan{}
	}
	var subjects []Subject
	approved := byName(shown.resources)
	for _, i := range slices.Concat(p.resources, p.drift) {
		moved := func(was *instance) bool { return mayHaveMoved(was.after, i.after) }
		if i.changes() && i.subject.Type != "" && (needsPairing(i.before, i.after) || slices.ContainsFunc(approved[i.name()], moved)) {
			subjects = append(subjects, i.subject)
		}
	}
	for _, name := range p.changedOutputs() {
		o, was := p.outputs[name], shown.outputs[name]
		if !o.after.known() || needsPairing(o.before, o.after) || was != nil && mayHaveMoved(was.after, o.after) {
			subjects = append(subjects, Subject{Mode: OutputMode, Address: name})
		}
	}
	return subjects
}

// SetTypes tells the plan which of its values are sets. Without a type, items are compared by position,
// and a diff pairs only those that have the same name.
func (p *Plan) SetTypes(types map[Subject]cty.Type) {
	for _, i := range slices.Concat(p.resources, p.drift) {
		i.after.setType(types[i.subject])
	}
	for name, o := range p.outputs {
		o.ty = types[Subject{Mode: OutputMode, Address: name}]
		o.after.setType(o.ty)
		p.outputs[name] = o
	}
}

// setType notes the order of each list in v, as far as the type fits it.
func (v *value) setType(ty cty.Type) {
	switch {
	case ty == cty.NilType:
	case v.is(listKind) && (ty.IsListType() || ty.IsSetType()):
		v.order = orderOf(ty)
		for _, item := range v.items {
			item.setType(ty.ElementType())
		}
	case v.is(listKind) && ty.IsTupleType() && ty.Length() == len(v.items):
		v.order = ordered
		for i, item := range v.items {
			item.setType(ty.TupleElementType(i))
		}
	case v.is(objectKind) && ty.IsMapType():
		for _, field := range v.fields {
			field.setType(ty.ElementType())
		}
	case v.is(objectKind) && ty.IsObjectType():
		for name, attribute := range ty.AttributeTypes() {
			v.fields[name].setType(attribute)
		}
	}
}

func (v *value) isUnsureList() bool { return v.is(listKind) && v.order == orderUnsure }

// mayHaveMoved reports whether now differs from shown, perhaps only because the members of a set have become known.
func mayHaveMoved(shown, now *value) bool {
	open := func(v *value) bool { return v.kind == listKind && !v.known() }
	return !covers(shown, now) && shown.has(open) && now.has((*value).isUnsureList)
}

// needsPairing reports whether some list of unknown order both loses and gains items.
func needsPairing(before, after *value) bool {
	switch {
	case before == nil || after == nil || before.sensitive || after.sensitive:
		return false
	case before.kind == listKind && after.kind == listKind:
		return after.has((*value).isUnsureList) && !inline(before, after) &&
			!isSubsequence(before.items, after.items) && !isSubsequence(after.items, before.items)
	}
	for key, field := range after.fields {
		if needsPairing(before.fields[key], field) {
			return true
		}
	}
	return false
}

func isSubsequence(part, whole []*value) bool {
	for _, item := range whole {
		if len(part) > 0 && equal(part[0], item) {
			part = part[1:]
		}
	}
	return len(part) == 0
}
