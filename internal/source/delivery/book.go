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

// Book is where a stack's ledger is kept: in the git folder of its checkout, beside those of the checkout's other stacks.
type Book struct {
	Tree Tree
	// Spare is a folder that serves outside git, or if git's cannot be written to.
	Spare string
	// Exists reports whether a unit still does. What a unit leaves behind is the user's. If it is nil, all do.
	Exists func(addr.Unit) (bool, error)
}

// BookOf returns the book of the stack in a folder, which is absolute and free of links, and whose store is in another.
func BookOf(dir, storeDir string) Book {
	return Book{Tree: Tree{Dir: dir}, Spare: filepath.Join(storeDir, "delivered")}
}

// shelf is a folder of ledgers.
type shelf struct {
	dir  string
	base string // what the stacks' folders are relative to, so that a checkout can be moved
}

// stored is a ledger's file. Its JSON is a stored format: only add to it.
type stored struct {
	Stack   string            `json:"stack"` // from the shelf's base
	Entries map[string]*entry `json:"entries"`
}

func (s shelf) fileOf(stack string) string {
	return filepath.Join(s.dir, string(source.HashOf([]byte(written.Name(s.base, stack))))[:32]+".json")
}

// shelves lists where the ledger may be, the better place first.
func (b Book) shelves() []shelf {
	spare := shelf{b.Spare, b.Spare}
	for top := b.Tree.Dir; ; top = filepath.Dir(top) {
		dir := filepath.Join(top, ".git")
		if text, err := os.ReadFile(dir); err == nil { // a linked working tree, or a submodule
			dir = strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(top, dir)
			}
		}
		if _, err := os.Stat(filepath.Join(dir, "HEAD")); err == nil {
			return []shelf{{filepath.Join(dir, "terrace-delivered"), top}, spare}
		}
		if filepath.Dir(top) == top {
			return []shelf{spare}
		}
	}
}

// load takes a damaged ledger for an empty one: its tree then only has some more files of the user's.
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
	for _, s := range b.shelves() {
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
	if err := b.dropGone(l); err != nil {
		return nil, err
	}
	return l, l.shareStaged(ctx)
}

// shareStaged makes the files that the user has added to git since their delivery the user's.
func (l *Ledger) shareStaged(ctx context.Context) error {
	staged, err := git.Staged(ctx, l.tree.Dir, slices.Collect(maps.Keys(l.entries)))
	for name, e := range l.entries {
		e.Shared = e.Shared || e.Staged != staged[name]
	}
	return err
}

func (b Book) dropGone(l *Ledger) error {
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

// Edit lends the ledger to one command at a time, and saves it.
func (b Book) Edit(ctx context.Context, edit func(*Ledger) error) error {
	shelves := b.shelves()
	for len(shelves) > 1 && os.MkdirAll(shelves[0].dir, 0o700) != nil {
		shelves = shelves[1:]
	}
	s := shelves[0]
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	turn := flock.New(filepath.Join(s.dir, "lock"))
	if _, err := turn.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = turn.Unlock() }()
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

// WithoutNeighbours returns a snapshot's files as they were before the checkout's other stacks delivered theirs.
// Those that this stack reads stay: they are its input, whoever wrote them.
func (b Book) WithoutNeighbours(ctx context.Context, snap *source.Snapshot, reads func(path string) bool) ([]source.File, error) {
	s, l := b.shelves()[0], &Ledger{tree: b.Tree, entries: map[string]*entry{}}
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
