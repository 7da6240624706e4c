package workdir

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/redact"
)

// Provisioners reads the provisioner blocks of the module and of all that it calls, by their resource's address without
// instance keys. A plan's JSON has neither their text, nor when they run, nor those of removed blocks.
func (d *Dir) Provisioners() map[string][]change.Provisioner {
	found := map[string][]change.Provisioner{}
	survey := d.Survey()
	for key, dir := range survey.folders {
		prefix := ""
		if key != "" {
			prefix = addressOf(key) + "."
		}
		for _, f := range survey.parsed[dir] {
			for _, b := range module.Blocks(f.body, "resource", "removed") {
				var list []change.Provisioner
				for _, p := range module.Blocks(b.Body, "provisioner") {
					list = append(list, readProvisioner(locator{d.tree, d.layout}, f, dir, p, key == ""))
				}
				if len(list) > 0 { // an override file, which comes last, replaces them all
					found[prefix+resourceOf(b)] = list
				}
			}
		}
	}
	return found
}

// resourceOf returns the address that a resource or removed block is about, within its module.
func resourceOf(b module.Block) string {
	from := b.Argument("from")
	if b.Type == "resource" || from == nil {
		return strings.Join(b.Labels, ".")
	}
	traversal, _ := hcl.AbsTraversalForExpr(from) // the engine has accepted it
	var names []string
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return strings.TrimPrefix(strings.Join(names, "."), "resource.")
}

func readProvisioner(l locator, f *config, dir string, b module.Block, inRoot bool) change.Provisioner {
	at := diag.Pos{File: filepath.Join(dir, f.name), Line: b.DefRange.Start.Line}
	p := change.Provisioner{Type: b.Labels[0], When: change.OnCreate, Settings: change.Settings{}, Pos: l.locate(diag.Diagnostic{Pos: at}).Pos}
	// A connection is left out, since it holds credentials. The block "_" holds arguments like any others.
	content, rest, _ := b.Body.PartialContent(&hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "when"}}, Blocks: []hcl.BlockHeaderSchema{{Type: "connection"}, {Type: "_"}},
	})
	if when := content.Attributes["when"]; when != nil {
		if quoted, _ := literal(when.Expr); quoted == "destroy" || hcl.ExprAsKeyword(when.Expr) == "destroy" {
			p.When = change.OnDestroy
		}
	}
	bodies := []hcl.Body{rest}
	for _, escaped := range content.Blocks.OfType("_") {
		bodies = append(bodies, escaped.Body)
	}
	for _, body := range bodies {
		attributes, _ := body.JustAttributes() // it objects to blocks, and gives the attributes all the same
		for name, a := range attributes {
			p.Settings[name] = l.layout.asWritten(f, a.Expr)
			if variable := l.layout.plainVariable(a.Expr); inRoot && variable != "" {
				p.Variables = append(p.Variables, variable)
			}
		}
	}
	return p
}

// plainVariable returns the unit's variable that an expression is no more than, or "" if its value may not be shown.
func (l *layout) plainVariable(expr hcl.Expression) string {
	reference, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	if !ok || len(reference.Traversal) != 2 {
		return ""
	}
	name, isVariable := strings.CutPrefix(subject(reference.Traversal), "var.")
	variable, declared := l.Unit.Module.Variables[name]
	if !isVariable || !declared || variable.Sensitive || variable.Ephemeral {
		return ""
	}
	return name
}

// asWritten returns an expression's text without Terrace's own edits, and without what it wraps in sensitive().
func (l *layout) asWritten(f *config, expr hcl.Expression) string {
	text := withoutSensitive(f.text, expr)
	if workspace := l.workspaceSwaps()["terraform.workspace"]; workspace != "" {
		text = strings.NewReplacer(workspace, "terraform.workspace", strings.Trim(jsonString(workspace), `"`), "terraform.workspace").Replace(text)
	}
	return previewReference.ReplaceAllString(strings.ReplaceAll(text, "local."+markedLocal, "var."), "var.$1$2")
}

func withoutSensitive(file []byte, expr hcl.Expression) string {
	whole := spanOf(expr.Range())
	text := file[whole.start:whole.end]
	native, ok := expr.(hclsyntax.Expression)
	if !ok { // in JSON, expressions are inside strings
		if strings.Contains(string(text), "sensitive(") {
			return redact.Mask
		}
		return string(text)
	}
	var edits []edit
	_ = hclsyntax.VisitAll(native, func(n hclsyntax.Node) hcl.Diagnostics {
		call, ok := n.(*hclsyntax.FunctionCallExpr)
		if ok && strings.TrimPrefix(call.Name, "core::") == "sensitive" && !slices.ContainsFunc(call.Args, isReference) {
			edits = append(edits, edit{span{call.OpenParenRange.Start.Byte - whole.start, call.CloseParenRange.End.Byte - whole.start}, "(…)"})
		}
		return nil
	})
	return string(splice(text, edits))
}

func isReference(expr hclsyntax.Expression) bool {
	_, ok := expr.(*hclsyntax.ScopeTraversalExpr)
	return ok
}
