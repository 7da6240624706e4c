package workdir

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// Written returns, sorted, every file that differs from what the snapshot and init left, including the kept files. It
// stores their contents in blobs. Generated files and the engine's own are left out.
func (d *Dir) Written(blobs source.Blobs) ([]written.File, error) {
	ix := load[index](d.metadata, indexName)
	if d.manifest.Building || ix.Entries == nil {
		return nil, nil
	}
	changed, missing, err := d.compare(&ix)
	if err != nil {
		return nil, err
	}
	data := load[dataRecord](d.metadata, dataName)
	changedData, missingData, err := d.tree.compareData(data)
	if err != nil {
		return nil, err
	}
	generatedContents := ix.generatedContents()
	var files []written.File
	for _, at := range slices.Concat(changed, changedData) {
		f, err := d.describe(at, blobs)
		if err != nil {
			return nil, err
		}
		if f.Version() == "" || ix.Entries[at.path].isUnchanged(f) {
			continue
		}
		f.Internal = ix.Entries[at.path].Role == generated || generatedContents[f.Hash] || source.InGitDir(at.path)
		files = append(files, f)
	}
	for _, p := range slices.Concat(missing, missingData) {
		files = append(files, written.File{File: source.File{Path: p}, Deleted: true, Folder: ix.Dirs[p]})
	}
	for i := range files {
		f := &files[i]
		f.Over = ix.over(f.Path)
		if data.holds(f.Path) {
			f.Over = data.over(f.Path)
		}
		f.Path = fspath.Relative(d.manifest.Root, f.Path)
	}
	written.Sort(files)
	return files, nil
}

// Whole reports whether the folder is still as a step left it. If it is not, a file that Written finds missing may not
// have been deleted by a step.
func (d *Dir) Whole() bool {
	_, err := os.Stat(d.metadata.path(indexName))
	return err == nil && d.manifest.Module != "" && !d.manifest.Building && isFolder(d.Module())
}

// StackDir returns the stack's folder, from the root at which the paths of Written start.
func (d *Dir) StackDir() string { return fspath.Relative(d.manifest.Root, d.manifest.Stack) }

// isUnchanged reports whether a file whose stat has changed is still as Build wrote it. It is always false for a kept
// file.
func (e entry) isUnchanged(f written.File) bool {
	if e.Role == kept || f.Version() != e.Written {
		return false
	}
	// A file that Terrace edited or generated must not replace the user's own only because its mode or time changed.
	return e.Written != e.Over || f.Link != "" || f.Perm == e.Stat.Mode.Perm() && f.Modified == e.Stat.Modified
}

// over returns the version of what the source has at a path.
func (ix *index) over(p string) source.Hash {
	if e, indexed := ix.Entries[p]; indexed {
		return e.Over
	}
	if ix.Dirs[p] {
		return written.FolderVersion
	}
	return ix.Omitted[p]
}

func (ix *index) generatedContents() map[source.Hash]bool {
	contents := map[source.Hash]bool{}
	for p, e := range ix.Entries {
		if e.Role == generated && e.Stat.Size > 0 && path.Base(p) != lockName {
			contents[e.Written] = true
		}
	}
	return contents
}

// found is something on disk.
type found struct {
	path string
	info fs.FileInfo
}

// describe reads what is at a path, and stores its content if blobs is set. A socket or the like gets no version.
func (d *Dir) describe(at found, blobs source.Blobs) (f written.File, err error) {
	f.Path = at.path
	mode := at.info.Mode()
	switch {
	case mode.IsDir():
		f.Folder, f.Perm = true, mode.Perm()
		return f, nil
	case mode&fs.ModeSymlink != 0:
		f.Link, err = d.tree.linkAt(at.path)
		return f, err
	case !mode.IsRegular():
		return f, nil
	case at.info.Size() > source.MaxFileSize:
		return f, source.TooLarge(fspath.Relative(d.manifest.Stack, at.path), at.info.Size())
	}
	content, err := d.tree.read(at.path)
	f.File = written.Regular(at.path, at.info, content)
	if err != nil || blobs == nil {
		return f, err
	}
	held, err := blobs.HasBlob(f.Hash)
	if err == nil && !held {
		_, err = blobs.PutBlob(content)
	}
	return f, err
}

