package defaultstore

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// repository is a working tree, with the stores that its git folder holds.
type repository struct{ *git.WorkTree }

// holdsStack reports whether a folder, named from the top of the working tree, contains a stack now.
func (r repository) holdsStack(folder string) bool { return source.HoldsStack(r.Abs(folder)) }

// repoStore is one of those stores.
type repoStore struct {
	dir string
	// folders are where its stack has been, the latest last. Other branches and worktrees may still use the earlier ones.
	folders []string
}

const foldersFile = "folders"

func (r repository) storesDir() string { return filepath.Join(r.Shared, "terrace") }

func (r repository) link(folder string) string { return filepath.Join(r.Abs(folder), Name) }

func (r repository) stores() (all []*repoStore) {
	entries, _ := os.ReadDir(r.storesDir())
	for _, e := range entries {
		if e.IsDir() {
			all = append(all, load(filepath.Join(r.storesDir(), e.Name())))
		}
	}
	return all
}

func load(dir string) *repoStore {
	text, _ := os.ReadFile(filepath.Join(dir, foldersFile))
	return &repoStore{dir, strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' })}
}

// linkedFrom returns the store that a folder links to, or nil. It uses only the link's last element, because the folder may
// have moved.
func (r repository) linkedFrom(folder string) *repoStore {
	target := store.LinkTarget(r.link(folder))
	dir := filepath.Join(r.storesDir(), filepath.Base(target))
	if info, err := os.Stat(dir); target == "" || err != nil || !info.IsDir() {
		return nil
	}
	return load(dir)
}

// newDir names a store after its stack's folder, for people who look into the git folder.
func (r repository) newDir() string {
	return filepath.Join(r.storesDir(), strings.TrimLeft(filepath.Base(r.Abs(r.Dir)), ".")+"-"+strings.ToLower(rand.Text()[:8]))
}

// create makes the folder of a new store, unless the stack links to a store elsewhere.
func (r repository) create() (*repoStore, error) {
	if store.LinkTarget(r.link(r.Dir)) != "" {
		return nil, nil
	}
	k := &repoStore{dir: r.newDir()}
	return k, os.Mkdir(k.dir, 0o700)
}

// moveToGitDir moves a store into the git folder, if it is not there yet.
func (r repository) moveToGitDir(dir string) (*repoStore, error) {
	if target := store.LinkTarget(dir); target != "" {
		dir = target
	}
	k := load(dir)
	if filepath.Dir(dir) == r.storesDir() {
		return k, nil
	}
	// Written first, so that the store is found by its path if this process dies before the link is made.
	if err := k.save(r.Dir); err != nil {
		return nil, err
	}
	k.dir = r.newDir()
	return k, store.MoveFolder(dir, k.dir)
}

// assign makes a store the default one of the stack's folder.
func (r repository) assign(k *repoStore) error {
	earlier := slices.DeleteFunc(slices.Clone(k.folders), func(folder string) bool { return folder == r.Dir })
	if err := k.save(append(earlier, r.Dir)...); err != nil {
		return err
	}
	return store.Link(r.link(r.Dir), k.dir)
}

func (k *repoStore) folder() string {
	if len(k.folders) == 0 {
		return ""
	}
	return k.folders[len(k.folders)-1]
}

func (k *repoStore) forget(folder string) error {
	if !slices.Contains(k.folders, folder) {
		return nil
	}
	return k.save(slices.DeleteFunc(slices.Clone(k.folders), func(f string) bool { return f == folder })...)
}

// save replaces the list of folders atomically.
func (k *repoStore) save(folders ...string) error {
	k.folders = folders
	name := filepath.Join(k.dir, foldersFile)
	f, err := os.Create(name + ".new")
	if err != nil {
		return err
	}
	_, err = f.WriteString(strings.Join(folders, "\n") + "\n")
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), name)
}

func dirsOf(stores []*repoStore) (dirs []string) {
	for _, k := range stores {
		dirs = append(dirs, k.dir)
	}
	return dirs
}
