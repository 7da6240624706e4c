package delivery

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// Start is what a step on today's files has of a unit's kept ones.
type Start struct {
	// Files are laid over the snapshot.
	Files []written.File
	// Released are the paths of those that the user has had, and has since replaced or deleted.
	Released []string
}

// Start chooses the kept files for a unit's step, so that it finds what the bare engine would in this checkout.
// The snapshot's file wins, unless it is an untouched delivery, or onlyCompared says that nothing reads it but
// the resource that has overwritten it. Delivered files that the user has edited are stored in the snapshot's blobs.
func (l *Ledger) Start(u addr.Unit, kept []written.File, snapshot *source.Tree, onlyCompared func(path string) bool) (Start, error) {
	snap, all := snapshot.Snapshot, written.ByPath(kept)
	untouched := map[string]bool{}
	for _, d := range snap.Delivered {
		untouched[d.Path] = !d.Edited
	}
	files := map[string]written.File{}
	for _, f := range written.InUse(kept) {
		there, held := snap.At(f.Path)
		switch {
		case written.InDataDir(f.Path), !held && f.Over == "" && (f.Folder || !snapshot.IsDir(snapshot.Name(f.Path))):
			files[f.Path] = f
		case held && there.Version() == f.Version():
			files[f.Path] = written.File{File: there, Internal: f.Internal}
		case untouched[f.Path], held && f.Over == there.Version() && onlyCompared(f.Path):
			files[f.Path] = f
		}
	}

	var start Start
	for _, name := range l.ownedBy(u) {
		e, p := l.entries[name], snapshot.Rooted(name)
		now, content, err := l.tree.look(name)
		last, known := all[p]
		f, inUse := files[p]
		touched := err != nil || now.Version() != e.Left
		// The kept file may be newer than the delivered one: it was held back, or is from another machine.
		newer := known && last.Version() != e.Left
		switch {
		case !touched && known:
			if inUse && !newer {
				f.Perm, f.Executable = now.Perm, now.Executable
				files[p] = f
			}
		case newer:
			delete(files, p)
		case err == nil && !now.Deleted && (e.private() || e.undone(now)):
			now.Path, now.Over = p, last.Over
			files[p] = now
			if now.Hash == "" {
				continue
			}
			if _, err := snapshot.Blobs.PutBlob(content); err != nil {
				return Start{}, err
			}
		case known:
			delete(files, p)
			start.Released = append(start.Released, p)
		}
	}
	start.Files = written.Onto(slices.Collect(maps.Values(files)), snap)
	written.Sort(start.Files)
	return start, nil
}
