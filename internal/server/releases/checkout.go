package releases

import (
	"bytes"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/lfs"
)

// The limits of a version, with its links replaced by copies.
const (
	maxSize    = 256 << 20
	maxEntries = 100_000
)

// Interfaces has the interface of a version's own module under ".", and that of each of its submodules under modules/NAME.
// Its JSON is stored.
type Interfaces map[string]module.Interface

// checkout is a module's repository at one tag. It is valid only while the clone is locked.
type checkout struct {
	top, path   string
	tag, commit string
	credentials []gitremote.Credential

	blobs source.Memory
	snap  *source.Snapshot
	tree  *source.Tree // of the repository, with names from its top
	// modules are the folders at or below path that have configuration files. A source can name each, after a //.
	modules []string
}

// read takes a snapshot of the repository, and makes sure that it has the module.
func (c *checkout) read(ctx context.Context) (err error) {
	noModule := diag.Errorf("The tag "+c.tag+" has no module", "It has no .tf or .tofu file in or below the folder %q. Check the module's path and tag prefix.", c.path)
	dir := fspath.Real(filepath.Join(c.top, c.path))
	if !fspath.Within(c.top, dir) || !fspath.IsDir(dir) {
		return noModule
	}
	c.snap, err = source.Take(ctx, dir, &c.blobs, source.Options{Confine: true})
	if err != nil {
		return err
	}
	c.tree = fromTop(c.snap, &c.blobs)
	files, err := flatten(c.tree, []string{c.path})
	if err != nil {
		return err
	}
	for _, f := range files {
		if source.IsConfig(path.Base(f.Path)) {
			c.modules = append(c.modules, path.Dir(f.Path))
		}
	}
	slices.Sort(c.modules)
	c.modules = slices.Compact(c.modules)
	if len(c.modules) == 0 {
		return noModule
	}
	return nil
}

func fromTop(snap *source.Snapshot, blobs source.Blobs) *source.Tree {
	return source.NewTree(&source.Snapshot{Dir: ".", Files: snap.Files}, blobs)
}

func (c *checkout) interfaces() Interfaces {
	all := Interfaces{}
	for _, dir := range c.modules {
		if dir == c.path || path.Dir(dir) == path.Join(c.path, "modules") {
			all[fspath.Relative(c.path, dir)] = module.Describe(c.tree, dir)
		}
	}
	return all
}

// published returns the files and folders that belong to the version: the module's folder, and what its code names outside
// that. The rest of the repository is left out, since every user can read the archive.
func (c *checkout) published() []string {
	names := []string{c.path}
	if c.path == "." {
		return names
	}
	for _, dir := range c.modules {
		reads := c.tree.UnitReads(nil, filedeps.Unit{Dir: c.tree.Resolve(dir)})
		for _, called := range reads.Modules {
			names = append(names, c.filesOfModule(called.Dir)...)
		}
		// A string such as ".." may be no path at all, so it counts for a folder above only in a function that reads files.
		named := slices.DeleteFunc(slices.Clone(reads.Sought), func(p filedeps.Place) bool { return isWithin(p.Dir, c.path) || isWithin(c.path, p.Dir) })
		for _, f := range c.snap.Files {
			if reads.Reads(f.Path) || slices.ContainsFunc(named, func(p filedeps.Place) bool { return p.Has(f.Path) }) {
				names = append(names, f.Path)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isWithin reports whether a name is at or below a folder.
func isWithin(dir, name string) bool { return dir == "." || strings.HasPrefix(name+"/", dir+"/") }

// filesOfModule returns the folder of a module that is called. If that lies above the published one, it returns only the
// files in it, since its other folders are the rest of the repository.
func (c *checkout) filesOfModule(dir string) (names []string) {
	if dir == c.path || !isWithin(dir, c.path) {
		return []string{dir}
	}
	for _, name := range c.tree.FilesIn(dir) {
		names = append(names, path.Join(dir, name))
	}
	return names
}

// archive returns the version as a gzipped tar file, laid out as the repository is. The same files give the same bytes.
func (c *checkout) archive(ctx context.Context) ([]byte, error) {
	names := c.published()
	wanted, err := flatten(c.tree, names)
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, f := range wanted {
		needed[c.tree.Resolve(f.Path)] = true
	}
	resolver := lfs.Resolver{Untrusted: true, Credentials: c.credentials}
	filled, err := resolver.Resolve(ctx, filepath.Join(c.top, c.snap.Dir), c.snap, &c.blobs, func(name string) bool { return needed[name] })
	if err != nil {
		return nil, err
	}
	files, err := flatten(fromTop(filled, &c.blobs), names)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	err = source.Pack(&packed, &source.Snapshot{Files: files}, &c.blobs)
	return packed.Bytes(), err
}

// flatten lists the files at and below some names, sorted. It has a copy in place of each link, because the engines unpack a
// link as an empty file. A link to a folder around itself is left out.
func flatten(tree *source.Tree, names []string) ([]source.File, error) {
	var (
		files []source.File
		size  int64
		walk  func(name string, around []string)
	)
	seen := map[string]bool{}
	walk = func(name string, around []string) {
		if seen[name] || len(seen) > maxEntries {
			return
		}
		seen[name] = true
		if f, isFile := tree.File(name); isFile {
			files, size = append(files, source.File{Path: name, Hash: f.Hash, Executable: f.Executable}), size+f.Size
			return
		}
		target := tree.Resolve(name)
		if slices.ContainsFunc(around, func(dir string) bool { return isWithin(target, dir) }) {
			return
		}
		for _, e := range tree.ReadDir(name) {
			walk(path.Join(name, e.Name), append(slices.Clip(around), target))
		}
	}
	for _, name := range names {
		if name == "." {
			walk(name, nil)
		} else {
			walk(name, []string{tree.Resolve(path.Dir(name))})
		}
	}
	if len(seen) > maxEntries || size > maxSize {
		return nil, diag.Errorf("The module is too large", "A version may have 256 MiB in 100,000 files and folders, with links counted as copies. Publish only the module's folder.")
	}
	slices.SortFunc(files, func(a, b source.File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}
