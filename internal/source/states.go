package source

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/fspath"
)

// A file with a state's name is in a snapshot only if git tracks it and the stack may read it.

// ownStates are the names under which an engine keeps state in the folder that it runs in.
var ownStates = []string{"terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d", "errored.tfstate", ".terraform.tfstate.lock.info"}

// hasStateName reports whether a file, or a folder on the way to it, is named as state is. The path has forward slashes.
func hasStateName(p string) bool {
	return strings.Contains(p, ".tfstate") && slices.ContainsFunc(strings.Split(p, "/"), IsState)
}

// isStateFile is hasStateName for an absolute path. The folders around the stack may have any name.
func (s *selection) isStateFile(p string) bool {
	return strings.Contains(p, ".tfstate") && hasStateName(fspath.Relative(s.stackDir, p))
}

// noteTracked lets the analysis see a file that git tracks, if it has a state's name.
func (s *selection) noteTracked(p string) {
	for ; s.isStateFile(p); p = filepath.Dir(p) {
		s.trackedStates[p] = true
	}
}

// withholdsState reports whether a file stays out for its name, although it may be admitted.
func (s *selection) withholdsState(p string, why interest) bool {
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
