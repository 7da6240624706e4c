package rootmodule

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"

	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// unknownPart stands for a part of a location that is known only during a plan.
const unknownPart = "(unknown)"

// block is a data source or a module call, followed by the blocks that override it.
type block []module.Block

// declared returns the blocks of a module that match, each with its overrides.
func declared(m *module.Syntax, match func(module.Block) bool) (blocks []block) {
	index, all := map[string]int{}, slices.Clone(m.Blocks)
	for _, b := range m.Blocks {
		if b.Type == "check" {
			all = append(all, module.Blocks(b.Body, "data")...)
		}
	}
	for _, b := range all {
		if !match(b) {
			continue
		}
		if i, overrides := index[b.Address()]; overrides {
			blocks[i] = append(blocks[i], b)
			continue
		}
		index[b.Address()] = len(blocks)
		blocks = append(blocks, block{b})
	}
	return blocks
}

// argument returns the expression that the last override gives an argument, or nil.
func (b block) argument(name string) hcl.Expression {
	for _, version := range slices.Backward(b) {
		if expr := version.Argument(name); expr != nil {
			return expr
		}
	}
	return nil
}

// value evaluates an argument, without marks. It is null if the argument is not set.
func (b block) value(e *early, name string) cty.Value {
	expr := b.argument(name)
	if expr == nil {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	value, _ := e.eval(expr).UnmarkDeep()
	return value
}

// text evaluates an argument that is a string. It returns unknownPart if only the engine can.
func (b block) text(e *early, name, unset string) string {
	value, err := convert.Convert(b.value(e, name), cty.String)
	switch {
	case err != nil || !value.IsKnown():
		return unknownPart
	case value.IsNull():
		return unset
	}
	return value.AsString()
}

// settings evaluates the config argument. A string that is only partly known has unknownPart in place of the rest.
func (b block) settings(e *early) map[string]cty.Value {
	if expr := b.argument("config"); expr != nil {
		return membersOf(e, expr)
	}
	return nil
}

// membersOf is settings for any expression.
func membersOf(e *early, expr hcl.Expression) map[string]cty.Value {
	config, _ := e.eval(expr).UnmarkDeep()
	pairs, _ := hcl.ExprMap(expr) // none unless it is written as an object
	settings := map[string]cty.Value{}
	switch {
	case config.IsKnown() && isMapping(config):
		settings = config.AsValueMap()
	case len(pairs) == 0:
		return nil
	}
	for _, pair := range pairs {
		name, _ := e.eval(pair.Key).UnmarkDeep()
		if !name.IsKnown() || name.IsNull() || name.Type() != cty.String {
			return nil // it may be any setting
		}
		// A setting is absent if an error in one of them has made the whole object unknown.
		if value, set := settings[name.AsString()]; !set || !value.IsKnown() {
			settings[name.AsString()] = cty.StringVal(knownParts(e, pair.Value, maxLocalDepth))
		}
	}
	return settings
}

// maxLocalDepth bounds how many locals knownParts follows, since they may refer to each other.
const maxLocalDepth = 4

// knownParts evaluates a string, with unknownPart in place of each part of a template that is not known.
func knownParts(e *early, expr hcl.Expression, depth int) string {
	plain, _ := e.eval(expr).UnmarkDeep()
	if text, err := convert.Convert(plain, cty.String); err == nil && text.IsKnown() && !text.IsNull() {
		return text.AsString()
	}
	switch expr := expr.(type) {
	case *hclsyntax.TemplateWrapExpr:
		return knownParts(e, expr.Wrapped, depth)
	case *hclsyntax.TemplateExpr:
		var text strings.Builder
		for _, part := range expr.Parts {
			text.WriteString(knownParts(e, part, depth))
		}
		return text.String()
	case *hclsyntax.ScopeTraversalExpr:
		ref := expr.Traversal
		if local := e.root.Locals[attributeOf(ref)]; len(ref) == 2 && ref.RootName() == "local" && local != nil && depth > 0 {
			return knownParts(e, local, depth-1)
		}
	}
	return unknownPart
}

// instances returns an evaluator for each instance that count or for_each makes of the block.
// If they are not known, one evaluator stands for all, and each and count are unknown in it.
func (b block) instances(e *early) (all []*early) {
	with := func(name string, attributes map[string]cty.Value) {
		instance := *e
		instance.repetition = map[string]cty.Value{name: cty.ObjectVal(attributes)}
		all = append(all, &instance)
	}
	var count int
	each := b.value(e, "for_each")
	number, err := convert.Convert(b.value(e, "count"), cty.Number)
	switch {
	case err == nil && gocty.FromCtyValue(number, &count) == nil && count <= maxInstances:
		for i := range count {
			with("count", map[string]cty.Value{"index": cty.NumberIntVal(int64(i))})
		}
	case each.IsKnown() && !each.IsNull() && each.CanIterateElements() && each.LengthInt() <= maxInstances:
		for key, value := range each.Elements() {
			with("each", map[string]cty.Value{"key": key, "value": value})
		}
	default:
		all = append(all, e)
	}
	return all
}

// enter returns the evaluator inside one instance of a module call.
func (b block) enter(caller *early, child *module.Syntax) *early {
	inner := *caller
	inner.root, inner.inputs, inner.locals, inner.repetition = child, map[string]stack.Input{}, map[string]cty.Value{}, nil
	for name := range child.Module.Variables {
		if b.argument(name) != nil {
			inner.inputs[name] = stack.Input{Value: b.value(caller, name)}
		}
	}
	return &inner
}
