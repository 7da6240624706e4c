package workdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/source"
)

// Written stores and returns, sorted, every file that is not as the snapshot has it, kept ones included.
// Generated files and the engine's own are left out. A path starts with ".." if it is above the snapshot's root.
func (d *Dir) Written(blobs source.Blobs) ([]source.File, error) {
	ix := load[index](d, indexName)
	if d.manifest.Building || ix.Entries == nil {
		return nil, nil
	}
	var files []source.File
	err := d.walkForeign(&ix, func(p string, info fs.FileInfo) error {
		e, indexed := ix.Entries[p]
		if e.Role == generated {
			return nil
		}
		f := source.File{Path: relative(d.manifest.Root, p), Over: e.Over}
		if !indexed {
			f.Over = ix.Omitted[p]
		}
		content, err := d.describe(&f, p, info)
		if err != nil || f.Version() == "" || e.Role == fromSource && f.Version() == e.Written {
			return err
		}
		files = append(files, f)
		if f.Link != "" {
			return nil
		}
		held, err := blobs.HasBlob(f.Hash)
		if err == nil && !held {
			_, err = blobs.PutBlob(content)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b source.File) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

// describe fills in f from the disk. It leaves f without a version if the file cannot be kept.
func (d *Dir) describe(f *source.File, p string, info fs.FileInfo) ([]byte, error) {
	if info.Mode()&fs.ModeSymlink != 0 {
		link, err := os.Readlink(d.abs(p))
		if filepath.IsAbs(link) {
			link = relative(filepath.Dir(d.abs(p)), link)
		}
		if link = filepath.ToSlash(link); linkStaysInside(p, link) {
			f.Link = link
		}
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil
	}
	if info.Size() > source.MaxFileSize {
		return nil, source.TooLarge(relative(d.manifest.Stack, p), info.Size())
	}
	content, err := d.read(p)
	f.Hash, f.Size = source.HashOf(content), int64(len(content))
	f.Perm, f.Executable = info.Mode().Perm(), info.Mode()&0o100 != 0
	return content, err
}

// walkForeign visits the files that may not be as the snapshot or Terrace made them, except the engine's own.
func (d *Dir) walkForeign(ix *index, visit func(p string, info fs.FileInfo) error) error {
	return walker{d, ix.Folders, func(p string, info fs.FileInfo) (bool, error) {
		if isEngines(info.Name()) {
			return false, nil
		}
		if e, indexed := ix.Entries[p]; info.IsDir() || indexed && e.Role != kept && e.Stat == statOf(info) {
			return info.IsDir(), nil
		}
		return false, visit(p, info)
	}, func(string, bool) error { return nil }}.walk()
}

// Clear removes the private files and the written ones. Call Written first. State files stay.
func (d *Dir) Clear() error {
	ix := load[index](d, indexName)
	paths := slices.Clone(d.manifest.Private)
	err := d.walkForeign(&ix, func(p string, _ fs.FileInfo) error {
		paths = append(paths, p)
		return nil
	})
	return errors.Join(err, d.remove(paths...))
}
