package load

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/relocation"
	"github.com/terrace/terrace/internal/store"
)

// Snapshot stores the stack's files as they are now, with its remote modules, and reads them.
func (ld *Loader) Snapshot(ctx context.Context) (*Source, error) {
	if err := ld.checkFolders(); err != nil {
		return nil, err
	}
	options, err := ld.ReadOptions()
	if err != nil {
		return nil, err
	}
	options.Partial = true
	src, err := ld.takeAndRead(ctx, options, &source.Snapshot{})
	if err == nil && !src.Tree.Suffices(ld.SourceDir(), src.Stack.Watch, options.Values) {
		options.Partial = false
		src, err = ld.takeAndRead(ctx, options, src.Tree.Snapshot)
	}
	if err != nil {
		return nil, err
	}
	if err := ld.addGit(ctx, src, options.Values); err != nil {
		return nil, err
	}
	src.Tree.Snapshot.Machine = src.Stack.Machine
	src.Manifest, err = source.PutJSON(ld.store, src.Tree.Snapshot)
	if err != nil {
		return nil, err
	}
	return ld.cache.sources.Get(src.Manifest, func() (*Source, error) { return src, nil })
}

// takeAndRead snapshots the files and reads them. It does not fetch again the remote modules that earlier has.
func (ld *Loader) takeAndRead(ctx context.Context, options source.Options, earlier *source.Snapshot) (*Source, error) {
	ledger, err := ld.checkout.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	batch := ld.store.Batch()
	snap, err := ld.takeFiles(ctx, batch, options)
	if err != nil {
		return nil, err
	}
	if ld.opts.Commit == nil { // nothing has been delivered into a commit
		ledger.Mark(snap)
	}
	snap.AddFetchedOf(earlier)
	if err := ld.addTypes(snap, batch); err != nil {
		return nil, err
	}
	snap.WillRun = !ld.opts.OnlySettings
	return ld.readWithModules(ctx, snap, batch)
}

// Repository returns a tree that has the other stacks of a source's repository too. It needs the stack's checkout.
func (ld *Loader) Repository(ctx context.Context, src *Source) (*source.Tree, error) {
	if !src.Tree.Snapshot.Partial {
		return src.Tree, nil
	}
	return source.Browse(ctx, ld.SourceDir(), source.Options{Confine: ld.opts.Confine, Exclude: ld.excluded(), Environ: ld.opts.Env})
}

// SearchOptions returns what speeds up a search of git's history for the former places of a source's stack.
func (ld *Loader) SearchOptions(src *Source) relocation.Options {
	return relocation.Options{Cache: ld.cacheFor("relocations"), Edits: src.Tree.Snapshot.Edits}
}

// cacheFor returns a folder of the cache, or "" if there is no cache.
func (ld *Loader) cacheFor(name string) string {
	if ld.opts.Cache == "" {
		return ""
	}
	return filepath.Join(ld.opts.Cache, name)
}

func (ld *Loader) excluded() []string {
	return slices.Concat([]string{ld.store.Dir(), ld.opts.Cache}, ld.opts.Exclude)
}

// takeFiles snapshots the files on disk, with the content of those in Git LFS.
func (ld *Loader) takeFiles(ctx context.Context, blobs source.Blobs, options source.Options) (*source.Snapshot, error) {
	options.Exclude = ld.excluded()
	options.Hashes, options.HashCache, options.Downloads = ld.opts.Hashes, ld.cacheFor("hashes"), ld.downloads()
	snap, err := ld.takeOnDisk(ctx, blobs, options)
	if err != nil {
		return nil, err
	}
	snap, err = ld.withLFS(ctx, snap, blobs, options.Values)
	if err != nil {
		return nil, err
	}
	snap.Workspaces = ld.opts.Workspaces
	if !ld.opts.Confine {
		return snap, nil
	}
	return snap, asCheckout(ld.store, snap)
}

// readWithModules reads a snapshot's stack, fetches the remote modules that it names, and answers the questions that those depend on.
// Reading those may reveal more of them, so it repeats until all are there.
func (ld *Loader) readWithModules(ctx context.Context, snap *source.Snapshot, batch *store.Batch) (*Source, error) {
	for {
		if err := batch.Flush(); err != nil {
			return nil, err
		}
		src, err := ld.Chooser().Read(ctx, source.NewTree(snap, ld.store))
		if err == nil && len(src.Stack.Unanswered) > 0 {
			snap, err = ld.answer(ctx, src)
			if err == nil {
				continue
			}
		}
		if err != nil || len(src.Stack.Unfetched) == 0 {
			return src, err
		}
		snap, err = ld.fetch(ctx, src, batch)
		if err == nil {
			continue
		}
		if !ld.opts.MayLackModules || ctx.Err() != nil {
			return nil, err
		}
		ld.opts.Notice("A module cannot be fetched. The destroy continues, because it uses the copy from the last apply.")
		return src, nil
	}
}

// asCheckout makes a server's snapshot look like a long-lived checkout: a file that has not changed since the branch's
// last run keeps the modification time that it had then.
func asCheckout(k *store.Stack, snap *source.Snapshot) error {
	var before *source.Snapshot
	last, err := k.LastSourcedApply()
	if last != nil {
		before, err = source.JSON[*source.Snapshot](k, last.Snapshot)
	}
	snap.AsCheckout(before, run.Now())
	return err
}
