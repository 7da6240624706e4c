package filedeps

import (
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
)

// scope is where an expression is evaluated.
type scope struct {
	*instance
	// names has what a for expression, a dynamic block, for_each or a template's variables bind.
	names map[string]*value
	// base is the folder that the paths in arguments start from, if it is not the instance's root.
	base string
	// items has what splats bind.
	items map[*hclsyntax.AnonSymbolExpr]*value
}

func (s scope) with(name string, v *value) scope {
	names := map[string]*value{}
	maps.Copy(names, s.names)
	names[name] = v
	s.names = names
	return s
}

// eval visits every part of an expression, since any of them may call a function on files.
func (s scope) eval(expr hclsyntax.Expression) *value {
	if expr == nil {
		return nil
	}
	s.depth++
	defer func() { s.depth-- }()
	if !s.spend(1, diag.Pos{}) {
		return unknown(wildHole, "")
	}
	v := s.evalNode(expr)
	if v != nil {
		s.steps += v.size / 8
	}
	return v
}

func (s scope) evalNode(expr hclsyntax.Expression) *value {
	switch e := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return fromCty(e.Val, "")
	case *hclsyntax.ParenthesesExpr:
		return s.eval(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return s.eval(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		return concat(s.evalAll(e.Parts)...)
	case *hclsyntax.TemplateJoinExpr:
		return widen(s.eval(e.Tuple))
	case *hclsyntax.ScopeTraversalExpr:
		return s.reference(e.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return traverse(s.eval(e.Source), e.Traversal)
	case *hclsyntax.IndexExpr:
		return s.eval(e.Collection).index(s.eval(e.Key))
	case *hclsyntax.TupleConsExpr:
		return tuple(s.evalAll(e.Exprs))
	case *hclsyntax.ObjectConsExpr:
		return s.object(e)
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(e.Wrapped); name != "" && !e.ForceNonLiteral {
			return str(name)
		}
		return s.eval(e.Wrapped)
	case *hclsyntax.ConditionalExpr:
		s.eval(e.Condition)
		return union(s.eval(e.TrueResult), s.eval(e.FalseResult))
	case *hclsyntax.BinaryOpExpr:
		s.eval(e.LHS)
		s.eval(e.RHS)
		return str(segmentHole)
	case *hclsyntax.UnaryOpExpr:
		s.eval(e.Val)
		return str(segmentHole)
	case *hclsyntax.ForExpr:
		return s.loop(e)
	case *hclsyntax.SplatExpr:
		source := s.eval(e.Source)
		items := map[*hclsyntax.AnonSymbolExpr]*value{e.Item: splatted(source)}
		maps.Copy(items, s.items)
		s.items = items
		return listOf(s.eval(e.Each))
	case *hclsyntax.AnonSymbolExpr:
		return s.items[e]
	case *hclsyntax.FunctionCallExpr:
		return s.call(e)
	}
	return unknown(wildHole, "")
}

// splatted covers what a splat expression iterates over: the elements of a list, or else the value itself.
func splatted(v *value) *value {
	if v == nil || len(v.texts) == 0 && len(v.fields) == 0 && v.keys == nil {
		return v.elements()
	}
	if v.rest == nil {
		return v
	}
	return union(v, v.rest)
}

func (s scope) evalAll(exprs []hclsyntax.Expression) []*value {
	values := make([]*value, len(exprs))
	for i, expr := range exprs {
		values[i] = s.eval(expr)
	}
	return values
}

func traverse(v *value, steps hcl.Traversal) *value {
	for _, step := range steps {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			v = v.field(step.Name)
		case hcl.TraverseIndex:
			v = v.index(fromCty(step.Key, ""))
		}
	}
	return v
}

func (s scope) object(e *hclsyntax.ObjectConsExpr) *value {
	fields := map[string]*value{}
	var computed []*value
	for _, item := range e.Items {
		key, v := s.eval(item.KeyExpr), s.eval(item.ValueExpr)
		if texts := key.strings(); len(texts) == 1 && isKnown(texts[0]) {
			fields[texts[0]] = v
		} else {
			computed = append(computed, mapOf(key, v))
		}
	}
	return union(append(computed, object(fields))...)
}

func mapOf(keys, element *value) *value { return (&value{keys: keys, rest: element}).measured() }

// loop evaluates the body once, for all elements together.
func (s scope) loop(e *hclsyntax.ForExpr) *value {
	collection := s.eval(e.CollExpr)
	s = s.with(e.ValVar, collection.elements())
	if e.KeyVar != "" {
		s = s.with(e.KeyVar, collection.keysOrIndexes())
	}
	s.eval(e.CondExpr)
	element := s.eval(e.ValExpr)
	if e.KeyExpr == nil {
		return listOf(element)
	}
	if e.Group {
		element = listOf(element)
	}
	return mapOf(s.eval(e.KeyExpr), element)
}

// iterator covers the "each" object, or a dynamic block's iterator.
func iterator(keys, collection *value) *value {
	return object(map[string]*value{"key": keys, "value": collection.elements()})
}

// reference looks a name up.
func (s scope) reference(t hcl.Traversal) *value {
	root := t.RootName()
	if v, bound := s.names[root]; bound {
		return traverse(v, t[1:])
	}
	name := stepName(t, 1)
	if name == "" {
		return unknown(wildHole, root)
	}
	var v *value
	switch root {
	case "var":
		v = s.variable(name)
	case "local":
		v = s.local(name)
	case "path":
		v = s.path(name)
	case "count":
		v = str(segmentHole)
	case "terraform", "tofu":
		v = s.workspace
	case "module", "component", "stack":
		return s.called(root+"."+name, t[2:])
	case "store":
		return traverse(s.stored(name, stepName(t, 2)), t[min(3, len(t)):])
	case "identity_token":
		return str(writtenMark + segmentHole)
	case "data", "ephemeral":
		return traverse(s.resource(root+"."+name+"."+stepName(t, 2)), t[min(3, len(t)):])
	default:
		v = s.resource(root + "." + name)
	}
	return traverse(v, t[2:])
}

// stepName returns the name that a step of a traversal takes, or "".
func stepName(t hcl.Traversal, i int) string {
	if i >= len(t) {
		return ""
	}
	switch step := t[i].(type) {
	case hcl.TraverseAttr:
		return step.Name
	case hcl.TraverseIndex:
		name, _ := fromCty(step.Key, "").only()
		return name
	}
	return ""
}
