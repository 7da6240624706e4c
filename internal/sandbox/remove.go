package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Remove deletes a folder that a program could write to, even if the program has removed permissions inside it.
// Landlock treats a new folder at the same path as a different one, so a process that is still running cannot reach it.
func Remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer func() { _ = parent.Close() }()
	_ = fs.WalkDir(parent.FS(), filepath.Base(dir), func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = parent.Chmod(name, 0o700) // what stays closed shows below
		}
		return nil
	})
	return os.RemoveAll(dir)
}
