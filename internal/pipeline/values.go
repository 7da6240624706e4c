package pipeline

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

var sensitive = cty.NewValueMarks(stack.Sensitive)

// packed is a stored value. Unlike JSON, MessagePack keeps types, unknowns and exact numbers.
type packed struct {
	Value     []byte       `json:"value"`
	Sensitive bool         `json:"sensitive,omitempty"`
	Parts     [][]string   `json:"parts,omitempty"` // the sensitive ones, unless the whole is
	Origin    stack.Origin `json:"origin,omitzero"`
}

func pack(v cty.Value) (packed, error) {
	plain, marks := v.UnmarkDeep()
	_, hidden := marks[stack.Sensitive]
	data, err := msgpack.Marshal(plain, cty.DynamicPseudoType)
	return packed{Value: data, Sensitive: hidden, Parts: sensitiveParts(v)}, err
}

func (p packed) unpack() (cty.Value, error) {
	v, err := msgpack.Unmarshal(p.Value, cty.DynamicPseudoType)
	if err == nil && p.Parts != nil {
		return markParts(v, p.Parts)
	}
	if err == nil && p.Sensitive {
		v = v.Mark(stack.Sensitive)
	}
	return v, err
}

// putValues stores named values, such as a unit's outputs.
func putValues(blobs source.Blobs, values map[string]cty.Value) (source.Hash, error) {
	doc := map[string]packed{}
	for name, v := range values {
		var err error
		doc[name], err = pack(v)
		if err != nil {
			return "", fmt.Errorf("storing %s: %w", name, err)
		}
	}
	return source.PutJSON(blobs, doc)
}

func getValues(blobs source.Blobs, h source.Hash) (map[string]cty.Value, error) {
	doc, err := source.JSON[map[string]packed](blobs, h)
	if err != nil {
		return nil, err
	}
	values := map[string]cty.Value{}
	for name, p := range doc {
		values[name], err = p.unpack()
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// unitValues is what a unit runs with, ephemeral values aside.
type unitValues struct {
	Inputs    map[string]packed `json:"inputs"`
	Providers map[string]packed `json:"providers"`
}

func valuesOf(u *stack.Unit) (v unitValues, err error) {
	v = unitValues{map[string]packed{}, map[string]packed{}}
	for name, in := range u.Inputs {
		if isEphemeral(u, name) {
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
		v.Providers[providerName(provider)], err = pack(withoutEphemeral(bodyValue(provider.Config)))
		if err != nil {
			return v, fmt.Errorf("storing provider %s: %w", providerName(provider), err)
		}
	}
	return v, nil
}

func providerName(p stack.Provider) string {
	if p.Alias == "" {
		return p.Name
	}
	return p.Name + "." + p.Alias
}

func isEphemeral(u *stack.Unit, name string) bool {
	if u.Module.Variables[name].Ephemeral {
		return true
	}
	in, set := u.Inputs[name]
	return set && in.Value.HasMarkDeep(stack.Ephemeral)
}

func bodyValue(b stack.Body) cty.Value {
	attrs := map[string]cty.Value{}
	maps.Copy(attrs, b.Attributes)
	for i, block := range b.Blocks {
		attrs[fmt.Sprintf("%d %s %q", i, block.Type, block.Labels)] = bodyValue(block.Body)
	}
	return cty.ObjectVal(attrs)
}

func withoutEphemeral(v cty.Value) cty.Value {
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
			attrs[name] = withoutEphemeral(attr)
		}
		return cty.ObjectVal(attrs).WithMarks(marks)
	}
	items := plain.AsValueSlice()
	for i, item := range items {
		items[i] = withoutEphemeral(item)
	}
	return cty.TupleVal(items).WithMarks(marks)
}

// uncovered names the values that are not what shown promised.
func uncovered(kind string, shown, now map[string]packed) ([]string, error) {
	var reasons []string
	both := map[string]packed{}
	maps.Copy(both, shown)
	maps.Copy(both, now)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		covered := shown[name].Value != nil && now[name].Value != nil
		if covered {
			was, err := shown[name].unpack()
			if err != nil {
				return nil, err
			}
			is, err := now[name].unpack()
			if err != nil {
				return nil, err
			}
			covered = change.CoversValue(was, is)
		}
		if !covered {
			reasons = append(reasons, fmt.Sprintf("%s %s has another value", kind, name))
		}
	}
	return reasons, nil
}

// secretsIn returns the strings and numbers that are sensitive or ephemeral in a value.
func secretsIn(v cty.Value, hidden bool) []string {
	plain, marks := v.Unmark()
	hidden = hidden || len(marks) > 0
	switch {
	case !plain.IsKnown() || plain.IsNull():
	case plain.Type() == cty.String && hidden:
		return []string{plain.AsString()}
	case plain.Type() == cty.Number && hidden:
		return []string{plain.AsBigFloat().Text('f', -1)}
	case plain.CanIterateElements():
		var secrets []string
		for _, item := range plain.AsValueSlice() {
			secrets = append(secrets, secretsIn(item, hidden)...)
		}
		return secrets
	}
	return nil
}

// secretKeysIn returns the keys of a value's sensitive maps, but no names of attributes.
// JSON and HCL write the two alike, so the declared type tells them apart.
func secretKeysIn(v cty.Value, declared cty.Type, hidden bool) (keys []string) {
	plain, marks := v.Unmark()
	hidden = hidden || len(marks) > 0
	if !plain.IsKnown() || plain.IsNull() || !plain.CanIterateElements() {
		return nil
	}
	if declared == cty.NilType || declared == cty.DynamicPseudoType {
		declared = plain.Type()
	}
	for it := plain.ElementIterator(); it.Next(); {
		key, part := it.Element()
		named := plain.Type().IsObjectType() || plain.Type().IsMapType()
		partType := cty.DynamicPseudoType
		switch {
		case declared.IsCollectionType():
			partType = declared.ElementType()
		case named && declared.IsObjectType() && declared.HasAttribute(key.AsString()):
			partType = declared.AttributeType(key.AsString())
		}
		if hidden && named && declared.IsMapType() {
			keys = append(keys, key.AsString())
		}
		keys = append(keys, secretKeysIn(part, partType, hidden)...)
	}
	return keys
}

func hideStoredValues(blobs source.Blobs, h source.Hash, hide *redact.Redactor) error {
	values, err := source.JSON[unitValues](blobs, h)
	if err != nil {
		return err
	}
	for _, stored := range values.Inputs {
		v, err := stored.unpack()
		if err != nil {
			return err
		}
		hide.Add(secretsIn(v, false)...)
	}
	return nil
}

// mentions reports whether an input or a provider's setting holds a text, as one does the path of a token's file.
func (v unitValues) mentions(text string) bool {
	return slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(v.Inputs)), slices.Collect(maps.Values(v.Providers))),
		func(p packed) bool { return bytes.Contains(p.Value, []byte(text)) })
}
