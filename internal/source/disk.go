package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/fspath"
)

// disk implements filedeps.FS for the files below a folder on this machine.
type disk struct {
	root string
	// mu guards admits and readDir, which cache their answers.
	mu      sync.Mutex
	admits  func(p string) bool
	readDir func(dir string) []fs.DirEntry
	// resolved caches each folder's path with its links resolved.
	resolved sync.Map
}

// FolderFS returns the files below a folder. A link that leads out of the folder is treated as missing.
func FolderFS(dir string) filedeps.FS {
	root := fspath.Real(dir)
	return &disk{root: root, admits: func(p string) bool { return fspath.Within(root, p) }, readDir: func(dir string) []fs.DirEntry {
		entries, _ := os.ReadDir(dir)
		return entries
	}}
}

// disk returns a view of every file that is allowed in the snapshot. Its names start at the root of the volume.
func (s *selection) disk() *disk {
	return &disk{root: filepath.VolumeName(s.stackDir) + separator, admits: s.admits, readDir: s.readDir}
}

func (d *disk) abs(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

// find resolves a name to a path on disk and describes it. The description is nil if it is missing or not allowed.
func (d *disk) find(name string) (string, fs.FileInfo) {
	p := d.abs(name)
	dir, known := d.resolved.Load(filepath.Dir(p))
	if !known {
		dir = fspath.Real(filepath.Dir(p))
		d.resolved.Store(filepath.Dir(p), dir)
	}
	resolved, _ := dir.(string)
	resolved = filepath.Join(resolved, filepath.Base(p))
	info, err := os.Lstat(resolved)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		resolved = fspath.Real(resolved)
		info, err = os.Stat(resolved)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil || !d.admits(resolved) {
		return "", nil
	}
	return resolved, info
}

func (d *disk) Kind(name string) filedeps.Kind {
	_, info := d.find(name)
	switch {
	case info == nil:
	case info.IsDir():
		return filedeps.Folder
	case info.Mode().IsRegular():
		return filedeps.Regular
	}
	return filedeps.Missing
}

func (d *disk) ReadDir(name string) (names []string) {
	dir, info := d.find(name)
	if info == nil || !info.IsDir() {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.readDir(dir) {
		names = append(names, e.Name())
	}
	return names
}

func (d *disk) ReadText(name string, limit int64) ([]byte, error) {
	file, info := d.find(name)
	if info == nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fs.ErrInvalid
	}
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return DecodeText(raw)
}

func (d *disk) Resolve(name string) string {
	p, info := d.find(name)
	if info == nil || strings.Contains(name, "..") {
		p = d.root
		for part := range strings.SplitSeq(name, "/") {
			if part == ".." {
				p = fspath.Real(p)
			}
			p = filepath.Join(p, part)
		}
		p = fspath.Real(p)
	}
	if !fspath.Within(d.root, p) {
		return ""
	}
	return fspath.Relative(d.root, p)
}

// Lacks looks in some places for a file that exists on disk but is not in the snapshot, and returns the first one's
// name; "" if there is none. dir is the stack's folder on disk. The places are relative to the snapshot's root.
func (t *Tree) Lacks(dir string, places []filedeps.Place) (name string) {
	dir = fspath.Real(dir)
	for _, place := range places {
		_ = filepath.WalkDir(filepath.Join(dir, t.Name(place.Dir)), func(p string, e fs.DirEntry, err error) error {
			found := fspath.Relative(dir, p)
			switch {
			case err != nil:
				return fs.SkipDir
			case e.IsDir() && isExcludedName(e.Name()), InGitDir(found):
				return fs.SkipDir
			case e.Type().IsRegular() && !isExcludedName(e.Name()) && place.Has(t.Rooted(found)):
				if _, held := t.File(found); !held {
					name = found
					return fs.SkipAll
				}
			}
			return nil
		})
	}
	return name
}
