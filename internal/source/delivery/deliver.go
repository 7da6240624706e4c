package delivery

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// Step is what one use of a unit's folder has left.
type Step struct {
	Unit addr.Unit
	// Snapshot is what the folder was built from. Its blobs have the contents of the written files too.
	Snapshot *source.Tree
	// Before are the written files that the step found. Those that it did not change are delivered where nothing
	// is in their way, and passed over in silence elsewhere.
	Before  []written.File
	Changes []written.File
	// OnlyChanges delivers nothing of Before.
	OnlyChanges bool
	// Asked, if set, tells the files that the user asked for by name. They become the user's, not the unit's.
	Asked func(name string) bool
}

// Claims returns the version of a file that each unit's last apply left, for the units that wrote it.
type Claims func(name string) (map[addr.Unit]source.Hash, error)

// Outcome is what became of one file or link.
type Outcome struct {
	Name    string
	Deleted bool
	// Left says why the tree was left alone, as the end of a sentence; "" if it was not.
	Left string
}

// delivery is one step's.
type delivery struct {
	*Ledger
	Step
	claims Claims
	before map[string]written.File
	source map[string]source.File // the user's own files
	staged map[string]string
}

// Deliver makes the tree show what a step left, but changes no file that is other than the step found it.
// It returns, sorted, the files that it changed, and those of the step's changes that it did not.
func (l *Ledger) Deliver(ctx context.Context, step Step, claims Claims) ([]Outcome, error) {
	dir := step.Snapshot.Snapshot.Dir
	d := &delivery{Ledger: l, Step: step, claims: claims, before: written.ByPath(written.Moved(step.Before, dir, ".")), source: map[string]source.File{}}
	changes := written.ByPath(written.Moved(step.Changes, dir, "."))
	var files []written.File
	var names []string
	for name, f := range d.before {
		if _, changed := changes[name]; !changed {
			files, names = append(files, f), append(names, name)
		}
	}
	for name, f := range changes {
		files, names = append(files, f), append(names, name)
	}
	for _, f := range step.Snapshot.Snapshot.Undelivered(nil).Files {
		d.source[written.Name(dir, f.Path)] = f
	}
	var err error
	d.staged, err = git.Staged(ctx, l.tree.Dir, names)
	if err != nil {
		return nil, err
	}
	d.release(names)

	var outcomes []Outcome
	for _, f := range inOrder(files) {
		_, changed := changes[f.Path]
		if !changed && step.OnlyChanges {
			continue
		}
		done, err := d.deliver(f, changed)
		switch {
		case f.Folder:
		case err != nil && changed:
			outcomes = append(outcomes, Outcome{f.Path, f.Deleted, reasonOf(err)})
		case err == nil && done:
			outcomes = append(outcomes, Outcome{Name: f.Path, Deleted: f.Deleted})
		}
	}
	slices.SortFunc(outcomes, func(a, b Outcome) int { return strings.Compare(a.Name, b.Name) })
	return outcomes, nil
}

// inOrder puts deletions first and from the inside out, since a file may take a folder's place.
func inOrder(files []written.File) []written.File {
	written.Sort(files)
	var gone, there []written.File
	for _, f := range files {
		switch {
		case f.Internal && f.Over == "":
		case f.Deleted:
			gone = append(gone, f)
		default:
			there = append(there, f)
		}
	}
	slices.Reverse(gone)
	return append(gone, there...)
}

func reasonOf(err error) string {
	var failed *fs.PathError
	if errors.As(err, &failed) {
		return "the system said: " + failed.Err.Error()
	}
	return err.Error()
}

// release ends the unit's hold on the files that it no longer has, unless they exist only for it.
func (d *delivery) release(held []string) {
	slices.Sort(held)
	for _, name := range d.ownedBy(d.Unit) {
		if _, has := slices.BinarySearch(held, name); has {
			continue
		}
		if now, _, err := d.tree.look(name); err != nil || now.Deleted || !d.entries[name].private() {
			d.disown(name)
		}
	}
}

func (d *delivery) disown(name string) {
	if e := d.entries[name]; e != nil {
		e.disown(d.Unit)
		if len(e.Owners) == 0 {
			delete(d.entries, name)
		}
	}
}

// deliver reports whether the tree now shows a change that is worth telling of. An error says why it was left alone.
func (d *delivery) deliver(f written.File, changed bool) (bool, error) {
	if f.Internal {
		return false, errors.New("the engine changed a copy of it that has Terrace's own edits")
	}
	now, _, err := d.tree.look(f.Path)
	if err != nil {
		return false, err
	}
	if now.Version() == f.Version() && (!changed || now.Perm == f.Perm || f.Folder || f.Deleted) {
		d.agree(f, now)
		return changed && !f.Deleted, nil
	}
	if _, had := d.before[f.Path]; had && f.Deleted && d.isOthers(f.Path) {
		return false, nil
	}
	if err := d.checkRivals(f, now); err != nil {
		return false, err
	}
	if err := d.checkUntouched(f, now); err != nil {
		return false, err
	}
	if err := d.write(f, now); err != nil {
		return false, err
	}
	d.note(f, now)
	return true, nil
}

// isOthers gives up a file that the unit has deleted, and reports whether another unit still has it.
func (d *delivery) isOthers(name string) bool {
	e := d.entries[name]
	if e == nil || !slices.ContainsFunc(e.Owners, func(u addr.Unit) bool { return u != d.Unit }) {
		return false
	}
	e.disown(d.Unit)
	return true
}

