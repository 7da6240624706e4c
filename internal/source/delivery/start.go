package delivery

import (
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// Start says which of a unit's kept files a step starts with, when it runs on the current working tree.
type Start struct {
	// Files are written on top of the snapshot.
	Files []written.File
	// Released are the paths of kept files that were delivered, and that the user has since replaced or deleted.
	Released []string
}

// Start chooses the kept files for a unit's step, so that the engine finds what it would in this checkout without
// Terrace.
//
// Where the snapshot has a file at the same path, the snapshot's wins. There are two exceptions: it is an unedited
// delivery, or onlyCompared says that only the resource which overwrote it reads it. Delivered files that the user has
// edited are put into the snapshot's blobs.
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
		now, content, err := l.tree.inspect(name)
		last, known := all[p]
		f, inUse := files[p]
		touched := err != nil || now.Version() != e.Left
		// The kept file may be newer than the delivered one, if it could not be delivered or came from another machine.
		newer := known && last.Version() != e.Left
		switch {
		case !touched && known:
			if inUse && !newer {
				f.Perm, f.Executable = now.Perm, now.Executable
				files[p] = f
			}
		case newer:
			delete(files, p)
		case err == nil && !now.Deleted && (e.private() || e.isUneditedReplacement(now)):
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
