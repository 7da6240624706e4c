// Package recovery brings the state in spools into the store, and ends the runs of processes that have died.
// A live step and a dead one have their state collected by the same code. Nothing here applies anything.
package recovery

import (
	"context"
	"path/filepath"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Options are the surroundings of a recoverer.
type Options struct {
	Cache  string
	By     string
	Notice func(text string)
	// LockTimeout is how long Lock waits for a deployment that another process holds.
	LockTimeout time.Duration
	// Own is nil for a sweep of a whole store.
	Own *Own
}

// Own describes the process that recovers, if it also runs steps of a stack itself.
type Own struct {
	Lease *store.Lease
	// Folder returns the folder in which it runs a unit.
	Folder func(addr.Unit) string
	// Deliver puts the files that a dead run of the stack has written into the user's folder.
	Deliver func(context.Context, *store.Stack, *run.Run) (*run.Run, error)
}

// Recoverer recovers what dead processes have left in a store, on behalf of one stack.
type Recoverer struct {
	opts  Options
	store *store.Stack
}

// New returns a recoverer.
func New(k *store.Stack, o Options) *Recoverer { return &Recoverer{opts: o, store: k} }

// Sweep recovers what dead processes have left anywhere in a store. It waits for no engine:
// one that is still stopping is left for a later call.
func Sweep(ctx context.Context, s *store.Store, cache string, notice func(string)) error {
	_, err := New(s.StackByID(""), Options{Cache: cache, Notice: notice}).reapAll(ctx)
	return err
}

// TempDir returns a process's temporary folder. It is named after the lease, so that recovery can clear it.
func TempDir(cache, lease string) string { return filepath.Join(cache, "tmp", lease) }
