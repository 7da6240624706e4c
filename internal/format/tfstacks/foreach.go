package tfstacks

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/stack"
)

// slot is one instance of a block.
type slot struct {
	address string // its full name, with keys
	key     string
	each    iteration // nil without for_each
}

// slots are all instances of a block.
type slots struct {
	list    []slot
	keyed   bool
	unknown bool // they cannot be listed yet
}

// gather returns what a reference to the block gives: one value, or one for each key.
func (s slots) gather(value func(int, slot) cty.Value) cty.Value {
	switch {
	case s.unknown:
		return cty.DynamicVal
	case !s.keyed:
		return value(0, s.list[0])
	}
	byKey := make(map[string]cty.Value, len(s.list))
	for i, one := range s.list {
		byKey[one.key] = value(i, one)
	}
	return cty.ObjectVal(byKey)
}

func element(key, value cty.Value) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
}

// anySlot stands for every instance that a for_each could give.
func anySlot(forEach *expr) slot {
	if forEach == nil {
		return slot{}
	}
	return slot{each: iteration{"each": element(cty.UnknownVal(cty.String), cty.DynamicVal)}}
}

// maxInstances counts every for_each of a deployment together, since those of nested stacks multiply.
const maxInstances = 10_000

// tooMany counts more instances, and reports whether they pass the limit.
func (e *evaluation) tooMany(more int) bool {
	e.instances += more
	return e.instances > maxInstances
}

// repeat evaluates a for_each argument, which may be nil.
func (in *instance) repeat(forEach *expr) slots {
	if forEach == nil {
		return slots{list: []slot{{}}}
	}
	v := in.eval(forEach, nil)
	ty := v.Type()
	invalid := func(detail string, args ...any) { in.errorf(forEach.pos, "Invalid for_each", detail, args...) }
	switch {
	case v.HasMark(stack.Ephemeral):
		in.storable(v, forEach.pos, "each key of for_each", "Take the keys from a value that is not ephemeral.")
	case v.HasMark(stack.Sensitive):
		invalid("This value is sensitive, and its keys would be shown in addresses. If they are not secret, wrap it in nonsensitive().")
	case v.IsNull():
		invalid("for_each is null. For no instances, use {}.")
	case ty.IsListType() || ty.IsTupleType():
		invalid("for_each takes a map or a set of strings, not a list. Wrap it in toset().")
	case ty != cty.DynamicPseudoType && !ty.IsObjectType() && !ty.IsCollectionType():
		invalid("for_each takes a map or a set of strings, not a %s.", ty.FriendlyName())
	case !v.IsKnown() || ty.IsSetType() && !v.IsWhollyKnown():
	case in.tooMany(v.LengthInt()):
		in.errorf(forEach.pos, "Too many instances",
			"With this for_each the deployment has over %d instances of components, stacks and providers. Loop inside a module instead, or split the deployment.", maxInstances)
	default:
		s := slots{keyed: true}
		for key, value := range v.Elements() {
			if key.Type() != cty.String || key.IsNull() {
				invalid("A set for for_each must hold strings only, and no null.")
				return slots{unknown: true}
			}
			s.list = append(s.list, slot{key: key.AsString(), each: iteration{"each": element(key, value)}})
		}
		return s
	}
	return slots{unknown: true}
}

// slotsOf lists the instances of a component, stack or removed block.
func (in *instance) slotsOf(b *block) slots {
	return in.slots.get(b, func() slots {
		s := in.repeat(b.forEach)
		for i, one := range s.list {
			address, known := in.addressOf(b, one)
			if !known {
				return slots{unknown: true}
			}
			s.list[i].address = address
		}
		return s
	})
}

func (in *instance) addressOf(b *block, s slot) (address string, known bool) {
	full := addr.Component(in.slot.address)
	for _, step := range b.path {
		if full != "" {
			full += "."
		}
		full += addr.Component(step.kind + "." + step.name)
		if step.key == nil {
			continue
		}
		key, err := convert.Convert(in.eval(step.key, s.each), cty.String)
		if err != nil || key.IsMarked() || key.IsNull() {
			in.errorf(step.key.pos, "Invalid from", "An instance key must be a string that is not null, sensitive or ephemeral.")
			return "", false
		}
		if !key.IsKnown() {
			return "", false
		}
		full = full.Keyed(key.AsString())
	}
	if b.removal == "" && b.forEach != nil {
		full = full.Keyed(s.key)
	}
	return string(full), true
}
