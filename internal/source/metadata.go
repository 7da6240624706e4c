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

// This file records what a module can observe about its files besides their contents: the names of the folders above
// them, permissions and modification times.

// Folder is a folder that the stack may read. It may be empty.
type Folder struct {
	Path     string      `json:"path"`           // from the snapshot's root
	Perm     fs.FileMode `json:"perm,omitempty"` // 0 for 0755
	Modified int64       `json:"modified,omitempty"`
}

// placeDepth is the number of folder names in Snapshot.Place. With this many folders above it, a module that writes to
// ../../../tmp still writes inside its private copy.
const placeDepth = 5

// unnamed pads Snapshot.Place when the real path has fewer names.
const unnamed = "_"

// Root returns the relative path at which a private copy of the snapshot's root is created. It repeats the last names
// of the real path, so that path.cwd and abspath end as they do in the user's own folder.
func (s *Snapshot) Root() string {
	if strings.Count(s.Place, "/") != placeDepth-1 || !fs.ValidPath(s.Place) || !filepath.IsLocal(s.Place) {
		return placeOf("src") // a snapshot that was stored without a Place was planned here
	}
	return s.Place
}

// placeOf returns the last placeDepth names of a path.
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

// fileAt describes a regular file. It leaves the hash empty.
func fileAt(name string, info fs.FileInfo) File {
	f := File{Path: name, Size: info.Size(), Executable: info.Mode()&0o100 != 0, Modified: info.ModTime().UnixNano()}
	f.Perm = unusualPerm(info, f.Mode())
	return f
}

// unusualPerm returns a file's permissions, or 0 if they are the usual ones. On Windows it always returns 0.
func unusualPerm(info fs.FileInfo, usual fs.FileMode) fs.FileMode {
	if info.Mode().Perm() == usual || runtime.GOOS == "windows" {
		return 0
	}
	return info.Mode().Perm()
}

// describeFolders sets Place and Folders. The root and the folders are absolute paths.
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

// AsCheckout removes the details that depend on how and where a server checked the files out, so that all servers
// produce the same snapshot. Permissions become the two that git knows. As with git pull, a file keeps its modification
// time from the previous snapshot, which may be nil, until the file changes.
//
// The files of a CLI-driven stack never pass through git, so they keep their permissions, which an archive's hash depends on.
func (s *Snapshot) AsCheckout(before *Snapshot, now time.Time) {
	s.Place = placeOf(path.Base(s.Root()))
	earlier := map[string]File{}
	if before != nil {
		for _, f := range before.Files {
			earlier[f.Path] = f
		}
	}
	kept := fs.FileMode(0)
	if slices.ContainsFunc(slices.Collect(maps.Values(s.Workspaces)), func(w Workspace) bool { return w.CLIDriven }) {
		kept = fs.ModePerm
	}
	newest := map[string]int64{}
	for i := range s.Files {
		f := &s.Files[i]
		was := earlier[f.Path]
		f.Perm, f.Modified = f.Perm&kept, was.Modified
		if was.Modified == 0 || was.Version() != f.Version() || was.Executable != f.Executable {
			f.Modified = now.UnixNano()
		}
		newest[path.Dir(f.Path)] = max(newest[path.Dir(f.Path)], f.Modified)
	}
	for i, f := range s.Folders {
		s.Folders[i] = Folder{Path: f.Path, Perm: f.Perm & kept, Modified: newest[f.Path]}
	}
}

// walkedFolders lists the folders that were selected with all their contents.
func (s *selection) walkedFolders() []string { return slices.Collect(maps.Keys(s.walked)) }
