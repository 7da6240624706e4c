package funcs

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
)

// explain rewrites the HCL messages that would mislead, or give a secret away.
func explain(d *hcl.Diagnostic, whole hcl.Expression, ctx *hcl.EvalContext) {
	if unknown, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallUnknownDiagExtra](d); ok {
		name := unknown.CalledFunctionNamespace() + unknown.CalledFunctionName()
		d.Detail = "There is no function named " + name + "." + diag.Suggest(name, functionNames(ctx))
		if strings.HasPrefix(name, "provider::") && !strings.HasPrefix(name, "provider::terraform::") {
			d.Summary = "Provider functions are not available here"
			d.Detail = "Terrace evaluates this file without starting providers. Call " + name + " inside a module instead."
		}
		return
	}
	call, inCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d)
	if (!inCall && d.Summary != "Duplicate object key") || !involvesSecret(d, whole, ctx) {
		return
	}
	d.Detail = "The cause is not shown, because it may quote a sensitive or ephemeral value."
	if inCall {
		d.Detail = "The call to " + call.CalledFunctionName() + " failed. " + d.Detail
	}
}

func functionNames(ctx *hcl.EvalContext) []string {
	var names []string
	for ; ctx != nil; ctx = ctx.Parent() {
		names = slices.AppendSeq(names, maps.Keys(ctx.Functions))
	}
	return names
}

func involvesSecret(d *hcl.Diagnostic, whole hcl.Expression, ctx *hcl.EvalContext) bool {
	// A loop removes the mark from its collection's elements. So inside a loop, any secret in the whole expression
	// counts.
	if d.Expression == nil || d.EvalContext != ctx {
		return readsSecret(whole, ctx)
	}
	return readsSecret(d.Expression, ctx)
}

func readsSecret(expr hcl.Expression, ctx *hcl.EvalContext) bool {
	found := slices.ContainsFunc(expr.Variables(), func(t hcl.Traversal) bool {
		v, _ := t.TraverseAbs(ctx)
		return v.ContainsMarked()
	})
	if node, ok := expr.(hclsyntax.Node); ok {
		_ = hclsyntax.VisitAll(node, func(n hclsyntax.Node) hcl.Diagnostics {
			call, ok := n.(*hclsyntax.FunctionCallExpr)
			found = found || ok && strings.TrimPrefix(call.Name, "core::") == "sensitive"
			return nil
		})
	}
	return found
}
