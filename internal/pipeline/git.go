package pipeline

import (
	"context"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/gitcopy"
)

func (p *Pipeline) lfs() source.LFS {
	return source.LFS{Untrusted: p.Confine, Credentials: p.Credentials, AllowsOrigin: func(url string) bool { return p.checkSource(url) == nil }}
}

// GitReader stores the git data for a snapshot that was just taken.
type GitReader func(ctx context.Context, snap *source.Snapshot, blobs source.Blobs) ([]source.GitData, error)

// writeGit makes git work in the folder, if the unit's code may use it. It comes after init, which is the last to change the files.
func (s *session) writeGit() error {
	tree := s.spec.Tree
	if len(tree.Snapshot.Git) == 0 {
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
