package launch

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// noteTwins records the twins of each deployment that has no state yet. A twin is another stack that has applied the same
// folder of the same branch, so the resources that this deployment would create may already exist.
func noteTwins(k *catalog.Stack, r *run.Run) error {
	if !slices.ContainsFunc(r.Deployments, func(d *run.Deployment) bool { return d.Past != nil }) {
		return nil
	}
	for _, shelf := range []store.Collection[catalog.Connection]{catalog.Connections, catalog.Disconnected} {
		others, err := shelf.ByStack(k.Store.Store, "")
		if err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(others)) {
			c := others[id]
			if id == k.Store.ID || c.Branch != k.Branch || !sameRepository(c.Repo, k.Repo) {
				continue
			}
			if err := noteTwin(k, r, id, c.Path, shelf == catalog.Connections); err != nil {
				return err
			}
		}
	}
	return nil
}

// sameRepository compares two repository addresses, which may also be folders on the server.
func sameRepository(a, b string) bool {
	plain := func(address string) string {
		return path.Clean(strings.TrimSuffix(path.Clean(strings.TrimPrefix(address, "file://")), ".git"))
	}
	return plain(a) == plain(b) || forge.SameRepo(a, b)
}

func noteTwin(k *catalog.Stack, r *run.Run, id, folder string, connected bool) error {
	for _, d := range r.Deployments {
		if d.Past == nil {
			continue
		}
		moved := slices.ContainsFunc(d.Past.Folders, func(rel string) bool { return path.Join(k.Path, rel) == folder })
		if !moved && folder != k.Path {
			continue
		}
		other, err := k.Store.FindStack(id)
		if other == nil {
			return err
		}
		occupied, err := history.Occupied(other)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(occupied, func(u addr.Unit) bool { return u.Deployment == d.Name }) {
			d.Past.Twins = append(d.Past.Twins, run.Twin{Stack: other.Name, Moved: moved && connected})
		}
	}
	return nil
}
