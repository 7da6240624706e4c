package pipeline

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/store"
)

// stackDirOf returns the stack's folder in a stored snapshot.
func stackDirOf(k *store.Stack, manifest source.Hash) (string, error) {
	snap, err := store.JSON[struct{ Dir string }](k, manifest)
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
		if rec, err = lastDestroy(k, u); err != nil {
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

// lasting returns those of a step's written files that the next one starts with. A deletion is not among them:
// it reaches the user's tree, and any other checkout has the file, as with the bare engine.
func lasting(files []written.File) []written.File {
	return slices.DeleteFunc(slices.Clone(files), func(f written.File) bool { return f.Deleted })
}

// keep makes some files, of a snapshot that has the stack in dir, those that a unit's next plan finds.
func keep(k *store.Stack, u addr.Unit, files []written.File, dir string) error {
	rec, err := k.Unit(u)
	if err != nil || rec.Snapshot == "" || len(files)+len(rec.Files) == 0 {
		return err
	}
	own, err := stackDirOf(k, rec.Snapshot)
	if err != nil {
		return err
	}
	rec.Files = written.Moved(lasting(files), dir, own)
	return k.PutUnit(rec)
}

// book returns where the deliveries to the stack's folder are noted: on this machine, and for this checkout alone.
func (p *Pipeline) book() delivery.Book {
	return delivery.Book{
		Spare: filepath.Join(p.Store.Dir(), "delivered"),
		Tree: delivery.Tree{Dir: p.Dir, Closed: slices.DeleteFunc([]string{p.Store.Dir(), p.Cache}, func(dir string) bool {
			rest, err := filepath.Rel(dir, p.Dir)
			return err == nil && filepath.IsLocal(rest)
		})},
		Exists: func(u addr.Unit) (bool, error) {
			rec, err := p.Store.Unit(u)
			return rec.Snapshot != "", err
		},
	}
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

// keptFor returns the written files that a step on a unit starts with. Where it runs today's files,
// what the user has since done to the delivered ones counts too.
func (p *Pipeline) keptFor(ctx context.Context, t *target, rec store.UnitRecord, today bool) ([]written.File, error) {
	kept, err := keptIn(p.Store, rec, t.src.Tree.Snapshot.Dir)
	if err != nil || !today {
		return kept, err
	}
	ledger, err := p.ledger(ctx)
	if err != nil {
		return nil, err
	}
	return ledger.Current(t.name, kept, t.src.Tree)
}

// promotable returns a snapshot without what the checkout's other stacks have delivered.
func (p *Pipeline) promotable(ctx context.Context, snap source.Snapshot) (_ source.Snapshot, err error) {
	if p.Checkout {
		snap.Files, err = p.book().WithoutNeighbours(ctx, &snap)
	}
	return snap, err
}

// withheldHint explains an engine's error about a file that the user can see, but that is another unit's.
func (p *Pipeline) withheldHint(u addr.Unit, detail string) string {
	ledger, err := p.ledger(context.Background())
	if err != nil {
		return "" // it is only a hint
	}
	withheld := ledger.Withheld(u)
	for _, name := range slices.Sorted(maps.Keys(withheld)) {
		base := path.Base(name)
		spellings := []string{`"` + base + `"`, "/" + base + `"`, "/" + base + ":", "open " + base + ":"}
		if slices.ContainsFunc(spellings, func(spelled string) bool { return strings.Contains(detail, spelled) }) {
			return fmt.Sprintf("\n%s was written by %s, so %s does not see it. Pass its content as an output, or add the file to git.", name, withheld[name], u)
		}
	}
	return ""
}

// Fetched notes that a file of WrittenFiles has been saved at a path. At its own place, it stays the unit's.
func (p *Pipeline) Fetched(ctx context.Context, u addr.Unit, f written.File, savedAt string) error {
	if filepath.Join(p.Dir, filepath.FromSlash(f.Path)) != savedAt {
		return nil
	}
	return p.editLedger(ctx, func(l *delivery.Ledger) error { return l.Fetched(ctx, u, f) })
}

// claimsIn reads, when first asked, what each of a stack's units has written.
func claimsIn(k *store.Stack) delivery.Claims {
	all := sync.OnceValues(func() (map[string]map[addr.Unit]source.Hash, error) {
		claims := map[string]map[addr.Unit]source.Hash{}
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
			for _, f := range files {
				if claims[f.Path] == nil {
					claims[f.Path] = map[addr.Unit]source.Hash{}
				}
				claims[f.Path][u] = f.Version()
			}
		}
		return claims, err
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
	outcomes, claims := make([][]delivery.Outcome, len(due)), claimsIn(p.Store)
	failure := p.editLedger(ctx, func(l *delivery.Ledger) error {
		for i, at := range due {
			src, err := p.source(at.Unit.Plan.Snapshot)
			if err != nil {
				return err
			}
			step := delivery.Step{Unit: at.Name, Snapshot: src.Tree, Before: at.Unit.Plan.Files, Changes: at.Unit.Written}
			step.OnlyChanges = at.Unit.Removal != "" || r.Request.Drift // these run the files of an earlier day
			// A run file may be applied in any folder, even in another stack's.
			if !p.book().Tree.Holds(src.Tree, p.carried.Secrets != nil) {
				outcomes[i] = step.Refused("this folder is no checkout of the stack")
			} else if outcomes[i], err = l.Deliver(ctx, step, claims); err != nil {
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
