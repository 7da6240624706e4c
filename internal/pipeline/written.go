package pipeline

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/store"
)

// stackDirOf returns the stack's folder in a stored snapshot.
func stackDirOf(k *store.Stack, manifest source.Hash) (string, error) {
	snap, err := source.JSON[struct{ Dir string }](k, manifest)
	return snap.Dir, err
}

// keptIn returns the files that a unit's applies wrote, for a snapshot that has the stack in dir.
func keptIn(k *store.Stack, rec store.UnitRecord, dir string) ([]written.File, error) {
	if len(rec.Files) == 0 {
		return nil, nil
	}
	from, err := stackDirOf(k, rec.Snapshot)
	return written.Moved(rec.Files, from, dir), err
}

// WrittenFiles returns the files and links that a unit's applies have written, by their names in the stack's folder.
func WrittenFiles(k *store.Stack, u addr.Unit) ([]written.File, error) {
	rec, err := k.Unit(u)
	if err != nil {
		return nil, err
	}
	if rec.Snapshot == "" {
		rec, err = lastDestroy(k, u)
		if err != nil {
			return nil, err
		}
	}
	files, err := keptIn(k, rec, ".")
	return written.Fetchable(files, "."), err
}

// recentRuns is how far back the files of a destroyed unit are looked for.
const recentRuns = 50

// lastDestroy stands in for the record of a unit that is gone, with the files that its destroy wrote, such as a last backup.
func lastDestroy(k *store.Stack, name addr.Unit) (rec store.UnitRecord, err error) {
	runs, err := k.Runs(recentRuns)
	for _, r := range runs {
		d := r.Deployment(name.Deployment)
		if d == nil {
			continue
		}
		if u := d.Unit(name.Component); u != nil && u.Removal != "" && u.Status == run.Applied {
			rec.Snapshot, rec.Files = u.Plan.Snapshot, u.Written
			break
		}
	}
	return rec, err
}

// WrittenFile returns one of WrittenFiles, and its content, which for a link is nil. The file is zero if there is none.
func WrittenFile(k *store.Stack, u addr.Unit, name string) (written.File, []byte, error) {
	files, err := WrittenFiles(k, u)
	f := written.ByPath(files)[path.Clean(name)]
	if err != nil || f.Hash == "" {
		return f, nil, err
	}
	content, err := k.Blob(f.Hash)
	return f, content, err
}

// keptAfter returns the files for a unit's record after a step on a stored snapshot; see written.Kept.
func keptAfter(k *store.Stack, rec store.UnitRecord, plan *run.Plan, after []written.File) (files []written.File, dir string, err error) {
	if len(after)+len(rec.Files) == 0 {
		return nil, "", nil
	}
	snap, err := source.JSON[struct {
		Dir       string
		Delivered []source.Delivered
	}](k, plan.Snapshot)
	if err != nil {
		return nil, "", err
	}
	earlier, err := keptIn(k, rec, snap.Dir)
	return written.Kept(earlier, plan.Files, after, plan.Released, snap.Delivered), snap.Dir, err
}

// keep records the written files that a step on a plan's snapshot and files has left.
func keep(k *store.Stack, u addr.Unit, plan *run.Plan, after []written.File) error {
	rec, err := k.Unit(u)
	if err != nil || rec.Snapshot == "" || len(after)+len(rec.Files) == 0 {
		return err
	}
	files, dir, err := keptAfter(k, rec, plan, after)
	if err != nil {
		return err
	}
	own, err := stackDirOf(k, rec.Snapshot)
	if err != nil {
		return err
	}
	rec.Files = written.Moved(files, dir, own)
	return k.PutUnit(rec)
}

// book returns where the deliveries to the stack's folder are noted: on this machine, and for this checkout alone.
func (p *Pipeline) book() delivery.Book {
	book := delivery.BookOf(p.Dir, p.Store.Dir())
	book.Tree.Closed = slices.DeleteFunc([]string{p.Store.Dir(), p.Cache}, func(dir string) bool {
		rest, err := filepath.Rel(dir, p.Dir)
		return err == nil && filepath.IsLocal(rest)
	})
	book.Exists = func(u addr.Unit) (bool, error) {
		rec, err := p.Store.Unit(u)
		return rec.Snapshot != "", err
	}
	return book
}

