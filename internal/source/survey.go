package source

import (
	"context"

	"github.com/terrace/terrace/internal/fspath"
)

// Survey returns a tree of just the configuration files below dir and in the repository around it, enough to
// tell which folders are stacks. ignored has the names of those files that git ignores.
func Survey(ctx context.Context, dir string, o Options) (tree *Tree, ignored map[string]bool, err error) {
	top, err := realDir(dir)
	if err != nil {
		return nil, nil, err
	}
	repo, err := findRepository(ctx, top)
	if err != nil {
		return nil, nil, err
	}
	sel := newSelection(ctx, top, top, o)
	if repo != nil {
		if _, err := repo.selectUnignored(ctx, sel); err != nil {
			return nil, nil, err
		}
	}
	onDisk := newSelection(ctx, top, top, o)
	onDisk.addTree(top, nearby)
	ignored = map[string]bool{}
	for p := range onDisk.files {
		if repo != nil && sel.files[p] == 0 && describesStack(p) {
			ignored[fspath.Relative(top, p)] = true
		}
		sel.addFile(p, nearby)
	}
	if onDisk.err != nil {
		return nil, nil, onDisk.err
	}
	for p := range sel.files {
		if !describesStack(p) {
			delete(sel.files, p)
		}
	}
	sel.selectSettings()
	tree, err = sel.tree()
	return tree, ignored, err
}
