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
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
)

// Book reads and writes the ledger of one stack. Ledgers are files in the checkout's git folder, one for each stack.
type Book struct {
	Tree Tree
	// Spare is the folder for the ledger if there is no git folder, or if that is read-only.
	Spare string
	// Exists reports whether a unit still exists. The files of a removed unit become the user's. If Exists is nil, all
	// units exist.
	Exists func(addr.Unit) (bool, error)
}

// BookOf returns the Book of the stack in dir, which must be absolute and free of links. storeDir is the folder of its
// store.
func BookOf(dir, storeDir string) Book {
	return Book{Tree: Tree{Dir: dir}, Spare: filepath.Join(storeDir, "delivered")}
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
	return filepath.Join(s.dir, string(source.HashOf([]byte(written.Name(s.base, stack))))[:32]+".json")
}

// ledgerDirs lists the folders that may have the ledger, in order of preference.
func (b Book) ledgerDirs() []ledgerDir {
	spare := ledgerDir{b.Spare, b.Spare}
	for top := b.Tree.Dir; ; top = filepath.Dir(top) {
		dir := filepath.Join(top, ".git")
		if text, err := os.ReadFile(dir); err == nil { // a linked working tree, or a submodule
			dir = strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(top, dir)
			}
		}
		if _, err := os.Stat(filepath.Join(dir, "HEAD")); err == nil {
			return []ledgerDir{{filepath.Join(dir, "terrace-delivered"), top}, spare}
		}
		if filepath.Dir(top) == top {
			return []ledgerDir{spare}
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
func (b Book) Read(ctx context.Context) (*Ledger, error) {
	l := &Ledger{tree: b.Tree, entries: map[string]*entry{}}
	for _, s := range b.ledgerDirs() {
		found, err := load(s.fileOf(b.Tree.Dir))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(l.entries, found.Entries)
		break
	}
	if err := b.dropRemovedUnits(l); err != nil {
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

func (b Book) dropRemovedUnits(l *Ledger) error {
	if b.Exists == nil {
		return nil
	}
	exists := map[addr.Unit]bool{}
	for name, e := range l.entries {
		for _, u := range e.Owners {
			if _, asked := exists[u]; asked {
				continue
			}
			var err error
			exists[u], err = b.Exists(u)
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
func (b Book) Edit(ctx context.Context, edit func(*Ledger) error) error {
	ledgerDirs := b.ledgerDirs()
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
	l, err := b.Read(ctx)
	if err != nil {
		return err
	}
	failure := edit(l)
	text, err := json.Marshal(stored{written.Name(s.base, b.Tree.Dir), l.entries})
	if err == nil {
		err = Save(s.fileOf(b.Tree.Dir), written.File{File: source.File{Perm: 0o600}}, text, true)
	}
	return errors.Join(failure, err)
}

// WithoutNeighbours returns a snapshot's files with the deliveries of the checkout's other stacks undone. Deliveries
// that this stack reads are kept, because they are its input whoever wrote them.
func (b Book) WithoutNeighbours(ctx context.Context, snap *source.Snapshot, reads func(path string) bool) ([]source.File, error) {
	s, l := b.ledgerDirs()[0], &Ledger{tree: b.Tree, entries: map[string]*entry{}}
	ledgers, _ := fs.Glob(os.DirFS(s.dir), "*.json") // the pattern is well formed
	for _, file := range ledgers {
		other, err := load(filepath.Join(s.dir, file))
		if err != nil {
			return nil, err
		}
		dir := filepath.Join(s.base, filepath.FromSlash(other.Stack))
		if dir == b.Tree.Dir {
			continue
		}
		for name, e := range other.Entries {
			l.entries[written.Name(b.Tree.Dir, Tree{Dir: dir}.abs(name))] = e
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
