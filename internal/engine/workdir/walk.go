package workdir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/terrace/terrace/internal/source"
)

// listing is a folder's names at one time. While the folder's stat stays the same, so do they.
type listing struct {
	Stat  stat
	Looks source.Folder // what it was given
	Names []string
}

func (l listing) holds(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && l.Stat == statOf(info)
}

// walker visits the tree without following links, and opens folders that a step has closed.
type walker struct {
	tree  treeCopy
	known map[string]listing
	visit func(p string, info fs.FileInfo) (descend bool, err error)
	// leave is called after each folder that was gone into. Its listing held if the folder did not have to be read.
	leave func(dir string, held bool) error
}

func (w walker) walk() error {
	top, err := os.Lstat(w.tree.abs("."))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return w.folder(".", w.tree.abs("."), top)
}

func (w walker) folder(dir, abs string, info fs.FileInfo) (err error) {
	known, held := w.known[dir]
	names := known.Names
	held = held && known.Stat == statOf(info)
	if !held {
		names, err = namesIn(abs)
		if err != nil {
			return err
		}
	}
	for _, name := range names {
		p, file := path.Join(dir, name), abs+string(os.PathSeparator)+name
		info, err := os.Lstat(file)
		if err != nil {
			return err
		}
		descend, err := w.visit(p, info)
		if err == nil && descend && info.Mode().Perm()&0o700 != 0o700 {
			err = os.Chmod(file, 0o755)
		}
		if err == nil && descend {
			err = w.folder(p, file, info)
		}
		if err != nil {
			return err
		}
	}
	return w.leave(dir, held)
}

func namesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

// settleFolders gives each folder its mode and time, and records the listings that the index lacks.
// A folder without one is only slower to walk.
func (b builder) settleFolders() error {
	keeps := datesFolders(b.metadata.path(""))
	if !keeps {
		clear(b.index.Folders)
	}
	for dir := range b.layout.dirs {
		want := b.layout.folders[dir]
		known, held := b.index.Folders[dir]
		if held && known.Looks == want && known.holds(b.tree.abs(dir)) {
			continue
		}
		// Terrace must be able to clear the folder.
		if err := os.Chmod(b.tree.abs(dir), want.Mode()|0o700); err != nil {
			return err
		}
		// The stat comes first, so that a change in between makes the listing stale and not wrong.
		info, err := date(b.tree.abs(dir), cmp.Or(want.Modified, undated))
		if err != nil {
			return err
		}
		if names, err := namesIn(b.tree.abs(dir)); err == nil && keeps {
			b.index.Folders[dir], b.index.changed = listing{statOf(info), want, names}, true
		}
	}
	return nil
}

// undated is the time of a folder that has none in the snapshot. It is the same in every run, and zip files can hold it.
var undated = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// coarsestTick is more than the steps in which any file system keeps times.
const coarsestTick = 3 * time.Second

// date sets a file's time. A change must show in it even within the same tick of the file system's clock,
// so a file with no time is dated back, and so is one whose recent time is rounded.
func date(name string, modified int64) (fs.FileInfo, error) {
	back, at := time.Now().Add(-coarsestTick), time.Unix(0, modified)
	if modified == 0 {
		at = back
	}
	if err := os.Chtimes(name, time.Time{}, at); err != nil {
		return nil, err
	}
	info, err := os.Lstat(name)
	if err == nil && at.After(back) && !info.ModTime().Equal(at) {
		return date(name, 0)
	}
	return info, err
}

// datesFolders tries whether a new name shows at once in its folder's stat. On some shared and user-space
// file systems it does not, and without a change time a program could cover its tracks.
func datesFolders(dir string) bool {
	before, err := date(dir, 0)
	if err != nil || changeTime(before) == 0 {
		return false
	}
	probe, err := os.CreateTemp(dir, "probe")
	if err != nil {
		return false
	}
	after, err := os.Lstat(dir)
	return errors.Join(err, probe.Close(), os.Remove(probe.Name())) == nil && after.ModTime().Sub(before.ModTime()) > time.Second
}
