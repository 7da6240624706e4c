package providerstore

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Offer makes a private plugin cache in dir, and returns the environment that makes init use it. For a provider with no
// locked version the engine looks up the newest, and need not download it if the store has it.
func (sel *Selection) Offer(ctx context.Context, dir string) ([]string, error) {
	if sel.Config.PluginCache {
		return nil, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for _, address := range sel.Missing {
		if _, locked := sel.Lock[address]; locked {
			continue
		}
		records, _ := os.ReadDir(sel.acceptedDir(address))
		for _, record := range records {
			e, ok := read[Entry](filepath.Join(sel.acceptedDir(address), record.Name()))
			if !ok || !strings.HasSuffix(record.Name(), "_"+key()) {
				continue
			}
			if p, ok := sel.store.find(ctx, e); ok && p.owned() {
				if err := link(dir, p); err != nil {
					return nil, err
				}
			}
		}
	}
	return []string{"TF_PLUGIN_CACHE_DIR=" + dir, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=1"}, nil
}

// Adopt adds the providers that an init installed to the store, given the lock file that the init wrote. Files below
// the folder private are moved, and others are copied or used in place.
func (sel *Selection) Adopt(ctx context.Context, after Lock, private string) error {
	found := sel.Locked(false)
	for _, address := range slices.Sorted(maps.Keys(after)) {
		if _, had := found[address]; had {
			continue
		}
		p, err := sel.adopt(ctx, after[address], private)
		if err == nil {
			err = sel.recordChoice(p)
		}
		if err != nil {
			return fmt.Errorf("storing provider %s %s in %s: %w", address, after[address].Version, sel.store.dir, err)
		}
		sel.Found = append(sel.Found, p)
	}
	sel.Missing = nil
	return nil
}

func (sel *Selection) adopt(ctx context.Context, e Entry, private string) (Package, error) {
	s := sel.store
	if p, ok := s.find(ctx, e); ok {
		return p, nil
	}
	dir, err := filepath.EvalSymlinks(installDir(providersDir(sel.Dir), e))
	if err != nil {
		return Package{}, err
	}
	private, err = filepath.EvalSymlinks(private)
	if err != nil {
		return Package{}, err
	}
	isPrivate := strings.HasPrefix(dir, private+string(filepath.Separator))
	// An unpacked mirror is used where it is, as by the engine. A plugin cache is not: the next init may rewrite it.
	if !isPrivate && !sel.Config.PluginCache {
		return s.add(ctx, e, dir, false)
	}
	done, err := s.lock(ctx, "arriving", e.Address)
	if err != nil {
		return Package{}, err
	}
	defer done()
	arriving := filepath.Join(s.dir, "arriving-"+key(e.Address))
	if err := os.RemoveAll(arriving); err != nil { // left by a process that was killed
		return Package{}, err
	}
	defer func() { _ = os.RemoveAll(arriving) }()
	if !isPrivate || os.Rename(dir, arriving) != nil {
		if err := os.CopyFS(arriving, os.DirFS(dir)); err != nil {
			return Package{}, err
		}
	}
	return s.add(ctx, e, arriving, true)
}

// recordChoice saves the version and hashes that the engine chose, so that the same request needs no init.
func (sel *Selection) recordChoice(p Package) error {
	asked, locked := sel.Lock[p.Address]
	if !locked {
		sel.store.newest.Store(sel.requestKey(p.Address), p.Entry)
	}
	unlocked := Entry{Address: p.Address, Version: p.Version}
	if len(asked.Hashes) == 0 {
		return write(sel.acceptedFile(unlocked), p.Entry)
	}
	if err := write(sel.acceptedFile(asked), p.Entry); err != nil {
		return err
	}
	// One module's lock file does not vouch for hashes in another's.
	return write(sel.acceptedFile(unlocked), Entry{Address: p.Address, Version: p.Version, Hashes: []string{p.hash}})
}
