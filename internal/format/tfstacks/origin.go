package tfstacks

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// rootInputs returns the value of each stack variable that has one, traced to where it is written.
func (e *evaluation) rootInputs() map[string]stack.Input {
	inputs, written := map[string]stack.Input{}, e.deployment.inputs
	for name := range sorted(e.root.variables) {
		input := e.top.variable(name)
		if input.Origin.Kind == "" {
			continue
		}
		if x := written.source(name); x != nil && input.Origin.Kind == stack.FromFile {
			var path []string
			if written.whole != nil {
				path = []string{name}
			}
			if at, _ := e.locate(x.syntax, path, input.Origin.Pos); at.Kind != "" && at.Origin != input.Origin {
				input.Via, input.Origin, input.Varset, input.Key = input.Origin.Pos, at.Origin, at.varset, at.key
			}
		}
		inputs[name] = input
	}
	return inputs
}

// place is where a value is written or stored. The zero place means that this is not known.
type place struct {
	stack.Origin
	varset, key string
}

// locate finds where one part of an expression's value is written, looking through locals, stores and merge(). The part is
// given by path, and at is the position of the expression. absent means that the expression certainly has no such part.
func (p *program) locate(syntax hcl.Expression, path []string, at diag.Pos) (found place, absent bool) {
	if t, diags := hcl.AbsTraversalForExpr(syntax); !diags.HasErrors() {
		if r := refOf(t); len(r.path) == len(t) {
			found, absent = p.locateReference(slices.Concat(r.path, path))
		}
	}
	if found.Kind != "" || absent && len(path) > 0 {
		return found, absent
	}
	if len(path) == 0 {
		return place{Origin: stack.Origin{Kind: stack.FromFile, Pos: at}}, false
	}
	if call, ok := syntax.(*hclsyntax.FunctionCallExpr); ok && call.Name == "merge" && !call.ExpandFinal {
		for _, arg := range slices.Backward(call.Args) {
			found, absent = p.locate(arg, path, at)
			if !absent {
				break
			}
		}
		return found, absent
	}
	pairs, diags := hcl.ExprMap(syntax)
	for _, pair := range slices.Backward(pairs) {
		switch key, constant := constantKey(pair.Key); {
		case !constant:
			return place{}, false
		case key == path[0]:
			found, _ = p.locate(pair.Value, path[1:], diag.PosOf(pair.Key.Range()))
			return found, false
		}
	}
	return place{}, !diags.HasErrors()
}

func (p *program) locateReference(path []string) (found place, absent bool) {
	r := ref{path: path}
	if local := p.deploy.locals[r.step(1)]; r.step(0) == "local" && local != nil {
		return p.locate(local.syntax, path[2:], local.pos)
	}
	s, ok := p.deploy.stores[r.step(1)+"."+r.step(2)]
	switch {
	case r.step(0) != "store" || !ok || r.step(3) == "":
		return place{}, false
	case s.values == nil:
		return place{stack.Origin{Kind: stack.FromSecret}, s.varset, varsetKey(r)}, false
	}
	if file, _ := module.ParseFile(p.tree, s.file); file != nil {
		if attrs, _ := file.Body.JustAttributes(); attrs[path[3]] != nil {
			return p.locate(attrs[path[3]].Expr, path[4:], diag.PosOf(attrs[path[3]].NameRange))
		}
	}
	return place{}, true
}
