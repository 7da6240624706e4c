package pipeline

import (
	"bytes"
	"cmp"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/source"
)

// inputKinds are read by the engine or by Terrace without any file naming them.
var inputKinds = []string{".tf", ".tofu", ".tfvars", ".tfbackend", ".hcl", ".yaml", ".yml", ".cue", ".jq", ".rego"}

// releaseID identifies a snapshot for promotion. It leaves out what scripts drop beside the code, such as
// a log or a saved report: a file in the stack's folder or the root, of a kind that no configuration mentions.
func releaseID(tree *source.Tree) (source.Hash, error) {
	snap := *tree.Snapshot
	input := func(name string) bool {
		base := path.Base(name)
		return slices.Contains(inputKinds, path.Ext(base)) || base[0] == '.' || base == "validations.json" ||
			path.Ext(base) == ".json" && path.Ext(base[:len(base)-len(".json")]) != ""
	}
	loose := map[string][]string{} // paths by the text that would name them
	for _, f := range snap.Files {
		if dir := path.Dir(f.Path); (dir == "." || dir == snap.Dir) && f.Link == "" && !input(f.Path) {
			kind := cmp.Or(path.Ext(f.Path), path.Base(f.Path))
			loose[kind] = append(loose[kind], f.Path)
		}
	}
	for _, f := range snap.Files {
		if len(loose) == 0 || f.Link != "" || !input(f.Path) {
			continue
		}
		text, err := tree.ReadText(tree.Name(f.Path))
		if err != nil {
			return "", err
		}
		for kind := range loose {
			if bytes.Contains(text, []byte(kind)) {
				delete(loose, kind)
			}
		}
	}
	snap.Files = slices.DeleteFunc(slices.Clone(snap.Files), func(f source.File) bool {
		return slices.Contains(loose[cmp.Or(path.Ext(f.Path), path.Base(f.Path))], f.Path)
	})
	return snap.ID(), nil
}
