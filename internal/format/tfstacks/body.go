package tfstacks

import (
	"maps"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/stack"
)

// body evaluates a provider's configuration. Each value passes through taint, which applies the marks and unknownness of the
// collections that enclosing dynamic blocks iterate over. The result is incomplete if something is unknown that no value can
// represent, such as a block's labels.
func (in *instance) body(b body, it iteration, taint func(cty.Value) cty.Value) (out stack.Body, complete bool) {
	out, complete = stack.Body{Attributes: make(map[string]cty.Value, len(b.attributes))}, true
	for name, x := range sorted(b.attributes) {
		v := in.eval(x, it)
		if holdsProvider(v.Type()) {
			in.errorf(x.pos, "Provider used as a value", "A provider configuration cannot be part of another one.")
		}
		out.Attributes[name] = taint(v)
	}
	for _, n := range b.blocks {
		if n.forEach != nil {
			blocks, ok := in.dynamic(n, it, taint)
			out.Blocks, complete = append(out.Blocks, blocks...), complete && ok
			continue
		}
		inner, ok := in.body(n.body, it, taint)
		out.Blocks, complete = append(out.Blocks, stack.Block{Type: n.typ, Labels: n.labels, Body: inner}), complete && ok
	}
	return out, complete
}

// dynamic expands a dynamic block. Over an unknown collection it gives one block whose values are all unknown.
func (in *instance) dynamic(n nestedBlock, it iteration, taint func(cty.Value) cty.Value) (blocks []stack.Block, complete bool) {
	over, marks := in.eval(n.forEach, it).Unmark()
	if over.IsNull() || over.Type() != cty.DynamicPseudoType && !over.CanIterateElements() {
		in.errorf(n.forEach.pos, "Invalid for_each", "A dynamic block repeats over a list, set or map. For no blocks, use [].")
		return nil, true
	}
	known := over.IsKnown() && over.Length().IsKnown()
	elements := []cty.Value{element(cty.DynamicVal, cty.DynamicVal)}
	if known {
		elements = nil
		for key, value := range over.Elements() {
			elements = append(elements, element(key, value))
		}
	}
	complete = known || len(n.body.attributes) > 0
	for _, el := range elements {
		inner := iteration{}
		maps.Copy(inner, it)
		inner[n.iterator] = el.WithMarks(marks)
		content, whole := in.body(n.body, inner, func(v cty.Value) cty.Value {
			if !known {
				v = cty.DynamicVal.WithSameMarks(v)
			}
			return taint(v.WithMarks(marks))
		})
		labels, named := in.labels(n.dynamicLabels, inner)
		blocks, complete = append(blocks, stack.Block{Type: n.typ, Labels: labels, Body: content}), complete && whole && named
	}
	return blocks, complete
}

func (in *instance) labels(x *expr, it iteration) (labels []string, known bool) {
	if x == nil {
		return nil, true
	}
	v, err := funcs.Convert(in.eval(x, it), cty.List(cty.String), nil)
	if err == nil && !v.IsWhollyKnown() {
		return nil, false
	}
	labels, known = strs(v, err)
	if !known {
		in.errorf(x.pos, "Invalid labels", "labels must be a list of strings that are not sensitive or ephemeral.")
	}
	return labels, known
}

// strs reads the result of converting to a collection of strings, if it is plain and known.
func strs(v cty.Value, err error) ([]string, bool) {
	if err != nil || v.ContainsMarked() || v.IsNull() || !v.IsWhollyKnown() {
		return nil, false
	}
	var list []string
	for _, item := range v.AsValueSlice() {
		if item.IsNull() {
			return nil, false
		}
		list = append(list, item.AsString())
	}
	return list, true
}
