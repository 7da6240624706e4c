package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

var null = cty.NullVal(cty.DynamicPseudoType)

// toValue converts what a JSON decoder or jq gives.
func toValue(v any) (cty.Value, error) {
	budget := maxNodes
	return convertPlain(v, 0, &budget)
}

func convertPlain(v any, depth int, budget *int) (_ cty.Value, err error) {
	*budget--
	if *budget < 0 || depth > maxDepth {
		return null, fmt.Errorf("it has more than %d values or %d levels", maxNodes, maxDepth)
	}
	switch v := v.(type) {
	case bool:
		return cty.BoolVal(v), nil
	case string:
		return cty.StringVal(v), nil
	case int, *big.Int, float64, json.Number:
		if f, ok := v.(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) || !inRange(v) {
			return null, errors.New("it holds a number that is out of range")
		}
		return cty.ParseNumberVal(fmt.Sprint(v))
	case []any:
		items := make([]cty.Value, len(v))
		for i, item := range v {
			items[i], err = convertPlain(item, depth+1, budget)
			if err != nil {
				return null, err
			}
		}
		return cty.TupleVal(items), nil
	case map[string]any:
		fields := make(map[string]cty.Value, len(v))
		for key, field := range v {
			fields[key], err = convertPlain(field, depth+1, budget)
			if err != nil {
				return null, err
			}
		}
		return cty.ObjectVal(fields), nil
	}
	return null, nil
}

func isKeyed(v cty.Value) bool {
	return v.IsKnown() && !v.IsNull() && (v.Type().IsObjectType() || v.Type().IsMapType())
}

// mapParts rebuilds a collection as an object or a tuple, with its marks. Any other value stays.
func mapParts(v cty.Value, f func(key string, part cty.Value) cty.Value) cty.Value {
	plain, marks := v.Unmark()
	switch {
	case isKeyed(plain):
		fields := plain.AsValueMap()
		for key, field := range fields {
			fields[key] = f(key, field)
		}
		return cty.ObjectVal(fields).WithMarks(marks)
	case plain.IsKnown() && !plain.IsNull() && plain.CanIterateElements():
		items := plain.AsValueSlice()
		for i, item := range items {
			items[i] = f(strconv.Itoa(i), item)
		}
		return cty.TupleVal(items).WithMarks(marks)
	}
	return v
}

// fieldsOf returns an object's fields, each with the marks of the whole. Any other value has none.
func fieldsOf(v cty.Value) map[string]cty.Value {
	fields := map[string]cty.Value{}
	if plain, marks := v.Unmark(); isKeyed(plain) {
		for key, field := range plain.AsValueMap() {
			fields[key] = field.WithMarks(marks)
		}
	}
	return fields
}

// partOf returns one field or element of a value that has no marks of its own, or null.
func partOf(v cty.Value, key string) cty.Value {
	found := null
	mapParts(v, func(have string, part cty.Value) cty.Value {
		if have == key {
			found = part
		}
		return part
	})
	return found
}

// toPlain converts a value for JSON, with null for what is unknown.
func toPlain(v cty.Value) any {
	v, _ = v.Unmark()
	switch {
	case !v.IsKnown() || v.IsNull():
		return nil
	case v.Type() == cty.Bool:
		return v.True()
	case v.Type() == cty.String:
		return v.AsString()
	case v.Type() == cty.Number && !v.AsBigFloat().IsInf():
		return json.Number(v.AsBigFloat().Text('f', -1))
	case isKeyed(v):
		fields := map[string]any{}
		for key, field := range v.AsValueMap() {
			fields[key] = toPlain(field)
		}
		return fields
	case v.CanIterateElements():
		items := []any{}
		for _, item := range v.AsValueSlice() {
			items = append(items, toPlain(item))
		}
		return items
	}
	return nil
}

// encode writes what toPlain or node.plain gave, which always encodes.
func encode(plain any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(plain)
	return text.Bytes()
}

// decodeObject reads text that holds a JSON object.
func decodeObject(text string) (cty.Value, bool) {
	var fields map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !json.Valid([]byte(text)) || decoder.Decode(&fields) != nil || fields == nil {
		return null, false
	}
	v, err := toValue(fields)
	return v, err == nil
}

// withoutNulls drops the attributes that HCL sets to null for want of a value.
func withoutNulls(v cty.Value) cty.Value {
	plain, marks := mapParts(v, func(_ string, part cty.Value) cty.Value { return withoutNulls(part) }).Unmark()
	if !isKeyed(plain) {
		return plain.WithMarks(marks)
	}
	fields := map[string]cty.Value{}
	for key, field := range plain.AsValueMap() {
		if !field.IsNull() {
			fields[key] = field
		}
	}
	return cty.ObjectVal(fields).WithMarks(marks)
}

// unknownPaths lists where a value is unknown.
func unknownPaths(v cty.Value, at []string) (paths [][]string) {
	if !v.IsKnown() {
		return [][]string{slices.Clone(at)}
	}
	mapParts(v, func(key string, part cty.Value) cty.Value {
		paths = append(paths, unknownPaths(part, append(at, key))...)
		return part
	})
	return paths
}

func scalarText(v cty.Value) (string, bool) {
	v, _ = v.Unmark()
	if v.IsKnown() && !v.IsNull() && v.Type() == cty.String {
		return v.AsString(), true
	}
	return "", false
}

// formatPath writes a path as users would: network.subnets[0].cidr.
func formatPath(path []string) string {
	var text strings.Builder
	for i, key := range path {
		switch _, err := strconv.Atoi(key); {
		case i == 0:
			text.WriteString(key)
		case err == nil:
			text.WriteString("[" + key + "]")
		case hclsyntax.ValidIdentifier(key):
			text.WriteString("." + key)
		default:
			text.WriteString("[" + strconv.Quote(key) + "]")
		}
	}
	return text.String()
}
