package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/diag"
)

// LinkFile, in a store's folder, says where the store has gone: to another folder, or to a PostgreSQL URL.
const LinkFile = "moved"

// ErrInUse means that a store cannot be moved now.
var ErrInUse = errors.New("the store is in use")

// LinkTarget returns the folder that a location's link file points to, or "" if it points to no folder.
func LinkTarget(location string) string {
	text, _ := os.ReadFile(filepath.Join(location, LinkFile))
	target := strings.TrimSpace(string(text))
	if target == "" || IsURL(target) {
		return ""
	}
	return filepath.Join(location, filepath.FromSlash(target))
}

// folderOf returns the folder that really holds the store at a location.
func folderOf(location string) (string, error) {
	target := LinkTarget(location)
	if target == "" {
		return location, nil
	}
	if _, err := os.Stat(target); err != nil {
		return "", diag.Errorf("The store is not where it was",
			"%s points to %s, which is missing. If this folder was moved out of its repository, move its store out of that repository's .git/terrace "+
				"and put it at %[1]s. If this is a new stack, delete %[1]s.", location, target)
	}
	return target, nil
}

// Link makes a location point to the store in another folder. The path is relative, so that both can move together.
func Link(location, target string) error {
	if LinkTarget(location) == target {
		return nil
	}
	relative, err := filepath.Rel(location, target)
	if err == nil {
		err = makeFolder(location)
	}
	if err == nil {
		err = writeSynced(filepath.Join(location, LinkFile), []byte(filepath.ToSlash(relative)+"\n"))
	}
	if err != nil {
		return diag.Errorf("Cannot make the store", folderRemedy, err)
	}
	return nil
}

// Unlink undoes Link.
func Unlink(location string) error { return os.Remove(filepath.Join(location, LinkFile)) }

// makeFolder makes a folder that git ignores.
func makeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return createMissing(filepath.Join(dir, ".gitignore"), "*\n")
}

func createMissing(name, content string) error {
	if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.WriteFile(name, []byte(content), 0o600)
}

// MoveFolder renames a store's folder, unless a process has it open or an engine may still hand over state.
func MoveFolder(from, to string) error {
	using := flock.New(filepath.Join(from, useLock))
	alone, err := using.TryLock()
	if err != nil {
		return err
	}
	leases, err := leasesIn(from)
	// Windows cannot rename a folder that has an open file.
	if err := errors.Join(err, using.Unlock()); err != nil {
		return err
	}
	if !alone || len(leases) > 0 {
		return ErrInUse
	}
	return os.Rename(from, to)
}
