package history

import (
	"path"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/store"
)

// StackDirOf returns the stack's folder in a stored snapshot.
func StackDirOf(k *store.Stack, manifest source.Hash) (string, error) {
	snap, err := source.JSON[struct{ Dir string }](k, manifest)
	return snap.Dir, err
}

// KeptFiles returns the files that a unit's applies wrote, with the paths that they have in a snapshot whose stack is in dir.
func KeptFiles(k *store.Stack, rec store.UnitRecord, dir string) ([]written.File, error) {
	if len(rec.Files) == 0 {
		return nil, nil
	}
	from, err := StackDirOf(k, rec.Snapshot)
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
	files, err := KeptFiles(k, rec, ".")
	return written.Fetchable(files, "."), err
}

// recentRuns is how many runs are searched for the files of a destroyed unit.
const recentRuns = 50

// lastDestroy returns a substitute for the record of a destroyed unit. It has the files that the destroy wrote, such as a last backup.
func lastDestroy(k *store.Stack, name addr.Unit) (rec store.UnitRecord, err error) {
	runs, err := k.Runs(recentRuns)
	for _, r := range runs {
		d := r.Deployment(name.Deployment)
		if d == nil {
			continue
		}
		u := d.Unit(name.Component)
		if u != nil && u.Removal != "" && u.Status == run.Applied {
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
	earlier, err := KeptFiles(k, rec, snap.Dir)
	return written.Kept(earlier, plan.Files, after, plan.Released, snap.Delivered), snap.Dir, err
}

// KeepFiles updates a unit's record after a step that started from a plan's snapshot and files. after is what the step left.
func KeepFiles(k *store.Stack, u addr.Unit, plan *run.Plan, after []written.File) error {
	rec, err := k.Unit(u)
	if err != nil || rec.Snapshot == "" || len(after)+len(rec.Files) == 0 {
		return err
	}
	files, dir, err := keptAfter(k, rec, plan, after)
	if err != nil {
		return err
	}
	own, err := StackDirOf(k, rec.Snapshot)
	if err != nil {
		return err
	}
	rec.Files = written.Moved(files, dir, own)
	return k.PutUnit(rec)
}

// KeptByUnit returns the files that each of a stack's units has in use, by their names in the stack's folder.
func KeptByUnit(k *store.Stack) (map[addr.Unit][]written.File, error) {
	all := map[addr.Unit][]written.File{}
	units, err := k.Units()
	for _, u := range units {
		rec, err := k.Unit(u)
		if err != nil {
			return nil, err
		}
		files, err := KeptFiles(k, rec, ".")
		if err != nil {
			return nil, err
		}
		all[u] = written.InUse(files)
	}
	return all, err
}
