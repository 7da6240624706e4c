package releases

import (
	"context"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// Pin returns the files of a version, and stores them first if it was never served. That work goes on if ctx ends.
func (s *Shelf) Pin(ctx context.Context, address, version string) (catalog.Pin, error) {
	version = Normal(version)
	m, err := catalog.PublishedModule(s.store, address)
	if err != nil {
		return catalog.Pin{}, err
	}
	pins, err := m.Pins(s.store)
	if pin, pinned := pins[version]; pinned || err != nil {
		return usable(version, pin, err)
	}
	result := s.pinning.DoChan(m.Key()+" "+version, func() (any, error) { return s.pinFirst(context.WithoutCancel(ctx), address, version) })
	select {
	case r := <-result:
		pin, _ := r.Val.(catalog.Pin)
		return usable(version, pin, r.Err)
	case <-ctx.Done():
		return catalog.Pin{}, ctx.Err()
	}
}

func usable(version string, pin catalog.Pin, err error) (catalog.Pin, error) {
	if err == nil && pin.Withdrawn {
		err = withdrawn(version)
	}
	return pin, err
}

// pinFirst fetches a version's tag and stores its files. If another process is quicker, it returns that one's pin.
func (s *Shelf) pinFirst(ctx context.Context, address, version string) (pin catalog.Pin, _ error) {
	m, versions, err := s.Versions(ctx, address)
	if err != nil {
		return pin, err
	}
	v, err := Find(m, versions, version)
	if err != nil {
		return pin, err
	}
	if v.Served.IsZero() {
		pin, err = s.storeFiles(ctx, m, v)
	}
	if err != nil {
		return pin, err
	}
	err = s.store.Server().Update(func(tx *store.Stack) error {
		current, err := catalog.PublishedModule(tx.Store, address)
		if err != nil {
			return err
		}
		pins, err := m.Pins(tx.Store)
		if first, pinned := pins[version]; pinned || err != nil {
			pin = first
			return err
		}
		if current.ModuleOrigin != m.ModuleOrigin {
			return diag.Errorf("The module has changed", "It was published from another place just now. Run the command again.")
		}
		pins[version] = pin
		return catalog.ModulePins.Put(tx, m.Key(), pins)
	})
	return pin, err
}

// storeFiles stores the blobs of a version as its tag has it now.
func (s *Shelf) storeFiles(ctx context.Context, m catalog.Module, v Version) (pin catalog.Pin, err error) {
	err = s.withTag(ctx, m, v, func(c *checkout) error {
		archive, err := c.archive(ctx)
		if err != nil {
			return err
		}
		pin = catalog.Pin{Repo: m.Repo, Path: m.Path, Tag: v.Tag, Commit: c.commit, At: s.now().UTC()}
		pin.Archive, err = s.store.PutBlob(archive)
		if err != nil {
			return err
		}
		pin.Interfaces, err = source.PutJSON(s.store, c.interfaces())
		return err
	})
	return pin, err
}

// withTag calls use with the files that a version's tag has now.
func (s *Shelf) withTag(ctx context.Context, m catalog.Module, v Version, use func(*checkout) error) error {
	if err := v.check(); err != nil {
		return err
	}
	repo, err := s.repo(ctx, m)
	if err != nil {
		return err
	}
	return repo.Checkout(ctx, "refs/tags/"+v.Tag, func(top, commit string) error {
		c := &checkout{top: top, path: m.Path, tag: v.Tag, commit: commit, credentials: repo.Credentials}
		if err := c.read(ctx); err != nil {
			return err
		}
		return use(c)
	})
}

// preview identifies the files of a version that was not served yet.
type preview struct {
	catalog.ModuleOrigin
	commit string
}

// Describe returns the interfaces of a version. Looking does not pin it, so its author can still correct the tag.
func (s *Shelf) Describe(ctx context.Context, m catalog.Module, v Version) (Interfaces, error) {
	if err := v.check(); err != nil {
		return nil, err
	}
	if v.Served.IsZero() {
		return s.previews.Get(preview{m.ModuleOrigin, v.Commit}, func() (all Interfaces, err error) {
			err = s.withTag(ctx, m, v, func(c *checkout) error {
				if c.commit != v.Commit {
					return diag.Errorf("The tag "+v.Tag+" has just moved", "Look again in a moment.")
				}
				all = c.interfaces()
				return nil
			})
			return all, err
		})
	}
	pin, err := s.Pin(ctx, m.Address, v.Version)
	if err != nil {
		return nil, err
	}
	return source.JSON[Interfaces](s.store, pin.Interfaces)
}
