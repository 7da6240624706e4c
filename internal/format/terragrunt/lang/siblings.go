package lang

import (
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
)

// nameSiblings sets the variables unit and stack, by which one block finds the folder of another. A block of a later file
// replaces one of an earlier.
func (f *file) nameSiblings(files ...*file) {
	variables, refs := map[string]cty.Value{}, f.stackReferences()
	for _, kind := range []string{"unit", "stack"} {
		siblings := map[string]cty.Value{}
		for _, from := range files {
			for _, syntax := range from.body.Blocks.OfType(kind) {
				siblings[syntax.Labels[0]] = from.sibling(syntax, f.unitDir, refs)
			}
		}
		variables[kind] = cty.ObjectVal(siblings)
	}
	f.ctx.Variables["unit"], f.ctx.Variables["stack"] = variables["unit"], variables["stack"]
}

// stackReferences returns the steps after "stack" of each reference to that variable.
func (f *file) stackReferences() (refs []hcl.Traversal) {
	for _, b := range f.body.Blocks {
		body, native := b.Body.(*hclsyntax.Body)
		if !native {
			continue
		}
		_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics { // the visitor has no errors
			if ref, is := node.(*hclsyntax.ScopeTraversalExpr); is && ref.Traversal.RootName() == "stack" {
				refs = append(refs, ref.Traversal[1:])
			}
			return nil
		})
	}
	return refs
}

// sibling returns the name and the folder of a unit or stack block. In Terragrunt 1.0 a stack with a local source also has
// its own blocks, as in stack.network.vpc.path. Those are read only as deep as refs lead.
func (f *file) sibling(syntax *hcl.Block, stackDir string, refs []hcl.Traversal) cty.Value {
	label, b := syntax.Labels[0], f.peek(syntax, "path", "no_dot_terragrunt_stack")
	fields := map[string]cty.Value{"name": cty.StringVal(label), "path": cty.UnknownVal(text)}
	if !b.Known() {
		return cty.ObjectVal(fields)
	}
	dir := GeneratedDir(stackDir, b)
	fields["path"] = cty.StringVal(dir)
	var deeper []hcl.Traversal
	for _, ref := range refs {
		if stepName(ref, 0) == label && !slices.Contains([]string{"", "name", "path"}, stepName(ref, 1)) {
			deeper = append(deeper, ref[1:])
		}
	}
	if syntax.Type != "stack" || len(deeper) == 0 {
		return cty.ObjectVal(fields)
	}
	inner := f.newFile(path.Join(absolute(path.Dir(f.name), f.peek(syntax, "source").Text("source")), filenames.TerragruntStack), dir)
	_ = f.apart(func() { // generating that stack reports the errors
		inner.open(stackSchema, diag.Pos{})
		inner.evalLocals()
	})
	for _, nested := range slices.Concat(inner.body.Blocks.OfType("unit"), inner.body.Blocks.OfType("stack")) {
		v := inner.sibling(nested, dir, deeper)
		if _, taken := fields[nested.Labels[0]]; !taken && v.IsWhollyKnown() {
			fields[nested.Labels[0]] = v
		}
	}
	return cty.ObjectVal(fields)
}

// peek evaluates some attributes of a unit or stack block.
func (f *file) peek(syntax *hcl.Block, names ...string) *Block {
	b := &Block{}
	_ = f.apart(func() { // decoding the whole block reports the errors
		for name, attr := range f.content(syntax.Body, generatedSchema).Attributes {
			if slices.Contains(names, name) {
				f.setChecked(b, generatedSchema, name, f.eval(attr.Expr), diag.Pos{})
			}
		}
	})
	return b
}
