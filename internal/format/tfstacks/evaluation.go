package tfstacks

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// evaluation is one call into a program, such as expanding a component. It computes only the values that the call needs,
// each once. A value that fails is reported and becomes unknown, so that one error gives one message.
type evaluation struct {
	*program
	reporter
	scope      stack.Scope
	functions  *hcl.EvalContext
	budget     *funcs.Budget
	deployment *deployment // nil if the call is not about a particular deployment
	checking   bool        // Read is checking the files, with every variable unknown
	top        *instance
	outside    *deployValues
	instances  int // made by for_each so far
}

func evaluate[T any](p *program, d *deployment, scope stack.Scope, ask func(*evaluation) T) (answer T, diags diag.List) {
	e := &evaluation{program: p, scope: scope, functions: p.functions.For(scope), budget: funcs.NewBudget(), deployment: d}
	e.top, e.outside = newInstance(e, p.root, nil, slot{}), newDeployValues(e)
	answer = ask(e)
	e.add(e.budget.Stopped())
	return answer, e.diags.Unique()
}

// convertTo converts a value to a declared type, keeping its marks.
func (e *evaluation) convertTo(declared stack.Variable, v cty.Value, at diag.Pos, what func() string) cty.Value {
	converted, err := module.Convert(declared, v)
	if err != nil {
		e.errorf(at, "Value of the wrong type", "This does not fit %s, declared at %s: %s.", what(), declared.Pos, describe(err, v))
		return cty.UnknownVal(declared.Type.WithoutOptionalAttributesDeep())
	}
	if declared.Defaults != nil && !e.budget.Keep(converted, at) {
		return cty.DynamicVal
	}
	// Converting a null, or an object to one with fewer attributes, must not lose a mark on the whole.
	return converted.WithSameMarks(v)
}

// describe says why a value could not be converted. The keys of a secret map are secret too.
func describe(err error, v cty.Value) string {
	if v.IsMarked() && !v.Type().IsPrimitiveType() {
		return "the cause is not shown, because the value is sensitive or ephemeral"
	}
	var (
		where   strings.Builder
		located cty.PathError
	)
	if errors.As(err, &located) && !v.ContainsMarked() {
		for _, s := range located.Path {
			switch s := s.(type) {
			case cty.GetAttrStep:
				where.WriteString("." + s.Name)
			case cty.IndexStep:
				if key, err := convert.Convert(s.Key, cty.String); err == nil && key.IsKnown() && !key.IsNull() {
					fmt.Fprintf(&where, "[%s]", key.AsString())
				}
			}
		}
	}
	if where.Len() > 0 {
		return fmt.Sprintf("at %s, %s", where.String(), err)
	}
	return err.Error()
}

// storable reports whether a value may be used in a place that is stored, and adds an error if not.
func (e *evaluation) storable(v cty.Value, at diag.Pos, place, remedy string) bool {
	switch {
	case v.HasMarkDeep(stack.Ephemeral):
		e.errorf(at, "Ephemeral value in a stored place", "This value is ephemeral, and %s is stored. %s", place, remedy)
	case holdsProvider(v.Type()):
		e.errorf(at, "Provider used as a value", "A provider configuration cannot be part of %s. A component takes providers in its providers argument.", place)
	default:
		return true
	}
	return false
}

// toBool reads a condition. The result is unmarked, and unknown after an error.
func (e *evaluation) toBool(v cty.Value, at diag.Pos) cty.Value {
	v, _ = v.UnmarkDeep()
	v, err := convert.Convert(v, cty.Bool)
	if err != nil || v.IsNull() {
		e.errorf(at, "Invalid condition", "This must be true or false.")
		return cty.UnknownVal(cty.Bool)
	}
	return v
}

// failureMessage returns the message of a failed check, unless it is secret.
func failureMessage(v cty.Value) string {
	if v.ContainsMarked() {
		return "Its message is not shown, because it holds a sensitive or ephemeral value."
	}
	v, err := convert.Convert(v, cty.String)
	if err != nil || !v.IsKnown() || v.IsNull() {
		return "Its condition is false."
	}
	return strings.TrimSpace(v.AsString())
}
