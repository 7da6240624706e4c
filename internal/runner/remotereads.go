package runner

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
func readsOfDownloads(t *Target, dir *workdir.Dir) (r remoteReads) {
	tree := t.Tree
	unit := t.Unit.ForFiledeps(tree)
	query := filedeps.Query{
		FS: source.FolderFS(filepath.Join(dir.Tree(), filepath.FromSlash(tree.Snapshot.Root()))), Dir: tree.Resolve("."), Syntax: tree.Syntax,
		Engine: tree.Snapshot.Engine,
	}
	if t.Stack.Watch != nil {
		query.Watch = &filedeps.Watch{}
	}
	known := tree.UnitReads(t.Stack.Watch, unit)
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
func (s *Session) remoteReads() remoteReads {
	if s.analysed == nil {
		s.analysed = new(readsOfDownloads(s.Target, s.Folder))
	}
	return *s.analysed
}

// widen gives the folder the whole snapshot if it has only a part, and its remote modules may read more.
func (s *Session) widen() (widened bool, err error) {
	if !s.narrowed || len(s.downloaded) == 0 || s.remoteReads().why == "" {
		return false, nil
	}
	if err := os.WriteFile(filepath.Join(s.runner.Folder(s.Target.Name), wideMarker), nil, 0o600); err != nil {
		return false, err
	}
	s.narrowed, s.analysed = false, nil
	s.spec.Tree, s.spec.Unit = workdir.WithExactMarks(s.Target.Tree, s.Target.Unit)
	return true, s.rebuild()
}

// whyUnskippable says why --changed must always plan the unit on account of its remote modules; "" if it need not.
func (s *Session) whyUnskippable() string {
	if call := s.Folder.Unpinned(); call != "" {
		return call + " is not pinned to a version"
	}
	reads := s.remoteReads()
	if reads.all.State != nil {
		return reads.all.State.String()
	}
	return reads.why
}

// missingRemoteReads names a file that a remote module reads, and that the snapshot lacks because nothing else names it.
func (s *Session) missingRemoteReads() diag.List {
	if s.runner.opts.Confine || len(s.downloaded) == 0 {
		return nil
	}
	name := s.Target.Tree.Lacks(s.runner.opts.Dir, s.remoteReads().places)
	if name == "" {
		return nil
	}
	return diag.List{diag.Warnf("A remote module reads a file that is not in the run",
		"Git ignores %s, and the stack's own files do not name it. Add it to watch in %s.", name, source.SettingsName)}
}
