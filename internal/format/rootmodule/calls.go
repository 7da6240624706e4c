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
		written := path.Join(parent.Dir, from)
		// The engine follows links to a folder before it reads "../" from there.
		switch dir := tree.Name(tree.Resolve(written)); {
		case !tree.IsDir(written):
			diags = append(diags, diag.Errorf("Module folder not found", "The source of module %q is %s, which is missing, empty or outside the repository. Correct the path, or add the folder.", call.Name, call.Source).At(call.Pos))
		case !seen[dir] && module.Has(tree, dir):
			seen[dir] = true
			child, problems := module.Read(tree, dir)
			diags = slices.Concat(diags, problems, checkCalls(tree, child, seen))
		}
	}
	return diags
}
