package rego

import (
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/terrace/terrace/internal/diag"
)

// body analyses one definition of a rule. The compiler has resolved its imports, moved nested calls into expressions of
// their own, and ordered those so that a variable is set before it is used.
type body struct {
	*reader
	outcome
	vars map[ast.Var]*shape
	// defaulted has the variables that hold the default of an object.get, because of a miss.
	defaulted  map[ast.Var]miss
	at         diag.Pos
	negated    bool
	inFunction bool
}

// read reports false if a test of a value's type shows that the expressions are meant for other values.
func (b *body) read(exprs ast.Body) bool {
	outer := b.negated
	defer func() { b.negated = outer }()
	for _, expr := range exprs {
		if expr.Location != nil {
			b.at = posOf(expr.Location)
		}
		b.negated = outer || expr.Negated
		if slices.ContainsFunc(expr.With, replacesDocument) {
			continue
		}
		switch terms := expr.Terms.(type) {
		case *ast.Term:
			b.term(terms)
		case *ast.Every:
			b.bind(terms.Value, elementOf(b.term(terms.Domain)))
			_, _ = b.nested(terms.Body, nil)
		case []*ast.Term:
			if !b.call(expr.Operator(), expr.Operands()) && !expr.Negated {
				return false
			}
		default:
			ast.WalkBodies(expr, func(inner ast.Body) bool {
				_, _ = b.nested(inner, nil)
				return true
			})
		}
	}
	return true
}

// nested reads a body whose variables are its own, and whose failure does not fail the definition.
// It returns the shape of a term in it, and the data that it lacks.
func (b *body) nested(exprs ast.Body, result *ast.Term) (value *shape, lacks diag.List) {
	vars, before := maps.Clone(b.vars), b.lacks
	b.lacks = nil
	b.read(exprs)
	if result != nil {
		value = b.term(result)
	}
	lacks = b.lacks
	b.vars, b.lacks = vars, before
	return value, lacks
}

func (b *body) comprehension(kind shapeKind, exprs ast.Body, element *ast.Term) *shape {
	each, lacks := b.nested(exprs, element)
	if len(lacks) > 0 {
		return b.emptyShape(empty, lacks)
	}
	return b.shape(kind, "", each)
}

func replacesDocument(w *ast.With) bool {
	ref, ok := w.Target.Value.(ast.Ref)
	return ok && (ref.HasPrefix(ast.InputRootRef) || ref.HasPrefix(ast.DefaultRootRef))
}

func elementOf(s *shape) *shape {
	if s == nil || s.kind == table {
		return nil
	}
	return s.each
}

func (b *body) note(m miss) {
	m.negated = m.negated || b.negated
	if m.key != "" || !m.negated { // excluding a value that never occurs is harmless
		b.misses = append(b.misses, m)
	}
}

func (b *body) bind(t *ast.Term, s *shape) {
	if v, ok := t.Value.(ast.Var); ok && b.vars[v] == nil && !b.negated {
		b.vars[v] = s
	}
}

// call reads a call, whose last operand may take its result. It reports false for a type test that fails.
func (b *body) call(operator ast.Ref, operands []*ast.Term) bool {
	name := operator.String()
	if name == ast.ObjectGet.Name && len(operands) >= 3 {
		b.objectGet(operands)
		return true
	}
	args := make([]*shape, len(operands))
	for i, operand := range operands {
		args[i] = b.term(operand)
	}
	if definitions := b.compiler.GetRulesExact(operator); len(definitions) > 0 {
		arity := min(len(definitions[0].Head.Args), len(args))
		result := b.use(byRule(definitions)[0], args[:arity])
		if arity < len(args) {
			b.bind(operands[arity], result)
		}
		return true
	}
	passing, isTypeTest := typeTests[name]
	switch {
	case name == ast.Equality.Name && len(args) == 2:
		b.compare(args[0], args[1])
		b.bind(operands[0], args[1])
		b.bind(operands[1], args[0])
	case name == ast.Equal.Name && len(args) == 2:
		b.compare(args[0], args[1])
	case slices.Contains(orderings, name) && len(args) == 2:
		b.forgetsValue(args[0], args[1])
		b.forgetsValue(args[1], args[0])
		b.needPositive(name, args[0], args[1])
	case name == ast.Member.Name && len(args) == 2:
		b.compare(args[0], b.elements(args[1]))
	case name == ast.And.Name && len(args) == 3:
		b.compare(elementOf(args[0]), elementOf(args[1]))
	case name == ast.Count.Name && len(args) == 2 && args[0].is(empty):
		b.bind(operands[1], b.emptyShape(zero, args[0].lacks))
	case name == ast.ArrayConcat.Name && len(args) == 3 && elementOf(args[0]) == elementOf(args[1]):
		b.bind(operands[2], b.shape(collection, "", elementOf(args[0])))
	case isTypeTest && len(args) == 1 && args[0].planned():
		return slices.Contains(passing, args[0].kind) || len(b.filled[args[0]]) > 0 && passing == nil
	}
	return true
}