// ledger returns what had been delivered when this command first asked. A server's is empty.
func (p *Pipeline) ledger(ctx context.Context) (*delivery.Ledger, error) {
	if !p.Checkout {
		return &delivery.Ledger{}, nil
	}
	return p.ledgers.get(p.deliveries.Load(), func() (*delivery.Ledger, error) { return p.book().Read(ctx) })
}

// editLedger makes later calls of ledger see the edit.
func (p *Pipeline) editLedger(ctx context.Context, edit func(*delivery.Ledger) error) error {
	defer p.deliveries.Add(1)
	return p.book().Edit(ctx, edit)
}

// keptFor returns the written files that a step on a unit starts with. On the snapshot of its last apply, those are
// all that the apply left. On today's files, what the user has since done to the delivered ones counts too.
func (p *Pipeline) keptFor(ctx context.Context, t *target, rec store.UnitRecord, today bool) (delivery.Start, error) {
	tree := t.src.Tree
	kept, err := keptIn(p.Store, rec, tree.Snapshot.Dir)
	if err != nil || !today && t.basis.Snapshot == rec.Snapshot {
		return delivery.Start{Files: written.Onto(written.InUse(kept), tree.Snapshot)}, err
	}
	ledger := &delivery.Ledger{}
	if today {
		ledger, err = p.ledger(ctx)
		if err != nil {
			return delivery.Start{}, err
		}
	}
	reads := sync.OnceValue(func() *filedeps.Answer { return tree.UnitReads(t.src.Stack.Watch, t.Unit.ForFiledeps(tree)) })
	return ledger.Start(t.name, kept, tree, func(p string) bool {
		writes := slices.ContainsFunc(reads().Writes, func(place filedeps.Place) bool { return place.Has(p) })
		return writes && !reads().Reads(p) && !reads().Mentions(p)
	})
}

// promotable returns a snapshot without what this stack has delivered, and what others have and it does not read.
func (p *Pipeline) promotable(ctx context.Context, src *Source) (source.Snapshot, error) {
	snap := *src.Tree.Snapshot.Undelivered(nil)
	if !p.Checkout {
		return snap, nil
	}
	options, err := p.ReadOptions()
	if err != nil {
		return snap, err
	}
	reads := sync.OnceValue(func() *filedeps.Answer { return src.Tree.StackReads(src.Stack.Watch, options.Values) })
	snap.Files, err = p.book().WithoutNeighbours(ctx, &snap, func(name string) bool { return reads().Reads(name) })
	return snap, err
}

// Fetched notes that a file of WrittenFiles has been saved at a path. At its own place, it stays the unit's.
func (p *Pipeline) Fetched(ctx context.Context, u addr.Unit, f written.File, savedAt string) error {
	if filepath.Join(p.Dir, filepath.FromSlash(f.Path)) != savedAt {
		return nil
	}
	return p.editLedger(ctx, func(l *delivery.Ledger) error { return l.Fetched(ctx, u, f) })
}

// keptByUnit returns the files that each of a stack's units has in use, by their names in the stack's folder.
func keptByUnit(k *store.Stack) (map[addr.Unit][]written.File, error) {
	all := map[addr.Unit][]written.File{}
	units, err := k.Units()
	for _, u := range units {
		rec, err := k.Unit(u)
		if err != nil {
			return nil, err
		}
		files, err := keptIn(k, rec, ".")
		if err != nil {
			return nil, err
		}
		all[u] = written.InUse(files)
	}
	return all, err
}

// claimsIn reads, when first asked, what each of a stack's units has written.
// Those that are due count by their last step too, since a destroy leaves no record.
func claimsIn(k *store.Stack, due []run.UnitAt) delivery.Claims {
	all := sync.OnceValues(func() (map[string]map[addr.Unit]source.Hash, error) {
		kept, err := keptByUnit(k)
		if err != nil {
			return nil, err
		}
		for _, at := range due {
			dir, err := stackDirOf(k, at.Unit.Plan.Snapshot)
			if err != nil {
				return nil, err
			}
			kept[at.Name] = append(kept[at.Name], written.Moved(at.Unit.Written, dir, ".")...)
		}
		claims := map[string]map[addr.Unit]source.Hash{}
		for u, files := range kept {
			for _, f := range files {
				if claims[f.Path] == nil {
					claims[f.Path] = map[addr.Unit]source.Hash{}
				}
				if !f.Deleted {
					claims[f.Path][u] = f.Version()
				}
			}
		}
		return claims, nil
	})
	return func(name string) (map[addr.Unit]source.Hash, error) {
		claims, err := all()
		return claims[name], err
	}
}

