package stateops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/checkout"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/store"
)

// execFiles copies the files that one engine command writes to the user's folder.
type execFiles struct {
	op      *Ops
	session *runner.Session
	unit    *eval.Unit
	named   namedPaths
	blobs   source.Memory // in memory, since files such as a provider mirror do not belong in the store
	before  []written.File
}

func (op *Ops) watchFiles(s *runner.Session, target *eval.Unit, named namedPaths) (f *execFiles, err error) {
	f = &execFiles{op: op, session: s, unit: target, named: named}
	f.before, err = s.Folder.Written(&f.blobs)
	return f, err
}

// deliver copies the files that the command changed, and with locks also the lock file. It fails if a file that the
// command names cannot be written. For other files it warns, and only after an apply.
func (f *execFiles) deliver(ctx context.Context, applies, locks bool) error {
	after, err := f.session.Folder.Written(&f.blobs)
	if err != nil {
		return err
	}
	changes := written.Changes(f.before, after)
	if locks {
		changes, err = f.addLock(changes)
		if err != nil {
			return err
		}
	}
	if len(changes) == 0 {
		return nil
	}
	step := delivery.Step{
		Unit: f.unit.Name, Snapshot: source.NewTree(f.unit.Tree.Snapshot, &f.blobs),
		Before: f.before, Changes: changes, OnlyChanges: true, Asked: f.named.covers,
	}
	var outcomes []delivery.Outcome
	err = f.op.checkout.EditLedger(ctx, func(l *delivery.Ledger) (err error) {
		outcomes, err = l.Deliver(ctx, step, checkout.Claims(f.op.store, nil))
		return err
	})
	for _, o := range outcomes {
		switch {
		case o.Left != "" && f.named.covers(o.Name):
			err = errors.Join(err, diag.Errorf(o.Name+" was not written to your folder",
				"The command wrote it in a private copy, but %s. Move the existing file away, or give an absolute path, and run it again.", o.Left))
		case o.Left != "" && applies:
			warning := checkout.Undelivered(f.unit.Name, []delivery.Outcome{o})[0]
			f.op.opts.Notice(warning.Summary + ". " + warning.Detail)
		}
	}
	return err
}

// addLock adds the lock file as the command left it, with the user's entries for the other engine.
func (f *execFiles) addLock(changes []written.File) ([]written.File, error) {
	tree, name := f.unit.Tree, path.Join(f.unit.Module.Dir, runner.LockName)
	if f.unit.LockFile != "" && path.Clean(f.unit.LockFile) != name {
		f.op.opts.Notice(f.unit.LockFile + " was not changed, since other components share it. Change it with: terrace providers lock")
		return changes, nil
	}
	lock, err := f.session.Folder.LockFile()
	if err != nil || len(lock) == 0 {
		return changes, err
	}
	old, _ := tree.File(name)
	text, _ := tree.ReadText(name) // there may be none
	alone, _ := workdir.MergeLocks(nil, lock)
	if merged, _ := workdir.MergeLocks(text, lock); !bytes.Equal(merged, alone) {
		lock = merged
	}
	if bytes.Equal(lock, text) {
		return changes, nil
	}
	file := source.File{Path: cmp.Or(old.Path, tree.Rooted(name)), Perm: old.Mode()}
	file.Hash, err = f.blobs.PutBlob(lock)
	f.named = append(f.named, tree.Name(file.Path))
	return append(changes, written.File{File: file, Over: old.Hash}), err
}

// keep saves the written files in the unit's record for its later runs, except those that the command names, such as a
// saved plan.
func (f *execFiles) keep(k *store.Stack) error {
	files, err := f.session.Folder.Written(k)
	if err != nil {
		return err
	}
	dir := f.session.Folder.StackDir()
	files = slices.DeleteFunc(files, func(file written.File) bool { return slices.Contains(f.named, fspath.Relative(dir, file.Path)) })
	return history.KeepFiles(k, f.unit.Name, &run.Plan{Snapshot: f.unit.Basis.Snapshot, Files: f.before}, files)
}
