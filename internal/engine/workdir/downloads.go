package workdir

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/source"
)

// download is a remote module's package, in the folder that has the name of its key.
type download struct {
	Key     string
	Call    string // the same wherever the files ask for the same thing, whatever that has come to mean
	Content source.Hash
	Pinned  bool
}

// downloads describes the remote modules that the engine has just installed.
func (d *Dir) downloads(s *Survey) ([]download, error) {
	var all []download
	installed := listedIn(d.modules())
	for _, m := range installed {
		asked, called := s.versions[m.Key]
		folder := path.Join(modulesCache, m.Key)
		// The list keeps modules that are no longer called, and has local ones too.
		if m.Key == "" || s.Sure && !called || !strings.HasPrefix(filepath.ToSlash(m.Dir)+"/", folder+"/") || !isFolder(filepath.Join(d.Module(), folder)) {
			continue
		}
		files, err := d.filesBelow(path.Join(d.manifest.Module, folder), nil)
		if err != nil {
			return nil, err
		}
		call := m.Source
		if asked.computed {
			call += " " + m.Version
		}
		all = append(all, download{
			Key: m.Key, Content: (&source.Snapshot{Files: files}).ID(),
			Call:   addressOf(m.Key) + " " + string(source.HashOf([]byte(call)))[:12], // a source may hold a token
			Pinned: exactVersion().MatchString(asked.text) || d.isPinned(m.Source, installed),
		})
	}
	slices.SortFunc(all, func(a, b download) int { return strings.Compare(a.Key, b.Key) })
	return all, nil
}

// addressOf returns the address of the call that the engine's list has under a key.
func addressOf(key string) string { return "module." + strings.ReplaceAll(key, ".", ".module.") }

// filesBelow describes a folder's files and links as they were downloaded, and stores their content if blobs is set.
func (d *Dir) filesBelow(top string, blobs source.Blobs) ([]source.File, error) {
	all, err := d.tree.listBelow(top, func(p string) bool { return p == path.Join(top, stampName) })
	if err != nil {
		return nil, err
	}
	data := load[dataRecord](d.metadata, dataName)
	var files []source.File
	for _, at := range all {
		_, installed := data.Entries[at.path]
		isList := at.path == path.Join(d.manifest.Module, modulesList)
		if at.info.IsDir() || data.holds(at.path) && !installed && !isList {
			continue
		}
		f, err := d.describe(at, blobs)
		if err != nil {
			return nil, err
		}
		f.Path, f.Modified = fspath.Relative(top, at.path), 0
		if f.Version() != "" {
			files = append(files, f.File)
		}
	}
	return files, nil
}

// SaveModules stores the installed modules. The files that steps have added to them are for Written.
func (d *Dir) SaveModules(blobs source.Blobs) (*source.Snapshot, error) {
	files, err := d.filesBelow(path.Join(d.manifest.Module, modulesCache), blobs)
	return &source.Snapshot{Dir: ".", Files: files}, err
}

// RestoreModules makes the installed modules exactly what SaveModules returned.
func (d *Dir) RestoreModules(saved *source.Snapshot, blobs source.Blobs) error {
	top := path.Join(d.manifest.Module, modulesCache)
	if now, err := d.filesBelow(top, nil); err == nil && slices.Equal(now, saved.Files) {
		return nil
	}
	if err := errors.Join(d.tree.remove(top), d.Unready()); err != nil {
		return err
	}
	return d.tree.withRoot(func(tree *os.Root) error {
		for _, f := range saved.Files {
			if err := restore(tree, path.Join(top, f.Path), f, blobs); err != nil {
				return err
			}
		}
		return nil
	})
}

func restore(tree *os.Root, p string, f source.File, blobs source.Blobs) error {
	if err := tree.MkdirAll(path.Dir(p), 0o755); err != nil {
		return err
	}
	if f.Link != "" {
		return tree.Symlink(f.Link, p)
	}
	content, err := blobs.Blob(f.Hash)
	if err != nil {
		return err
	}
	err = errors.Join(tree.WriteFile(p, content, 0o600), tree.Chmod(p, f.Mode()))
	if err != nil || f.Modified == 0 {
		return err
	}
	return tree.Chtimes(p, time.Time{}, time.Unix(0, f.Modified))
}
