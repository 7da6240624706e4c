package tfstacks

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/stack"
)

// instance is the root stack or one instance of a nested stack, within an evaluation.
type instance struct {
	*evaluation
	config *configuration
	parent *instance
	slot   slot // of the stack block that made it

	values    memo[string, cty.Value] // by reference, such as local.name
	variables map[string]stack.Input
	arguments memo[*expr, cty.Value] // the inputs of its stack block
	slots     memo[*block, slots]
	children  memo[*block, []*instance]
}

// iteration holds each, and the iterators of dynamic blocks.
type iteration map[string]cty.Value

func newInstance(e *evaluation, c *configuration, parent *instance, s slot) *instance {
	return &instance{
		evaluation: e, config: c, parent: parent, slot: s,
		values: memo[string, cty.Value]{}, variables: map[string]stack.Input{}, arguments: memo[*expr, cty.Value]{},
		slots: memo[*block, slots]{}, children: memo[*block, []*instance]{},
	}
}

// eval evaluates an expression of this stack's component files.
func (in *instance) eval(x *expr, it iteration) cty.Value {
	return in.budget.Within(x.pos, func() cty.Value {
		v, diags := in.budget.Eval(x.syntax, in.bind(x, it))
		in.add(diags)
		return v
	})
}

// bind resolves an expression's references.
func (in *instance) bind(x *expr, it iteration) *hcl.EvalContext {
	var bound bindings
	for _, r := range x.refs {
		if v, ok := it[r.path[0]]; ok {
			bound.set(r.path[:1], v)
			continue
		}
		switch r.path[0] {
		case "var":
			bound.set(r.path[:2], in.variable(r.path[1]).Value)
		case "local":
			bound.set(r.path[:2], in.local(r.path[1]))
		case "provider":
			bound.set(r.path[:3], in.provider(r.path[1]+"."+r.path[2]))
		case "component":
			bound.set(r.path[:2], in.component(in.config.named[r.upTo(2)]))
		case "stack":
			bound.set(r.path[:2], in.stack(in.config.named[r.upTo(2)], x))
		case "terraform":
			applying := cty.BoolVal(in.scope.Phase == stack.Applying)
			bound.set(r.path[:2], applying.Mark(stack.Ephemeral))
		}
	}
	return bound.under(in.functions)
}

func (in *instance) local(name string) cty.Value {
	return in.values.get("local."+name, func() cty.Value { return in.eval(in.config.locals[name], nil) })
}

func (in *instance) output(name string) cty.Value {
	return in.values.get("output."+name, func() cty.Value {
		o := in.config.outputs[name]
		v := in.convertTo(o.Variable, in.eval(o.value, nil), o.value.pos, func() string { return "output " + name })
		remedy := "Leave it out of the output, or wrap it in ephemeralasnull()."
		if in.parent != nil {
			remedy = "Set ephemeral = true on the output."
		}
		passesProviders := in.parent != nil && !v.HasMarkDeep(stack.Ephemeral)
		if !o.Ephemeral && !passesProviders && !in.storable(v, o.value.pos, "output "+name, remedy) {
			v = cty.DynamicVal
		}
		return marked(o.Variable, v)
	})
}

func (in *instance) component(b *block) cty.Value {
	return in.values.get("component."+b.path[0].name, func() cty.Value {
		return in.slotsOf(b).gather(func(_ int, s slot) cty.Value {
			if b.module == nil {
				return cty.DynamicVal
			}
			if b.bundle() != nil {
				return in.artifacts(b, s)
			}
			all, ok := in.scope.Outputs[componentAddr(s.address)]
			if !ok || !all.IsKnown() {
				return b.module.pending
			}
			all, marks := all.Unmark()
			var given map[string]cty.Value
			if !all.IsNull() {
				given = all.AsValueMap()
			}
			return b.module.outputs(func(name string) cty.Value {
				if v, ok := given[name]; ok {
					return v.WithMarks(marks)
				}
				if slices.Contains(in.scope.Partial, componentAddr(s.address)) {
					return cty.DynamicVal
				}
				return cty.NullVal(cty.DynamicPseudoType) // the engine leaves null outputs out of state
			})
		})
	})
}

// stack returns a nested stack's value with only the outputs that x reads. The other outputs may depend on x, so evaluating
// them could loop.
func (in *instance) stack(b *block, x *expr) cty.Value {
	if b.child == nil {
		return in.slotsOf(b).gather(func(int, slot) cty.Value { return cty.DynamicVal })
	}
	wanted, id := map[string]bool{}, "stack."+b.path[0].name
	for _, r := range x.refs {
		if r.upTo(2) == id {
			wanted[b.outputIn(r)] = true
		}
	}
	names := keys(wanted)
	for _, name := range names {
		id += " " + name
	}
	if wanted[""] {
		names = keys(b.child.outputs)
	}
	return in.values.get(id, func() cty.Value {
		return in.slotsOf(b).gather(func(i int, _ slot) cty.Value {
			outputs := make(map[string]cty.Value, len(names))
			for _, name := range names {
				outputs[name] = in.childrenOf(b)[i].output(name)
			}
			return cty.ObjectVal(outputs)
		})
	})
}

// childrenOf returns an instance for each of a stack block's slots.
func (in *instance) childrenOf(b *block) []*instance {
	return in.children.get(b, func() []*instance {
		var children []*instance
		for _, s := range in.slotsOf(b).list {
			children = append(children, newInstance(in.evaluation, b.child, in, s))
		}
		return children
	})
}
