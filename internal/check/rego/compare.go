package rego

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terrace/terrace/internal/diag"
)

// literal returns the shape of an array or a set that is written out, or of an object's keys.
func (b *body) literal(kind shapeKind, elements []*ast.Term) *shape {
	if len(elements) == 0 {
		return nil
	}
	var (
		items []*shape
		id    strings.Builder
	)
	for _, element := range elements {
		item := b.term(element)
		items = append(items, item)
		fmt.Fprintf(&id, "%p ", item)
	}
	var each *shape
	switch {
	case !slices.ContainsFunc(items, func(item *shape) bool { return item != items[0] }):
		each = items[0]
	case !slices.ContainsFunc(items, func(item *shape) bool { return !item.written() }):
		each = b.shape(choice, id.String(), nil)
		each.items = items
	}
	s := b.shape(kind, id.String(), each)
	s.items = items
	return s
}

// compare notes a test for equality that no plan can meet.
func (b *body) compare(x, y *shape) {
	if x.written() {
		x, y = y, x
	}
	if b.forgetsValue(x, y) {
		return
	}
	if why := b.neverEqual(x, y); why != "" {
		b.note(miss{Diagnostic: diag.Errorf("Policy looks for a value that no plan has", "%s", why).At(b.at), in: x})
	}
}

// forgetsValue records a comparison with a variable or an output itself, instead of with its .value. That is also an error
// under not and with !=, except in a function, which may be meant for values of any type.
func (b *body) forgetsValue(x, y *shape) bool {
	if !x.hasValue() || b.inFunction || b.neverEqual(x, y) == "" {
		return false
	}
	why := diag.Errorf("Policy looks for a value that no plan has",
		"It compares %s, which is an object, with a plain value. Add .value, as in `input.variables.env.value`.", x.name)
	b.note(miss{Diagnostic: why.At(b.at), in: x, key: "value"})
	return true
}

// neverEqual says why a part of the plan cannot equal what a policy has written, or "" if it can.
func (r *reader) neverEqual(part, written *shape) string {
	switch {
	case part == nil || !written.written():
	case written.is(choice):
		return r.neverAmong(part, written.items)
	case written.is(scalar) && (slices.Contains(r.filled[part], written.name) || written.name == "null" && !part.hasValue()):
		// A default may replace the part, and a test for null is only a precaution.
	case part.is(list) && written.is(array):
		for _, item := range written.items {
			if why := r.neverEqual(part.each, item); why != "" {
				return why
			}
		}
	case part.is(list) && written.is(set):
		return "It compares a list with a set. Write the elements in [ ], or look among them, as in `\"delete\" in r.change.actions`."
	case part.is(list):
		return fmt.Sprintf("It compares a list with %s. Look among the elements, as in `\"delete\" in r.change.actions`.", written.describe())
	case part.is(record):
		return fmt.Sprintf("It compares %s, which is an object, with %s. Compare one of its keys: %s.", part.name, written.describe(), strings.Join(part.keys(), ", "))
	case part.is(mapping):
		return fmt.Sprintf("It compares an object with %s. Compare a value inside it.", written.describe())
	case (part.is(word) || part.is(text)) && !written.is(constant):
		return fmt.Sprintf("It compares a string with %s. Compare it with a string, or use `in` to look among several.", written.describe())
	case part.is(word) && !slices.Contains(part.words, written.name):
		return fmt.Sprintf("No %s in a plan is %q. Use one of: %s.", part.name, written.name, strings.Join(part.words, ", "))
	}
	return ""
}

// neverAmong is neverEqual for several values. One that can match is enough, unless "destroy" stands in place of "delete".
func (r *reader) neverAmong(part *shape, values []*shape) string {
	destroy := r.shape(constant, "destroy", nil)
	if part.is(word) && slices.Contains(values, destroy) && !slices.Contains(values, r.shape(constant, "delete", nil)) {
		return r.neverEqual(part, destroy)
	}
	if slices.ContainsFunc(values, func(v *shape) bool { return r.neverEqual(part, v) == "" }) {
		return ""
	}
	return r.neverEqual(part, values[0])
}

// typeTests has, for each test of a value's type, the kinds of a plan's parts that pass it.
var typeTests = map[string][]shapeKind{
	ast.IsArray.Name: {list}, ast.IsObject.Name: {record, mapping}, ast.IsString.Name: {word, text},
	ast.IsNumber.Name: nil, ast.IsBoolean.Name: nil, ast.IsNull.Name: nil, ast.IsSet.Name: nil,
}

var orderings = []string{ast.NotEqual.Name, ast.GreaterThan.Name, ast.GreaterThanEq.Name, ast.LessThan.Name, ast.LessThanEq.Name}
