package tfstacks

import (
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/format/outline"
	"github.com/terrace/terrace/internal/source"
)

// Detect reports whether the tree's folder is a Stacks configuration.
func Detect(tree *source.Tree) bool { return len(filesIn(tree, ".", filenames.StacksComponents)) > 0 }

// Outline lists the local components of the Stacks configuration in the tree's folder, and its upstream stacks.
func Outline(tree *source.Tree) outline.Folder {
	o := outline.Folder{Role: "a component", Idle: "has no deployments"}
	for _, e := range tree.ReadDir(".") {
		deploys := filenames.Stacks.Deployments.Match(e.Name)
		if deploys {
			o.Idle = ""
		}
		if deploys || filenames.Stacks.IsMarker(e.Name) {
			o.AddSources(tree, e.Name)
		}
	}
	return o
}
