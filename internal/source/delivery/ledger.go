// Package delivery puts the files that units wrote into the user's tree, and keeps a ledger of them.
// A delivered file stays its unit's own until the user commits it: no snapshot has it, and no other unit sees it.
package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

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

// Book is where a ledger is kept.
type Book struct {
	File string
	Tree Tree
	// Exists reports whether a unit still does. What a unit leaves behind is the user's.
	Exists func(addr.Unit) (bool, error)
}

// Read returns the ledger. It runs git only if there are entries.
func (b Book) Read(ctx context.Context) (*Ledger, error) {
	l, err := b.load()
	if err == nil {
		err = b.dropGone(l)
	}
	if err != nil {
		return nil, err
	}
	staged, err := stagedIn(ctx, b.Tree.Dir, slices.Collect(maps.Keys(l.entries)))
	for name, e := range l.entries {
		e.Shared = e.Shared || e.Staged != staged[name]
	}
	return l, err
}

func (b Book) load() (*Ledger, error) {
	l := &Ledger{tree: b.Tree, entries: map[string]*entry{}}
	text, err := os.ReadFile(b.File)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	// Without its ledger, a tree only has some more files of the user's.
	var stored struct{ Entries map[string]*entry }
	if err == nil && json.Unmarshal(text, &stored) == nil {
		maps.Copy(l.entries, stored.Entries)
		maps.DeleteFunc(l.entries, func(_ string, e *entry) bool { return e == nil })
	}
	return l, err
}

func (b Book) dropGone(l *Ledger) error {
	exists := map[addr.Unit]bool{}
	for name, e := range l.entries {
		for _, u := range e.Owners {
			if _, asked := exists[u]; asked {
				continue
			}
			var err error
			if exists[u], err = b.Exists(u); err != nil {
				return err
			}
		}
		e.Owners = slices.DeleteFunc(e.Owners, func(u addr.Unit) bool { return !exists[u] })
		if len(e.Owners) == 0 {
			delete(l.entries, name)
		}
	}
	return nil
}

// Edit lends the ledger to one command at a time, and saves it.
func (b Book) Edit(ctx context.Context, edit func(*Ledger) error) error {
	if err := os.MkdirAll(filepath.Dir(b.File), 0o700); err != nil {
		return err
	}
	turn := flock.New(b.File + ".lock")
	if _, err := turn.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = turn.Unlock() }()
	l, err := b.Read(ctx)
	if err != nil {
		return err
	}
	failure := edit(l)
	text, err := json.Marshal(map[string]any{"entries": l.entries})
	if err == nil {
		err = Save(b.File, written.File{File: source.File{Perm: 0o600}}, text, true)
	}
	return errors.Join(failure, err)
}

// stagedIn returns what git's index has at some names.
func stagedIn(ctx context.Context, dir string, names []string) (map[string]string, error) {
	if len(names) == 0 {
		return map[string]string{}, nil
	}
	return source.Staged(ctx, dir, names)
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
func (l *Ledger) Undo(snap *source.Snapshot, blobs source.Blobs) error {
	for name, e := range l.entries {
		p := path.Join(snap.Dir, name)
		if e.Base == nil || strings.HasPrefix(p, "../") {
			continue
		}
		if now, _, err := l.tree.look(name); err != nil || !e.undone(now) {
			continue
		}
		held, err := blobs.HasBlob(e.Base.Hash)
		if err != nil {
			return err
		}
		base := *e.Base
		base.Path = p
		i, found := slices.BinarySearchFunc(snap.Files, p, func(f source.File, p string) int { return strings.Compare(f.Path, p) })
		switch {
		case !held && base.Link == "":
		case found:
			snap.Files[i] = base
		case e.Left == "" && !hasFileAbove(snap, p):
			snap.Files = slices.Insert(snap.Files, i, base)
		}
	}
	return nil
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
