package module

import (
	"path"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

// Has reports whether a folder holds a module's files.
func Has(tree *source.Tree, dir string) bool {
	primary, overrides := files(tree, dir)
	return len(primary)+len(overrides) > 0
}

// files lists a module's files in the order that the engine reads them.
func files(tree *source.Tree, dir string) (primary, overrides []string) {
	for _, e := range tree.ReadDir(dir) {
		if e.IsDir || !source.IsConfig(e.Name) {
			continue
		}
		native := strings.TrimSuffix(e.Name, ".json")
		stem, json := strings.TrimSuffix(native, path.Ext(native)), e.Name[len(native):]
		if _, hidden := tree.File(path.Join(dir, stem+".tofu"+json)); hidden && path.Ext(native) == ".tf" {
			continue
		}
		if stem == "override" || strings.HasSuffix(stem, "_override") {
			overrides = append(overrides, path.Join(dir, e.Name))
		} else {
			primary = append(primary, path.Join(dir, e.Name))
		}
	}
	return primary, overrides
}