// deliver puts what a run's applies have written into the user's tree, and returns the run with what became of it.
// It waits for the end of all steps, so that of two units that write one path, neither wins by being first.
func (p *Pipeline) deliver(ctx context.Context, r *run.Run) (*run.Run, error) {
	due := r.Undelivered()
	if !p.Checkout || len(due) == 0 {
		return r, nil
	}
	ctx = context.WithoutCancel(ctx) // an interrupted apply has written files too
	outcomes, claims := make([][]delivery.Outcome, len(due)), claimsIn(p.Store, due)
	failure := p.editLedger(ctx, func(l *delivery.Ledger) error {
		for i, at := range due {
			src, err := p.source(at.Unit.Plan.Snapshot)
			if err != nil {
				return err
			}
			step := delivery.Step{Unit: at.Name, Snapshot: src.Tree, Before: at.Unit.Plan.Files, Changes: at.Unit.Written}
			step.OnlyChanges = at.Unit.Removal != "" || r.Request.Kind.FromLastApply() // these run the files of an earlier day
			// A run file may be applied in any folder, even in another stack's.
			if !p.book().Tree.Holds(src.Tree, p.carried.Secrets != nil) {
				outcomes[i] = step.Refused("this folder is no checkout of the stack")
				continue
			}
			outcomes[i], err = l.Deliver(ctx, step, claims)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return p.Store.UpdateRun(r.ID, func(_ *store.Stack, r *run.Run) error {
		if failure != nil {
			r.Diagnostics = append(r.Diagnostics, diag.Errorf("Cannot put the written files into your folder",
				"%v\nThe apply is recorded, and so are its files. See them with: terrace files list", failure))
			return nil
		}
		for i, at := range due {
			u := r.Deployment(at.Name.Deployment).AllUnits()[at.Index]
			u.Delivered, u.Files = true, filesOf(outcomes[i])
			u.Diagnostics = append(u.Diagnostics, leftAlone(at.Name, outcomes[i])...)
		}
		return nil
	})
}

func filesOf(outcomes []delivery.Outcome) (files []run.File) {
	for _, o := range outcomes {
		files = append(files, run.File{Path: o.Name, Deleted: o.Deleted, Delivered: o.Left == "", Reason: o.Left})
	}
	return files
}

// namesOf is filesOf for changes that have not been delivered, in a snapshot that has the stack in dir.
func namesOf(changes []written.File, dir string) (files []run.File) {
	for _, f := range written.Moved(changes, dir, ".") {
		if !f.Folder && !f.Internal {
			files = append(files, run.File{Path: f.Path, Deleted: f.Deleted})
		}
	}
	return files
}

// mostLeft is how many files get a warning each.
const mostLeft = 10

// leftAlone warns of each file in which the user's tree is not as the bare engine would leave it.
func leftAlone(u addr.Unit, outcomes []delivery.Outcome) (warnings diag.List) {
	left := slices.DeleteFunc(slices.Clone(outcomes), func(o delivery.Outcome) bool { return o.Left == "" })
	for _, o := range left[:min(len(left), mostLeft)] {
		if o.Deleted {
			warnings = append(warnings, diag.Warnf(o.Name+" was not deleted from your folder", "%s deleted it, but %s.", u, o.Left))
			continue
		}
		warnings = append(warnings, diag.Warnf(o.Name+" was not written to your folder",
			"%s wrote it, but %s. Get it with: terrace files get %s %s", u, o.Left, diag.ShellWord(o.Name), flags(u)))
	}
	if more := len(left) - mostLeft; more > 0 {
		warnings = append(warnings, diag.Warnf("More files were left as they are",
			"That holds for %d more of %s. List them with: terrace files list %s", more, u, flags(u)))
	}
	return warnings
}
