// Package delivery puts the files that units wrote into the user's tree, and keeps a ledger of them.
// Every unit sees a delivered file. Until the user adds it to git, the ledger tells it from the user's own.
package delivery

import (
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
	// Base is the user's file that it replaced.
	Base *source.File `json:"base,omitempty"`
	// Staged is what git's index had at that name. Once that changes, the file is the user's.
	Staged string `json:"staged,omitempty"`
	// Shared means that it counts as one of the user's files.
	Shared bool `json:"shared,omitempty"`
}

// private reports whether the file is there only because of its owners, whatever the user has made of it since.
func (e *entry) private() bool { return !e.Shared && e.Base == nil }

// undone reports whether the base stands for the file that is there now, in what is promoted.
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

// Mark notes in a snapshot of the tree where it is as deliveries have left it.
func (l *Ledger) Mark(snap *source.Snapshot) {
	snap.Delivered = nil
	for name, e := range l.entries {
		d := source.Delivered{Path: path.Join(snap.Dir, name)}
		now, held := snap.At(d.Path)
		if e.Shared || !held && (e.Left != "" || strings.HasPrefix(d.Path, "../")) {
			continue
		}
		if now.Version() != e.Left { // a snapshot rewrites some links
			onDisk, _, err := l.tree.look(name)
			d.Edited = err != nil || onDisk.Link == "" || onDisk.Version() != e.Left
		}
		switch {
		case e.Base != nil && (d.Edited || e.Staged != "" && e.Base.Version() == e.Left):
			continue // it is the user's file again
		case e.Base != nil:
			d.Base = new(*e.Base)
			d.Base.Path = d.Path
		}
		for _, u := range e.Owners {
			d.By = append(d.By, u.String())
		}
		snap.Delivered = append(snap.Delivered, d)
	}
	slices.SortFunc(snap.Delivered, func(a, b source.Delivered) int { return strings.Compare(a.Path, b.Path) })
}

// Overruled reports whether a unit's file, by its name, was delivered and has since been edited or deleted.
func (l *Ledger) Overruled(f written.File) bool {
	if e := l.entries[f.Path]; e == nil || e.Left != f.Version() {
		return false
	}
	now, _, err := l.tree.look(f.Path)
	return err != nil || now.Version() != f.Version()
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

func (l *Ledger) ownedBy(u addr.Unit) (names []string) {
	for name, e := range l.entries {
		if slices.Contains(e.Owners, u) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
