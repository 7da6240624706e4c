package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/fspath"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// LedgerFile reads and writes the ledger of one stack. Ledgers are files in the checkout's git folder, one for each stack.
type LedgerFile struct {
	Tree Tree
	// Fallback is the folder for the ledger if there is no git folder, or if that is read-only.
	Fallback string
	// Exists reports whether a unit still exists. The files of a removed unit become the user's. If Exists is nil, all
	// units exist.
	Exists func(addr.Unit) (bool, error)
}

// LedgerFileOf returns the LedgerFile of the stack in dir, which must be absolute and free of links. storeDir is the folder of its
// store.
func LedgerFileOf(dir, storeDir string) LedgerFile {
	return LedgerFile{Tree: Tree{Dir: dir}, Fallback: filepath.Join(storeDir, "delivered")}
}

// ledgerDir is a folder of ledgers.
type ledgerDir struct {
	dir  string
	base string // what the stacks' folders are relative to, so that a checkout can be moved
}

// stored is a ledger's file. Its JSON is a stored format: only add to it.
type stored struct {
	Stack   string            `json:"stack"` // from the shelf's base
	Entries map[string]*entry `json:"entries"`
}

func (s ledgerDir) fileOf(stack string) string {
	return filepath.Join(s.dir, string(source.HashOf([]byte(fspath.Relative(s.base, stack))))[:32]+".json")
}

// ledgerDirs lists the folders that may have the ledger, in order of preference.
func (lf LedgerFile) ledgerDirs() []ledgerDir {
	fallback := ledgerDir{lf.Fallback, lf.Fallback}
	for top := lf.Tree.Dir; ; top = filepath.Dir(top) {
		dir := filepath.Join(top, ".git")
		if text, err := os.ReadFile(dir); err == nil { // a linked working tree, or a submodule
			dir = strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(top, dir)
			}
		}
		if _, err := os.Stat(filepath.Join(dir, "HEAD")); err == nil {
			return []ledgerDir{{filepath.Join(dir, "terrace-delivered"), top}, fallback}
		}
		if filepath.Dir(top) == top {
			return []ledgerDir{fallback}
		}
	}
}

// load reads a ledger's file. It treats a damaged one as empty, which only makes the delivered files count as the
// user's.
func load(file string) (stored, error) {
	var s stored
	text, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(text, &s) != nil {
		return stored{}, err
	}
	maps.DeleteFunc(s.Entries, func(_ string, e *entry) bool { return e == nil })
	return s, nil
}

// Read returns the ledger. It runs git only if there are entries.
func (lf LedgerFile) Read(ctx context.Context) (*Ledger, error) {
	l := &Ledger{tree: lf.Tree, entries: map[string]*entry{}}
	for _, s := range lf.ledgerDirs() {
		found, err := load(s.fileOf(lf.Tree.Dir))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(l.entries, found.Entries)
		break
	}
	if err := lf.dropRemovedUnits(l); err != nil {
		return nil, err
	}
	return l, l.shareStaged(ctx)
}

// shareStaged marks the files that the user has added to git since their delivery as the user's own.
func (l *Ledger) shareStaged(ctx context.Context) error {
	staged, err := git.Staged(ctx, l.tree.Dir, slices.Collect(maps.Keys(l.entries)))
	for name, e := range l.entries {
		e.Shared = e.Shared || e.Staged != staged[name]
	}
	return err
}

func (lf LedgerFile) dropRemovedUnits(l *Ledger) error {
	if lf.Exists == nil {
		return nil
	}
	exists := map[addr.Unit]bool{}
	for name, e := range l.entries {
		for _, u := range e.Owners {
			if _, asked := exists[u]; asked {
				continue
			}
			var err error
			exists[u], err = lf.Exists(u)
			if err != nil {
				return err
			}
		}
		e.Owners = slices.DeleteFunc(e.Owners, func(u addr.Unit) bool { return !exists[u] })
		if len(e.Owners) == 0 {
			delete(l.entries, name)
		}
	}
	return nil
}

// Edit locks the ledger, calls edit with it, and saves it, even if edit fails.
func (lf LedgerFile) Edit(ctx context.Context, edit func(*Ledger) error) error {
	ledgerDirs := lf.ledgerDirs()
	for len(ledgerDirs) > 1 && os.MkdirAll(ledgerDirs[0].dir, 0o700) != nil {
		ledgerDirs = ledgerDirs[1:]
	}
	s := ledgerDirs[0]
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	l, err := lf.Read(ctx)
	if err != nil {
		return err
	}
	failure := edit(l)
	text, err := json.Marshal(stored{fspath.Relative(s.base, lf.Tree.Dir), l.entries})
	if err == nil {
		err = Save(s.fileOf(lf.Tree.Dir), written.File{File: source.File{Perm: 0o600}}, text, true)
	}
	return errors.Join(failure, err)
}

// WithoutNeighbours returns a snapshot's files with the deliveries of the checkout's other stacks undone. Deliveries
// that this stack reads are kept, because they are its input whoever wrote them.
func (lf LedgerFile) WithoutNeighbours(ctx context.Context, snap *source.Snapshot, reads func(path string) bool) ([]source.File, error) {
	s, l := lf.ledgerDirs()[0], &Ledger{tree: lf.Tree, entries: map[string]*entry{}}
	ledgers, _ := fs.Glob(os.DirFS(s.dir), "*.json") // the pattern is well formed
	for _, file := range ledgers {
		other, err := load(filepath.Join(s.dir, file))
		if err != nil {
			return nil, err
		}
		dir := filepath.Join(s.base, filepath.FromSlash(other.Stack))
		if dir == lf.Tree.Dir {
			continue
		}
		for name, e := range other.Entries {
			l.entries[fspath.Relative(lf.Tree.Dir, Tree{Dir: dir}.abs(name))] = e
		}
	}
	if len(l.entries) == 0 {
		return snap.Files, nil
	}
	if err := l.shareStaged(ctx); err != nil {
		return nil, err
	}
	marked := *snap
	l.Mark(&marked)
	return marked.Undelivered(func(d source.Delivered) bool { return !reads(d.Path) }).Files, nil
}
