package lang

import (
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/funcs/wire"
)

// stack evaluates a stack file. Its Config has the blocks unit and stack.
func (f *file) stack(generator *Generator) Config {
	f.openStack()
	over := f.stackAutoinclude(generator)
	if over != nil {
		f.nameSiblings(f, over)
	}
	c := Config{Block: *f.decodeStack(), Locals: wire.Value{Value: f.ctx.Variables["local"]}}
	if over == nil {
		return c
	}
	added := over.decodeStack()
	for _, b := range slices.Concat(added.All("unit"), added.All("stack")) {
		// Terragrunt's manual says that such a block takes effect, but its code drops it.
		if nested := b.One("autoinclude"); nested != nil {
			f.report(diag.Errorf("An autoinclude cannot hold another",
				"Terragrunt ignores it. Move the block %s to the nested stack's own file, or pass it values.", b.Label).At(nested.Pos))
		}
	}
	c.Blocks = map[string][]*Block{"unit": replaceByLabel(c.All("unit"), added.All("unit")), "stack": replaceByLabel(c.All("stack"), added.All("stack"))}
	return c
}

func (f *file) decodeStack() *Block {
	all := f.decode(f.body, stackSchema, diag.Pos{File: f.name})
	for _, kind := range []string{"unit", "stack"} {
		for i, b := range all.All(kind) {
			if first := indexOfLabel(all.All(kind), b.Label); first < i {
				f.report(diag.Errorf("Two "+kind+"s are named "+b.Label, "The other is at %s. Rename one.", all.All(kind)[first].Pos).At(b.Pos))
			}
			if b.Has("values") {
				b.set("values", asJSON(b.Attrs["values"].Value.Value), b.At("values"))
			}
		}
	}
	return all
}

const stackAutoincludeName = "terragrunt.autoinclude.stack.hcl"

// stackAutoinclude returns the blocks that are laid over a stack file: its generator's autoinclude, or a file beside it,
// which sees the stack file's variables. It returns nil if there are none.
func (f *file) stackAutoinclude(generator *Generator) *file {
	if generator != nil {
		return f.generatorFile(generator, stackSchema)
	}
	name := path.Join(f.unitDir, stackAutoincludeName)
	if !f.stat(name).File {
		return nil
	}
	over := f.newFile(name, f.unitDir)
	over.open(stackSchema, diag.Pos{})
	over.ctx.Variables = f.ctx.Variables
	over.checkAutoinclude()
	return over
}

// openStack parses a stack file, takes in the blocks of those that it includes, and sets its variables.
func (f *file) openStack() {
	f.open(stackSchema, diag.Pos{File: f.name})
	f.ctx.Variables["feature"] = f.featureValues(nil)
	f.evalLocals()
	for _, inc := range f.decodeAll("include", includeSchema) {
		if !inc.Known() {
			f.result.Undecided = true
			continue
		}
		syntax := f.parse(absolute(f.unitDir, inc.Text("path")), inc.At("path"))
		if syntax == nil {
			continue
		}
		for _, b := range f.content(syntax.Body, stackSchema).Blocks {
			if b.Type != "unit" && b.Type != "stack" {
				f.report(diag.Errorf("An included stack file has only units and stacks", "Move this block to %s.", f.name).At(diag.PosOf(b.DefRange)))
				continue
			}
			f.body.Blocks = append(f.body.Blocks, b)
		}
	}
	f.nameSiblings(f)
}

// GeneratedDir returns the folder of a unit or stack block, given that of its stack file.
func GeneratedDir(stackDir string, b *Block) string {
	if b.Is("no_dot_terragrunt_stack", true) {
		return path.Join(stackDir, b.Text("path"))
	}
	return path.Join(stackDir, filenames.TerragruntUnits, b.Text("path"))
}

// generatorFile returns a stack file whose body is the autoinclude of one of its blocks, which has the given schema.
func (e *evaluation) generatorFile(g *Generator, s *schema) *file {
	f := e.newFile(g.File, path.Dir(g.File))
	f.openStack()
	blocks := f.body.Blocks.OfType(g.Type)
	f.body = &hcl.BodyContent{}
	for _, b := range blocks {
		if b.Labels[0] != g.Label {
			continue
		}
		for _, inner := range e.content(b.Body, generatedSchema).Blocks {
			f.body = e.content(inner.Body, s)
		}
	}
	f.checkAutoinclude()
	return f
}

func (f *file) checkAutoinclude() {
	for _, b := range slices.Concat(f.body.Blocks.OfType("locals"), f.body.Blocks.OfType("include")) {
		f.report(diag.Errorf("An autoinclude cannot have "+b.Type, "Move the block to the top of the stack file.").At(diag.PosOf(b.DefRange)))
	}
}
