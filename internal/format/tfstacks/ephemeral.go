package tfstacks

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// refuseEphemeral reports a reference that reaches an ephemeral output of a component. Each component runs in its own engine
// process, and its outputs are read from its state, which holds no ephemeral ones.
func (k linker) refuseEphemeral(x *expr, r ref) {
	b := k.named[r.upTo(2)]
	if r.path[0] != "component" || b == nil || b.module == nil {
		return
	}
	read := b.outputIn(r)
	for name, o := range sorted(b.module.Outputs) {
		if o.Ephemeral && (read == name || read == "" && mayTake(x, name)) {
			k.errorf(r.pos, "An ephemeral output cannot pass between components",
				"This reads output %q of %s, which is ephemeral (%s), and values pass through state. "+
					"Declare the ephemeral resource in the module that needs it, pass the name of a stored secret instead, or read the other outputs by name.",
				name, r.upTo(2), o.Pos)
		}
	}
}

// mayTake reports whether an expression that reads a whole component may use the given output: it passes the component on
// unchanged, or selects that output.
func mayTake(x *expr, output string) (found bool) {
	if _, diags := hcl.AbsTraversalForExpr(x.syntax); !diags.HasErrors() {
		return true
	}
	look := func(steps hcl.Traversal) {
		for _, step := range steps {
			name, _ := stepName(step)
			found = found || name == output
		}
	}
	visit(x.syntax, func(n *hclsyntax.RelativeTraversalExpr) { look(n.Traversal) })
	visit(x.syntax, func(n *hclsyntax.ForExpr) {
		visit(n, func(inner *hclsyntax.ScopeTraversalExpr) {
			if inner.Traversal.RootName() == n.ValVar {
				look(inner.Traversal)
			}
		})
	})
	return found
}
