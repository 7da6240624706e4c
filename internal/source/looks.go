package source

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/fspath"
)

// This file has what a module can see of its files besides their contents: the names around them, modes and times.

// Folder is a folder that the stack may read. It may be empty.
type Folder struct {
	Path     string      `json:"path"`           // from the snapshot's root
	Perm     fs.FileMode `json:"perm,omitempty"` // 0 for 0755
	Modified int64       `json:"modified,omitempty"`
}

// placeDepth is how many names a Place has. A module that writes to ../../../tmp then stays in its copy.
const placeDepth = 5

// unnamed stands in a Place for a folder whose name is not known.
const unnamed = "_"

// Root returns where a copy of the snapshot's root goes, below a folder of the caller's choice.
func (s *Snapshot) Root() string {
	if strings.Count(s.Place, "/") != placeDepth-1 || !fs.ValidPath(s.Place) || !filepath.IsLocal(s.Place) {
		return placeOf("src") // where the snapshots that have no Place were planned
	}
	return s.Place
}

// placeOf returns the last names of a path.
func placeOf(dir string) string {
	names := strings.FieldsFunc(filepath.ToSlash(dir[len(filepath.VolumeName(dir)):]), func(c rune) bool { return c == '/' })
	names = append(slices.Repeat([]string{unnamed}, placeDepth), names...)
	return path.Join(names[len(names)-placeDepth:]...)
}

// Mode returns the file's permissions.
func (f File) Mode() fs.FileMode {
	switch {
	case f.Perm != 0:
		return f.Perm.Perm()
	case f.Executable:
		return 0o755
	}
	return 0o644
}

// Mode returns the folder's permissions.
func (f Folder) Mode() fs.FileMode {
	if f.Perm != 0 {
		return f.Perm.Perm()
	}
	return 0o755
}

// fileAt describes a regular file, but for its hash.
func fileAt(name string, info fs.FileInfo) File {
	f := File{Path: name, Size: info.Size(), Executable: info.Mode()&0o100 != 0, Modified: info.ModTime().UnixNano()}
	f.Perm = unusualPerm(info, f.Mode())
	return f
}

// unusualPerm returns 0 for the usual permissions, which most files have. Windows has none to keep.
func unusualPerm(info fs.FileInfo, usual fs.FileMode) fs.FileMode {
	if info.Mode().Perm() == usual || runtime.GOOS == "windows" {
		return 0
	}
	return info.Mode().Perm()
}

// describeFolders fills in the root's place, and the given folders, whose paths are absolute.
func (s *Snapshot) describeFolders(root string, folders []string) {
	s.Place = placeOf(root)
	for _, dir := range folders {
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() || !fspath.Within(root, dir) {
			continue
		}
		s.Folders = append(s.Folders, Folder{fspath.Relative(root, dir), unusualPerm(info, Folder{}.Mode()), info.ModTime().UnixNano()})
	}
	slices.SortFunc(s.Folders, func(a, b Folder) int { return strings.Compare(a.Path, b.Path) })
}

// AsCheckout drops what only tells how and where a server checked the files out, so that every server agrees.
// Modes become git's. A file keeps the time that it has in the snapshot before, if any, until it changes, as with git pull.
func (s *Snapshot) AsCheckout(before *Snapshot, now time.Time) {
	s.Place = placeOf(path.Base(s.Root()))
	earlier := map[string]File{}
	if before != nil {
		for _, f := range before.Files {
			earlier[f.Path] = f
		}
	}
	newest := map[string]int64{}
	for i := range s.Files {
		f := &s.Files[i]
		was := earlier[f.Path]
		f.Perm, f.Modified = 0, was.Modified
		if was.Modified == 0 || was.Version() != f.Version() || was.Executable != f.Executable {
			f.Modified = now.UnixNano()
		}
		newest[path.Dir(f.Path)] = max(newest[path.Dir(f.Path)], f.Modified)
	}
	for i, f := range s.Folders {
		s.Folders[i] = Folder{Path: f.Path, Modified: newest[f.Path]}
	}
}

// walkedFolders lists the folders that were read whole.
func (s *selection) walkedFolders() []string { return slices.Collect(maps.Keys(s.walked)) }
