package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/source"
)

// sweep removes all that is not as the layout wants it, and leaves in the index only the files that are.
// It follows no link, so every folder that is left is a real one.
func (d *Dir) sweep(l *layout, ix *index) error {
	intact := make(map[string]entry, len(ix.Entries))
	if info, err := os.Lstat(d.abs(".")); err == nil && !info.IsDir() {
		if err := os.Remove(d.abs(".")); err != nil {
			return err
		}
	}
	listings := make(map[string]listing, len(ix.Folders))
	redated := false
	err := walker{d, ix.Folders, func(p string, info fs.FileInfo) (descend bool, err error) {
		if info.IsDir() {
			return p != path.Join(l.module, dataDir), nil
		}
		e, indexed := ix.Entries[p]
		if it, wanted := l.items[p]; wanted && indexed && e.Stat == statOf(info) && e.Over == l.over[p] && e.Key == it.key() {
			intact[p], err = d.redate(p, e, it)
			redated = redated || intact[p] != e
			return false, err
		}
		committed := indexed && e.Role == fromSource && e.Stat == statOf(info)
		if info.Mode().IsRegular() && source.IsState(info.Name()) && !committed && !strings.Contains(p, "/"+dataDir+"/") {
			return false, d.rescue(p)
		}
		return false, os.Remove(d.abs(p))
	}, func(dir string, held bool) error {
		if !l.dirs[dir] {
			return os.Remove(d.abs(dir))
		}
		if held {
			listings[dir] = ix.Folders[dir]
		}
		return nil
	}}.walk()
	ix.changed = redated || len(intact) != len(ix.Entries)
	ix.Entries, ix.Folders = intact, listings
	return err
}

// redate gives an intact file the time that it now has in the source.
func (d *Dir) redate(p string, e entry, it item) (entry, error) {
	if e.Dated == it.modified || it.link != "" {
		return e, nil
	}
	info, err := date(d.abs(p), it.modified)
	if err != nil {
		return e, err
	}
	e.Dated, e.Stat = it.modified, statOf(info)
	return e, nil
}

// rescue moves a state file out of the tree. It may be the only record of what an engine made.
func (d *Dir) rescue(p string) error {
	if err := os.MkdirAll(d.book(rescuedName), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(d.book(rescuedName), time.Now().UTC().Format("20060102T150405Z-"))
	if err != nil {
		return err
	}
	return os.Rename(d.abs(p), filepath.Join(dir, path.Base(p)))
}

// Rescued returns the state files, such as errored.tfstate, that a Build found in the tree and moved aside.
// They stay until the caller removes them.
func (d *Dir) Rescued() []string {
	names, _ := fs.Glob(os.DirFS(d.book(rescuedName)), "*/*") // the pattern is well formed
	for i, name := range names {
		names[i] = d.book(path.Join(rescuedName, name))
	}
	return names
}

// fill writes what sweep did not find. Links come last, so that nothing is written through one.
func (d *Dir) fill(l *layout, ix *index) error {
	var files, links []string
	dirs := map[string]bool{}
	need := func(dir string) {
		for ; !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	need(l.module)
	for dir := range l.folders {
		if _, listed := ix.Folders[dir]; !listed {
			need(dir)
		}
	}
	for p, it := range l.items {
		if _, intact := ix.Entries[p]; intact {
			continue
		}
		need(path.Dir(p))
		if it.link == "" {
			files = append(files, p)
		} else {
			links = append(links, p)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if err := d.mkdir(dir); err != nil {
			return err
		}
	}
	for _, paths := range [][]string{files, links} {
		if err := d.writeAll(l, ix, paths); err != nil {
			return err
		}
	}
	omitted := map[string]source.Hash{}
	for p, version := range l.over {
		if _, ok := l.items[p]; !ok {
			omitted[p] = version
		}
	}
	ix.changed = ix.changed || !maps.Equal(omitted, ix.Omitted)
	ix.Omitted = omitted
	ix.noteDirs(l)
	if err := d.settleFolders(l, ix); err != nil {
		return err
	}
	return d.saveIndex(ix)
}

func (d *Dir) mkdir(dir string) error {
	err := os.Mkdir(d.abs(dir), 0o755)
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := os.Lstat(d.abs(dir)); statErr == nil && info.IsDir() {
			return nil
		}
	}
	return err
}

func (d *Dir) writeAll(l *layout, ix *index, paths []string) error {
	entries := make([]entry, len(paths))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, p := range paths {
		group.Go(func() (err error) {
			entries[i], err = d.write(l, p, l.items[p])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, p := range paths {
		ix.Entries[p], ix.changed = entries[i], true
	}
	return nil
}

// write creates the file at p, which must not exist.
func (d *Dir) write(l *layout, p string, it item) (entry, error) {
	e := entry{Key: it.key(), Role: it.role, Over: l.over[p], Dated: it.modified}
	var err error
	if it.link != "" {
		e.Written = source.File{Link: it.link}.Version()
		err = os.Symlink(filepath.FromSlash(it.link), d.abs(p))
	} else {
		var content []byte
		content, err = it.bytes(l.Tree.Blobs)
		if err != nil {
			return e, fmt.Errorf("%s: %w", l.name(p), err)
		}
		e.Written = source.HashOf(content)
		err = create(d.abs(p), content, it.perm)
		if err == nil {
			_, err = date(d.abs(p), it.modified)
		}
	}
	if err != nil {
		return e, err
	}
	info, err := os.Lstat(d.abs(p))
	if err != nil {
		return e, err
	}
	e.Stat = statOf(info)
	return e, nil
}

func create(file string, content []byte, perm fs.FileMode) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	// The mode is set apart from the umask, since archives record it.
	return errors.Join(err, f.Chmod(perm), f.Close())
}
