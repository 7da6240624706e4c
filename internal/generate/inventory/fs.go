package inventory

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/terrace/terrace/internal/source"
)

const maxFileSize = 32 << 20

// readText returns text with LF line ends, so that every checkout gives the same values. Binary content stays as it is.
func readText(tree *source.Tree, name string) ([]byte, error) {
	if f, _ := tree.File(name); f.Size > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxFileSize>>20)
	}
	text, err := tree.ReadText(name)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return tree.ReadFile(name)
	}
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), nil
}

// snapshotFS is all that the CUE loader can see. Its root is the snapshot's.
type snapshotFS struct{ tree *source.Tree }

func (s snapshotFS) Stat(rooted string) (fs.FileInfo, error) {
	name := s.tree.Name(rooted)
	f, isFile := s.tree.File(name)
	if !fs.ValidPath(rooted) || !isFile && !s.tree.IsDir(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return info{path.Base(rooted), f.Size, !isFile}, nil
}

func (s snapshotFS) ReadDir(rooted string) ([]fs.DirEntry, error) {
	if _, err := s.Stat(rooted); err != nil {
		return nil, err
	}
	var entries []fs.DirEntry
	for _, e := range s.tree.ReadDir(s.tree.Name(rooted)) {
		if found, err := s.Stat(path.Join(rooted, e.Name)); err == nil {
			entries = append(entries, fs.FileInfoToDirEntry(found))
		}
	}
	return entries, nil
}

func (s snapshotFS) Open(rooted string) (fs.File, error) {
	found, err := s.Stat(rooted)
	if err != nil {
		return nil, err
	}
	var text []byte
	if !found.IsDir() {
		text, err = readText(s.tree, s.tree.Name(rooted))
		if err != nil {
			return nil, err
		}
	}
	return file{io.NopCloser(bytes.NewReader(text)), info{found.Name(), int64(len(text)), found.IsDir()}}, nil
}

type file struct {
	io.ReadCloser
	info info
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }

type info struct {
	name  string
	size  int64
	isDir bool
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.isDir }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	if i.isDir {
		return fs.ModeDir | 0o555
	}
	return 0o444
}
