package pipeline

import (
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/relocation"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// layouts is what git's history says of where a stack has kept its states.
type layouts struct {
	run.Past                        // without places
	places   map[string][]run.Place // by deployment; under "", those of deployments that the files no longer have
}

// pastOf returns the other places where a deployment may have state. It needs the stack's checkout.
func (p *Pipeline) pastOf(ctx context.Context, src *Source, deployment string) (*run.Past, error) {
	all, err := p.layouts.get(src, func() (*layouts, error) {
		found := &layouts{places: map[string][]run.Place{}}
		err := p.readLayouts(ctx, src, found)
		if err != nil && ctx.Err() == nil {
			found.Gap, err = "git cannot read all of the history, as in a partial clone", nil
		}
		return found, err
	})
	past := all.Past
	past.Places = slices.Concat(all.places[deployment], all.places[""])
	return &past, err
}

func (p *Pipeline) readLayouts(ctx context.Context, today *Source, into *layouts) error {
	if today.Tree.Snapshot.Commit.ID == "" {
		return nil
	}
	tree, err := git.WorkTreeOf(ctx, p.Dir)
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
	for _, places := range p.placesIn(today.Stack, today.Stack.Backends, nil) {
		for _, place := range places {
			seen[place.Location] = true
		}
	}
	for _, v := range versions {
		var places map[string][]run.Place
		commit, unread := history.Read(v, func(files *source.Tree) {
			var name string
			places, name = p.placesAt(files, today)
			if name != "" && name != p.Store.Name && !slices.Contains(into.Names, name) {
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
		p.dropOthers(today, into)
	}
	return err
}

// dropOthers leaves out the places and names that another stack of the repository has today. They are from
// the time when this one was a fresh copy of that.
func (p *Pipeline) dropOthers(today *Source, from *layouts) {
	done := map[string]bool{".": true}
	for _, f := range today.Tree.Snapshot.Files {
		folder := today.Tree.Name(path.Dir(f.Path))
		if done[folder] || !source.MakesStack(f.Path) || slices.Contains(from.Folders, folder) {
			continue
		}
		done[folder] = true
		places, name := p.placesAt(today.Tree.From(folder), today)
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
func (p *Pipeline) placesAt(files *source.Tree, today *Source) (map[string][]run.Place, string) {
	if !slices.ContainsFunc(files.ReadDir("."), func(e source.Entry) bool { return source.MakesStack(e.Name) }) {
		return nil, ""
	}
	cfg, _ := config.Read(files)
	s, diags := today.reader(files)
	if s == nil || diags.HasErrors() { // it may lack an ignored file; the backend of terrace.hcl needs none
		s = &stack.Stack{}
	}
	return p.placesIn(s, format.Backends(cfg), today.Stack.DeploymentNames()), cfg.SharedName()
}

// placesIn lists, by deployment, the records in a stack's backend and the states in its module's own.
// If the stack has no deployments because it could not be read, those named stand in for them.
func (p *Pipeline) placesIn(s *stack.Stack, records stack.Backends, named []string) map[string][]run.Place {
	places := map[string][]run.Place{}
	if len(s.Deployments) > 0 {
		named = s.DeploymentNames()
	}
	for _, name := range named {
		if records != nil {
			if b, diags := records(addr.Unit{Deployment: name, Component: backend.RecordComponent}); !diags.HasErrors() {
				places[name] = append(places[name], placeIn(b, b.Location, "", true))
			}
		}
		u := ownState(&Source{Stack: s}, s.Deployment(name), offline(p.Given))
		if u != nil && u.Backend.Direct != nil {
			places[name] = append(places[name], placeIn(u.Backend.Direct, u.Backend.Location, u.Workspace, false))
		}
	}
	return places
}

func placeIn(b *stack.Backend, location, workspace string, isRecord bool) run.Place {
	return run.Place{Location: location, Type: b.Type, Block: string(workdir.BackendBlock(b)), Workspace: workspace, IsRecord: isRecord}
}

// ownState returns a deployment's unit if it is a root module with a backend of its own; else nil.
func ownState(src *Source, dep *stack.Deployment, scope stack.Scope) *stack.Unit {
	if dep == nil || !src.isRootModule() {
		return nil
	}
	expansion, _ := dep.Expand(addr.Main, scope) // its faults show when it is planned
	if units := expansion.Units; len(units) == 1 && units[0].Backend != nil && !units[0].Backend.Generated() {
		return units[0]
	}
	return nil
}

// isRootModule reports whether the bare engine could run the stack's folder as it is.
func (s *Source) isRootModule() bool {
	c := s.Stack.Components
	return len(c) == 1 && c[0].Addr == addr.Main && c[0].Dir == "."
}

// leftover is what an earlier place still holds: a record or a state.
type leftover struct {
	run.Place
	record *backend.Record
	state  stateFile
}

// findLeftover returns the first earlier place that still has resources, or nil, and the places that could not be read.
func (p *Pipeline) findLeftover(ctx context.Context, src *Source, deployment string, past *run.Past) (found *leftover, unread []string, err error) {
	for _, place := range past.Places {
		left, err := p.look(ctx, src, deployment, place)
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
	return slices.ContainsFunc(l.record.Units, func(u backend.Unit) bool { return u.State.Resources > 0 || u.State.Unsure || u.State.Encrypted })
}

func (p *Pipeline) look(ctx context.Context, src *Source, deployment string, place run.Place) (*leftover, error) {
	left := &leftover{Place: place}
	rp := recordPlace{src: src, name: deployment, as: deployment, phase: stack.Planning}
	b := &stack.Backend{Type: place.Type, Location: place.Location}
	return left, p.inBackend(ctx, rp, b, []byte(place.Block), func(s *backendSession) error {
		raw, err := s.pull(ctx, place.Workspace)
		if err == nil && place.IsRecord {
			left.record, err = backend.Decode(p.Key, place.Location, raw)
			raw = nil
		}
		if err == nil {
			left.state, err = parseState(raw)
		}
		return err
	})
}

// takeLeftover tells a store that knows nothing of a deployment where earlier commits kept it, so that it can be migrated.
func (p *Pipeline) takeLeftover(ctx context.Context, src *Source, deployment string) error {
	if fresh, err := p.isUnknown(deployment); err != nil || !fresh {
		return err
	}
	past, err := p.pastOf(ctx, src, deployment)
	if err != nil {
		return err
	}
	left, unread, err := p.findLeftover(ctx, src, deployment, past)
	switch {
	case left != nil && left.record != nil:
		return p.takeRecord(deployment, left.Location, left.record)
	case left != nil:
		return p.keepLeftState(deployment, left)
	case len(unread) > 0:
		return diag.Errorf("An earlier backend cannot be read", "An earlier commit kept deployment %s in %s. Check this machine's credentials.", deployment, unread[0])
	}
	return err
}

func (p *Pipeline) keepLeftState(deployment string, left *leftover) error {
	version := store.StateVersion{By: p.By, Note: "found in the backend", Location: left.Location}
	return keepCopy(p.Store, addr.Unit{Deployment: deployment, Component: addr.Main}, version, left.state)
}
