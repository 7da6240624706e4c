package checkout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// write is a file that a unit has written or deleted in the stack's folder.
type write struct {
	written.File
	by addr.Unit
}

// writesFor lists the writes that would be in the folder at the end of a run, had the engine run there.
func (co *Folder) writesFor(ctx context.Context, r *run.Run) ([]write, error) {
	all, err := history.KeptByUnit(co.store)
	if err != nil {
		return nil, err
	}
	for _, d := range r.Deployments {
		for _, u := range d.Units {
			if len(u.Written) > 0 {
				name := addr.Unit{Deployment: d.Name, Component: u.Addr}
				all[name] = append(all[name], written.Moved(u.Written, r.Dir, ".")...)
			}
		}
	}
	ledger, err := co.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	var writes []write
	for u, files := range all {
		for _, f := range written.ByPath(files) {
			// What the user has changed or taken over since no longer counts as the unit's.
			if !f.Folder && !f.Internal && !written.InDataDir(f.Path) && f.Over != f.Version() && !ledger.ChangedByUser(f) {
				writes = append(writes, write{f, u})
			}
		}
	}
	slices.SortFunc(writes, func(a, b write) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.by.String(), b.by.String()))
	})
	return writes, nil
}

// UnitReads returns the files that a unit of a run may read.
type UnitReads func(*run.Deployment, *run.Unit) *filedeps.Answer

// WarnOfUnseenWrites warns each unit of a run that may read a file which another unit wrote, but was planned without it.
// readSource returns the run's source. It is called only if some unit has written a file.
func (co *Folder) WarnOfUnseenWrites(ctx context.Context, r *run.Run, readSource func() (*source.Tree, UnitReads, error)) (*run.Run, error) {
	if r.Request.Kind.FromLastApply() || r.Request.Mode == stack.Destroy { // these are meant to run the last apply's source
		return r, nil
	}
	writes, err := co.writesFor(context.WithoutCancel(ctx), r)
	if err != nil || len(writes) == 0 {
		return r, err
	}
	tree, readsOf, err := readSource()
	if err != nil {
		return r, err
	}
	warnings := map[addr.Unit]diag.List{}
	for _, d := range r.Deployments {
		for _, u := range d.Units {
			if u.Removal != "" || u.Plan == nil && !u.Unchanged {
				continue
			}
			name := addr.Unit{Deployment: d.Name, Component: u.Addr}
			missed := unseenBy(name, u, tree, writes)
			if len(missed) == 0 {
				continue
			}
			reads := readsOf(d, u)
			for _, w := range missed {
				at := tree.Rooted(w.Path)
				// A program would read the old version of a replaced file without any error.
				_, replaced := tree.Snapshot.At(at)
				misleads := replaced && reads.Program != nil
				// A path in a command may be one that the command writes, so a mention counts only after the apply.
				if reads.Reads(at) || u.Status == run.Applied && (reads.Mentions(at) || misleads) {
					warnings[name] = append(warnings[name], co.unseenWarning(name, w))
				}
			}
		}
	}
	if len(warnings) == 0 {
		return r, nil
	}
	return co.store.UpdateRun(r.ID, func(_ *store.Stack, r *run.Run) error {
		for name, list := range warnings {
			u := r.Deployment(name.Deployment).Unit(name.Component)
			u.Diagnostics = append(u.Diagnostics, list[:min(len(list), written.MaxWarnings)]...).Unique()
		}
		return nil
	})
}

// unseenBy returns the writes that a unit's private copy did not have, except those at a path that it writes itself.
func unseenBy(name addr.Unit, u *run.Unit, tree *source.Tree, writes []write) []write {
	own := map[string]bool{}
	for _, w := range writes {
		own[w.Path] = own[w.Path] || w.by == name
	}
	if u.Plan != nil {
		for _, f := range u.Plan.Files {
			own[tree.Name(f.Path)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(writes), func(w write) bool {
		seen, _ := tree.Snapshot.At(tree.Rooted(w.Path))
		return own[w.Path] || seen.Version() == w.Version()
	})
}

func (co *Folder) unseenWarning(u addr.Unit, w write) diag.Diagnostic {
	did, remedy := "wrote", "Plan again once the file is in your folder, or pass its content as an output."
	switch {
	case w.Deleted && co.opts.Checkout:
		did, remedy = "deleted", "Plan again once it is gone from your folder."
	case w.Deleted:
		did, remedy = "deleted", "Delete it in the repository too."
	case !co.opts.Checkout:
		remedy = fmt.Sprintf("Pass its content as an output, or commit the file that this command fetches: terrace files get %s %s", diag.ShellWord(w.Path), addr.Flags(w.by))
	}
	return diag.Warnf(fmt.Sprintf("%s does not see that %s %s %s", u, w.by, did, w.Path),
		"It may read that path, but it was planned without that change. %s", remedy)
}
