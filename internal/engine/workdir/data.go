package workdir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// dataName is the metadata file that holds the dataRecord. It exists from init to the end of the step.
const dataName = "data"

// dataRecord describes the module's data folder, .terraform, as init left it. Anything that differs from it was written
// by a step.
type dataRecord struct {
	Top       string
	Entries   map[string]stat
	Downloads map[string]source.Hash // the content of each remote module, by its address
}

func (r dataRecord) holds(p string) bool { return r.Top != "" && fspath.WithinSlash(r.Top, p) }

// over returns the hash of the remote module that a path is in, or "" if it is in none. A file written into a module is
// valid only for that hash, since the engine empties the folder of a module that it downloads again.
func (r dataRecord) over(p string) source.Hash {
	rest, inModule := strings.CutPrefix(p, path.Join(path.Dir(r.Top), modulesCache)+"/")
	if !inModule {
		return ""
	}
	key, _, _ := strings.Cut(rest, "/")
	return r.Downloads[addressOf(key)]
}

// PutBack records what init has installed, and then restores the kept files that belong in the data folder. The
// downloads are as Downloaded returns them.
func (d *Dir) PutBack(downloads map[string]source.Hash) error {
	l := d.layout
	record := dataRecord{Top: path.Join(l.module, dataDir), Entries: map[string]stat{}, Downloads: map[string]source.Hash{}}
	for call, content := range downloads {
		address, _, _ := strings.Cut(call, " ")
		record.Downloads[address] = content
	}
	installed, err := d.tree.listData(record.Top)
	if err != nil {
		return err
	}
	for _, at := range installed {
		record.Entries[at.path] = dataStat(at.info)
	}
	if err := save(d.metadata, dataName, record); err != nil {
		return err
	}
	return d.tree.withRoot(func(tree *os.Root) error {
		for _, f := range l.Kept {
			p := path.Join(l.root, f.Path)
			if !record.holds(p) || isEngineData(fspath.Relative(record.Top, p)) || f.Over != record.over(p) || !mayKeepLink(p, f.Link) {
				continue
			}
			if err := putBack(tree, p, f, l.Tree.Blobs); err != nil {
				return err
			}
		}
		return nil
	})
}

func putBack(tree *os.Root, p string, f written.File, blobs source.Blobs) error {
	if info, err := tree.Lstat(p); err == nil && (f.Version() != written.FolderVersion || !info.IsDir()) {
		if err := tree.RemoveAll(p); err != nil {
			return err
		}
	}
	switch {
	case f.Deleted:
		return nil
	case f.Folder:
		return errors.Join(tree.MkdirAll(p, 0o755), tree.Chmod(p, f.Perm.Perm()|0o700))
	}
	return restore(tree, p, f.File, blobs)
}

// dataStat is statOf, except that it ignores a folder's size and times, which change whenever a file is added.
func dataStat(info fs.FileInfo) stat {
	if info.IsDir() {
		return stat{Mode: fs.ModeDir}
	}
	return statOf(info)
}

// isEngineData reports whether a path in a data folder is one that only init writes to.
func isEngineData(p string) bool {
	first, _, _ := strings.Cut(p, "/")
	switch first {
	case "providers", "plugins", "environment", "plugin_path", "modules.new", "modules.old":
		return true
	}
	return source.IsState(first) || p == "modules/"+stampName || path.Join(dataDir, p) == modulesList
}

// listData lists a data folder, but for the engine's own files.
func (t treeCopy) listData(top string) ([]found, error) {
	return t.listBelow(top, func(p string) bool { return isEngineData(fspath.Relative(top, p)) })
}

// compareData finds what a step has changed in the data folder, and what it has deleted.
func (t treeCopy) compareData(record dataRecord) (changed []found, missing []string, err error) {
	if record.Top == "" {
		return nil, nil, nil
	}
	now, err := t.listData(record.Top)
	if err != nil {
		return nil, nil, err
	}
	seen := make(map[string]bool, len(now))
	for _, at := range now {
		seen[at.path] = true
		if record.Entries[at.path] != dataStat(at.info) && at.path != path.Join(path.Dir(record.Top), modulesCache) {
			changed = append(changed, at)
		}
	}
	for p := range record.Entries {
		if !seen[p] {
			missing = append(missing, p)
		}
	}
	return changed, missing, nil
}

// clearData removes everything that a step added to the data folder. If the step changed a downloaded module, it
// removes all the downloads too.
func (d *Dir) clearData() error {
	record := load[dataRecord](d.metadata, dataName)
	if record.Top == "" {
		return nil
	}
	changed, missing, err := d.tree.compareData(record)
	downloadChanged := err != nil || len(missing) > 0
	var paths []string
	for _, at := range changed {
		_, installed := record.Entries[at.path]
		paths, downloadChanged = append(paths, at.path), downloadChanged || installed
	}
	if downloadChanged {
		paths = append(paths, path.Join(path.Dir(record.Top), modulesCache))
	}
	if err := d.tree.remove(paths...); err != nil {
		return err
	}
	return os.Remove(d.metadata.path(dataName))
}
