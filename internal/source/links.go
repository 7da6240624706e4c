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

// pick is a selected file: its entry in the snapshot, and the path on disk that its content is read from.
type pick struct {
	File
	from  string // "" for a link
	why   interest
	stamp stamp
	// aside means that only its hash is needed.
	aside bool
	// report means that the file is a report that Terrace wrote. It is set when the file is stored.
	report bool
}

// picks turns the selection into snapshot entries, with paths from the root. A link stays a link if its target is
// inside the root. Otherwise the target's content is copied in its place.
func (s *selection) picks() []pick {
	var picks []pick
	done := map[string]bool{}
	// Each link adds its target to the selection, so repeat until no new file appears.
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

// appendPicks adds the file, link or folder at p under the given name. copying lists the outside folders that are being
// copied on the way to p, so that a loop of links ends.
func (s *selection) appendPicks(picks []pick, name, p string, why interest, copying []string) []pick {
	info, err := os.Lstat(p)
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		picks = append(picks, pick{File: fileAt(name, info), from: p, why: why, stamp: stampOf(info), aside: s.isAside(p)})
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
	case err != nil || !s.admits(target) || s.excludesState(target, max(why, s.files[target])):
		if why > listed && !s.skipBrokenLinks && s.err == nil && s.affectsPlanByExisting(p) {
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
		return picks // a link to a parent of the root would add everything around the snapshot
	}
	return s.appendPicks(picks, name, target, why, copying)
}

// affectsPlanByExisting reports whether a file changes the plan just by existing, like a .tf file. If such a file were
// left out, the plan would be different and nothing would report an error.
func (s *selection) affectsPlanByExisting(p string) bool {
	dir, name := filepath.Dir(p), filepath.Base(p)
	switch {
	case strings.HasPrefix(name, ".#"): // an editor's lock
		return false
	case filepath.Ext(name) == ".rego" || name == filenames.PolicySet:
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
	problem := "which does not exist"
	if exists {
		problem = "which a stack is not allowed to read"
	}
	return diag.Errorf("Broken link", "It points to %s, %s. The plan would be different without this file, so fix the link or remove it.", target, problem).
		At(diag.Pos{File: fspath.Relative(s.stackDir, p)})
}
