package pipeline

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// keepTokensOut sees that no token is stored, though it came by way of text that bears no mark, such as TF_VAR_.
func (t *target) keepTokensOut() error {
	tokens := slices.Collect(maps.Values(t.tokens))
	for _, name := range slices.Sorted(maps.Keys(t.Inputs)) {
		if in, v := t.Inputs[name], t.Module.Variables[name]; !v.Ephemeral && holdsAny(in.Value, tokens) {
			return diag.Errorf("Ephemeral value in a stored place",
				"Variable %s would put an identity token in the plan. Set ephemeral = true on it at %s, or pass jwt_filename instead.", name, v.Pos).At(in.Origin.Pos)
		}
	}
	t.markEphemeral(tokens)
	return nil
}

// markEphemeral marks the inputs and provider settings that hold any of the texts.
func (t *target) markEphemeral(texts []string) {
	mark := func(v cty.Value) cty.Value {
		if !v.HasMarkDeep(stack.Ephemeral) && holdsAny(v, texts) {
			return v.Mark(stack.Ephemeral)
		}
		return v
	}
	for name, in := range t.Inputs {
		in.Value = mark(in.Value)
		t.Inputs[name] = in
	}
	var marked func(stack.Body) stack.Body
	marked = func(b stack.Body) stack.Body {
		b.Attributes, b.Blocks = cloned(b.Attributes), slices.Clone(b.Blocks)
		for name, v := range b.Attributes {
			b.Attributes[name] = mark(v)
		}
		for i := range b.Blocks {
			b.Blocks[i].Body = marked(b.Blocks[i].Body)
		}
		return b
	}
	t.Providers = slices.Clone(t.Providers)
	for i := range t.Providers {
		t.Providers[i].Config = marked(t.Providers[i].Config)
	}
}

func holdsAny(v cty.Value, texts []string) bool {
	return len(texts) > 0 && slices.ContainsFunc(secretsIn(v, true), func(have string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(have, text) })
	})
}
