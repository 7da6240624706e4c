package workdir

import (
	"bytes"
	"path"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

const (
	previewDir   = ".terrace-preview" // at the top of the tree, where no module looks
	previewCall  = "terrace_input_"
	previewKnown = "terrace_known_"
)

// preview gives a variable a value with unknown parts, which a root module's variable cannot have.
// Its block moves to a child module, where its type, defaults and rules still apply, and references follow it.
func (g *generator) preview(name string, v cty.Value, origin diag.Pos) {
	variable := g.Unit.Module.Variables[name]
	dir := path.Join(previewDir, name)
	for _, f := range g.files {
		blocks := slices.DeleteFunc(f.blocksOf("variable"), func(b block) bool { return b.Labels[0] != name })
		if len(blocks) == 0 {
			continue
		}
		for _, b := range blocks {
			g.removeBlock(f, b)
		}
		g.put(path.Join(dir, f.name), generatedFile(f.only(name, blocks)))
		g.copies[path.Join(dir, f.name)] = path.Join(g.module, f.name)
	}

	known := &carrier{name: previewKnown + name, sensitive: variable.Sensitive || hasMark(v, stack.Sensitive), ephemeral: variable.Ephemeral}
	var output, marks text
	output.linef(variable.Pos, "output \"value\" {\n  value = var.%s", name)
	if known.ephemeral {
		output.linef(variable.Pos, "  ephemeral = true")
	}
	output.linef(variable.Pos, "}")
	if known.sensitive {
		marks.linef(variable.Pos, "variable %s { sensitive = true }", quote(name))
	}
	g.emit(path.Join(dir, "zz_terrace_value.tf"), &output, item{})
	g.emit(path.Join(dir, path.Base(g.lastPath("_values_override.tf", module.IsOverride))), &marks, item{})

	plain, _ := v.UnmarkDeep()
	g.additions.linef(origin, "module %s {\n  source = %s\n  %s = %s\n}",
		quote(previewCall+name), quote(fspath.Relative(g.module, dir)), name, known.expression(plain))
	g.declare(known, origin)
	g.swaps["var."+name] = "module." + previewCall + name + ".value"
}

// only returns a file that holds just one variable's blocks, each on the lines where it was.
func (c *config) only(name string, blocks []block) []byte {
	var open, between, end string
	if c.json != nil {
		open, between, end = `{"variable":{`+jsonString(name)+":[", ",", "]}}"
	}
	edits := []edit{{span{0, blocks[0].start}, open}}
	for i, b := range blocks {
		if i+1 < len(blocks) {
			edits = append(edits, edit{span{b.end, blocks[i+1].start}, between})
		}
		for _, rule := range c.validations(b) {
			if !c.isSelfContained(rule, "var."+name) {
				edits = append(edits, c.without(rule))
			}
		}
	}
	last := blocks[len(blocks)-1].end
	text := c.edited(append(edits, edit{span{last, len(c.text)}, end}))
	return append(bytes.TrimRight(text, "\n"), '\n')
}

// isSelfContained reports whether a validation rule needs nothing from the module but its own variable.
// Any other waits for the plan with real values.
func (c *config) isSelfContained(rule block, variable string) bool {
	for _, name := range []string{"condition", "error_message"} {
		if expr := rule.Argument(name); expr != nil {
			for _, ref := range expr.Variables() {
				if subject(ref) != variable {
					return false
				}
			}
		}
	}
	return !bytes.Contains(c.text[rule.start:rule.end], []byte("provider::"))
}
