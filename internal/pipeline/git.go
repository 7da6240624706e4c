package pipeline

import (
	"context"
	"path/filepath"
	"slices"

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
func (p *Pipeline) withLFS(ctx context.Context, snap *source.Snapshot, blobs source.Blobs, given []filedeps.Given) (*source.Snapshot, error) {
	whole, err := WithLFS(ctx, p.lfs(), p.Dir, source.NewTree(snap, blobs), given)
	if err == nil || !p.MayLackModules && !p.OnlyJudges || ctx.Err() != nil {
		return whole, err
	}
	if p.OnlyJudges { // a policy that is a pointer fails to parse, while one that is left out would pass everything
		return snap, nil
	}
	p.Observer.Notice("A Git LFS file cannot be fetched. A destroy runs the files of the last apply, so it goes on.")
	return p.lfs().Resolve(ctx, p.Dir, snap, blobs, func(string) bool { return false })
}

func (p *Pipeline) lfs() lfs.Resolver {
	return lfs.Resolver{Untrusted: p.Confine, Credentials: p.Credentials, AllowsOrigin: func(url string) bool { return p.checkSource(url) == nil }}
}

// MayUseGit reports whether the stack's code may ask git, or read its files. A remote module's code is not known yet, so it may.
func (s *Source) MayUseGit(given []filedeps.Given) bool {
	reads := module.For(s.Tree, "").StackReads(s.Stack.Watch, given) // the engine may yet turn out to be the other
	return reads.Opaque() || reads.Remote
}

// GitReader stores the git data for a snapshot that was just taken.
type GitReader func(ctx context.Context, snap *source.Snapshot, blobs source.Blobs) ([]source.GitData, error)

// GitOf reads the git data of the stack in p.Dir. checkout is nil unless that is in a server's clone.
func (p *Pipeline) GitOf(checkout *gitcopy.Checkout) GitReader {
	return func(ctx context.Context, snap *source.Snapshot, blobs source.Blobs) ([]source.GitData, error) {
		return gitcopy.Capture(ctx, p.Dir, snap, blobs, gitcopy.Options{Cache: filepath.Join(p.Cache, "git"), Checkout: checkout})
	}
}

// addGit gives a snapshot its git data, if the stack may use them.
func (p *Pipeline) addGit(ctx context.Context, src *Source, given []filedeps.Given) (err error) {
	if !src.MayUseGit(given) {
		return nil
	}
	read, batch := p.Git, p.Store.Batch()
	if read == nil {
		read = p.GitOf(nil)
	}
	src.Tree.Snapshot.Git, err = read(ctx, src.Tree.Snapshot, batch)
	if err != nil {
		return err
	}
	return batch.Flush()
}

// writeGit makes git work in the folder, if the unit's code may use it. It comes after init, which is the last to change the files.
func (s *session) writeGit() error {
	tree := s.spec.Tree
	if len(tree.Snapshot.Git) == 0 || !s.usesGit() {
		return nil
	}
	// Git in a module that was a clone of its own at the plan must not answer for the stack's repository now.
	if modules := s.dir.LostClones(); modules != "" && s.wanted.saved.Files != "" {
		s.Env = gitcopy.Fence(s.Env, modules)
	}
	s.hasGit = true
	return gitcopy.Write(s.dir.Tree(), tree.Snapshot, tree.Blobs)
}

// removeGit leaves no copy of a file of values behind, as git's objects may have one.
func (s *session) removeGit() error {
	if !s.hasGit {
		return nil
	}
	return gitcopy.Remove(s.dir.Tree(), s.spec.Tree.Snapshot)
}

func (s *session) usesGit() bool {
	own := s.t.src.Tree.UnitReads(s.t.src.Stack.Watch, s.t.Unit.ForFiledeps(s.t.src.Tree))
	return own.Opaque() || own.Remote && s.remoteReads().opaque
}

// maxRecordHistory is how much of a git history a record holds, since every apply writes it whole.
const maxRecordHistory = 8 << 20

// lightGit returns the git data for a record: none if no unit was found to use them.
func (p lightener) lightGit(src *Source) ([]source.GitData, error) {
	all := slices.Clone(src.Tree.Snapshot.Git)
	if len(all) == 0 {
		return nil, nil
	}
	units, err := p.Store.Units()
	if err != nil {
		return nil, err
	}
	reads := src.Tree.StackReads(src.Stack.Watch, nil)
	used := reads.Opaque() || !reads.Remote // then a value that was given is what called for them
	for _, u := range units {
		rec, err := p.Store.Unit(u)
		if err != nil {
			return nil, err
		}
		used = used || rec.Modules.Opaque
	}
	if !used {
		return nil, nil
	}
	for i := range all {
		if p.Key == "" {
			all[i].Edited = source.GitPack{} // it may have an earlier version of a private file
		}
		// A record is also written for a run that has been cancelled.
		all[i], err = gitcopy.Trim(context.Background(), all[i], p.Store, maxRecordHistory/int64(len(all)))
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
