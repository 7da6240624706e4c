package bundle

import (
	"errors"
	"slices"

	"github.com/itchyny/gojq"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/stack"
)

// evaluate runs a query on a value that jq could not take: one with unknown and sensitive parts.
// An object that is written out is evaluated field by field, so that one unknown leaves the others known.
func evaluate(q *gojq.Query, input cty.Value) (cty.Value, error) {
	if path, whole := pathOf(q); whole {
		if v, found := lookUp(input, path); found {
			return v, nil
		}
	}
	if written, ok := writtenFields(q); ok {
		fields := map[string]cty.Value{}
		for _, field := range written {
			v, err := evaluate(field.Val, input)
			if err != nil {
				return null, err
			}
			fields[field.Key] = v
		}
		return cty.ObjectVal(fields), nil
	}
	secret := false
	for _, path := range reads(q) {
		v, _ := lookUp(input, path)
		if !v.IsWhollyKnown() {
			return cty.DynamicVal, nil
		}
		secret = secret || v.HasMarkDeep(stack.Sensitive)
	}
	result, err := execute(q, toPlain(input))
	_, quotes := errors.AsType[raisedError](err)
	if !secret || err != nil && !quotes {
		return result, err
	}
	// Run it again with different secrets. The parts of the result, or of the error, that change come from the secrets.
	other, otherErr := execute(q, toPlain(withOtherSecrets(input, false)))
	switch {
	case err != nil && otherErr != nil:
		return null, otherErr
	case err != nil:
		return null, errors.New("the cause is not shown, because it may quote a sensitive value")
	case otherErr != nil:
		return result.Mark(stack.Sensitive), nil
	}
	return markDifferences(result, other), nil
}

// lookUp follows a path as far as jq would without an error, and reports whether that was all the way.
func lookUp(v cty.Value, path []string) (cty.Value, bool) {
	for _, key := range path {
		switch {
		case !v.IsKnown():
			return cty.DynamicVal.WithSameMarks(v), true
		case v.IsNull():
			return null, true
		case !isKeyed(v):
			return v, false
		}
		field, ok := fieldsOf(v)[key]
		v = field
		if !ok {
			return null, true
		}
	}
	return v, true
}

func isTerm(q *gojq.Query) bool { return q.Term != nil && len(q.FuncDefs) == 0 }

// pathOf returns the names that a query starts with, such as .params.region, and whether it is no more than that.
func pathOf(q *gojq.Query) (path []string, whole bool) {
	if !isTerm(q) || q.Term.Type != gojq.TermTypeIndex && q.Term.Type != gojq.TermTypeIdentity {
		return nil, false
	}
	for _, index := range indexesOf(q.Term) {
		switch {
		case index != nil && index.Name != "":
			path = append(path, index.Name)
		case index != nil && index.Str != nil && index.Str.Queries == nil:
			path = append(path, index.Str.Str)
		default:
			return path, false
		}
	}
	return path, true
}

// indexesOf lists what follows a term, with nil for [] and ?.
func indexesOf(t *gojq.Term) (indexes []*gojq.Index) {
	if t.Index != nil {
		indexes = append(indexes, t.Index)
	}
	for _, suffix := range t.SuffixList {
		indexes = append(indexes, suffix.Index)
	}
	return indexes
}

// writtenFields returns the fields of an object whose keys are all plain names or strings.
func writtenFields(q *gojq.Query) (fields []gojq.ObjectKeyVal, ok bool) {
	if !isTerm(q) || q.Term.Object == nil || len(q.Term.SuffixList) > 0 {
		return nil, false
	}
	for _, field := range q.Term.Object.KeyVals {
		switch {
		case field.Val == nil || field.KeyQuery != nil:
			return nil, false
		case field.KeyString != nil && field.KeyString.Queries == nil:
			fields = append(fields, gojq.ObjectKeyVal{Key: field.KeyString.Str, Val: field.Val})
		case field.Key != "" && field.Key[0] != '$':
			fields = append(fields, *field)
		default:
			return nil, false
		}
	}
	return fields, true
}

