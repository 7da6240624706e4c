// Package checkout puts the files that applies write into the user's own folder.
//
// A step runs in a private copy, so such a file must be delivered afterwards. The ledger lists the delivered files,
// so that they can be told apart from the user's own.
package checkout

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/store"
)

// Options say where the user's folder is.
type Options struct {
	Dir   string // the stack's folder, absolute
	Cache string
	// Checkout says that Dir is the user's own folder. A server's is not, and nothing is delivered there.
	Checkout bool
}

// Cache holds the ledger for one process. The zero value is ready for use.
type Cache struct {
	ledgers    memo.Map[int64, *delivery.Ledger] // keyed by the value of deliveries
	deliveries atomic.Int64
}

// Forget drops the cached ledger. Call it after files have been delivered through another cache.
func (c *Cache) Forget() { c.deliveries.Add(1) }

// Folder is the user's folder of one stack.
type Folder struct {
	opts  Options
	store *store.Stack
	cache *Cache
}

// New returns a stack's folder.
func New(k *store.Stack, o Options, cache *Cache) *Folder {
	return &Folder{opts: o, store: k, cache: cache}
}

// LedgerFile returns the file that holds the folder's ledger. A ledger belongs to one checkout on one machine.
func (co *Folder) LedgerFile() delivery.LedgerFile {
	file := delivery.LedgerFileOf(co.opts.Dir, co.store.Dir())
	file.Tree.Closed = slices.DeleteFunc([]string{co.store.Dir(), co.opts.Cache}, func(dir string) bool {
		rest, err := filepath.Rel(dir, co.opts.Dir)
		return err == nil && filepath.IsLocal(rest)
	})
	file.Exists = func(u addr.Unit) (bool, error) {
		rec, err := co.store.Unit(u)
		return rec.Snapshot != "", err
	}
	return file
}

// Ledger returns what had been delivered when this command first asked. A server's is empty.
func (co *Folder) Ledger(ctx context.Context) (*delivery.Ledger, error) {
	if !co.opts.Checkout {
		return &delivery.Ledger{}, nil
	}
	return co.cache.ledgers.Get(co.cache.deliveries.Load(), func() (*delivery.Ledger, error) { return co.LedgerFile().Read(ctx) })
}

// EditLedger edits the ledger. Later calls of Ledger see the edit.
func (co *Folder) EditLedger(ctx context.Context, edit func(*delivery.Ledger) error) error {
	defer co.cache.Forget()
	return co.LedgerFile().Edit(ctx, edit)
}

// Fetched records that `terrace files get` has saved a unit's file. If savedAt is the path where the unit wrote it,
// the file counts as delivered, and not as the user's own.
func (co *Folder) Fetched(ctx context.Context, u addr.Unit, f written.File, savedAt string) error {
	if filepath.Join(co.opts.Dir, filepath.FromSlash(f.Path)) != savedAt {
		return nil
	}
	return co.EditLedger(ctx, func(l *delivery.Ledger) error { return l.Fetched(ctx, u, f) })
}

// StartingFiles returns the files of earlier applies that a step on a unit starts with. If the step runs on the snapshot of
// the last apply, those are all that the apply left. today says that it runs on the user's folder as it is now, so that
// the user's later edits of delivered files count too.
func (co *Folder) StartingFiles(ctx context.Context, t *runner.Target, snapshot source.Hash, rec store.UnitRecord, today bool) (delivery.Start, error) {
	tree := t.Tree
	kept, err := history.KeptFiles(co.store, rec, tree.Snapshot.Dir)
	if err != nil || !today && snapshot == rec.Snapshot {
		return delivery.Start{Files: written.Onto(written.InUse(kept), tree.Snapshot)}, err
	}
	ledger := &delivery.Ledger{}
	if today {
		ledger, err = co.Ledger(ctx)
		if err != nil {
			return delivery.Start{}, err
		}
	}
	reads := sync.OnceValue(func() *filedeps.Answer { return tree.UnitReads(t.Stack.Watch, t.Unit.ForFiledeps(tree)) })
	return ledger.Start(t.Name, kept, tree, func(p string) bool {
		writes := slices.ContainsFunc(reads().Writes, func(place filedeps.Place) bool { return place.Has(p) })
		return writes && !reads().Reads(p) && !reads().Mentions(p)
	})
}
