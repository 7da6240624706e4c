// Package checkout puts the files that applies write into the user's own folder.
//
// A step runs in a private copy, so such a file must be delivered afterwards. The ledger lists the delivered files,
// which tells them from the user's own.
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
	ledgers    memo.Map[int64, *delivery.Ledger] // by the count of deliveries
	deliveries atomic.Int64
}

// Forget makes the ledger be read again, after something else has delivered files.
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

// LedgerFile returns where the deliveries to the stack's folder are noted: on this machine, and for this checkout alone.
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

// EditLedger makes later calls of ledger see the edit.
func (co *Folder) EditLedger(ctx context.Context, edit func(*delivery.Ledger) error) error {
	defer co.cache.Forget()
	return co.LedgerFile().Edit(ctx, edit)
}

// Fetched notes that a file of WrittenFiles has been saved at a path. At its own place, it stays the unit's.
func (co *Folder) Fetched(ctx context.Context, u addr.Unit, f written.File, savedAt string) error {
	if filepath.Join(co.opts.Dir, filepath.FromSlash(f.Path)) != savedAt {
		return nil
	}
	return co.EditLedger(ctx, func(l *delivery.Ledger) error { return l.Fetched(ctx, u, f) })
}

// StartingFiles returns the written files that a step on a unit starts with. On the snapshot of its last apply, those are
// all that the apply left. With today, the step runs on the files as they are now, so what the user has since done to the
// delivered ones counts too.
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
