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

// listing is the names in a folder, and the folder's stat at that time. The names are valid while the stat is
// unchanged.
type listing struct {
	Stat  stat
	Looks source.Folder // what it was given
	Names []string
}

func (l listing) holds(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && l.Stat == statOf(info)
}

// walker visits the tree without following symbolic links. It restores the permissions of a folder that a step has made
// unreadable.
type walker struct {
	tree  treeCopy
	known map[string]listing
	visit func(p string, info fs.FileInfo) (descend bool, err error)
	// leave is called after each folder that was entered. If held is true, its known listing was still valid.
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

// finishFolders gives each folder its mode and time, and records the listings that the index lacks.
// A folder without one is only slower to walk.
func (b builder) finishFolders() error {
	keeps := folderTimesAreReliable(b.metadata.path(""))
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
		info, err := setTime(b.tree.abs(dir), cmp.Or(want.Modified, undated))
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

// setTime sets a file's modification time. A later change must alter that time, even within one tick of the file
// system's clock. So the file gets a time in the past if modified is 0, or if it is recent and the file system rounds
// it.
func setTime(name string, modified int64) (fs.FileInfo, error) {
	back, at := time.Now().Add(-coarsestTick), time.Unix(0, modified)
	if modified == 0 {
		at = back
	}
	if err := os.Chtimes(name, time.Time{}, at); err != nil {
		return nil, err
	}
	info, err := os.Lstat(name)
	if err == nil && at.After(back) && !info.ModTime().Equal(at) {
		return setTime(name, 0)
	}
	return info, err
}

// folderTimesAreReliable tests whether adding a file changes its folder's stat at once. On some network and user-space
// file systems it does not. It is also false where files have no change time, since a program could then set the
// modification time back.
func folderTimesAreReliable(dir string) bool {
	before, err := setTime(dir, 0)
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
