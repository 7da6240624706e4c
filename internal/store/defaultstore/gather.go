package defaultstore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/store"
)

// inTrees lists the folders, of all the repository's working trees, that hold a store themselves.
func (r repository) inTrees(ctx context.Context) (found []repository, err error) {
	tops, err := r.AllTops(ctx)
	if err != nil {
		return nil, err
	}
	for _, top := range tops {
		tree := git.WorkTree{Top: top, Shared: r.Shared}
		databases, err := tree.FindUntracked(ctx, path.Join(Name, store.DatabaseFile))
		if err != nil && top == r.Top {
			return nil, err // errors in other worktrees are ignored: they may be deleted, or belong to another user
		}
		for _, database := range databases {
			tree.Dir = path.Dir(path.Dir(database))
			found = append(found, repository{new(tree)})
		}
	}
	return found, nil
}

// moveAllOutOfTrees moves the stores of all the repository's stacks into its .git folder, so that one command protects them
// all from git clean.
func (r repository) moveAllOutOfTrees(ctx context.Context, inTrees []repository) (warnings diag.List, err error) {
	if r.hasStoreInTree() {
		warnings, err = r.moveOutOfTree(ctx)
		if err != nil {
			return nil, err
		}
	}
	for _, other := range inTrees {
		if *other.WorkTree == *r.WorkTree || !other.holdsStack(other.Dir) || !other.hasStoreInTree() {
			continue
		}
		more, err := other.moveOutOfTree(ctx)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, more...)
		if other.Dir == r.Dir && other.hasStoreInTree() && !store.Exists(r.link(r.Dir)) {
			return nil, diag.Errorf("This stack's store is in another worktree",
				"It is in use, or cannot be moved. Try again when no command runs there, or name it with --store %s", diag.ShellWord(other.link(other.Dir)))
		}
	}
	return warnings, nil
}

func (r repository) hasStoreInTree() bool {
	return store.LinkTarget(r.link(r.Dir)) == "" && store.Exists(r.link(r.Dir))
}

// moveOutOfTree moves a store from the working tree to the .git folder, unless it is tracked or a symbolic link, and so is
// there on purpose.
func (r repository) moveOutOfTree(ctx context.Context) (diag.List, error) {
	tracked, err := r.Tracks(ctx, path.Join(r.Dir, Name))
	if info, _ := os.Lstat(r.link(r.Dir)); err != nil || tracked || info == nil || info.Mode()&fs.ModeSymlink != 0 {
		return nil, err
	}
	k, err := r.moveToGitDir(r.link(r.Dir))
	switch {
	case errors.Is(err, store.ErrInUse):
		return nil, nil // a later command moves it
	case err != nil:
		return diag.List{diag.Warnf("git clean -x would delete the store",
			"It cannot be moved into the repository's git folder: %v. Move it elsewhere, and name it with TERRACE_STORE.", err)}, nil
	}
	return nil, r.assign(k)
}
