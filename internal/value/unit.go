package value

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/stack"
)

// Unit is the stored form of the values that a unit runs with. It has no ephemeral values.
type Unit struct {
	Inputs    map[string]Packed `json:"inputs"`
	Providers map[string]Packed `json:"providers"`
}

// OfUnit packs a unit's inputs and provider settings, leaving out what is ephemeral.
func OfUnit(u *stack.Unit) (v Unit, err error) {
	v = Unit{map[string]Packed{}, map[string]Packed{}}
	for name, in := range u.Inputs {
		if IsEphemeral(u, name) {
			continue
		}
		p, err := pack(in.Value)
		if err != nil {
			return v, fmt.Errorf("storing var.%s: %w", name, err)
		}
		p.Origin = in.Origin
		v.Inputs[name] = p
	}
	for _, provider := range u.Providers {
		v.Providers[ProviderName(provider)], err = pack(WithoutEphemeral(OfBody(provider.Config)))
		if err != nil {
			return v, fmt.Errorf("storing provider %s: %w", ProviderName(provider), err)
		}
	}
	return v, nil
}

// Mentions reports whether an input or a provider setting contains a text, such as the path of a token file.
func (v Unit) Mentions(text string) bool {
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(v.Inputs)), slices.Collect(maps.Values(v.Providers))),
		func(p Packed) bool { return bytes.Contains(p.Value, []byte(text)) })
}

// ProviderName returns NAME, or NAME.ALIAS for a provider configuration with an alias.
func ProviderName(p stack.Provider) string {
	if p.Alias == "" {
		return p.Name
	}
	return p.Name + "." + p.Alias
}

// IsEphemeral reports whether an input must never be stored, because its variable or some part of its value is ephemeral.
func IsEphemeral(u *stack.Unit, name string) bool {
	if u.Module.Variables[name].Ephemeral {
		return true
	}
	in, set := u.Inputs[name]
	return set && in.Value.HasMarkDeep(stack.Ephemeral)
}

// OfBody turns a block's body into one object, so that it can be compared and stored. A nested block's key has its position,
// type and labels.
func OfBody(b stack.Body) cty.Value {
	attrs := map[string]cty.Value{}
	maps.Copy(attrs, b.Attributes)
	for i, block := range b.Blocks {
		attrs[fmt.Sprintf("%d %s %q", i, block.Type, block.Labels)] = OfBody(block.Body)
	}
	return cty.ObjectVal(attrs)
}

// WithoutEphemeral returns a value with null in place of each ephemeral part.
func WithoutEphemeral(v cty.Value) cty.Value {
	if v.HasMark(stack.Ephemeral) {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	if !v.HasMarkDeep(stack.Ephemeral) {
		return v
	}
	plain, marks := v.Unmark()
	if t := plain.Type(); t.IsMapType() || t.IsObjectType() {
		attrs := plain.AsValueMap()
		for name, attr := range attrs {
			attrs[name] = WithoutEphemeral(attr)
		}
		return cty.ObjectVal(attrs).WithMarks(marks)
	}
	items := plain.AsValueSlice()
	for i, item := range items {
		items[i] = WithoutEphemeral(item)
	}
	return cty.TupleVal(items).WithMarks(marks)
}

// UnknownInput says which input is not known yet, or "" if all are.
func UnknownInput(u *stack.Unit) string {
	for _, name := range slices.Sorted(maps.Keys(u.Inputs)) {
		plain, _ := u.Inputs[name].Value.UnmarkDeep()
		if !plain.IsWhollyKnown() {
			return fmt.Sprintf("input %s is not known yet", name)
		}
	}
	return ""
}

// UnknownProvider says why a unit's providers cannot be configured yet, or "" if they can. Terrace checks this itself,
// because the engine passes unknown settings on, and each provider treats them differently.
func UnknownProvider(u *stack.Unit) string {
	for _, p := range u.Providers {
		if config, _ := OfBody(p.Config).UnmarkDeep(); !config.IsWhollyKnown() {
			return fmt.Sprintf("the configuration of provider %s is not known yet", ProviderName(p))
		}
	}
	return ""
}

// CloneMap is maps.Clone, except that the result is never nil, and so can be added to.
func CloneMap[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}
