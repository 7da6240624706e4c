package load

import (
	"context"
	"path/filepath"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/gitcopy"
	"github.com/terrace/terrace/internal/source/lfs"
)

// WithLFS returns a snapshot that was just taken of the stack in dir, with the Git LFS files that the stack may read.
func WithLFS(ctx context.Context, resolver lfs.Resolver, dir string, tree *source.Tree, given []filedeps.Given) (*source.Snapshot, error) {
	if !tree.Snapshot.HasPointers() {
		return tree.Snapshot, nil
	}
	reads, read := tree.StackReads(config.Watch(tree), given), map[string]bool{}
	tree.Below(reads.Names(), func(_ string, f source.File) { read[f.Path] = true })
	return resolver.Resolve(ctx, dir, tree.Snapshot, tree.Blobs, func(p string) bool { return reads.Unbounded || read[p] })
}

// withLFS lets a destroy go on without today's objects, since it runs the files of the last apply.
// Nor does an object that a branch has lost stop the pull request that would fix that.
func (ld *Loader) withLFS(ctx context.Context, snap *source.Snapshot, blobs source.Blobs, given []filedeps.Given) (*source.Snapshot, error) {
	whole, err := WithLFS(ctx, ld.runner.LFS(), ld.opts.Dir, source.NewTree(snap, blobs), given)
	if err == nil || !ld.opts.MayLackModules && !ld.opts.OnlySettings || ctx.Err() != nil {
		return whole, err
	}
	if ld.opts.OnlySettings { // a policy that is a pointer fails to parse, while one that is left out would pass everything
		return snap, nil
	}
	ld.opts.Notice("A Git LFS file cannot be fetched. A destroy runs the files of the last apply, so it goes on.")
	return ld.runner.LFS().Resolve(ctx, ld.opts.Dir, snap, blobs, func(string) bool { return false })
}

// MayUseGit reports whether the stack's code may ask git, or read its files. A remote module's code is not known yet, so it may.
func (s *Source) MayUseGit(given []filedeps.Given) bool {
	reads := module.For(s.Tree, "").StackReads(s.Stack.Watch, given) // the engine may yet turn out to be the other
	return reads.Opaque() || reads.Remote
}

// GitReader stores the git data for a snapshot that was just taken.
type GitReader func(ctx context.Context, snap *source.Snapshot, blobs source.Blobs) ([]source.GitData, error)

// captureGit reads the git data of the repository around the stack's folder.
func (ld *Loader) captureGit(ctx context.Context, snap *source.Snapshot, blobs source.Blobs) ([]source.GitData, error) {
	return gitcopy.Capture(ctx, ld.opts.Dir, snap, blobs, gitcopy.Options{Cache: filepath.Join(ld.opts.Cache, "git")})
}

// addGit gives a snapshot its git data, if the stack may use them.
func (ld *Loader) addGit(ctx context.Context, src *Source, given []filedeps.Given) (err error) {
	if !src.MayUseGit(given) {
		return nil
	}
	read, batch := ld.opts.Git, ld.store.Batch()
	if read == nil {
		read = ld.captureGit
	}
	src.Tree.Snapshot.Git, err = read(ctx, src.Tree.Snapshot, batch)
	if err != nil {
		return err
	}
	return batch.Flush()
}