// objectGet analyses object.get(object, key, default). A missing key is not an error if the default is another part of the
// plan.
func (b *body) objectGet(operands []*ast.Term) {
	value, fallback := b.term(operands[0]), b.term(operands[2])
	path := ast.Ref{operands[1]}
	if keys, ok := operands[1].Value.(*ast.Array); ok {
		path = nil
		keys.Foreach(func(key *ast.Term) { path = append(path, key) })
	}
	before := len(b.misses)
	value = b.resolvePath(value, path)
	cause, missed := b.defaultedBy(operands[0])
	if len(b.misses) > before {
		cause, missed = b.misses[before], true
	}
	_, fallbackMissed := b.defaultedBy(operands[2])
	switch {
	case missed && (fallback.is(record) || fallback.is(list) || elementOf(fallback).is(record)):
		b.dropMiss(cause)
		value, missed = fallback, false
	case !missed && fallbackMissed:
		unused, _ := b.defaultedBy(operands[2])
		b.dropMiss(unused)
	case fallback.is(scalar):
		b.filled[value] = append(b.filled[value], fallback.name)
	case fallback.written():
		value = nil // it may be either
	}
	if len(operands) == 4 {
		b.bind(operands[3], value)
		if v, ok := operands[3].Value.(ast.Var); ok && missed {
			b.defaulted[v] = cause
		}
	}
}

func (b *body) defaultedBy(t *ast.Term) (miss, bool) {
	v, _ := t.Value.(ast.Var)
	m, ok := b.defaulted[v]
	return m, ok
}

func (b *body) dropMiss(m miss) {
	b.misses = slices.DeleteFunc(b.misses, func(had miss) bool { return had == m })
}

// use merges another rule's outcome into this one, and returns that rule's value.
func (b *body) use(definitions []*ast.Rule, args []*shape) *shape {
	used := b.rule(definitions, args)
	for _, m := range used.misses {
		b.note(m)
	}
	b.need(used.lacks)
	b.readsPlan = b.readsPlan || used.readsPlan
	return used.value
}

func (b *body) term(t *ast.Term) *shape {
	switch v := t.Value.(type) {
	case ast.String:
		return b.shape(constant, string(v), nil)
	case ast.Var:
		return b.ref(ast.Ref{t})
	case ast.Ref:
		return b.ref(v)
	case ast.Number, ast.Boolean, ast.Null:
		return b.shape(scalar, v.String(), nil)
	case *ast.Array:
		var elements []*ast.Term
		v.Foreach(func(element *ast.Term) { elements = append(elements, element) })
		return b.literal(array, elements)
	case ast.Set:
		return b.literal(set, v.Slice())
	case ast.Object:
		v.Foreach(func(_, value *ast.Term) { b.term(value) })
		return b.literal(table, v.Keys())
	case *ast.ArrayComprehension:
		return b.comprehension(collection, v.Body, v.Term)
	case *ast.SetComprehension:
		return b.comprehension(set, v.Body, v.Term)
	case *ast.ObjectComprehension:
		return b.comprehension(collection, v.Body, v.Value)
	}
	ast.WalkTerms(t, func(inner *ast.Term) bool {
		if inner != t {
			b.term(inner)
		}
		return inner != t
	})
	return nil
}

func (b *body) ref(ref ast.Ref) *shape {
	switch head, _ := ref[0].Value.(ast.Var); {
	case ref.HasPrefix(ast.InputRootRef):
		b.readsPlan = true
		return b.resolvePath(b.format.input, ref[1:])
	case !ref.HasPrefix(ast.DefaultRootRef):
		return b.resolvePath(b.vars[head], ref[1:])
	}
	if missing := b.undefined(ref); missing != nil {
		b.need(diag.List{lackOf(missing, b.at)})
	}
	var value *shape
	rules := byRule(rulesAt(b.compiler, ref))
	for _, definitions := range rules {
		if len(definitions[0].Head.Args) > 0 {
			continue
		}
		before := b.lacks
		whole, path := b.use(definitions, nil), definitions[0].Ref().GroundPrefix()
		switch {
		case len(rules) == 1 && ref.HasPrefix(path):
			value = b.resolvePath(whole, ref[len(path):])
		case !b.decides(definitions[0]):
			b.lacks = before // it is one of several that the reference may lead to
		}
	}
	return value
}

func (b *body) resolvePath(s *shape, path ast.Ref) *shape {
	for _, step := range path {
		key := b.term(step)
		switch {
		case s == nil:
		case s.kind == set || s.kind == table:
			b.compare(key, s.each)
			b.bind(step, s.each)
			s = elementOf(s)
		case key.is(constant) && s.kind == section && b.format.combined(key.name):
			b.note(b.missingKey(s, key.name, b.at))
			s = nil
		case key.is(constant) && (s.kind == list || s.kind == record):
			next, has := s.fields[key.name]
			if !has {
				b.note(b.missingKey(s, key.name, b.at))
			}
			s = next
		default:
			s = b.elements(s)
		}
	}
	return s
}
