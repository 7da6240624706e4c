// Package outline describes how a stack's folder relates to other folders, which is all that finding stacks needs.
package outline

import (
	"path"
	"regexp"

	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// Folder is the outline of one folder. It holds as much as can be read even from files with errors:
// otherwise a typo in one stack would make its modules look like stacks of their own.
type Folder struct {
	Uses      []string // the local folders that it uses, relative to it
	Role      string   // what each of those is to it, such as "a module"
	Upstreams []string // the names of the stacks whose outputs it reads
	Idle      string   // why it has nothing to deploy; "" if it may have something
}

// sourceLine finds local sources in a file that does not parse.
var sourceLine = regexp.MustCompile(`(?m)\bsource"?\s*[=:]\s*"(\.[^"\n]*)"`)

// AddSources adds what the source arguments in an HCL file name.
func (f *Folder) AddSources(tree *source.Tree, name string) {
	file, _ := module.ParseFile(tree, name)
	if file == nil {
		text, _ := tree.ReadText(name)
		for _, m := range sourceLine.FindAllSubmatch(text, -1) {
			f.use(string(m[1]))
		}
		return
	}
	for _, b := range module.Blocks(file.Body, "module", "component", "stack", "removed", "upstream_input") {
		address, _ := b.Text("source")
		if b.Type != "upstream_input" {
			f.use(address)
		} else if address != "" {
			address, _ = module.LocalSource(address)
			f.Upstreams = append(f.Upstreams, path.Base(address))
		}
	}
}

func (f *Folder) use(address string) {
	if dir, local := module.RelativeSource(address); local {
		f.Uses = append(f.Uses, dir)
	}
}
