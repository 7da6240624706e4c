package tfstacks

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
)

// expr is an expression with its references, found once so that evaluation resolves only those.
type expr struct {
	syntax hcl.Expression
	refs   []ref
	pos    diag.Pos
}

// ref is one reference, as far as its steps are written out: component.db["eu"].id has four.
type ref struct {
	path      []string
	traversal hcl.Traversal
	afterKey  string // id in component.db[each.key].id
	pos       diag.Pos
}

// step returns a name in the path, or "" past its end.
func (r ref) step(i int) string {
	if i < len(r.path) {
		return r.path[i]
	}
	return ""
}

// upTo spells the first n steps.
func (r ref) upTo(n int) string { return strings.Join(r.path[:min(n, len(r.path))], ".") }

func refOf(t hcl.Traversal) ref {
	r := ref{path: []string{t.RootName()}, traversal: t, pos: diag.PosOf(t.SourceRange())}
	for _, step := range t[1:] {
		name, ok := stepName(step)
		if !ok {
			break
		}
		r.path = append(r.path, name)
	}
	return r
}

func stepName(step hcl.Traverser) (string, bool) {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return step.Name, true
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString(), true
		}
	}
	return "", false
}

// exprOf returns nil for an argument that is not set.
func exprOf(attr *hcl.Attribute) *expr {
	if attr == nil {
		return nil
	}
	return newExpr(attr.Expr)
}

func newExpr(syntax hcl.Expression) *expr {
	afterKey := map[hcl.Range]string{}
	visit(syntax, func(n *hclsyntax.RelativeTraversalExpr) {
		if index, ok := n.Source.(*hclsyntax.IndexExpr); ok {
			afterKey[index.Collection.Range()], _ = stepName(n.Traversal[0])
		}
	})
	x := &expr{syntax: syntax, pos: diag.PosOf(syntax.Range())}
	for _, t := range syntax.Variables() {
		r := refOf(t)
		if len(t) == 2 {
			r.afterKey = afterKey[t.SourceRange()]
		}
		x.refs = append(x.refs, r)
	}
	return x
}

// visit calls f for each node of one type. JSON expressions have no nodes.
func visit[N hclsyntax.Node](syntax hcl.Expression, f func(N)) {
	if root, ok := syntax.(hclsyntax.Node); ok {
		_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
			if n, ok := node.(N); ok {
				f(n)
			}
			return nil
		})
	}
}

// constantKey returns the name in an object's key, unless that is computed.
func constantKey(key hcl.Expression) (string, bool) {
	if len(key.Variables()) > 0 {
		return "", false
	}
	v, diags := funcs.Eval(key, nil)
	if diags.HasErrors() || v.Type() != cty.String || v.IsNull() {
		return "", false
	}
	return v.AsString(), true
}

// bindings gathers the values that an expression refers to, as a tree of names.
type bindings struct {
	value   cty.Value
	members map[string]*bindings
}

func (b *bindings) set(path []string, v cty.Value) {
	for _, name := range path {
		if b.members == nil {
			b.members = map[string]*bindings{}
		}
		if b.members[name] == nil {
			b.members[name] = &bindings{}
		}
		b = b.members[name]
	}
	b.value = v
}

func (b *bindings) values() map[string]cty.Value {
	values := make(map[string]cty.Value, len(b.members))
	for name, member := range b.members {
		values[name] = member.value
		if member.members != nil {
			values[name] = cty.ObjectVal(member.values())
		}
	}
	return values
}

// under returns a context with these values and the functions of parent.
func (b *bindings) under(parent *hcl.EvalContext) *hcl.EvalContext {
	ctx := parent.NewChild()
	ctx.Variables = b.values()
	return ctx
}

// memo holds values that were already worked out.
type memo[K comparable, V any] map[K]V

func (m memo[K, V]) get(key K, compute func() V) V {
	v, ok := m[key]
	if !ok {
		v = compute()
		m[key] = v
	}
	return v
}
