package workdir

import (
	"bytes"
	"encoding/gob"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/terrace/terrace/internal/source"
)

// The files in root/workdir.
const (
	manifestName = "manifest"
	indexName    = "index"
	initName     = "init"
	rescuedName  = "rescued"
)

// manifest is what a Dir must remember of the last Build.
type manifest struct {
	Root          string // the snapshot's
	Stack, Module string
	Borrowed      []string // sorted; see Borrow
	Private       []string
	Gits          []string // see layout.gits
	Deleted       []string // the source's files that an earlier step deleted
	Workspace     string   // what downloaded modules were rewritten to say
	Building      bool     // that Build did not finish, so no engine has run since
}

// index records each file as Build wrote it, so that a stat tells whether it is still so.
type index struct {
	Entries map[string]entry
	Omitted map[string]source.Hash // the versions of source files that were left out
	Folders map[string]listing
	Dirs    map[string]bool // the folders that no step made
	changed bool
}

type entry struct {
	Key     string // the item's
	Role    role
	Over    source.Hash // the version of the source file at this path
	Written source.Hash // the version of what was written
	Dated   int64       // the time that it was given, which a file system may round
	Stat    stat
}

type stat struct {
	Size, Modified, Changed int64
	Mode                    fs.FileMode
}

func statOf(info fs.FileInfo) stat {
	return stat{Size: info.Size(), Modified: info.ModTime().UnixNano(), Changed: changeTime(info), Mode: info.Mode()}
}

// metadata is the folder root/workdir, where Terrace keeps its own records about the tree. The engine never sees it.
type metadata struct {
	root string // absolute
}

func (m metadata) path(name string) string { return filepath.Join(m.root, name) }

// load returns the zero value for a missing or damaged record. The only consequence is that the tree is built again.
func load[T manifest | index | initRecord | dataRecord](m metadata, name string) T {
	var value, zero T
	raw, err := os.ReadFile(m.path(name))
	if err != nil || gob.NewDecoder(bytes.NewReader(raw)).Decode(&value) != nil {
		return zero
	}
	return value
}

func save[T manifest | index | initRecord | dataRecord](m metadata, name string, value T) error {
	var raw bytes.Buffer
	if err := gob.NewEncoder(&raw).Encode(value); err != nil {
		return err
	}
	if err := os.MkdirAll(m.path(""), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(m.path(name+".new"), raw.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(m.path(name+".new"), m.path(name))
}

func (m metadata) saveIndex(ix *index) error {
	if !ix.changed {
		return nil
	}
	ix.changed = false
	return save(m, indexName, *ix)
}

// Rescued returns the state files, such as errored.tfstate, that a Build found in the tree and moved aside.
// They stay until the caller removes them.
func (d *Dir) Rescued() []string {
	names, _ := fs.Glob(os.DirFS(d.metadata.path(rescuedName)), "*/*") // the pattern is well formed
	for i, name := range names {
		names[i] = d.metadata.path(path.Join(rescuedName, name))
	}
	return names
}
