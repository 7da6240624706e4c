package delivery

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// Tree is the user's working tree. A name is a path from the stack's folder, with forward slashes, and may start with
// "..".
type Tree struct {
	Dir string // the stack's folder: absolute, and free of links
	// Closed are absolute paths at and below which nothing is written, such as the store.
	Closed []string
}

// These errors complete a sentence such as "The unit wrote it, but".
var (
	errLink       = errors.New("its path goes through a symbolic link")
	errClosed     = errors.New("it is in a folder that belongs to git or Terrace")
	errNotRegular = errors.New("its path is taken by something that is not a regular file, or is too large")
)

func (t Tree) abs(name string) string { return filepath.Join(t.Dir, filepath.FromSlash(name)) }

// open opens a folder above a name, and returns the name's path from that folder. It fails if the path goes through a
// link, or into a folder that must not be written.
func (t Tree) open(name string) (*os.Root, string, error) {
	top, rest := t.Dir, path.Clean(name)
	for strings.HasPrefix(rest, "../") {
		top, rest = filepath.Dir(top), rest[len("../"):]
	}
	if t.isClosed(name) || !filepath.IsLocal(filepath.FromSlash(rest)) {
		return nil, "", errClosed
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, "", err
	}
	for dir := path.Dir(rest); dir != "."; dir = path.Dir(dir) {
		if info, err := root.Lstat(dir); err == nil && info.Mode().Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
			return nil, "", errors.Join(errLink, root.Close())
		}
	}
	return root, rest, nil
}

func (t Tree) isClosed(name string) bool {
	for part := range strings.SplitSeq(filepath.FromSlash(name), string(filepath.Separator)) {
		// Some file systems ignore case, and Windows ignores dots and spaces at the end.
		if slices.Contains([]string{".git", "git~1", ".terrace", source.FetchedDir}, strings.ToLower(strings.TrimRight(part, ". "))) {
			return true
		}
	}
	return slices.ContainsFunc(t.Closed, func(closed string) bool {
		rest, err := filepath.Rel(closed, t.abs(name))
		return err == nil && filepath.IsLocal(rest)
	})
}

// inspect describes what is at a name now, and returns a regular file's content. If nothing is there, Deleted is set.
func (t Tree) inspect(name string) (written.File, []byte, error) {
	f := written.File{File: source.File{Path: name}}
	root, rest, err := t.open(name)
	if err != nil {
		return f, nil, err
	}
	defer root.Close()
	info, err := root.Lstat(rest)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		f.Deleted = true
		return f, nil, nil
	case err != nil:
		return f, nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		f.Link, err = root.Readlink(rest)
		f.Link = filepath.ToSlash(f.Link)
		return f, nil, err
	case info.IsDir():
		f.Folder, f.Perm = true, info.Mode().Perm()
		return f, nil, nil
	case !info.Mode().IsRegular() || info.Size() > source.MaxFileSize:
		return f, nil, errNotRegular
	}
	content, err := root.ReadFile(rest)
	f.File = written.Regular(name, info, content)
	return f, content, err
}

// put creates a file, link or folder atomically, and returns the parent folders that it had to create. Unless replace
// is set, it fails if a file has appeared there in the meantime.
func (t Tree) put(name string, f written.File, content []byte, replace bool) (made []string, err error) {
	root, rest, err := t.open(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for dir, named := path.Dir(rest), path.Dir(name); dir != "."; dir, named = path.Dir(dir), path.Dir(named) {
		if _, err := root.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			made = append(made, named)
		}
	}
	if err := root.MkdirAll(path.Dir(rest), 0o777); err != nil {
		return nil, err
	}
	if f.Folder {
		return made, errors.Join(root.MkdirAll(rest, 0o700), root.Chmod(rest, source.Folder{Perm: f.Perm}.Mode()|0o700))
	}
	return made, place(root, rest, f, content, replace)
}

// remove deletes a file, a link or an empty folder.
func (t Tree) remove(name string) error {
	root, rest, err := t.open(name)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Remove(rest)
}

// Save writes a file or link atomically, with its permissions, to a path that the user chose.
func Save(file string, f written.File, content []byte, replace bool) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(file))
	if err != nil {
		return err
	}
	defer root.Close()
	return place(root, filepath.Base(file), f, content, replace)
}

func place(root *os.Root, name string, f written.File, content []byte, replace bool) error {
	if f.Link != "" && !replace {
		return root.Symlink(filepath.FromSlash(f.Link), name)
	}
	temporary := path.Join(path.Dir(name), ".terrace-"+rand.Text())
	defer func() { _ = root.Remove(temporary) }() // gone already, unless something failed
	if err := writeTemporary(root, temporary, f, content); err != nil {
		return err
	}
	if !replace {
		// Creating a hard link fails if the name exists, so it cannot overwrite a file. If the file system has no hard
		// links, check first and then rename.
		if root.Link(temporary, name) == nil {
			return nil
		}
		if _, err := root.Lstat(name); err == nil {
			return fs.ErrExist
		}
	}
	return root.Rename(temporary, name)
}

func writeTemporary(root *os.Root, name string, f written.File, content []byte) error {
	if f.Link != "" {
		return root.Symlink(filepath.FromSlash(f.Link), name)
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(f.Mode()), file.Close()); err != nil || f.Modified == 0 {
		return err
	}
	return root.Chtimes(name, time.Time{}, time.Unix(0, f.Modified))
}

// Holds reports whether the folder looks like a checkout of a snapshot's stack: it has at least one of the stack's
// configuration files. If exact is set, that file must also have the same content.
func (t Tree) Holds(snapshot *source.Tree, exact bool) bool {
	return slices.ContainsFunc(snapshot.ReadDir("."), func(e source.Entry) bool {
		f, held := snapshot.File(e.Name)
		if !held || !source.MakesStack(e.Name) {
			return false
		}
		content, err := os.ReadFile(t.abs(e.Name))
		return err == nil && (!exact || source.HashOf(content) == f.Hash)
	})
}

// Take stores the named files in blobs, and describes them and their parent folders. The returned paths are for a
// snapshot whose stack is in dir.
func (t Tree) Take(names []string, dir string, blobs source.Blobs) ([]written.File, error) {
	var files []written.File
	for _, name := range names {
		if folder, _, err := t.inspect(path.Dir(name)); err == nil && folder.Folder {
			files = append(files, folder)
		}
		f, content, err := t.inspect(name)
		if err != nil || f.Hash == "" {
			continue // the engine reports what it cannot read
		}
		if _, err := blobs.PutBlob(content); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return written.Moved(files, ".", dir), nil
}
