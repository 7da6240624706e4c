package load

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/source"
)

// AddTypes puts the JSON and YAML files of some folders into a snapshot, so that later commands have them wherever they lie.
// The folders are absolute; errors name their files from stackDir.
func AddTypes(snap *source.Snapshot, blobs source.Blobs, stackDir string, folders []string) error {
	for rank, folder := range folders {
		shown, err := filepath.Rel(stackDir, folder)
		if err != nil {
			shown = folder
		}
		remote := bundle.TypesRemote(filepath.ToSlash(shown), rank)
		home := path.Join(source.FetchedDir, "types-"+remote.Version)
		files, err := readTypes(os.DirFS(folder), home, blobs)
		if err != nil {
			return diag.Errorf("Cannot read the types in "+shown, "%v. --types takes a folder.", err)
		}
		addFolder(snap, source.Fetched{Remote: remote, Dir: home}, files)
	}
	return nil
}

func readTypes(folder fs.FS, home string, blobs source.Blobs) (files []source.File, err error) {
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
		files = append(files, source.File{Path: path.Join(home, name), Hash: hash, Size: int64(len(content))})
		return err
	})
	return files, err
}

func addFolder(snap *source.Snapshot, folder source.Fetched, files []source.File) {
	snap.Fetched, snap.Files = append(snap.Fetched, folder), append(snap.Files, files...)
	slices.SortFunc(snap.Files, func(a, b source.File) int { return strings.Compare(a.Path, b.Path) })
}

// addTypes adds this command's folders of types, or else those of the last run: types say what is secret,
// so forgetting the flag must not show it.
func (ld *Loader) addTypes(snap *source.Snapshot, blobs source.Blobs) error {
	bundles := slices.ContainsFunc(snap.Files, func(f source.File) bool { return path.Base(f.Path) == bundle.ManifestName })
	folders, own := ld.opts.Types, filepath.Join(ld.opts.Dir, "types")
	// A commit comes with no flags, so a server looks in the stack's folder too.
	if info, err := os.Lstat(own); err == nil && info.IsDir() && bundles && ld.opts.Confine && !slices.Contains(folders, own) {
		if err := ld.checkLinksIn(own); err != nil {
			return err
		}
		folders = append(slices.Clone(folders), own)
	}
	if len(folders) > 0 {
		return AddTypes(snap, blobs, ld.opts.Dir, folders)
	}
	if !bundles {
		return nil
	}
	last, _ := ld.LastSource() // with none, there are no types to keep
	if last == nil {
		return nil
	}
	for _, folder := range last.Tree.Snapshot.Fetched {
		if bundle.IsTypes(folder.Remote) {
			outside := func(f source.File) bool { return !strings.HasPrefix(f.Path, folder.Dir+"/") }
			addFolder(snap, folder, slices.DeleteFunc(slices.Clone(last.Tree.Snapshot.Files), outside))
		}
	}
	return nil
}
