package bundle

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/stack"
)

// variants returns a schema and all those that may apply to the same value, in the order that their properties merge.
func variants(schema *node) []*node {
	if !schema.isObject() {
		return nil
	}
	others := slices.Concat(schema.get("oneOf").list(), schema.get("anyOf").list(), schema.get("allOf").list())
	for _, name := range schema.get("dependencies").keys() {
		others = append(others, schema.get("dependencies", name))
	}
	all := []*node{schema}
	for _, other := range append(others, schema.get("then"), schema.get("else")) {
		all = append(all, variants(other)...)
	}
	return all
}

// allProperties returns the properties of a schema and of its variants. The first definition wins.
func allProperties(schema *node) map[string]*node {
	all := map[string]*node{}
	for _, variant := range slices.Backward(variants(schema)) {
		if properties := variant.get("properties"); properties != nil {
			maps.Copy(all, properties.fields)
		}
	}
	return all
}

func requires(schema *node, name string) bool {
	return slices.ContainsFunc(schema.get("required").list(), func(n *node) bool { return n.text() == name })
}

// typesOf lists the types that a schema names.
func typesOf(schema *node) (names []string) {
	if one := schema.get("type").text(); one != "" {
		return []string{one}
	}
	for _, n := range schema.get("type").list() {
		names = append(names, n.text())
	}
	return names
}

// partSchemas returns every schema that may apply to one field or element of a value.
func partSchemas(schemas []*node, key string) (parts []*node) {
	for _, schema := range schemas {
		own := []*node{schema.get("properties", key)}
		for _, pattern := range schema.get("patternProperties").keys() {
			if re, err := compilePattern(pattern); err == nil && re.MatchString(key) {
				own = append(own, schema.get("patternProperties", pattern))
			}
		}
		if len(own) == 1 && own[0] == nil {
			own[0] = schema.get("additionalProperties")
		}
		for _, part := range append(own, schema.get("items"), schema.get("additionalItems")) {
			if part.isList() {
				part = part.get(key)
			}
			parts = append(parts, variants(part)...)
		}
	}
	return parts
}

// markSensitive marks the parts of a value that any of its schemas calls $md.sensitive.
func markSensitive(v cty.Value, schemas []*node) cty.Value {
	if slices.ContainsFunc(schemas, func(s *node) bool { return s.get("$md.sensitive").isTrue() }) {
		return v.Mark(stack.Sensitive)
	}
	if len(schemas) == 0 {
		return v
	}
	return mapParts(v, func(key string, part cty.Value) cty.Value { return markSensitive(part, partSchemas(schemas, key)) })
}

// holdsSecret reports whether anything in a schema is $md.sensitive.
func holdsSecret(schema *node) bool {
	return schema.get("$md.sensitive").isTrue() || slices.ContainsFunc(schema.list(), holdsSecret) ||
		slices.ContainsFunc(schema.keys(), func(key string) bool { return holdsSecret(schema.get(key)) })
}

// immutables lists the places below a schema that are $md.immutable.
func immutables(schema *node, at []string) (found []stack.Immutable) {
	for _, variant := range variants(schema) {
		if flag := variant.get("$md.immutable"); flag.isTrue() && len(at) > 0 {
			return []stack.Immutable{{Path: at, Pos: flag.pos}}
		}
		below := func(key string, part *node) {
			for _, one := range immutables(part, append(slices.Clone(at), key)) {
				if !slices.ContainsFunc(found, func(have stack.Immutable) bool { return slices.Equal(have.Path, one.Path) }) {
					found = append(found, one)
				}
			}
		}
		for _, name := range variant.get("properties").keys() {
			below(name, variant.get("properties", name))
		}
		for i, item := range variant.get("items").list() {
			below(strconv.Itoa(i), item)
		}
		if len(at) > 0 {
			below(stack.EachElement, variant.get("items"))
			below(stack.EachElement, variant.get("additionalProperties"))
			for _, pattern := range variant.get("patternProperties").keys() {
				below(stack.EachElement, variant.get("patternProperties", pattern))
			}
		}
	}
	return found
}

// defaultOf returns what an optional param is when it is not set. A boolean with no default is false.
func defaultOf(schema *node) cty.Value {
	if schema.get("default") == nil && schema.get("type").text() == "boolean" {
		return cty.False
	}
	return schema.get("default").value()
}

// compact writes part of a schema for a message.
func compact(plain any) string {
	text, _ := json.Marshal(plain)
	return string(text)
}
