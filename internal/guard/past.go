package guard

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/relocation"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// layouts is what git's history says of where a stack has kept its states.
type layouts struct {
	run.Past                        // without places
	places   map[string][]run.Place // by deployment; under "", those of deployments that the files no longer have
}

// pastOf returns the other places where a deployment may have state. It needs the stack's checkout.
func (gd *Guard) pastOf(ctx context.Context, src *load.Source, deployment string) (*run.Past, error) {
	all, err := gd.cache.layouts.Get(src, func() (*layouts, error) {
		found := &layouts{places: map[string][]run.Place{}}
		err := gd.readLayouts(ctx, src, found)
		if err != nil && ctx.Err() == nil {
			found.Gap, err = "git cannot read all of the history, as in a partial clone", nil
		}
		return found, err
	})
	past := all.Past
	past.Places = slices.Concat(all.places[deployment], all.places[""])
	return &past, err
}

func (gd *Guard) readLayouts(ctx context.Context, today *load.Source, into *layouts) error {
	if today.Tree.Snapshot.Commit.ID == "" {
		return nil
	}
	tree, err := git.WorkTreeOf(ctx, gd.opts.Dir)
	if tree == nil {
		return err
	}
	shallow, err := tree.Shallow(ctx)
	if shallow {
		into.Gap = "this clone is shallow"
	}
	history, unopened := relocation.Open(ctx, tree)
	if err := errors.Join(err, unopened); history == nil {
		return err
	}
	defer history.Close()
	former, unlisted := history.FormerFolders(ctx)
	for _, f := range former {
		way, _ := filepath.Rel(tree.Abs(tree.Dir), tree.Abs(f.Dir)) // both are absolute
		into.Folders = append(into.Folders, filepath.ToSlash(way))
	}
	versions, unread := history.Relocations(ctx, former)
	err = errors.Join(err, unlisted, unread)

	seen := map[string]bool{} // the locations that are in use today, or listed already
	for _, places := range gd.placesIn(today.Stack, today.Stack.Backends, nil) {
		for _, place := range places {
			seen[place.Location] = true
		}
	}
	for _, v := range versions {
		var places map[string][]run.Place
		commit, unread := history.Read(v, func(files *source.Tree) {
			var name string
			places, name = gd.placesAt(files, today)
			if name != "" && name != gd.store.Name && !slices.Contains(into.Names, name) {
				into.Names = append(into.Names, name)
			}
		})
		err = errors.Join(err, unread)
		for deployment, list := range places {
			if today.Stack.Deployment(deployment) == nil {
				deployment = ""
			}
			for _, place := range list {
				if !seen[place.Location] {
					seen[place.Location], place.Commit = true, commit
					into.places[deployment] = append(into.places[deployment], place)
				}
			}
		}
	}
	if len(into.places)+len(into.Names) > 0 {
		gd.dropOthers(today, into)
	}
	return err
}

// dropOthers leaves out the places and names that another stack of the repository has today. They are from
// the time when this one was a fresh copy of that.
func (gd *Guard) dropOthers(today *load.Source, from *layouts) {
	done := map[string]bool{".": true}
	for _, f := range today.Tree.Snapshot.Files {
		folder := today.Tree.Name(path.Dir(f.Path))
		if done[folder] || !source.MakesStack(f.Path) || slices.Contains(from.Folders, folder) {
			continue
		}
		done[folder] = true
		places, name := gd.placesAt(today.Tree.From(folder), today)
		from.Names = slices.DeleteFunc(from.Names, func(old string) bool { return old == name })
		taken := slices.Concat(slices.Collect(maps.Values(places))...)
		for deployment, list := range from.places {
			from.places[deployment] = slices.DeleteFunc(list, func(old run.Place) bool {
				return slices.ContainsFunc(taken, func(place run.Place) bool { return place.Location == old.Location })
			})
		}
	}
}

// placesAt reads another stack, or an earlier version of this one, for its places, by deployment, and for its name in a shared store.
func (gd *Guard) placesAt(files *source.Tree, today *load.Source) (map[string][]run.Place, string) {
	if !slices.ContainsFunc(files.ReadDir("."), func(e source.Entry) bool { return source.MakesStack(e.Name) }) {
		return nil, ""
	}
	cfg, _ := config.Read(files)
	s, diags := today.ReadVersion(files)
	if s == nil || diags.HasErrors() { // it may lack an ignored file; the backend of terrace.hcl needs none
		s = &stack.Stack{}
	}
	return gd.placesIn(s, format.Backends(cfg), today.Stack.DeploymentNames()), cfg.SharedName()
}

