package bundle

import (
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/terrace/terrace/internal/format/outline"
	"github.com/terrace/terrace/internal/source"
)

// Detect reports whether the tree's folder is a bundle.
func Detect(tree *source.Tree) bool { return Has(tree, ".") }

// Outline lists the folders of the steps of the bundle in the tree's folder.
func Outline(tree *source.Tree) outline.Folder {
	o := outline.Folder{Role: "a step"}
	var manifest struct {
		Schema, Params yaml.Node
		Steps          []struct{ Path string }
	}
	text, _ := tree.ReadText(ManifestName)
	if err := yaml.Unmarshal(text, &manifest); err != nil {
		// Any folder below may be a step.
		for _, file := range tree.Walk(".") {
			o.Uses = append(o.Uses, path.Dir(file))
		}
		return o
	}
	if manifest.Schema.Kind == yaml.MappingNode && manifest.Params.IsZero() {
		o.Idle = "a type, not a bundle"
	}
	for _, step := range manifest.Steps {
		o.Uses = append(o.Uses, strings.ReplaceAll(step.Path, `\`, "/"))
	}
	if len(manifest.Steps) == 0 {
		o.Uses = []string{defaultStep}
	}
	return o
}
