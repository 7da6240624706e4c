package rego

import (
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terrace/terrace/internal/diag"
)

// undefined returns the start of a reference that no rule and no data file defines, or nil if one may.
func (r *reader) undefined(ref ast.Ref) ast.Ref {
	if len(rulesAt(r.compiler, ref)) > 0 || len(r.compiler.GetRulesForVirtualDocument(ref.GroundPrefix())) > 0 {
		return nil
	}
	var value any = r.data
	for i := 1; i < len(ref); i++ {
		key, isString := ref[i].Value.(ast.String)
		object, isObject := value.(document)
		if !isString || !isObject {
			return nil
		}
		next, has := object[string(key)]
		if !has {
			return ref.ConstantPrefix()
		}
		value = next
	}
	return nil
}

func lackOf(ref ast.Ref, at diag.Pos) diag.Diagnostic {
	return diag.Errorf("Policy needs data that does not exist",
		"No rule or data file defines %s, so the rule that needs it can never fire. Correct the name, or add what is missing to the policies. "+
			"If it is optional, read it in a helper that has a default.", ref).At(at)
}

// need notes that the definition is undefined for lack of some data. Under not, that only makes the expression true.
func (b *body) need(lacks diag.List) {
	if !b.negated {
		b.lacks = append(b.lacks, lacks...)
	}
}

// emptyShape returns the shape of a collection that is empty because some data is missing, or the shape of its count.
func (r *reader) emptyShape(kind shapeKind, lacks diag.List) *shape {
	s := r.shape(kind, lacks.Error(), nil)
	s.lacks = lacks
	return s
}

// elements returns what a collection holds, for an expression that is true only if it holds something.
func (b *body) elements(s *shape) *shape {
	if s.is(empty) {
		b.need(s.lacks)
	}
	return elementOf(s)
}

// needPositive reads a comparison, which may ask for a count to be more than zero.
func (b *body) needPositive(operator string, count, limit *shape) {
	if !count.is(zero) || !limit.is(scalar) {
		return
	}
	n, err := strconv.ParseFloat(limit.name, 64)
	if err != nil {
		return
	}
	if operator == ast.GreaterThan.Name && n >= 0 || operator == ast.GreaterThanEq.Name && n > 0 || operator == ast.NotEqual.Name && n == 0 {
		b.need(count.lacks)
	}
}

// joinLacks says what a rule lacks. One definition that works is enough for a helper, while each deciding one must work.
// A rule that collects elements is then empty, not undefined.
func (r *reader) joinLacks(out outcome, all []alternative) outcome {
	var lacks diag.List
	works := false
	for _, a := range all {
		lacks = append(lacks, a.lacks...)
		works = works || len(a.lacks) == 0
	}
	head := all[0].def.Head
	collects := head.Value == nil || !head.Ref().IsGround()
	switch {
	case len(lacks) == 0:
	case collects && r.decides(all[0].def), !collects && !works:
		out.lacks = lacks.Unique()
	case !works:
		out.value = r.emptyShape(empty, lacks.Unique())
	}
	return out
}