// placesIn lists, by deployment, the records in a stack's backend and the states in its module's own.
// If the stack has no deployments because it could not be read, those named stand in for them.
func (gd *Guard) placesIn(s *stack.Stack, records stack.Backends, named []string) map[string][]run.Place {
	places := map[string][]run.Place{}
	if len(s.Deployments) > 0 {
		named = s.DeploymentNames()
	}
	for _, name := range named {
		if records != nil {
			if b, diags := records(addr.Unit{Deployment: name, Component: recordfile.RecordComponent}); !diags.HasErrors() {
				places[name] = append(places[name], placeIn(b, b.Location, "", true))
			}
		}
		u := load.OwnBackend(s, s.Deployment(name), load.Offline(gd.opts.Given))
		if u != nil && u.Backend.Direct != nil {
			places[name] = append(places[name], placeIn(u.Backend.Direct, u.Backend.Location, u.Workspace, false))
		}
	}
	return places
}

func placeIn(b *stack.Backend, location, workspace string, isRecord bool) run.Place {
	return run.Place{Location: location, Type: b.Type, Block: string(workdir.BackendBlock(b)), Workspace: workspace, IsRecord: isRecord}
}

// leftover is what an earlier place still holds: a record or a state.
type leftover struct {
	run.Place
	record *recordfile.Record
	state  statefile.File
}

// findLeftover returns the first earlier place that still has resources, or nil, and the places that could not be read.
func (gd *Guard) findLeftover(ctx context.Context, src *load.Source, deployment string, past *run.Past) (found *leftover, unread []string, err error) {
	for _, place := range past.Places {
		left, err := gd.look(ctx, src, deployment, place)
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case err != nil:
			unread = append(unread, place.Location)
		case left.holdsResources():
			return left, nil, nil
		}
	}
	return nil, unread, nil
}

func (l *leftover) holdsResources() bool {
	if l.record == nil {
		return l.state.Managed() > 0 || l.state.Encrypted
	}
	return slices.ContainsFunc(l.record.Units, func(u recordfile.Unit) bool { return u.State.Resources > 0 || u.State.Unsure || u.State.Encrypted })
}

func (gd *Guard) look(ctx context.Context, src *load.Source, deployment string, place run.Place) (*leftover, error) {
	left := &leftover{Place: place}
	raw, err := gd.records.Peek(ctx, src, deployment, place)
	if err == nil && place.IsRecord {
		left.record, err = recordfile.Decode(gd.opts.Key, place.Location, raw)
		raw = nil
	}
	if err == nil {
		left.state, err = statefile.Parse(raw)
	}
	return left, err
}

// ImportLeftover tells a store that knows nothing of a deployment where earlier commits kept it, so that it can be migrated.
func (gd *Guard) ImportLeftover(ctx context.Context, src *load.Source, deployment string) error {
	if fresh, err := history.IsUnknown(gd.store, deployment); err != nil || !fresh {
		return err
	}
	past, err := gd.pastOf(ctx, src, deployment)
	if err != nil {
		return err
	}
	left, unread, err := gd.findLeftover(ctx, src, deployment, past)
	switch {
	case left != nil && left.record != nil:
		return gd.records.Import(deployment, left.Location, left.record)
	case left != nil:
		return gd.keepLeftState(deployment, left)
	case len(unread) > 0:
		return diag.Errorf("An earlier backend cannot be read", "An earlier commit kept deployment %s in %s. Check this machine's credentials.", deployment, unread[0])
	}
	return err
}

func (gd *Guard) keepLeftState(deployment string, left *leftover) error {
	version := store.StateVersion{By: gd.opts.By, Note: statefile.FoundInBackend, Location: left.Location}
	return history.KeepCopy(gd.store, addr.Unit{Deployment: deployment, Component: addr.Main}, version, left.state)
}

// ImportLeftovers looks in the backends of earlier commits for the deployments that this store does not know.
func (gd *Guard) ImportLeftovers(ctx context.Context, src *load.Source, deployments []string) error {
	for _, name := range deployments {
		if err := gd.ImportLeftover(ctx, src, name); err != nil {
			return err
		}
	}
	return nil
}
