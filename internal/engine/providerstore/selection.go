package providerstore

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Request is what a unit needs.
type Request struct {
	Config Config
	Dir    string              // the module's folder
	Needs  map[string][]string // version constraints, by address
	Lock   Lock
	// Exact asks for the lock file's providers, no more and no fewer, as a saved plan does.
	Exact bool
	// Module identifies the module, and is the same for all its units. A version that Lock does not pin stays as it was
	// first chosen for the module.
	Module string
}

// Selection is the providers that the store has for a request.
type Selection struct {
	Request
	Found []Package
	// Missing lists the providers that the engine must install, or report an error for.
	Missing []string
	store   *Store
}

// Select finds each provider whose version and files the engine's own init would accept.
func (s *Store) Select(ctx context.Context, r Request) *Selection {
	sel := &Selection{Request: r, store: s}
	addresses := maps.Keys(r.Needs)
	if r.Exact {
		addresses = maps.Keys(r.Lock)
	}
	for _, address := range slices.Sorted(addresses) {
		if p, ok := sel.choose(ctx, address); ok {
			sel.Found = append(sel.Found, p)
		} else {
			sel.Missing = append(sel.Missing, address)
		}
	}
	return sel
}

func (sel *Selection) choose(ctx context.Context, address string) (Package, bool) {
	var candidates []Entry
	if locked, ok := sel.Lock[address]; ok {
		candidates = append(candidates, locked)
		if accepted, ok := read[Entry](sel.acceptedFile(locked)); ok {
			candidates = append(candidates, accepted)
		}
	} else {
		if chosen, ok := read[Entry](sel.chosenFile(address)); ok {
			candidates = append(candidates, chosen)
		}
		if newest, ok := sel.store.newest.Load(sel.requestKey(address)); ok {
			candidates = append(candidates, newest.(Entry))
		}
	}
	for _, e := range candidates {
		if e.meets(sel.Needs[address]) {
			if p, ok := sel.store.find(ctx, e); ok {
				return p, true
			}
		}
	}
	return Package{}, false
}

// acceptedFile holds the entry that the engine wrote in place of one with no h1 hash for this platform.
func (sel *Selection) acceptedFile(e Entry) string {
	return filepath.Join(sel.acceptedDir(e.Address), e.Version+"_"+key(e.Hashes...))
}

func (sel *Selection) acceptedDir(address string) string {
	return filepath.Join(sel.store.dir, "accepted", key(sel.Config.origin, address))
}

// chosenFile holds the version chosen for a module. It does the job of the lock file that the bare engine would have
// left beside the module.
func (sel *Selection) chosenFile(address string) string {
	return filepath.Join(sel.store.dir, "chosen", key(sel.Config.origin, sel.Module, address))
}

func (sel *Selection) requestKey(address string) string {
	return key(sel.Config.origin, address, strings.Join(slices.Compact(slices.Sorted(slices.Values(sel.Needs[address]))), ","))
}

// Reserve waits until no other unit is installing what is missing, and selects again.
// Call done once the engine has installed the rest and Adopt has returned.
func (sel *Selection) Reserve(ctx context.Context) (done func(), err error) {
	var held []func()
	done = func() {
		for _, free := range held {
			free()
		}
		held = nil
	}
	for _, address := range sel.Missing {
		free, err := sel.store.lock(ctx, address)
		if err != nil {
			done()
			return nil, err
		}
		held = append(held, free)
	}
	if len(held) > 0 {
		*sel = *sel.store.Select(ctx, sel.Request)
	}
	if len(sel.Missing) == 0 {
		done()
	}
	return done, nil
}

// Locked returns the lock file for what was found. With rest, it keeps the request's other entries, for init.
func (sel *Selection) Locked(rest bool) Lock {
	lock := Lock{}
	if rest {
		maps.Copy(lock, sel.Lock)
	}
	for _, p := range sel.Found {
		lock[p.Address] = p.Entry
	}
	return lock
}

func providersDir(module string) string { return filepath.Join(module, ".terraform", "providers") }

func installDir(root string, e Entry) string {
	return filepath.Join(root, e.Address, e.Version, platform)
}

// Link links the providers that were found into the module's folder, and removes all others. It records the versions
// chosen for those that the lock file does not pin.
func (sel *Selection) Link() error {
	root := providersDir(sel.Dir)
	if err := os.RemoveAll(root); err != nil {
		return err
	}
	for _, p := range sel.Found {
		if err := link(root, p); err != nil {
			return err
		}
		if _, locked := sel.Lock[p.Address]; !locked {
			if err := write(sel.chosenFile(p.Address), p.Entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func link(root string, p Package) error {
	place := installDir(root, p.Entry)
	if err := os.MkdirAll(filepath.Dir(place), 0o755); err != nil {
		return err
	}
	return os.Symlink(p.Dir, place)
}

// Unlink removes a module's links to providers, so that an init without the store cannot write through them.
func Unlink(module string) error {
	err := filepath.WalkDir(providersDir(module), func(name string, e os.DirEntry, err error) error {
		if err == nil && e.Type() == os.ModeSymlink {
			return os.Remove(name)
		}
		return err
	})
	if os.IsNotExist(err) {
		return nil
	}
	return err
}
