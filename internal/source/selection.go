package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/fspath"
)

// interest is how likely the stack is to read a file.
type interest int

const (
	listed   interest = iota + 1 // it is only in the same repository
	nearby                       // it is in the stack's folder or a module's
	readable                     // a path leads to it, but only as one of all in such a folder
	named                        // the configuration names it, or a folder around it
)

// selection gathers the files of a snapshot by their absolute paths. The first fault sticks.
type selection struct {
	ctx      context.Context //nolint:containedctx // lives for one call
	stackDir string
	root     string // grows to hold all that is selected
	fence    string // nothing outside it is read; "" for no limit
	exclude  []string
	files    map[string]interest // files and links, below folders that are not links
	walked   map[string]interest
	links    map[string]string // by folder: the first link on the way to it, or ""
	admitted map[string]bool   // by folder
	loaded   map[string]bool   // the folders whose configuration files count by being there
	roots    map[string]bool   // those of them that are planned as root modules
	steps    map[string]bool   // the roots that are steps of a bundle
	guessed  map[string]bool   // the files that are selected only because the stack may read any
	// trackedStates are the files with a state's name that git tracks, and the folders with such a name around them.
	trackedStates map[string]bool
	// editedStates are those that differ from the commit.
	editedStates []string
	// allTracked means that the files are a commit's or an upload's, so that git need not be asked.
	allTracked bool
	// These are where files were looked for, whether or not any were there.
	sought  map[string]bool
	globbed map[Glob]bool
	// witnesses show that a folder with settings above the stack is a stack too. What they say does not matter.
	witnesses []string
	options   Options
	syntax    *filedeps.Syntax
	warnings  diag.List
	lenient   bool
	err       error
}

func newSelection(ctx context.Context, stackDir, root string, o Options) *selection {
	s := &selection{
		ctx: ctx, stackDir: stackDir, root: root, files: map[string]interest{},
		walked: map[string]interest{}, links: map[string]string{}, admitted: map[string]bool{}, guessed: map[string]bool{},
		roots: map[string]bool{}, steps: map[string]bool{}, sought: map[string]bool{}, globbed: map[Glob]bool{},
		loaded: map[string]bool{filepath.Join(stackDir, "env_vars"): true}, lenient: o.Unfinished,
		options: o, syntax: &filedeps.Syntax{}, trackedStates: map[string]bool{},
	}
	if o.Confine {
		s.fence = root
	}
	for _, p := range o.Exclude {
		s.exclude = append(s.exclude, fspath.Real(filepath.Clean(p)))
	}
	return s
}

// admits reports whether p may be in the snapshot. The folders around the stack always may, whatever their names.
func (s *selection) admits(p string) bool {
	if s.fence != "" && !fspath.Within(s.fence, p) {
		return false
	}
	if fspath.Within(p, s.stackDir) {
		return true
	}
	dir, name := filepath.Dir(p), filepath.Base(p)
	isTrackedState := IsState(name) && (s.allTracked || s.trackedStates[p])
	if dir == p || isBarred(name) && !isTrackedState || slices.Contains(s.exclude, p) {
		return false
	}
	ok, known := s.admitted[dir]
	if !known {
		ok = s.admits(dir)
		s.admitted[dir] = ok
	}
	return ok
}

// firstLink returns the outermost link among dir and the folders above it, or "".
func (s *selection) firstLink(dir string) string {
	link, known := s.links[dir]
	if known || filepath.Dir(dir) == dir {
		return link
	}
	link = s.firstLink(filepath.Dir(dir))
	if link == "" {
		if info, err := os.Lstat(dir); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			link = dir
		}
	}
	s.links[dir] = link
	return link
}

func (s *selection) addFile(p string, why interest) {
	if s.withholdsState(p, why) {
		return
	}
	s.files[p] = max(s.files[p], why)
	for !fspath.Within(s.root, p) && filepath.Dir(s.root) != s.root {
		s.root = filepath.Dir(s.root)
	}
	s.checkCount(len(s.files))
}

func (s *selection) warn(d diag.Diagnostic) { s.warnings = append(s.warnings, d) }

func (s *selection) checkCount(files int) {
	if files > MaxFiles && s.err == nil {
		s.err = diag.Errorf("Too many files", "A snapshot holds at most %d files, and there are more around %s. "+
			"Keep the stack in a folder of its own, and have git ignore what it does not need.", MaxFiles, s.stackDir)
	}
}

// addListed selects a path that git lists, and reports whether it is a folder instead.
func (s *selection) addListed(p string) (folder bool) {
	info, err := os.Lstat(p)
	if err != nil || s.firstLink(filepath.Dir(p)) != "" {
		return false
	}
	if !info.IsDir() {
		s.addFile(p, listed)
	}
	return info.IsDir()
}

// add selects the file or folder at p, if there is one. A folder around the stack is never taken whole.
func (s *selection) add(p string, why interest) {
	if !fspath.Within(p, s.stackDir) {
		s.sought[p] = true
	}
	info, err := os.Stat(p)
	if err != nil || !s.admits(p) {
		return
	}
	link := s.firstLink(p)
	switch {
	case link != "":
		s.addFile(link, why)
		if target := fspath.Real(p); fspath.Within(s.root, target) && s.firstLink(target) == "" {
			s.add(target, why)
		}
	case !info.IsDir():
		s.addFile(p, why)
	case !fspath.Within(p, s.stackDir):
		s.addTree(p, why)
	}
}

func (s *selection) addTree(dir string, why interest) {
	if s.walked[dir] >= why {
		return
	}
	s.walked[dir] = why
	for _, e := range s.readDir(dir) {
		p := filepath.Join(dir, e.Name())
		switch {
		case why < readable && (e.IsDir() || e.Type()&fs.ModeSymlink != 0) && isInstalled(p):
		case e.IsDir():
			s.addTree(p, why)
		default:
			s.addFile(p, why)
		}
	}
}

// readDir lists the admitted entries. A folder that is closed to the user is closed to the engine too, and so empty.
func (s *selection) readDir(dir string) []fs.DirEntry {
	if s.err == nil {
		s.err = s.ctx.Err()
	}
	if s.err != nil {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil && (dir == s.stackDir || !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist)) {
		s.err = diag.Errorf("Cannot read the folder", "%v.", err)
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !s.admits(filepath.Join(dir, e.Name())) })
}

func (s *selection) holdsAnyIn(dir string) bool {
	for p := range s.files {
		if fspath.Within(dir, p) {
			return true
		}
	}
	return false
}
