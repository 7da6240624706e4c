package vars

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Effective turns the values that are set into those that a module sees: converted, and with defaults.
func Effective(declared map[string]stack.Variable, set map[string]stack.Input) map[string]stack.Input {
	inputs := map[string]stack.Input{}
	maps.Copy(inputs, set)
	for name, v := range declared {
		input, ok := set[name]
		if !ok && v.Required {
			continue
		}
		if !ok || v.NotNull && !v.Required && input.Value.IsNull() {
			input = stack.Input{Value: v.Default, Origin: stack.Origin{Kind: stack.FromDefault, Pos: v.Pos}}
		}
		plain, marks := input.Value.UnmarkDeep()
		if converted, err := module.Convert(v, plain); err == nil && !converted.RawEquals(plain) {
			input.Value = converted.WithMarks(marks)
		}
		inputs[name] = Marked(input, v)
	}
	return inputs
}

// Marked returns an input with the marks that its variable asks for.
func Marked(input stack.Input, v stack.Variable) stack.Input {
	if v.Sensitive {
		input.Value = input.Value.Mark(stack.Sensitive)
	}
	if v.Ephemeral {
		input.Value = input.Value.Mark(stack.Ephemeral)
	}
	return input
}

// Readable reports whether all of the variable files parse. If not, any value may be in the one that does not.
func Readable(tree *source.Tree, files []string) bool {
	return !slices.ContainsFunc(files, func(name string) bool {
		_, diags := assignmentsOf(module.ParseFile(tree, name))
		return diags.HasErrors()
	})
}

// holdsSecret reports whether any sensitive part of a value is more than blank.
func holdsSecret(v cty.Value) bool {
	for _, part := range cty.DeepValues(v) {
		if part.HasMark(stack.Sensitive) && !isBlank(part) {
			return true
		}
	}
	return false
}

// isBlank reports whether a value holds nothing that could be a secret.
func isBlank(v cty.Value) bool {
	v, _ = v.UnmarkDeep()
	for _, part := range cty.DeepValues(v) {
		if part.IsKnown() && !part.IsNull() && part.Type().IsPrimitiveType() && !part.RawEquals(cty.StringVal("")) {
			return false
		}
	}
	return true
}
