package service

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// disconnected has the last connection of each stack that was deleted while it had resources.
const disconnected store.Shelf[Connection] = "disconnected"

// noteTwins tells each deployment that would start from no state which other stacks have applied the same files.
func (k *Stack) noteTwins(r *run.Run) error {
	if !slices.ContainsFunc(r.Deployments, func(d *run.Deployment) bool { return d.Past != nil }) {
		return nil
	}
	for _, shelf := range []store.Shelf[Connection]{connections, disconnected} {
		others, err := shelf.ByStack(k.store.Store, "")
		if err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(others)) {
			c := others[id]
			if id == k.store.ID || c.Branch != k.Branch || !sameRepository(c.Repo, k.Repo) {
				continue
			}
			if err := k.noteTwin(r, id, c.Path, shelf == connections); err != nil {
				return err
			}
		}
	}
	return nil
}

// sameRepository also knows the ways to write a folder on the server.
func sameRepository(a, b string) bool {
	plain := func(address string) string {
		return path.Clean(strings.TrimSuffix(path.Clean(strings.TrimPrefix(address, "file://")), ".git"))
	}
	return plain(a) == plain(b) || forge.SameRepo(a, b)
}

func (k *Stack) noteTwin(r *run.Run, id, folder string, connected bool) error {
	for _, d := range r.Deployments {
		if d.Past == nil {
			continue
		}
		moved := slices.ContainsFunc(d.Past.Folders, func(way string) bool { return path.Join(k.Path, way) == folder })
		if !moved && folder != k.Path {
			continue
		}
		other, err := k.store.FindStack(id)
		if other == nil {
			return err
		}
		occupied, err := pipeline.Occupied(other)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(occupied, func(u addr.Unit) bool { return u.Deployment == d.Name }) {
			d.Past.Twins = append(d.Past.Twins, run.Twin{Stack: other.Name, Moved: moved && connected})
		}
	}
	return nil
}
