package load

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// Snapshot stores the stack's files as they are now, with its remote modules, and reads them.
func (ld *Loader) Snapshot(ctx context.Context) (*Source, error) {
	if err := ld.checkFolders(); err != nil {
		return nil, err
	}
	ledger, err := ld.checkout.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	options, err := ld.ReadOptions()
	if err != nil {
		return nil, err
	}
	options.Exclude = slices.Concat([]string{ld.store.Dir(), ld.opts.Cache}, ld.opts.Exclude)
	batch := ld.store.Batch()
	snap, err := source.Take(ctx, ld.opts.Dir, batch, options)
	if err == nil {
		snap, err = ld.withLFS(ctx, snap, batch, options.Values)
	}
	if err == nil && ld.opts.Confine {
		err = asCheckout(ld.store, snap)
	}
	if err == nil {
		ledger.Mark(snap)
		err = ld.addTypes(snap, batch)
	}
	for err == nil {
		if err := batch.Flush(); err != nil {
			return nil, err
		}
		src, failure := ld.Chooser().Read(ctx, source.NewTree(snap, ld.store))
		if failure != nil {
			return nil, failure
		}
		if len(src.Stack.Unfetched) > 0 {
			snap, err = ld.fetch(ctx, src, batch)
			if err == nil || !ld.opts.MayLackModules || ctx.Err() != nil {
				continue
			}
			ld.opts.Notice("A module cannot be fetched. A destroy runs the copy from the last apply, so it goes on.")
		}
		if err := ld.addGit(ctx, src, options.Values); err != nil {
			return nil, err
		}
		src.Manifest, err = source.PutJSON(ld.store, src.Tree.Snapshot)
		if err == nil {
			return ld.cache.sources.Get(src.Manifest, func() (*Source, error) { return src, nil })
		}
	}
	return nil, err
}

// asCheckout gives a server's snapshot the times of the files in the branch's last run.
func asCheckout(k *store.Stack, snap *source.Snapshot) error {
	var before *source.Snapshot
	last, err := k.LastRollout()
	if last != nil {
		before, err = source.JSON[*source.Snapshot](k, last.Snapshot)
	}
	snap.AsCheckout(before, run.Now())
	return err
}
