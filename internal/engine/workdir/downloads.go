package workdir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/source"
)

// download is a remote module's package, in the folder that has the name of its key.
type download struct {
	Key     string
	Call    string // the same wherever the files ask for the same thing, whatever that has come to mean
	Content source.Hash
	Pinned  bool
}

// A release's tag counts as a pin, as a commit does. A branch, or a tag such as v1, is meant to move.
var (
	exactVersion = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*=?\s*v?\d+\.\d+\.\d+[-+\w.]*\s*$`) })
	pinnedSource = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[?&](?:checksum=|digest=|(?:ref|rev|tag)=(?:[0-9a-f]{7,64}|[^&]*\d+\.\d+\.\d+(?:-[\w.]+)?)(?:&|$))`)
	})
)

// downloads describes the remote modules that the engine has just installed.
func (d *Dir) downloads(s *Survey) ([]download, error) {
	var all []download
	for _, m := range listedIn(d.modules()) {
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
			Call:   "module." + strings.ReplaceAll(m.Key, ".", ".module.") + " " + string(source.HashOf([]byte(call)))[:12], // a source may hold a token
			Pinned: exactVersion().MatchString(asked.text) || pinnedSource().MatchString(m.Source),
		})
	}
	slices.SortFunc(all, func(a, b download) int { return strings.Compare(a.Key, b.Key) })
	return all, nil
}

// filesBelow describes a folder's files and links, and stores their content if blobs is set. It leaves out git's own.
func (d *Dir) filesBelow(top string, blobs source.Blobs) (files []source.File, err error) {
	err = d.inTree(func(tree *os.Root) error {
		return fs.WalkDir(tree.FS(), top, func(p string, e fs.DirEntry, err error) error {
			f := source.File{Path: relative(top, p)}
			switch {
			case err != nil:
				return err
			case e.IsDir() && (e.Name() == ".git" || e.Name() == ".hg"):
				return fs.SkipDir
			case e.Type()&fs.ModeSymlink != 0:
				f.Link, err = tree.Readlink(p)
			case e.Type().IsRegular() && e.Name() != ".git" && f.Path != stampName:
				err = d.keep(&f, tree, p, blobs)
			default:
				return nil
			}
			files = append(files, f)
			return err
		})
	})
	return files, err
}

func (d *Dir) keep(f *source.File, tree *os.Root, p string, blobs source.Blobs) error {
	info, err := tree.Lstat(p)
	if err != nil {
		return err
	}
	if info.Size() > source.MaxFileSize {
		return source.TooLarge(relative(d.manifest.Stack, p), info.Size())
	}
	content, err := tree.ReadFile(p)
	f.Hash, f.Size = source.HashOf(content), int64(len(content))
	f.Perm, f.Executable = info.Mode().Perm(), info.Mode()&0o100 != 0
	if err != nil || blobs == nil {
		return err
	}
	held, err := blobs.HasBlob(f.Hash)
	if err == nil && !held {
		_, err = blobs.PutBlob(content)
	}
	return err
}

// SaveModules stores the installed modules as they now stand, with whatever has been written into them.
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
	if err := errors.Join(d.remove(top), d.Unready()); err != nil {
		return err
	}
	return d.inTree(func(tree *os.Root) error {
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
	return errors.Join(tree.WriteFile(p, content, 0o600), tree.Chmod(p, f.Perm.Perm()))
}
