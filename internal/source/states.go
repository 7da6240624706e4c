package source

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/fspath"
)

// A file that is named like a state file is in a snapshot only if git tracks it and the stack may read it.

// ownStates are the names under which an engine keeps state in the folder that it runs in.
var ownStates = []string{"terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d", "errored.tfstate", ".terraform.tfstate.lock.info"}

// hasStateName reports whether a file or one of its parent folders is named like state. The path has forward slashes.
func hasStateName(p string) bool {
	return strings.Contains(p, ".tfstate") && slices.ContainsFunc(strings.Split(p, "/"), IsState)
}

// isStateFile is hasStateName for an absolute path. The names of the stack's own parent folders do not count.
func (s *selection) isStateFile(p string) bool {
	return strings.Contains(p, ".tfstate") && hasStateName(fspath.Relative(s.stackDir, p))
}

// noteTracked records that git tracks a file that is named like state, which makes it visible to the analysis.
func (s *selection) noteTracked(p string) {
	for ; s.isStateFile(p); p = filepath.Dir(p) {
		s.trackedStates[p] = true
	}
}

// excludesState reports whether a tracked state file must still be left out: because it is the engine's own state for
// a root module, or because nothing reads it.
func (s *selection) excludesState(p string, why interest) bool {
	if !s.isStateFile(p) {
		return false
	}
	for at := p; s.isStateFile(at); at = filepath.Dir(at) {
		if s.roots[filepath.Dir(at)] && slices.Contains(ownStates, filepath.Base(at)) {
			return true
		}
	}
	return why < readable
}

// selectStates adds the tracked states that a program may read without naming them.
func (s *selection) selectStates(answer *filedeps.Answer) {
	if !answer.Opaque() {
		return
	}
	for p := range s.trackedStates {
		isOwn := slices.ContainsFunc(answer.Modules, func(m filedeps.Module) bool { return fspath.Within(s.disk().abs(m.Dir), p) })
		if (answer.Unbounded || isOwn) && !fspath.IsDir(p) {
			s.add(p, readable)
		}
	}
}
