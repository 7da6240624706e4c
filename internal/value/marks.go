package value

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/stack"
)

// pathKeys spells a path as attribute names, map keys and list indexes.
func pathKeys(path cty.Path) []string {
	keys := make([]string, len(path))
	for i, step := range path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			keys[i] = step.Name
		case cty.IndexStep:
			key := step.Key
			switch {
			case !key.IsKnown() || key.IsNull():
			case key.Type() == cty.String:
				keys[i] = key.AsString()
			case key.Type() == cty.Number:
				keys[i] = key.AsBigFloat().Text('f', 0)
			}
		}
	}
	return keys
}

// sensitiveParts returns the sorted paths of a value's sensitive parts. It is nil if the whole value is sensitive, or none
// of it.
func sensitiveParts(v cty.Value) (parts [][]string) {
	if v.HasMark(stack.Sensitive) {
		return nil
	}
	_, marked := v.UnmarkDeepWithPaths()
	for _, m := range marked {
		if _, is := m.Marks[stack.Sensitive]; is {
			parts = append(parts, pathKeys(m.Path))
		}
	}
	slices.SortFunc(parts, slices.Compare)
	return parts
}

// markParts is the inverse of sensitiveParts.
func markParts(v cty.Value, parts [][]string) (cty.Value, error) {
	return cty.Transform(v, func(path cty.Path, part cty.Value) (cty.Value, error) {
		if _, found := slices.BinarySearchFunc(parts, pathKeys(path), slices.Compare); found {
			return part.Mark(stack.Sensitive), nil
		}
		return part, nil
	})
}

// MarkCopies marks as sensitive each string in a value that contains one of the secrets.
func MarkCopies(v cty.Value, secrets *redact.Redactor) cty.Value {
	marked, _ := cty.Transform(v, func(_ cty.Path, part cty.Value) (cty.Value, error) { // the function never fails
		if part.Type() == cty.String && slices.ContainsFunc(SecretsIn(part, true), secrets.Contains) {
			return part.Mark(stack.Sensitive), nil
		}
		return part, nil
	})
	return marked
}

// Masked returns a value with a mask in place of each marked part, and no marks.
func Masked(v cty.Value) cty.Value {
	t := v.Type()
	switch {
	case v.IsMarked():
		return cty.StringVal(redact.Mask)
	case !v.ContainsMarked():
		return v
	case t.IsObjectType() || t.IsMapType():
		fields := v.AsValueMap()
		for name, field := range fields {
			fields[name] = Masked(field)
		}
		return cty.ObjectVal(fields)
	}
	items := v.AsValueSlice()
	for i, item := range items {
		items[i] = Masked(item)
	}
	return cty.TupleVal(items)
}
