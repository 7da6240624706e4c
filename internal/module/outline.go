package module

import (
	"path"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

// Outline is the resources and module calls that a module declares, with those of the local modules below it.
type Outline struct {
	Addresses []string // without instance keys
	// Partial means that there may be more, as in a remote module.
	Partial bool
}

// maxOutline ends the walk if module calls multiply, or form a cycle.
const maxOutline = 20_000

// ReadOutline lists what the module in a folder declares.
func ReadOutline(tree *source.Tree, dir string) Outline {
	type call struct{ prefix, dir string }
	var out Outline
	read := map[string]*Syntax{}
	for queue := []call{{"", dir}}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if len(out.Addresses) > maxOutline || strings.Count(at.prefix, ".") > 64 {
			out.Partial = true
			break
		}
		if read[at.dir] == nil {
			syntax, diags := ReadSyntax(tree, at.dir)
			read[at.dir], out.Partial = syntax, out.Partial || diags.HasErrors()
		}
		for _, b := range read[at.dir].Blocks {
			if b.Type == "resource" {
				out.Addresses = append(out.Addresses, at.prefix+b.Address())
			}
		}
		for _, c := range read[at.dir].Module.Calls {
			address := at.prefix + "module." + c.Name
			out.Addresses = append(out.Addresses, address)
			if from, local := LocalSource(c.Source); local {
				queue = append(queue, call{address + ".", tree.Name(tree.Resolve(path.Join(at.dir, from)))})
			} else {
				out.Partial = true
			}
		}
	}
	return out
}
