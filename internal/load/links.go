package load

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/fspath"
)

// enclosingCheckout returns the nearest folder at or above dir that is a git checkout, or "". It does not resolve links.
func enclosingCheckout(dir string) string {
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
	if top := enclosingCheckout(ld.opts.Dir); top != "" {
		return top
	}
	return ld.opts.Dir
}

// checkFolders refuses an untrusted stack if its folder, or a folder of types, is reached through a symbolic link that
// leads out of the repository.
func (ld *Loader) checkFolders() error {
	if !ld.opts.Confine {
		return nil
	}
	// A link may lead into another checkout, so check against every enclosing checkout, not only the nearest.
	for top := enclosingCheckout(ld.opts.Dir); top != ""; top = enclosingCheckout(filepath.Dir(top)) {
		if err := refuseLink(top, ld.opts.Dir); err != nil {
			return err
		}
	}
	for _, folder := range ld.opts.Types {
		if fspath.Within(ld.repositoryRoot(), folder) { // a folder outside it was set up by the server's operator, and is trusted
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

// ReadUntracked reads from disk a file that is in no snapshot, such as a local state file.
// For an untrusted stack, a file outside the repository counts as missing.
func (ld *Loader) ReadUntracked(file string) ([]byte, error) {
	if ld.opts.Confine && leadsOutOf(ld.repositoryRoot(), file) {
		return nil, fs.ErrNotExist
	}
	return os.ReadFile(file)
}
