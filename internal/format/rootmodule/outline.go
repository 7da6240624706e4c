package rootmodule

import (
	"github.com/terrace/terrace/internal/format/outline"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// Detect reports whether the tree's folder holds a module.
func Detect(tree *source.Tree) bool { return module.Has(tree, ".") }

// Outline lists the local modules that the tree's folder calls. The files of both engines count,
// since a folder that either one calls as a module must not be deployed as a stack.
func Outline(tree *source.Tree) outline.Folder {
	o := outline.Folder{Role: "a module"}
	for _, e := range tree.ReadDir(".") {
		if source.IsConfig(e.Name) {
			o.AddSources(tree, e.Name)
		}
	}
	return o
}
