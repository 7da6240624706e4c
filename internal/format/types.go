package format

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/source"
)

// A type folder holds the JSON Schemas that a stack refers to by name, and comes from --types. Only bundles use them.

// UsesTypes reports whether a snapshot holds a stack or component that may refer to types.
func UsesTypes(snap *source.Snapshot) bool {
	return slices.ContainsFunc(snap.Files, func(f source.File) bool { return filenames.Bundle.IsMarker(f.Path) })
}

// AddTypes copies the JSON and YAML files of some type folders into a snapshot, so that later commands do not need
// the folders. The folders are absolute paths; errors name their files relative to stackDir.
func AddTypes(snap *source.Snapshot, blobs source.Blobs, stackDir string, folders []string) error {
	for rank, folder := range folders {
		shown, err := filepath.Rel(stackDir, folder)
		if err != nil {
			shown = folder
		}
		remote := bundle.TypesRemote(filepath.ToSlash(shown), rank)
		dir := path.Join(source.FetchedDir, "types-"+remote.Version)
		files, err := readTypes(os.DirFS(folder), dir, blobs)
		if err != nil {
			return diag.Errorf("Cannot read the types in "+shown, "%v. --types takes a folder.", err)
		}
		addFolder(snap, source.Fetched{Remote: remote, Dir: dir}, files)
	}
	return nil
}

// CopyTypes adds to a snapshot the type folders of an earlier one.
func CopyTypes(snap, earlier *source.Snapshot) {
	for _, folder := range earlier.Fetched {
		if bundle.IsTypes(folder.Remote) {
			outside := func(f source.File) bool { return !strings.HasPrefix(f.Path, folder.Dir+"/") }
			addFolder(snap, folder, slices.DeleteFunc(slices.Clone(earlier.Files), outside))
		}
	}
}

// readTypes stores the documents in a folder, and returns them as files below dir.
func readTypes(folder fs.FS, dir string, blobs source.Blobs) (files []source.File, err error) {
	err = fs.WalkDir(folder, ".", func(name string, e fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(path.Base(name), "."); {
		case err != nil:
			return err
		case e.IsDir() && (hidden || e.Name() == "node_modules"):
			return fs.SkipDir
		case hidden || !bundle.IsDocument(name):
			return nil
		}
		info, err := fs.Stat(folder, name)
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		if info.Size() > source.MaxFileSize {
			return source.TooLarge(name, info.Size())
		}
		content, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		hash, err := blobs.PutBlob(content)
		files = append(files, source.File{Path: path.Join(dir, name), Hash: hash, Size: int64(len(content))})
		return err
	})
	return files, err
}

func addFolder(snap *source.Snapshot, folder source.Fetched, files []source.File) {
	snap.Fetched, snap.Files = append(snap.Fetched, folder), append(snap.Files, files...)
	slices.SortFunc(snap.Files, func(a, b source.File) int { return strings.Compare(a.Path, b.Path) })
}
