package checkov

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	tfmodule "github.com/terrace/terrace/internal/module"
)

// sourceCopy is the copy of the source that Checkov scans. The modules are side by side under generated names, because
// Checkov scans every folder below the one it is given, ignores hidden ones, and does not know .tofu files. Line numbers do
// not change.
type sourceCopy struct {
	mods    *modules
	files   map[string][]byte
	origins map[string]origin // by base name, which is unique
}

type origin struct {
	module *module
	file   *file
	block  *block // set for the copy of one block of a JSON file
}

func copyModules(mods *modules, rules rules, variables []byte) *sourceCopy {
	c := &sourceCopy{mods: mods, files: map[string][]byte{}, origins: map[string]origin{}}
	c.files[mods.root.folder+"/terraform.tfvars"] = variables
	for _, m := range mods.all {
		for _, f := range m.files {
			switch {
			case rules.skipsFile(f.name):
			case f.isJSON():
				c.addJSON(m, f)
			default:
				c.add(m.folder, ".tf", redirectCalls(m, f), origin{module: m, file: f})
			}
		}
	}
	return c
}

func (c *sourceCopy) add(folder, extension string, text []byte, o origin) {
	name := fmt.Sprintf("f%05d%s", len(c.origins), extension)
	c.files[folder+"/"+name], c.origins[name] = text, o
}

// addJSON gives each resource a file in the scanned folder.
// For JSON, Checkov follows no module calls and reports no resource types.
func (c *sourceCopy) addJSON(m *module, f *file) {
	for _, b := range f.blocks {
		if b.kind == "resource" {
			text := fmt.Appendf(nil, `{"resource": {%q: {%q: %s}}}`, b.labels[0], b.labels[1], b.body)
			c.add(c.mods.root.folder, ".tf.json", text, origin{m, f, b})
		}
	}
}

// redirectCalls points local module calls at their copies, and keeps Checkov from reading any other path.
func redirectCalls(m *module, f *file) []byte {
	text := hideCallSkips(f)
	for _, b := range slices.Backward(f.blocks) {
		target := "../absent"
		switch callee := m.blocks[b.address].callee; {
		case b.source == "":
			continue
		case callee != nil:
			target = "../" + callee.folder
		case !onDisk(b.source):
			continue
		}
		r := b.sourceRange
		lineEnds := bytes.Repeat([]byte("\n"), r.End.Line-r.Start.Line)
		text = slices.Concat(text[:r.Start.Byte], []byte(strconv.Quote(target)), lineEnds, text[r.End.Byte:])
	}
	return text
}

func onDisk(source string) bool {
	_, relative := tfmodule.RelativeSource(source)
	return relative || strings.IndexAny(source, `/\`) == 0 || strings.Index(source, ":") == 1
}

func (c *sourceCopy) origin(copied string) (origin, bool) {
	o, ok := c.origins[path.Base(strings.ReplaceAll(copied, `\`, "/"))]
	return o, ok
}

func (c *sourceCopy) parseErrors(unparsed []string) error {
	var errs diag.List
	for _, copied := range unparsed {
		d := diag.Errorf("Checkov cannot parse the variable files", "Upgrade Checkov, or simplify the values.")
		if o, ok := c.origin(copied); ok {
			d = diag.Errorf("Checkov cannot parse this file",
				"The syntax is valid, but nothing in the file was checked. Upgrade Checkov, or name the file under skip-path in .checkov.yaml.",
			).At(diag.Pos{File: o.file.name, Line: 1})
		}
		errs = append(errs, d)
	}
	return errs.Unique()
}

// place gives a record its address. Checkov names data sources, module calls and providers without their kind.
func (c *sourceCopy) place(r record) []result {
	o, ok := c.origin(r.File)
	if !ok {
		return []result{{record: r, address: r.Resource}}
	}
	if o.block != nil {
		var results []result
		c.mods.root.walk("", func(prefix string, m *module) {
			if m == o.module {
				results = append(results, result{record: r, address: prefix + o.block.address, pos: o.block.pos})
			}
		})
		return results
	}
	out := result{record: r, address: r.Resource, pos: diag.Pos{File: o.file.name, Line: r.Lines[0]}}
	for _, b := range o.file.blocks {
		if b.pos.Line <= r.Lines[0] && r.Lines[0] <= b.endLine {
			out.address, out.pos = b.instance(r.Resource), b.pos
		}
	}
	return []result{out}
}

// instance returns the block's address with the module path and the keys that Checkov's name for it has.
func (b *block) instance(resource string) string {
	steps := addr.Steps(resource)
	if len(steps) == 0 {
		return b.address
	}
	var prefix strings.Builder
	for ; len(steps) > 2 && steps[0].Name == "module"; steps = steps[2:] {
		prefix.WriteString("module." + steps[1].Name + steps[1].Key + ".")
	}
	return prefix.String() + b.address + steps[len(steps)-1].Key
}
