// Package load turns a stack's folder into a stored snapshot, and a snapshot into a stack.
package load

import (
	"cmp"

	"github.com/terrace/terrace/internal/checkout"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Options say which folder is loaded, and how.
type Options struct {
	Dir     string   // the stack's folder, absolute
	Cache   string   // left out of snapshots
	Exclude []string // more absolute paths to leave out
	Env     []string
	Engine  stack.EngineName // overrides the stack's choice
	Given   []stack.Given
	Types   []string // absolute folders of type definitions
	// StoredValues returns the secrets that the stack may read. Like any other value, a secret may be the path of a file to snapshot.
	StoredValues func() ([]filedeps.Given, error)
	// RealStore, if set, finds the stack's real store for a command that works in a throw-away one. It helps to choose the engine.
	RealStore func() *store.Stack
	// Git, if set, gives a snapshot its git data in place of the repository around Dir.
	Git GitReader
	// Commit, if set, is snapshotted in place of the working tree around Dir.
	Commit *source.CommitTree
	// Checkout says that Dir is the user's own folder.
	Checkout bool
	// Confine says that the stack's files are not trusted, so they must not reach any file outside the repository.
	Confine bool
	// MayLackModules lets a snapshot omit remote modules and Git LFS files that cannot be fetched, as a destroy may.
	MayLackModules bool
	// OnlySettings says that a snapshot is read for its policies and settings, and is never run. It may keep Git LFS pointers.
	OnlySettings bool
	// Workspaces go into each new snapshot.
	Workspaces map[string]source.Workspace
	// Hashes, if set, is shared with the loaders of other stacks.
	Hashes *source.Hashes
	Notice func(text string)
}

// Cache is what one process remembers of a stack's sources. The zero value is ready for use.
type Cache struct {
	sources memo.Map[source.Hash, *Source]
	current *Source
	resumed stack.EngineName
}

// Loader loads the sources of one stack.
type Loader struct {
	opts     Options
	store    *store.Stack
	runner   *runner.Runner
	checkout *checkout.Folder
	cache    *Cache
}

// New returns a loader. The runner fetches remote modules. The folder knows which files on disk are the user's own and
// which were delivered, that is, copied there after an apply wrote them.
func New(k *store.Stack, o Options, rn *runner.Runner, folder *checkout.Folder, cache *Cache) *Loader {
	return &Loader{opts: o, store: k, runner: rn, checkout: folder, cache: cache}
}

// SetCurrent names the source that this command works from. It says where records are kept, and supplies
// the private files that a stored snapshot was not allowed to hold.
func (ld *Loader) SetCurrent(src *Source) { ld.cache.current = src }

// Current returns the source that SetCurrent named, or nil.
func (ld *Loader) Current() *Source { return ld.cache.current }

// Resume says that this command continues an earlier run. From then on, NamedEngine returns the engine that made its plans.
func (ld *Loader) Resume(r *run.Run) { ld.cache.resumed = r.Engine.Name }

// NamedEngine returns the engine that overrides the stack's own choice, or "".
func (ld *Loader) NamedEngine() stack.EngineName { return cmp.Or(ld.cache.resumed, ld.opts.Engine) }