// compare finds the files that may differ from what Build wrote, and the snapshot's files that are gone. It skips the
// module's data folder and the engine's own files.
func (d *Dir) compare(ix *index) (changed []found, missing []string, err error) {
	seen := make(map[string]bool, len(ix.Entries)+len(ix.Dirs))
	err = walker{d.tree, ix.Folders, func(p string, info fs.FileInfo) (bool, error) {
		seen[p] = true
		e, indexed := ix.Entries[p]
		switch {
		case p == path.Join(d.manifest.Module, dataDir) || isReserved(p) || inAny(d.manifest.Gits, p):
			return false, nil
		case d.isBorrowed(p, info):
		case info.IsDir() && !ix.Dirs[p], !info.IsDir() && (!indexed || e.Role == kept || e.Stat != statOf(info)):
			changed = append(changed, found{p, info})
		}
		return info.IsDir(), nil
	}, func(string, bool) error { return nil }}.walk()
	gone := func(p string) {
		// The keeper removes private files, so their loss says nothing.
		_, private := slices.BinarySearch(d.manifest.Private, p)
		if !seen[p] && p != "." && !private && !isReserved(p) {
			missing = append(missing, p)
		}
	}
	for p, e := range ix.Entries {
		if e.Over != "" {
			gone(p)
		}
	}
	for _, p := range d.manifest.Deleted {
		gone(p)
	}
	for p := range ix.Dirs {
		gone(p)
	}
	return changed, missing, err
}

// Clear removes the private files and the written ones. Call Written first. State files stay.
func (d *Dir) Clear() error {
	ix := load[index](d.metadata, indexName)
	changed, _, err := d.compare(&ix)
	paths := slices.Clone(d.manifest.Private)
	for _, at := range changed {
		if !at.info.IsDir() {
			paths = append(paths, at.path)
		}
	}
	if len(changed) > 0 && !d.manifest.Building { // otherwise the files removed here would look as if the step had deleted them
		d.manifest.Building = true
		_ = save(d.metadata, manifestName, d.manifest) // on a full disk, clearing matters more
	}
	return errors.Join(err, d.tree.remove(paths...), d.clearData())
}

// addKept adds the kept files on top of the snapshot's. Each is used only while the source file that it replaced is
// unchanged.
func (l *layout) addKept() error {
	plain := maps.Clone(l.dirs)
	apart := append(l.gits(), path.Join(l.module, dataDir))
	for _, f := range l.Kept {
		p := path.Join(l.root, f.Path)
		_, present := l.items[p]
		// The snapshot's own copy may be one that the folder does without, such as terraform.tfvars.
		holds := f.Over == l.over[p] || !present && f.Version() == l.over[p]
		switch {
		case !holds || inAny(apart, p) || isReserved(p) || f.Internal && f.Over != "":
		case f.Deleted:
			if present && !source.IsConfig(p) {
				delete(l.items, p)
				l.deleted = append(l.deleted, p)
			}
		case f.Folder && l.fits(p):
			delete(l.items, p)
			l.addDir(p)
			l.folders[p] = source.Folder{Path: f.Path, Perm: f.Perm}
		case !f.Folder && l.fits(p) && mayKeepLink(p, f.Link):
			l.put(p, itemOf(f.File, kept))
		}
	}
	l.keptDirs = maps.Clone(l.dirs)
	maps.DeleteFunc(l.keptDirs, func(p string, _ bool) bool { return plain[p] })
	return nil
}

// mayKeepLink lets a written link lead anywhere, as a virtualenv's do, unless Terrace itself would read through it.
func mayKeepLink(p, link string) bool { return linkStaysInside(p, link) || !source.IsConfig(p) }

// recordDirs records the folders that the tree would have with no kept files.
func (ix *index) recordDirs(l *layout) {
	dirs := maps.Clone(l.dirs)
	maps.DeleteFunc(dirs, func(p string, _ bool) bool { return l.keptDirs[p] })
	ix.changed = ix.changed || !maps.Equal(dirs, ix.Dirs)
	ix.Dirs = dirs
}

// isReserved is like isEngineFile, except that it is false for a file that a module itself writes into a .terraform
// folder.
func isReserved(p string) bool {
	above, rest, inData := strings.Cut(p+"/", "/"+dataDir+"/")
	if !inData {
		return isEngineFile(p)
	}
	return isEngineFile(above) || isEngineData(rest) || strings.HasPrefix(rest, "modules/")
}
