// Package delivery puts the files that units wrote into the user's tree, and keeps a ledger of them.
// A delivered file stays its unit's own until the user commits it: no snapshot has it, and no other unit sees it.
package delivery

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// entry is one name at which a delivery has changed the tree. Its JSON is a stored format: only add to it.
type entry struct {
	// Owners are the units that wrote it. Several own it only if they wrote the same.
	Owners []addr.Unit `json:"owners"`
	// Left is the version that the delivery left; "" if it deleted the file.
	Left source.Hash `json:"left,omitempty"`
	// Base is the user's file that it replaced, which snapshots go on holding.
	Base *source.File `json:"base,omitempty"`
	// Staged is what git's index had at that name. Once that changes, the file is the user's.
	Staged string `json:"staged,omitempty"`
	// Shared means that snapshots take it as it is.
	Shared bool `json:"shared,omitempty"`
}

// private reports whether the file exists only for its owners, whatever the user has made of it since.
func (e *entry) private() bool { return !e.Shared && e.Base == nil }

// undone reports whether snapshots hold the base in place of the file that is there now.
func (e *entry) undone(now written.File) bool {
	return !e.Shared && e.Base != nil && now.Version() == e.Left
}

func (e *entry) disown(u addr.Unit) {
	e.Owners = slices.DeleteFunc(e.Owners, func(owner addr.Unit) bool { return owner == u })
}

// Ledger lists the deliveries to one stack's folder. Its methods that only read are safe for concurrent use.
type Ledger struct {
	tree    Tree
	entries map[string]*entry
}

// Hidden returns the absolute paths that a snapshot must leave out: the units' own files, and folders with nothing else.
func (l *Ledger) Hidden() []string {
	hidden := map[string]bool{}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(l.entries))) {
		e := l.entries[name]
		info, err := os.Lstat(l.tree.abs(name))
		if !e.private() || err != nil || info.IsDir() != (e.Left == written.FolderVersion) {
			continue
		}
		if !info.IsDir() {
			hidden[name] = true
			continue
		}
		inside, err := os.ReadDir(l.tree.abs(name))
		hidden[name] = err == nil && !slices.ContainsFunc(inside, func(child fs.DirEntry) bool { return !hidden[path.Join(name, child.Name())] })
	}
	var paths []string
	for name, is := range hidden {
		if is && !hidden[path.Dir(name)] {
			paths = append(paths, l.tree.abs(name))
		}
	}
	return paths
}

// Undo puts back into a snapshot the user's files that deliveries have replaced or deleted, and nobody has touched since.
// Where blobs no longer has such a file, the snapshot keeps what is there now.
func (l *Ledger) Undo(snap *source.Snapshot, blobs source.Blobs) error {
	held := &Ledger{tree: l.tree, entries: map[string]*entry{}}
	for name, e := range l.entries {
		if e.Base == nil {
			continue
		}
		has, err := blobs.HasBlob(e.Base.Hash)
		if err != nil {
			return err
		}
		if has || e.Base.Link != "" {
			held.entries[name] = e
		}
	}
	held.undo(snap)
	return nil
}

func (l *Ledger) undo(snap *source.Snapshot) {
	for name, e := range l.entries {
		p := path.Join(snap.Dir, name)
		if e.Base == nil || strings.HasPrefix(p, "../") {
			continue
		}
		if now, _, err := l.tree.look(name); err != nil || !e.undone(now) {
			continue
		}
		base := *e.Base
		base.Path = p
		i, found := slices.BinarySearchFunc(snap.Files, p, func(f source.File, p string) int { return strings.Compare(f.Path, p) })
		switch {
		case found:
			snap.Files[i] = base
		case e.Left == "" && !hasFileAbove(snap, p):
			snap.Files = slices.Insert(snap.Files, i, base)
		}
	}
}

func hasFileAbove(snap *source.Snapshot, p string) bool {
	return slices.ContainsFunc(snap.Files, func(f source.File) bool { return strings.HasPrefix(p, f.Path+"/") })
}

// Touched returns one of a unit's delivered files that has since been edited or deleted; "" if none has.
func (l *Ledger) Touched(u addr.Unit) string {
	for _, name := range l.ownedBy(u) {
		if now, _, err := l.tree.look(name); err != nil || now.Version() != l.entries[name].Left {
			return name
		}
	}
	return ""
}

// Withheld returns the delivered files that a unit does not see, each with a unit that does.
func (l *Ledger) Withheld(u addr.Unit) map[string]addr.Unit {
	withheld := map[string]addr.Unit{}
	for name, e := range l.entries {
		if e.private() && e.Left != written.FolderVersion && !slices.Contains(e.Owners, u) {
			withheld[name] = e.Owners[0]
		}
	}
	return withheld
}

// Current brings a unit's written files up to date with what the user has done to the delivered ones,
// so that its next plan finds what the bare engine would. It stores the edited ones in the snapshot's blobs.
func (l *Ledger) Current(u addr.Unit, kept []written.File, snapshot *source.Tree) ([]written.File, error) {
	names := l.ownedBy(u)
	if len(names) == 0 {
		return kept, nil
	}
	files := written.ByPath(kept)
	for _, name := range names {
		e, p := l.entries[name], snapshot.Rooted(name)
		now, content, err := l.tree.look(name)
		f, known := files[p]
		delete(files, p)
		switch {
		case err != nil:
		case known && now.Version() == e.Left: // another machine may since have written a newer one
			if f.Version() == e.Left {
				f.Perm, f.Executable = now.Perm, now.Executable
			}
			files[p] = f
		case e.private() && !now.Deleted || e.undone(now):
			now.Path, now.Over = p, f.Over
			if e.Base != nil {
				now.Over = e.Base.Version()
			} else if !written.InDataDir(p) {
				now.Over = ""
			}
			files[p] = now
			if now.Hash == "" {
				continue
			}
			if _, err := snapshot.Blobs.PutBlob(content); err != nil {
				return nil, err
			}
		}
	}
	current := slices.Collect(maps.Values(files))
	written.Sort(current)
	return current, nil
}

func (l *Ledger) ownedBy(u addr.Unit) (names []string) {
	for name, e := range l.entries {
		if slices.Contains(e.Owners, u) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