// checkRivals refuses a name at which other units want something else. A unit that has it alone keeps it.
func (d *delivery) checkRivals(f, now written.File) error {
	e := d.entries[f.Path]
	owns := e != nil && slices.Contains(e.Owners, d.Unit)
	if f.Folder || owns && len(e.Owners) == 1 || e == nil && d.asked(f.Path) {
		return nil
	}
	claims, err := d.claims(f.Path)
	if err != nil {
		return err
	}
	var rivals []string
	for u, version := range claims {
		matters := !owns || slices.Contains(e.Owners, u)
		if u != d.Unit && matters && version != f.Version() && (!f.Deleted || version == now.Version()) {
			rivals = append(rivals, u.String())
		}
	}
	if len(rivals) == 0 {
		return nil
	}
	slices.Sort(rivals)
	return fmt.Errorf("it is also written by %s", strings.Join(rivals, ", "))
}

// checkUntouched refuses a file that is neither as the step found it, nor as the last delivery left it.
func (d *delivery) checkUntouched(f, now written.File) error {
	e := d.entries[f.Path]
	found, had := d.before[f.Path]
	original := d.source[f.Path].Version()
	delivered := e != nil && slices.Contains(e.Owners, d.Unit)
	switch version := now.Version(); {
	case had && version == found.Version(), e != nil && version == e.Left:
		return nil
	case version == original && (!had || !delivered), !had && version == d.seen(f.Path):
		return nil
	case f.Folder && f.Deleted && now.Folder, now.Folder && f.Over == written.FolderVersion: // only an empty one can be removed
		return nil
	case now.Deleted:
		return errors.New("it was deleted after the plan was made")
	case original == "" && !delivered:
		return errors.New("a file is there that the plan did not see")
	}
	return errors.New("it was edited after the plan was made")
}

// seen returns the version that the step's snapshot has at a name.
func (d *delivery) seen(name string) source.Hash {
	f, _ := d.Snapshot.Snapshot.At(d.Snapshot.Rooted(name))
	return f.Version()
}

func (d *delivery) write(f, now written.File) error {
	replace := !now.Deleted
	if f.Deleted || replace && f.Folder != now.Folder {
		if err := d.tree.remove(f.Path); err != nil || f.Deleted {
			return err
		}
		replace = false
	}
	var content []byte
	if f.Hash != "" {
		var err error
		content, err = d.Snapshot.Blobs.Blob(f.Hash)
		if err != nil {
			return err
		}
	}
	made, err := d.tree.put(f.Path, f, content, replace)
	for _, name := range made {
		d.own(name, &entry{Left: written.FolderVersion})
	}
	return err
}

// agree notes a file that was already as the step left it.
func (d *delivery) agree(f, now written.File) {
	e := d.entries[f.Path]
	switch {
	case f.Deleted && (e == nil || e.Base == nil):
		d.disown(f.Path)
	case e != nil && (e.private() || e.Left == now.Version()):
		e.Left = now.Version()
		d.own(f.Path, e)
	case !f.Folder:
		d.note(f, now)
	}
}

// note records a delivery, which found the tree as was.
func (d *delivery) note(f, was written.File) {
	name := f.Path
	next := &entry{Left: f.Version(), Staged: d.staged[name]}
	e := d.entries[name]
	original, inSource := d.source[name]
	switch {
	case e != nil && e.undone(was):
		next.Base, next.Shared = e.Base, e.Shared
	case e != nil && e.private():
	case inSource && original.Version() == was.Version():
		next.Base = &original
	default:
		next.Shared = inSource || next.Staged != ""
	}
	if e != nil {
		next.Owners = e.Owners
	}
	next.Shared = next.Shared || isCode(name)
	// Only git can tell that a deleted file was part of the source.
	if f.Deleted && (next.Base == nil || next.Staged == "") {
		delete(d.entries, name)
		return
	}
	d.own(name, next)
}

func (d *delivery) own(name string, e *entry) {
	if d.asked(name) {
		delete(d.entries, name)
		return
	}
	if !slices.Contains(e.Owners, d.Unit) {
		e.Owners = append(e.Owners, d.Unit)
	}
	d.entries[name] = e
}

func (d *delivery) asked(name string) bool { return d.Asked != nil && d.Asked(name) }

// isCode reports whether a file says what the stack is. Terrace must read and check such a file like any other.
func isCode(name string) bool {
	own := path.Dir(name) == "." && (source.IsConfig(name) || strings.Contains(name, ".tfvars") || path.Ext(name) == ".hcl")
	return own || path.Dir(name) == "env_vars"
}

// Fetched notes that the user has had a unit's file put at its own name, in place of whatever was there.
func (l *Ledger) Fetched(ctx context.Context, u addr.Unit, f written.File) error {
	staged, err := git.Staged(ctx, l.tree.Dir, []string{f.Path})
	next := &entry{Owners: []addr.Unit{u}, Left: f.Version(), Staged: staged[f.Path]}
	if e := l.entries[f.Path]; e != nil && !e.Shared {
		next.Base = e.Base
	}
	replaced := f.Over != "" && !written.InDataDir(f.Path)
	next.Shared = next.Base == nil && (replaced || next.Staged != "") || isCode(f.Path)
	l.entries[f.Path] = next
	return err
}

// Refused returns the outcomes of a step whose changes are all left undelivered, for one reason.
func (s Step) Refused(reason string) (outcomes []Outcome) {
	for _, f := range written.Moved(s.Changes, s.Snapshot.Snapshot.Dir, ".") {
		if !f.Folder && !f.Internal && !f.Deleted {
			outcomes = append(outcomes, Outcome{Name: f.Path, Left: reason})
		}
	}
	return outcomes
}
