// Package source takes snapshots of the user's files.
// Every step of a run reads a snapshot, never the working tree.
package source

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
)

// Hash is the SHA-256 of a file's content, in hex.
type Hash string

// HashOf hashes content.
func HashOf(content []byte) Hash {
	sum := sha256.Sum256(content)
	return Hash(hex.EncodeToString(sum[:]))
}

// ErrMissingBlob means that a Blobs has no content for a hash.
var ErrMissingBlob = errors.New("missing content")

// Blobs holds file contents by hash. Implementations are safe for concurrent use.
type Blobs interface {
	HasBlob(Hash) (bool, error)
	PutBlob(content []byte) (Hash, error)
	Blob(Hash) ([]byte, error)
}

// File is a regular file or a symbolic link.
type File struct {
	Path       string `json:"path"` // from the snapshot's root, with forward slashes
	Hash       Hash   `json:"hash,omitempty"`
	Size       int64  `json:"size,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Link       string `json:"link,omitempty"` // a link's target: relative, and inside the snapshot
	// Perm is 0 for the usual permissions; see Mode.
	Perm fs.FileMode `json:"perm,omitempty"`
	// Modified is in nanoseconds since 1970, or 0 if it is not known.
	Modified int64 `json:"modified,omitempty"`
	// Pointer is set by Take on a file that looks like a Git LFS pointer, until lfs.Resolver.Resolve.
	Pointer bool `json:"-"`
}

// Version identifies a file's content or a link's target; it is "" for the zero File.
func (f File) Version() Hash {
	if f.Link != "" {
		return HashOf([]byte("link\x00" + f.Link))
	}
	return f.Hash
}

// Commit is the git commit that a snapshot was taken at; the zero Commit means no git.
type Commit struct {
	ID      string `json:"id,omitempty"`
	Subject string `json:"subject,omitempty"`
	Author  string `json:"author,omitempty"`
	Dirty   bool   `json:"dirty,omitempty"` // the files differ from the commit's
}

// Edits lists the tracked files of a working tree that differ from a commit. All its paths are absolute.
type Edits struct {
	Top, Commit string
	Files       []string
}

// Remote is a module that lives outside the repository.
type Remote struct {
	Source  string `json:"source"`
	Version string `json:"version,omitempty"` // a constraint, for registry sources
}

// Fetched is a remote module that was copied into a snapshot.
type Fetched struct {
	Remote
	Dir string `json:"dir"` // the module's folder, from the snapshot's root
}

// Snapshot lists the files around a stack at one moment.
type Snapshot struct {
	Dir     string    `json:"dir"`   // the stack's folder, from the root; "." if it is the root
	Files   []File    `json:"files"` // sorted by path
	Fetched []Fetched `json:"fetched,omitempty"`
	Commit  Commit    `json:"commit"`
	// Partial means that files of the repository which the stack cannot read were left out.
	Partial bool `json:"partial,omitempty"`
	// Aside has the blobs that list those files, if the source may be promoted. See Whole.
	Aside []Hash `json:"aside,omitempty"`
	// Expected is set if files were left out because the remote modules, which have these hashes, do not read them.
	// The snapshot must not run with other modules.
	Expected []Hash `json:"expected,omitempty"`
	// Place is the end of the root's real path: its name and those of the folders just above it. See Root.
	Place   string   `json:"place,omitempty"`
	Folders []Folder `json:"folders,omitempty"` // sorted by path
	// Engine decides which of a module's files are read. If it is empty, they are read as OpenTofu reads them.
	Engine string `json:"engine,omitempty"`
	// Atlantis is the repository's atlantis.yaml, from the root; "" if it has none. A snapshot that an earlier release
	// stored has none, so it stays the stack that was applied.
	Atlantis string `json:"atlantis,omitempty"`
	// Workspaces are those of a server's stack, by deployment. They are kept with the files, so that a destroy or a
	// drift check sees the terraform.workspace that the apply saw.
	Workspaces map[string]Workspace `json:"workspaces,omitempty"`
	// Git is set only if a module may run git. It does not affect the ID.
	Git []GitData `json:"git,omitempty"`
	// Ignored tells which of Files git would not commit, sorted by path. Outside git there are none.
	Ignored []IgnoredFile `json:"ignored,omitempty"`
	// Unused are the untracked files that git does not ignore, and that the stack does not refer to.
	Unused []string `json:"unused,omitempty"`
	// Delivered lists the paths that an earlier apply changed in the working tree, sorted by path.
	Delivered []Delivered `json:"delivered,omitempty"`
	// ListsIgnored is false for a snapshot that an earlier release stored, in which Ignored was not filled in.
	ListsIgnored bool `json:"lists_ignored,omitempty"`
	// Withheld are the files that were removed before the snapshot went into a record that is not encrypted.
	Withheld []IgnoredFile `json:"withheld,omitempty"`

	// Machine is set in a snapshot that was just taken. A stored one has it only if its stack reads from it.
	Machine *Machine `json:"machine,omitempty"`
	// Edits is set in a snapshot that was just taken in a repository.
	Edits *Edits `json:"-"`
	// WillRun means that it is being taken for a run, so a reader must also look at what only a step needs.
	WillRun bool `json:"-"`
	// Warnings say which files Take left out. They are not stored.
	Warnings diag.List `json:"-"`

	syntax *filedeps.Syntax // the files that Take has already parsed
}

// Workspace is a deployment as a cloud block knows it. Its JSON is stored.
type Workspace struct {
	Name string `json:"name"`
	// Chosen means that an administrator has given it that name.
	Chosen bool `json:"chosen,omitempty"`
	// CLIDriven means that the files came from terraform plan or apply, so their cloud block names the server itself.
	CLIDriven bool `json:"cli_driven,omitempty"`
}

// ID is a hash of the files' paths, contents and executable bits. It does not depend on the commit.
func (s *Snapshot) ID() Hash {
	sum := sha256.New()
	for _, f := range s.Files {
		_, _ = fmt.Fprintf(sum, "%q %s %t %q\n", f.Path, f.Hash, f.Executable, f.Link)
	}
	return Hash(hex.EncodeToString(sum.Sum(nil)))
}

// HasPointers reports whether Take has found a file that looks like a Git LFS pointer.
func (s *Snapshot) HasPointers() bool {
	return slices.ContainsFunc(s.Files, func(f File) bool { return f.Pointer })
}
