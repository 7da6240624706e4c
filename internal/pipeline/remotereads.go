package pipeline

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/source"
)

// remoteReads is what a unit's downloaded modules read, beyond what its own code shows.
type remoteReads struct {
	// why says what keeps the unit's files from being known before init; "" if nothing does.
	why string
	// opaque means that they may run a program, or read anything, whatever watch says.
	opaque bool
	// places are those that the modules lead to, from the snapshot's root.
	places []filedeps.Place
	// all is the answer for the unit with its downloads.
	all *filedeps.Answer
}

// readsOfDownloads analyses a unit in its folder, where the remote modules are installed.
func readsOfDownloads(t *target, dir *workdir.Dir) (r remoteReads) {
	tree := t.src.Tree
	unit := t.Unit.ForFiledeps(tree)
	query := filedeps.Query{
		FS: source.FolderFS(filepath.Join(dir.Tree(), filepath.FromSlash(tree.Snapshot.Root()))), Dir: tree.Resolve("."), Syntax: tree.Syntax,
		Engine: tree.Snapshot.Engine,
	}
	if t.src.Stack.Watch != nil {
		query.Watch = &filedeps.Watch{}
	}
	known := tree.UnitReads(t.src.Stack.Watch, unit)
	unit.Downloads = map[string]string{}
	for key, folder := range dir.ModuleFolders() {
		unit.Downloads[key] = path.Join(tree.Resolve(t.Module.Dir), folder)
	}
	all := filedeps.OfUnit(query, unit)
	r.all, r.opaque = all, all.Opaque() || all.Remote
	isBelow := func(p filedeps.Place) func(string) bool {
		return func(name string) bool { return filedeps.Place{Dir: name}.Has(p.Dir) }
	}
	for _, p := range all.Sought {
		if slices.Contains(known.Sought, p) {
			continue
		}
		r.places = append(r.places, p)
		if !slices.ContainsFunc(known.Names(), isBelow(p)) {
			r.why = "a remote module reads " + tree.Name(p.Dir)
		}
	}
	switch {
	case all.Unbounded:
		r.why = "in a remote module, " + all.Reason.String()
	case all.Outside != nil && known.Outside == nil:
		r.why = "in a remote module, " + all.Outside.String()
	case all.Remote:
		r.why = "a remote module could not be read"
	}
	return r
}

// remoteReads analyses the session's installed modules, once.
func (s *session) remoteReads() remoteReads {
	if s.analysed == nil {
		s.analysed = new(readsOfDownloads(s.t, s.dir))
	}
	return *s.analysed
}

// widen gives the folder the whole snapshot if it has only a part, and its remote modules may read more.
func (s *session) widen() (widened bool, err error) {
	if !s.narrowed || len(s.downloaded) == 0 || s.remoteReads().why == "" {
		return false, nil
	}
	if err := os.WriteFile(filepath.Join(s.p.folder(s.t.name), wideMarker), nil, 0o600); err != nil {
		return false, err
	}
	s.narrowed, s.analysed = false, nil
	s.spec.Tree, s.spec.Unit = workdir.WithExactMarks(s.t.src.Tree, s.t.Unit)
	return true, s.rebuild()
}

// whyUnskippable says why --changed must always plan the unit on account of its remote modules; "" if it need not.
func (s *session) whyUnskippable() string {
	if call := s.dir.Unpinned(); call != "" {
		return call + " is not pinned to a version"
	}
	reads := s.remoteReads()
	if reads.all.State != nil {
		return reads.all.State.String()
	}
	return reads.why
}

// warnOfUnseenFiles names a file that a remote module reads, and that the snapshot lacks since nothing else names it.
func (s *planning) warnOfUnseenFiles(session *session) diag.List {
	if s.Confine || len(session.downloaded) == 0 || s.t.basis.Snapshot != s.r.Snapshot {
		return nil
	}
	name := s.t.src.Tree.Lacks(s.Dir, session.remoteReads().places)
	if name == "" {
		return nil
	}
	return diag.List{diag.Warnf("A remote module reads a file that is not in the run",
		"Git ignores %s, and the stack's own files do not name it. Add it to watch in %s.", name, source.SettingsName)}
}
