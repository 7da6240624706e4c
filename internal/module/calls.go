package module

import (
	"path"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// CheckCalls reads the local modules that parent calls, directly or not, and adds them to seen by folder. It skips those
// already there. Remote modules are left for the engine to fetch.
func CheckCalls(tree *source.Tree, parent *stack.Module, seen map[string]*stack.Module) diag.List {
	var diags diag.List
	for _, call := range parent.Calls {
		from, local := LocalSource(call.Source)
		if !local {
			continue
		}
		written := path.Join(parent.Dir, from)
		// The engine follows links to a folder before it reads "../" from there.
		switch dir := tree.Name(tree.Resolve(written)); {
		case !tree.IsDir(written):
			diags = append(diags, diag.Errorf("Module folder not found", "The source of module %q is %s, which is missing, empty or outside the repository. Correct the path, or add the folder.", call.Name, call.Source).At(call.Pos))
		case seen[dir] == nil && len(Files(tree, dir)) > 0:
			child, problems := Read(tree, dir)
			seen[dir] = child
			diags = slices.Concat(diags, problems, CheckCalls(tree, child, seen))
		}
	}
	return diags
}
