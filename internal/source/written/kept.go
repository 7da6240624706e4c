package written

import (
	"slices"

	"github.com/terrace/terrace/internal/source"
)

// InUse returns those of a unit's kept files that were in its folder when its last apply ended, and are at hand.
func InUse(kept []File) []File {
	return slices.DeleteFunc(slices.Clone(kept), func(f File) bool { return f.Aside || f.Elsewhere })
}

// Onto returns files that take the place of whatever a snapshot has at their paths.
func Onto(files []File, snap *source.Snapshot) []File {
	files = slices.Clone(files)
	for i, f := range files {
		if !InDataDir(f.Path) {
			there, _ := snap.At(f.Path)
			files[i].Over = there.Version()
		}
	}
	return files
}

// Kept returns what a unit's record holds after a step, which found the written files before and left after.
// An earlier file that the step did without is set aside, unless its path is among released. Delivered is its snapshot's.
// A deletion is not kept: it reaches the user's tree, and any other checkout has the file, as with the bare engine.
func Kept(earlier, before, after []File, released []string, delivered []source.Delivered) []File {
	// A file holds over the user's own, and not over a delivered one that only this checkout has.
	users := map[string]source.Hash{}
	for _, d := range delivered {
		users[d.Path] = ""
		if d.Base != nil {
			users[d.Path] = d.Base.Version()
		}
	}
	was, settled := ByPath(earlier), ByPath(slices.Concat(before, after))
	var kept []File
	for _, f := range after {
		if over, known := users[f.Path]; known {
			f.Over = over
		}
		f.Carried = was[f.Path].Carried && was[f.Path].Version() == f.Version()
		if !f.Deleted {
			kept = append(kept, f)
		}
	}
	for _, p := range released {
		settled[p] = File{}
	}
	for _, f := range earlier {
		_, isSettled := settled[f.Path]
		switch {
		case isSettled || f.Internal:
		case f.Elsewhere, f.Folder && f.Over == "" && !InDataDir(f.Path):
			kept = append(kept, f)
		case !f.Folder && !InDataDir(f.Path):
			f.Aside = true
			kept = append(kept, f)
		}
	}
	Sort(kept)
	return kept
}

// Withheld returns what stands for a file in a record that may not hold it. Its time tells one write from another.
func (f File) Withheld() File {
	return File{File: source.File{Path: f.Path, Modified: f.Modified}, Aside: f.Aside, Elsewhere: true}
}

// Imported returns the files of a record from another machine, with those that it only names taken from this store's own.
func Imported(theirs, own []File) []File {
	files, have := slices.Clone(theirs), ByPath(own)
	for i, f := range files {
		mine, has := have[f.Path]
		switch {
		case !f.Elsewhere:
			files[i].Carried = true
		case has && mine.Modified == f.Modified:
			files[i] = mine
		}
	}
	return files
}
