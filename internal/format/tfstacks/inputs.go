package tfstacks

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// inputs is the inputs argument of a component, stack or deployment. An object that is written out
// is kept key by key, so that each value needs only what it refers to.
type inputs struct {
	byKey  map[string]*expr
	whole  *expr // in place of byKey, for any other expression
	lines  map[string]diag.Pos
	pos    diag.Pos
	warned map[string]bool // the undeclared keys that Read reported

	ofDeployment bool
}

func inputsOf(attr *hcl.Attribute, owner diag.Pos) *inputs {
	in := &inputs{byKey: map[string]*expr{}, lines: map[string]diag.Pos{}, pos: owner, warned: map[string]bool{}}
	if attr == nil {
		return in
	}
	in.pos = diag.PosOf(attr.Range)
	pairs, diags := hcl.ExprMap(attr.Expr)
	writtenOut := !diags.HasErrors()
	for _, pair := range pairs {
		name, ok := constantKey(pair.Key)
		writtenOut = writtenOut && ok
		in.byKey[name], in.lines[name] = newExpr(pair.Value), diag.PosOf(pair.Key.Range())
	}
	if !writtenOut {
		in.byKey, in.whole = nil, newExpr(attr.Expr)
	}
	if call, ok := attr.Expr.(*hclsyntax.FunctionCallExpr); ok && call.Name == "merge" {
		for _, arg := range call.Args {
			pairs, _ := hcl.ExprMap(arg)
			for _, pair := range pairs {
				name, _ := constantKey(pair.Key)
				in.lines[name] = diag.PosOf(pair.Key.Range())
			}
		}
	}
	return in
}

// source returns the expression that decides an input, or nil.
func (in *inputs) source(name string) *expr {
	if in.whole != nil {
		return in.whole
	}
	return in.byKey[name]
}

func (in *inputs) exprs() []*expr {
	all := []*expr{in.whole}
	for _, x := range sorted(in.byKey) {
		all = append(all, x)
	}
	return all
}

func (in *inputs) origin(name string) stack.Origin {
	if at, ok := in.lines[name]; ok {
		return stack.Origin{Kind: stack.FromFile, Pos: at}
	}
	return stack.Origin{Kind: stack.FromFile, Pos: in.pos}
}

// input returns one value, and whether it is set. eval should cache its results.
func (e *evaluation) input(in *inputs, name string, eval func(*expr) cty.Value) (cty.Value, bool) {
	x := in.source(name)
	if x == nil {
		return cty.NilVal, false
	}
	if in.whole == nil {
		return eval(x), true
	}
	all, marks := eval(x).Unmark()
	switch ty := all.Type(); {
	case all.IsNull():
		return cty.NilVal, false
	case ty != cty.DynamicPseudoType && !ty.IsObjectType() && !ty.IsMapType():
		e.errorf(in.pos, "Invalid inputs", "inputs must be an object with a value for each variable, not a %s.", ty.FriendlyName())
		return cty.DynamicVal, true
	case ty.IsObjectType() && !ty.HasAttribute(name):
		return cty.NilVal, false
	case !all.IsKnown():
		delete(marks, stack.Ephemeral) // which keys are ephemeral is known only once the object is
		return cty.DynamicVal.WithMarks(marks), true
	case ty.IsObjectType():
		return all.GetAttr(name).WithMarks(marks), true
	case all.HasIndex(cty.StringVal(name)).True():
		return all.Index(cty.StringVal(name)).WithMarks(marks), true
	}
	return cty.NilVal, false
}

// warnUndeclared reports the keys that name no variable, unless Read already has.
func warnUndeclared[V any](e *evaluation, in *inputs, receiver string, declared map[string]V, eval func(*expr) cty.Value) {
	var names []string
	if in.whole == nil && e.checking {
		names = keys(in.byKey)
	} else if in.whole != nil {
		all := eval(in.whole)
		if ty := all.Type(); ty.IsObjectType() && !all.IsMarked() {
			names = keys(ty.AttributeTypes())
		} else if ty.IsMapType() && !all.IsMarked() && all.IsKnown() && !all.IsNull() {
			names = keys(all.AsValueMap())
		}
	}
	for _, name := range names {
		if _, ok := declared[name]; ok || in.warned[name] {
			continue
		}
		warning := diag.Warnf("Undeclared input", "%s has no variable %q, so this value is ignored.%s", receiver, name, diag.Suggest(name, keys(declared)))
		if in.ofDeployment { // a component's inputs are the stack's own wiring, not a deployment's values
			warning.Code = vars.Undeclared
		}
		e.diags = append(e.diags, warning.At(in.origin(name).Pos))
		if e.checking {
			in.warned[name] = true
		}
	}
}
