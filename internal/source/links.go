package source

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/fspath"
)

// pick is a file of the snapshot and the place that its content is read from.
type pick struct {
	File
	from string // "" for a link
	why  interest
	// report means that Terrace wrote it. It is known once the file has been stored.
	report bool
}

// picks settles what becomes of each link, and names every file from the root.
func (s *selection) picks() []pick {
	var picks []pick
	done := map[string]bool{}
	// A link's target joins the selection, so go round until nothing is new.
	for len(done) < len(s.files) && s.err == nil {
		for _, p := range slices.Sorted(maps.Keys(s.files)) {
			if !done[p] {
				done[p] = true
				picks = s.appendPicks(picks, fspath.Relative(s.root, p), p, s.files[p], nil)
			}
		}
	}
	return picks
}

// appendPicks adds what is at p under the given name. Copying has the outside folders that lead to it.
func (s *selection) appendPicks(picks []pick, name, p string, why interest, copying []string) []pick {
	info, err := os.Lstat(p)
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		picks = append(picks, pick{File: fileAt(name, info), from: p, why: why})
		s.checkCount(len(picks))
	case info.Mode()&fs.ModeSymlink != 0:
		return s.appendLink(picks, name, p, why, copying)
	case info.IsDir() && !slices.Contains(copying, p):
		for _, e := range s.readDir(p) {
			if child := filepath.Join(p, e.Name()); why >= readable || !e.IsDir() || !isInstalled(child) {
				picks = s.appendPicks(picks, path.Join(name, e.Name()), child, why, append(copying, p))
			}
		}
	}
	return picks
}

func (s *selection) appendLink(picks []pick, name, p string, why interest, copying []string) []pick {
	target, err := filepath.EvalSymlinks(p)
	switch {
	case err != nil || !s.admits(target) || s.withholdsState(target, max(why, s.files[target])):
		if why > listed && !s.lenient && s.err == nil && s.countsByBeingThere(p) {
			s.err = s.brokenLink(p, err == nil)
		}
		return picks
	case fspath.Within(s.root, target):
		if why > listed {
			s.add(target, why)
		}
		link := fspath.Relative(filepath.Dir(filepath.Join(s.root, name)), target)
		return append(picks, pick{File: File{Path: name, Link: link}, why: why})
	case fspath.Within(target, s.root):
		return picks // it would pull in everything around the snapshot
	}
	return s.appendPicks(picks, name, target, why, copying)
}

// countsByBeingThere reports whether a file is loaded without being named, so that a plan would silently differ without it.
func (s *selection) countsByBeingThere(p string) bool {
	dir, name := filepath.Dir(p), filepath.Base(p)
	switch {
	case strings.HasPrefix(name, ".#"): // an editor's lock
		return false
	case filepath.Ext(name) == ".rego":
		return true
	case !s.loaded[dir]:
		return false
	case filepath.Ext(strings.TrimSuffix(name, ".json")) == ".tfvars":
		// Neither a child module nor a component of a Stack takes values from files in its folder.
		return IsAutoLoaded(name) && (dir == s.stackDir || s.steps[dir]) || filepath.Base(dir) == "env_vars"
	case name == ".terraform.lock.hcl":
		return s.roots[dir]
	}
	return filenames.DefinesStack(name) || name == "terrace.hcl"
}

func (s *selection) brokenLink(p string, exists bool) error {
	target, _ := os.Readlink(p)
	fault := "which does not exist"
	if exists {
		fault = "which is outside what a stack may read"
	}
	return diag.Errorf("Broken link", "It leads to %s, %s. A plan without the file would differ, so fix the link or remove it.", target, fault).
		At(diag.Pos{File: fspath.Relative(s.stackDir, p)})
}
