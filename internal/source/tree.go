package source

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/filedeps"
)

// Tree reads the files of a snapshot. It is safe for concurrent use.
//
// A "name" is a path relative to the stack's folder, and may contain "..". A "rooted" path is relative to the
// snapshot's root. Anything outside the snapshot does not exist.
type Tree struct {
	Snapshot *Snapshot
	Blobs    Blobs
	// Syntax has the files that were parsed already.
	Syntax *filedeps.Syntax
	index  index
}

// Entry is a name in a folder.
type Entry struct {
	Name  string
	IsDir bool
}

const maxLinkHops = 40

// NewTree indexes a snapshot whose contents are in blobs.
func NewTree(snap *Snapshot, blobs Blobs) *Tree {
	return &Tree{Snapshot: snap, Blobs: blobs, Syntax: cmp.Or(snap.syntax, &filedeps.Syntax{}), index: newListing(snap.Files)}
}

// Rooted turns a name into a path from the snapshot's root.
func (t *Tree) Rooted(name string) string { return path.Join(t.Snapshot.Dir, name) }

// Name turns a path from the snapshot's root into a name.
func (t *Tree) Name(rooted string) string {
	rel, err := filepath.Rel(t.Snapshot.Dir, rooted)
	if err != nil {
		return rooted
	}
	return filepath.ToSlash(rel)
}

// Resolve follows links to a path from the snapshot's root. It returns "" for a name that leaves the snapshot.
func (t *Tree) Resolve(name string) string {
	if path.IsAbs(name) {
		return ""
	}
	at, rest := ".", t.Snapshot.Dir+"/"+name
	for hops := 0; rest != ""; {
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		switch {
		case step == "" || step == ".":
			continue
		case step == ".." && at == ".", hops > maxLinkHops:
			return ""
		case step == "..":
			at = at[:max(strings.LastIndexByte(at, '/'), 0)]
			at = cmp.Or(at, ".")
			continue
		case at != ".":
			step = at + "/" + step
		}
		if link := t.index.link(step); link != "" {
			hops++
			rest = link + "/" + rest
		} else {
			at = step
		}
	}
	return at
}

// File returns the regular file that name leads to.
func (t *Tree) File(name string) (File, bool) {
	return t.index.file(t.Resolve(name))
}

// IsDir reports whether name leads to a folder.
func (t *Tree) IsDir(name string) bool {
	resolved := t.Resolve(name)
	return resolved != "" && t.index.isDir(resolved)
}

func (t *Tree) entries(dir string, filesOnly bool) []string {
	resolved := t.Resolve(dir)
	if resolved == "" {
		return nil
	}
	return t.index.entries(resolved, filesOnly)
}

// ReadDir lists a folder in byte order; a missing folder is empty.
func (t *Tree) ReadDir(name string) []Entry {
	names := slices.Sorted(slices.Values(t.entries(name, false)))
	entries := make([]Entry, len(names))
	for i, n := range names {
		entries[i] = Entry{Name: n, IsDir: t.IsDir(name + "/" + n)}
	}
	return entries
}

// FilesIn lists the entries of ReadDir that are not folders. Its time does not grow with the number of those that are.
func (t *Tree) FilesIn(dir string) []string {
	names := slices.Sorted(slices.Values(t.entries(dir, true)))
	return slices.DeleteFunc(names, func(name string) bool { return t.IsDir(dir + "/" + name) })
}

// Walk returns the names of all files below a folder, in byte order within each folder.
// Links to folders are followed, each folder once.
func (t *Tree) Walk(dir string) []string {
	var names []string
	seen := map[string]bool{}
	var visit func(string)
	visit = func(dir string) {
		if seen[t.Resolve(dir)] {
			return
		}
		seen[t.Resolve(dir)] = true
		for _, e := range t.ReadDir(dir) {
			name := path.Join(dir, e.Name)
			if e.IsDir {
				visit(name)
			} else if _, ok := t.File(name); ok {
				names = append(names, name)
			}
		}
	}
	visit(dir)
	return names
}

// ReadFile returns a file's bytes; a missing one gives fs.ErrNotExist.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	f, ok := t.File(name)
	if !ok {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return t.Blobs.Blob(f.Hash)
}

// Remote returns the name of the folder that a remote module was fetched into.
func (t *Tree) Remote(r Remote) (string, bool) {
	for _, f := range t.Snapshot.Fetched {
		if f.Remote == r {
			return t.Name(f.Dir), true
		}
	}
	return "", false
}

// From returns the same files, named from another folder.
func (t *Tree) From(dir string) *Tree {
	moved, snap := *t, *t.Snapshot
	snap.Dir = t.Rooted(dir)
	if snap.Dir != t.Snapshot.Dir {
		snap.Workspaces = nil // they are another stack's
	}
	moved.Snapshot = &snap
	return &moved
}
