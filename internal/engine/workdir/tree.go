package workdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/fspath"
)

// treeCopy reads and removes files in the tree: the copy of the snapshot on disk. It knows nothing of what the tree
// should hold.
type treeCopy struct {
	root string // absolute
}

func (t treeCopy) abs(p string) string { return filepath.Join(t.root, filepath.FromSlash(p)) }

// withRoot calls f with a handle through which no symbolic link can reach outside the tree.
func (t treeCopy) withRoot(f func(*os.Root) error) error {
	tree, err := os.OpenRoot(t.abs("."))
	if err != nil {
		return err
	}
	defer tree.Close()
	return f(tree)
}

func (t treeCopy) read(p string) (content []byte, err error) {
	err = t.withRoot(func(tree *os.Root) error {
		content, err = tree.ReadFile(p)
		return err
	})
	return content, err
}

// remove deletes files and folders, if they are there.
func (t treeCopy) remove(paths ...string) error {
	err := t.withRoot(func(tree *os.Root) error {
		var errs []error
		for _, p := range paths {
			errs = append(errs, tree.RemoveAll(p))
		}
		return errors.Join(errs...)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (t treeCopy) mkdir(dir string) error {
	err := os.Mkdir(t.abs(dir), 0o755)
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := os.Lstat(t.abs(dir)); statErr == nil && info.IsDir() {
			return nil
		}
	}
	return err
}

// listBelow lists everything below a folder. It follows no symbolic link, and skips the .git and .hg of a download.
func (t treeCopy) listBelow(top string, skip func(p string) bool) (all []found, err error) {
	if !isFolder(t.abs(top)) {
		return nil, nil
	}
	err = t.withRoot(func(tree *os.Root) error {
		return fs.WalkDir(tree.FS(), top, func(p string, e fs.DirEntry, err error) error {
			if err != nil || p == top {
				return err
			}
			if skip(p) || e.Name() == ".git" || e.IsDir() && e.Name() == ".hg" {
				if e.IsDir() {
					return fs.SkipDir
				}
				return nil
			}
			info, err := e.Info()
			all = append(all, found{p, info})
			return err
		})
	})
	return all, err
}

// linkAt makes an absolute link into the tree relative, so that it holds wherever the files go.
func (t treeCopy) linkAt(p string) (string, error) {
	link, err := os.Readlink(t.abs(p))
	if filepath.IsAbs(link) {
		if near := fspath.Relative(filepath.Dir(t.abs(p)), link); linkStaysInside(p, near) {
			link = near
		}
	}
	return filepath.ToSlash(link), err
}
