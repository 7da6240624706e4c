package runner

import "github.com/terrace/terrace/internal/source/gitcopy"

// writeGit makes git commands work in the folder, if the unit's code may run them. It comes after init, which is the last to
// change the files.
func (s *Session) writeGit() error {
	tree := s.spec.Tree
	if len(tree.Snapshot.Git) == 0 || !s.usesGit() {
		return nil
	}
	// Git in a module that was a clone of its own at the plan must not answer for the stack's repository now.
	if modules := s.Folder.LostClones(); modules != "" && s.modules.wanted.Saved.Files != "" {
		s.Engine.Env = gitcopy.Fence(s.Engine.Env, modules)
	}
	s.hasGit = true
	return gitcopy.Write(s.Folder.Tree(), tree.Snapshot, tree.Blobs)
}

// removeGit removes the repository again, because its objects may hold a copy of a variable file with secrets.
func (s *Session) removeGit() error {
	if !s.hasGit {
		return nil
	}
	return gitcopy.Remove(s.Folder.Tree(), s.spec.Tree.Snapshot)
}

func (s *Session) usesGit() bool {
	own := s.Target.Tree.UnitReads(s.Target.Stack.Watch, s.Target.Unit.ForFiledeps(s.Target.Tree))
	return own.Opaque() || own.Remote && s.modules.remoteReads().opaque
}