// reads returns paths into the input that cover everything the queries can read. The empty path is the whole input.
func reads(queries ...*gojq.Query) (paths [][]string) {
	for _, q := range queries {
		switch {
		case q == nil:
		case len(q.FuncDefs)+len(q.Patterns) > 0:
			paths = append(paths, nil)
		case q.Term != nil:
			paths = append(paths, termReads(q)...)
		case q.Op == gojq.OpPipe:
			paths = append(paths, reads(q.Left)...)
		case slices.Contains(pureOperators, q.Op):
			paths = append(paths, reads(q.Left, q.Right)...)
		default: // an assignment, which gives the whole input back
			paths = append(paths, nil)
		}
	}
	return paths
}

var pureOperators = []gojq.Operator{
	gojq.OpComma, gojq.OpAdd, gojq.OpSub, gojq.OpMul, gojq.OpDiv, gojq.OpMod,
	gojq.OpEq, gojq.OpNe, gojq.OpGt, gojq.OpLt, gojq.OpGe, gojq.OpLe, gojq.OpAnd, gojq.OpOr, gojq.OpAlt,
}

func termReads(q *gojq.Query) (paths [][]string) {
	t := q.Term
	for _, index := range indexesOf(t) {
		if index != nil {
			paths = append(paths, reads(index.Start, index.End)...)
		}
		if index != nil && index.Str != nil {
			paths = append(paths, reads(index.Str.Queries...)...)
		}
	}
	fields, written := writtenFields(q)
	switch {
	case t.Type == gojq.TermTypeIndex || t.Type == gojq.TermTypeIdentity:
		path, _ := pathOf(q)
		return append(paths, path)
	case slices.Contains([]gojq.TermType{gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber}, t.Type):
	case t.Str != nil:
		paths = append(paths, reads(t.Str.Queries...)...)
	case t.Array != nil:
		paths = append(paths, reads(t.Array.Query)...)
	case t.Query != nil:
		paths = append(paths, reads(t.Query)...)
	case t.If != nil && t.If.Else != nil:
		paths = append(paths, reads(t.If.Cond, t.If.Then, t.If.Else)...)
		for _, branch := range t.If.Elif {
			paths = append(paths, reads(branch.Cond, branch.Then)...)
		}
	case written:
		for _, field := range fields {
			paths = append(paths, reads(field.Val)...)
		}
	default:
		paths = append(paths, nil)
	}
	return paths
}

// withOtherSecrets gives every sensitive string, number and boolean another value.
func withOtherSecrets(v cty.Value, hidden bool) cty.Value {
	hidden = hidden || v.HasMark(stack.Sensitive)
	switch plain, _ := v.Unmark(); {
	case !hidden || !plain.IsKnown() || plain.IsNull():
	case plain.Type() == cty.String:
		return cty.StringVal(redact.Mask)
	case plain.Type() == cty.Bool:
		return plain.Not()
	case plain.RawEquals(cty.Zero):
		return cty.NumberIntVal(1)
	case plain.Type() == cty.Number:
		return cty.Zero
	}
	return mapParts(v, func(_ string, part cty.Value) cty.Value { return withOtherSecrets(part, hidden) })
}

// markDifferences marks the smallest parts of v that other does not share.
func markDifferences(v, other cty.Value) cty.Value {
	if v.RawEquals(other) {
		return v
	}
	var mine []string
	theirs := map[string]cty.Value{}
	mapParts(v, func(key string, part cty.Value) cty.Value { mine = append(mine, key); return part })
	mapParts(other, func(key string, part cty.Value) cty.Value { theirs[key] = part; return part })
	slices.Sort(mine)
	if len(mine) == 0 || !slices.Equal(mine, keys(theirs)) {
		return v.Mark(stack.Sensitive)
	}
	return mapParts(v, func(key string, part cty.Value) cty.Value { return markDifferences(part, theirs[key]) })
}
