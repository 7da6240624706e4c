package load

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
)

// checkoutAround returns the nearest folder, from dir upwards and by name alone, that is a git checkout; or else "".
func checkoutAround(dir string) string {
	for ; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// leadsOutOf reports whether a path that exists leads out of a folder.
func leadsOutOf(folder, path string) bool {
	folder, badFolder := filepath.EvalSymlinks(folder)
	path, badPath := filepath.EvalSymlinks(path)
	return badPath == nil && (badFolder != nil || !fspath.Within(folder, path))
}

func (ld *Loader) repositoryRoot() string {
	if top := checkoutAround(ld.opts.Dir); top != "" {
		return top
	}
	return ld.opts.Dir
}

// checkFolders refuses a stack's folder, or one of types, that a link leads out of its repository.
func (ld *Loader) checkFolders() error {
	if !ld.opts.Confine {
		return nil
	}
	// The link may lead to another checkout, so every one around it counts.
	for top := checkoutAround(ld.opts.Dir); top != ""; top = checkoutAround(filepath.Dir(top)) {
		if err := refuseLink(top, ld.opts.Dir); err != nil {
			return err
		}
	}
	for _, folder := range ld.opts.Types {
		if fspath.Within(ld.repositoryRoot(), folder) { // else it is the operator's own
			if err := ld.checkLinksIn(folder); err != nil {
				return err
			}
		}
	}
	return nil
}

func (ld *Loader) checkLinksIn(folder string) error {
	top := ld.repositoryRoot()
	return filepath.WalkDir(folder, func(name string, _ fs.DirEntry, _ error) error { return refuseLink(top, name) })
}

func refuseLink(top, path string) error {
	if !leadsOutOf(top, path) {
		return nil
	}
	name, _ := filepath.Rel(top, path)
	return diag.Errorf("A link leads out of the repository", "Replace it with the files themselves.").At(diag.Pos{File: filepath.ToSlash(name)})
}

// ReadUntracked reads a file that the stack names but that no snapshot holds.
func (ld *Loader) ReadUntracked(file string) ([]byte, error) {
	if ld.opts.Confine && leadsOutOf(ld.repositoryRoot(), file) {
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(file)
}
