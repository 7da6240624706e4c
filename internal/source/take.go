package source

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/fspath"
)

// The limits of a snapshot. A larger file is refused where the stack may read it, and left out elsewhere.
const (
	MaxFileSize = 256 << 20
	MaxFiles    = 1_000_000
)

// Options adjust what a snapshot holds.
type Options struct {
	// Exclude has absolute paths to leave out, such as a store, a cache or a report.
	Exclude []string
	// Confine leaves out all that lies outside the repository, or outside the folder if there is none.
	// Set it for files that do not belong to the person running Terrace.
	Confine bool
	// Values are given to variables from outside the files. What they lead to is taken, even if git ignores it.
	Values []filedeps.Given
	// Watch reads the watch setting. Without it, the stack is taken to have none.
	Watch WatchReader
	// Engine is the engine that the command names, if any. NamedEngine reads the one that the settings name.
	// With neither, the files of both engines count.
	Engine      string
	NamedEngine func(settings *Tree) string
	// Unfinished passes over a configuration file that is a link to nothing that may be read.
	Unfinished bool
}

// WatchReader returns the watch setting from a tree of a stack's settings files; nil if there is none.
type WatchReader func(settings *Tree) *filedeps.Watch

// Take snapshots the stack in dir: the git repository around it, if any, and all that its files may read.
func Take(ctx context.Context, dir string, blobs Blobs, o Options) (*Snapshot, error) {
	sel, repo, err := selectionAt(ctx, dir, o)
	if err != nil {
		return nil, err
	}
	snap := &Snapshot{ListsIgnored: true, syntax: sel.syntax}
	if repo != nil {
		snap.Commit, err = repo.selectFiles(ctx, sel)
		if err != nil {
			return nil, err
		}
	}
	listedByGit, top := maps.Clone(sel.files), sel.root
	reads := sel.selectReads()
	sel.addWitnesses()
	sel.selectGuesses(reads, top)
	picks, err := sel.storePicks(blobs)
	if err != nil {
		return nil, err
	}
	for p := range sel.trackedStates {
		listedByGit[p] = listed
	}
	picks = withoutReports(picks, func(p string) bool {
		return sel.allTracked || listedByGit[p] != 0 && !slices.Contains(repo.uncommitted, p)
	})
	snap.Commit.Dirty = snap.Commit.Dirty || slices.ContainsFunc(sel.editedStates, func(p string) bool { return sel.files[p] != 0 })
	snap.Files = filesOf(picks)
	snap.Ignored = sel.ignoredAmong(picks, listedByGit)
	if repo == nil { // nothing is ignored, but a .env file is no less private
		snap.Ignored = slices.DeleteFunc(snap.Ignored, func(f IgnoredFile) bool { return !isDotenv(f.Path) && !f.Guessed })
	}
	if repo != nil && len(repo.uncommitted) > 0 {
		snap.Unused = sel.unusedAmong(picks, repo.uncommitted)
	}
	snap.Dir, snap.Warnings = fspath.Relative(sel.root, sel.stackDir), sel.warnings
	snap.describeFolders(sel.root, sel.walkedFolders())
	return snap, nil
}

// Reads says what the stack in dir may read, without taking a snapshot.
func Reads(ctx context.Context, dir string, o Options) (*filedeps.Answer, error) {
	sel, _, err := selectionAt(ctx, dir, o)
	if err != nil {
		return nil, err
	}
	return sel.analyse(sel.selectSettings()), sel.err
}

// Reached identifies what the stack in dir may read inside the repository. Other files do not change it.
// It is "" if the stack is unbounded.
func Reached(ctx context.Context, dir string, o Options) (Hash, error) {
	o.Confine = true
	sel, _, err := selectionAt(ctx, dir, o)
	if err != nil {
		return "", err
	}
	answer := sel.selectChanges()
	if answer.Unbounded {
		return "", sel.err
	}
	files, err := sel.store(&Memory{})
	for _, witness := range sel.witnesses {
		files = append(files, File{Path: fspath.Relative(sel.root, filepath.Dir(witness))})
	}
	// A value that is stored later may lead to a file that the next commit deletes.
	var sought []File
	for _, place := range answer.Sought {
		sought = append(sought, File{Path: fspath.Relative(sel.root, sel.disk().abs(place.Dir))})
	}
	sortFiles(sought)
	return (&Snapshot{Files: append(files, slices.Compact(sought)...)}).ID(), err
}

// selectionAt starts an empty selection, and returns the repository around it, if any.
func selectionAt(ctx context.Context, dir string, o Options) (*selection, *repository, error) {
	stackDir, err := realDir(dir)
	if err != nil {
		return nil, nil, err
	}
	repo, err := findRepository(ctx, stackDir)
	if err != nil {
		return nil, nil, err
	}
	top := stackDir
	if repo != nil {
		top = repo.top
	}
	sel := newSelection(ctx, stackDir, top, o)
	sel.allTracked = o.Confine && repo != nil
	return sel, repo, nil
}

// realDir returns the absolute path of a folder, free of links.
func realDir(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		abs, err = filepath.EvalSymlinks(abs)
	}
	if err != nil {
		return "", diag.Errorf("Cannot read the folder", "%v.", err)
	}
	if !fspath.IsDir(abs) {
		return "", diag.Errorf("Not a folder", "%s is a file. Name the folder that holds it.", dir)
	}
	return abs, nil
}
