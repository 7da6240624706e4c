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

// IsFile reports whether an engine would read a file of this base name as part of a module.
func IsFile(base string) bool {
	_, _, ok := splitName(base)
	return ok
}

func splitName(base string) (stem, suffix string, ok bool) {
	// Editors' other leftovers, x.tf~ and #x.tf#, fail on their suffix.
	if strings.HasPrefix(base, ".") {
		return "", "", false
	}
	for _, suffix := range []string{".tf", ".tf.json", ".tofu", ".tofu.json"} {
		if stem, ok := strings.CutSuffix(base, suffix); ok {
			return stem, suffix, true
		}
	}
	return "", "", false
}

// files lists a module's files in the order that the engine reads them.
func files(tree *source.Tree, dir string) (primary, overrides []string) {
	for _, e := range tree.ReadDir(dir) {
		stem, suffix, ok := splitName(e.Name)
		if !ok || e.IsDir {
			continue
		}
		if rest, isTF := strings.CutPrefix(suffix, ".tf"); isTF {
			if _, hidden := tree.File(path.Join(dir, stem+".tofu"+rest)); hidden {
				continue
			}
		}
		if stem == "override" || strings.HasSuffix(stem, "_override") {
			overrides = append(overrides, path.Join(dir, e.Name))
		} else {
			primary = append(primary, path.Join(dir, e.Name))
		}
	}
	return primary, overrides
}
