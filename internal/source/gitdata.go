package source

import (
	"path/filepath"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
)

// TakenAt returns where the snapshot's root is on disk, given the stack's folder that it was just taken from.
func (s *Snapshot) TakenAt(dir string) string {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	if s.Dir == "." {
		return fspath.Real(dir)
	}
	return filepath.Join(fspath.Real(dir), strings.Repeat("../", strings.Count(s.Dir, "/")+1))
}

// GitData is what git needs in order to work in a copy of one of the snapshot's working trees. Package gitcopy writes
// and reads it.
type GitData struct {
	Dir     string    `json:"dir"`   // the working tree's top, from the snapshot's root
	State   Hash      `json:"state"` // its refs, settings and uncommitted changes
	Index   Hash      `json:"index"` // its tracked files
	History []GitPack `json:"history,omitempty"`
	// Edited has the committed and staged contents of the files with uncommitted changes.
	Edited GitPack `json:"edited,omitzero"`
}

// GitPack is one of git's pack files, with its index.
type GitPack struct {
	Pack  Hash  `json:"pack"`
	Index Hash  `json:"index"`
	Size  int64 `json:"size"` // of both
}
