package rootmodule

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// checkCalls reads the local modules below parent, each once. Remote ones are the engine's to fetch.
func checkCalls(tree *source.Tree, parent *stack.Module, seen map[string]bool) diag.List {
	var diags diag.List
	for _, call := range parent.Calls {
		from := strings.ReplaceAll(call.Source, `\`, "/")
		if !strings.HasPrefix(from, "./") && !strings.HasPrefix(from, "../") {
			continue
		}
		dir := realDir(tree, path.Join(parent.Dir, from))
		switch {
		case !tree.IsDir(dir):
			diags = append(diags, diag.Errorf("Module folder not found", "The source of module %q is %s, which is missing, empty or outside the repository. Correct the path, or add the folder.", call.Name, call.Source).At(call.Pos))
		case !seen[dir] && module.Has(tree, dir):
			seen[dir] = true
			child, problems := module.Read(tree, dir)
			diags = slices.Concat(diags, problems, checkCalls(tree, child, seen))
		}
	}
	return diags
}

// realDir follows links to a folder, as the engine does before it reads "../" from there.
func realDir(tree *source.Tree, dir string) string {
	entries := tree.ReadDir(dir)
	for _, e := range entries {
		if f, ok := tree.File(path.Join(dir, e.Name)); ok {
			// The listings differ when it is the file, not the folder, that is a link.
			if home := tree.Name(path.Dir(f.Path)); slices.Equal(tree.ReadDir(home), entries) {
				return home
			}
		}
	}
	return dir
}
