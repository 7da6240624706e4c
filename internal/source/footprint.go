package source

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/git"
)

// Footprint has the files that Reached has hashed, and the places where it has looked for others. Its paths start at
// the top of the repository.
type Footprint []string

func (s *selection) footprint(top string) Footprint {
	places := slices.Concat([]string{s.stackDir}, slices.Collect(maps.Keys(s.files)), slices.Collect(maps.Keys(s.sought)), s.walkedFolders())
	for glob := range s.globbed {
		places = append(places, glob.Dir)
	}
	var all Footprint
	for _, p := range places {
		if fspath.Within(top, p) && (p == s.stackDir || !fspath.Within(s.stackDir, p)) {
			all = append(all, fspath.Relative(top, p))
		}
	}
	return all
}

// Changes is what differs between two commits.
type Changes struct {
	// far means that the effect cannot be told from the paths, so every stack has to be looked at.
	far   bool
	paths map[string]bool
	above map[string]bool // the folders above paths
}

// ChangesSince compares an earlier commit with the one that is checked out, with no edits, at top.
func ChangesSince(ctx context.Context, top, earlier, commit string) *Changes {
	c := &Changes{paths: map[string]bool{}, above: map[string]bool{}}
	fields, err := git.List(ctx, top, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", earlier, commit, "--")
	c.far = err != nil // the clone may lack the earlier commit
	for ; len(fields) > 1 && !c.far; fields = fields[2:] {
		c.far = reachesFar(strings.Fields(strings.TrimPrefix(fields[0], ":")), fields[1])
		c.add(fields[1])
	}
	if !c.far {
		c.far = c.addLinks(ctx, top) != nil
	}
	return c
}

// reachesFar reports whether a change can affect a stack that has never looked at its path.
// change is "MODE MODE BLOB BLOB STATUS".
func reachesFar(change []string, name string) bool {
	modes, base := change[:2], path.Base(name)
	if slices.Contains(modes, git.LinkMode) || slices.Contains(modes, git.SubmoduleMode) || strings.HasPrefix(base, ".git") {
		return true
	}
	// Stacks, policies and installed packages are found by listing folders.
	found := describesStack(name) || MakesStack(name) || path.Ext(base) == ".rego" || base == filenames.PolicySet || base == virtualenvMarker
	return found && change[len(change)-1] != "M"
}

func (c *Changes) add(name string) {
	c.paths[name] = true
	for dir := path.Dir(name); !c.above[dir]; dir = path.Dir(dir) {
		c.above[dir] = true
	}
}

// addLinks counts a link as changed if anything that it leads to is, or if it leads nowhere.
func (c *Changes) addLinks(ctx context.Context, top string) error {
	staged, err := git.List(ctx, top, "ls-files", "-z", "--stage", "--recurse-submodules")
	top = fspath.Real(top)
	targets := map[string]string{}
	for _, line := range staged {
		if !strings.HasPrefix(line, git.LinkMode) {
			continue
		}
		_, name, _ := strings.Cut(line, "\t")
		link := filepath.Join(top, name)
		if _, err := os.Stat(link); err != nil {
			c.add(name)
			continue
		}
		targets[name] = fspath.Relative(top, fspath.Real(link))
	}
	for grown := true; grown; { // a link may lead to a folder with links
		grown = false
		for name, target := range targets {
			if c.touches(target) {
				c.add(name)
				delete(targets, name)
				grown = true
			}
		}
	}
	return err
}

// Miss reports whether Reached would surely give the same hash as it gave with this footprint at the earlier commit.
func (c *Changes) Miss(f Footprint) bool {
	return !c.far && len(f) > 0 && !slices.ContainsFunc(f, c.touches)
}

// touches reports whether a change is at a place, below it, or on the way to it.
func (c *Changes) touches(place string) bool {
	if c.above[place] {
		return true
	}
	for ; place != "."; place = path.Dir(place) {
		if c.paths[place] {
			return true
		}
	}
	return false
}
