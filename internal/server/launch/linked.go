package launch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
)

// Linked is some stacks of one branch, with the links that one commit has between their folders.
type Linked struct {
	stacks []*catalog.Stack
	graph  *links.Graph // it has no links if problem is set
	// problem says why the stacks cannot be ordered, as for a cycle.
	problem error
}

// link finds the links between stacks in a checkout. The error is one that is not the commit's fault.
func (l *Launcher) link(ctx context.Context, top, commit string, stacks []*catalog.Stack) (*Linked, error) {
	if len(stacks) < 2 {
		return &Linked{stacks: stacks, graph: &links.Graph{}}, nil
	}
	key := []string{commit}
	for _, k := range stacks {
		key = append(key, k.Name, k.Path, fmt.Sprint(k.Only, k.Workspaces))
	}
	graph, err := l.graphs.Get(strings.Join(key, "\n"), func() (*links.Graph, error) { return l.findLinks(ctx, top, stacks, false, nil) })
	return linkedBy(ctx, stacks, graph, err)
}

// linkForDestroy is link for a destroy of some of the stacks. A reader that has no resources holds up no destroy.
func (l *Launcher) linkForDestroy(ctx context.Context, top string, peers []*catalog.Stack, destroyed func(*catalog.Stack) bool) (*Linked, error) {
	var stacks []*catalog.Stack
	for _, k := range peers {
		occupied, err := history.Occupied(k.Store)
		if err != nil {
			return nil, err
		}
		if len(occupied) > 0 || destroyed(k) {
			stacks = append(stacks, k)
		}
	}
	if len(stacks) < 2 {
		return &Linked{stacks: stacks, graph: &links.Graph{}}, nil
	}
	graph, err := l.findLinks(ctx, top, stacks, true, nil)
	return linkedBy(ctx, stacks, graph, err)
}

// linkedBy takes what findLinks returned.
func linkedBy(ctx context.Context, stacks []*catalog.Stack, graph *links.Graph, problem error) (*Linked, error) {
	switch {
	case problem == nil:
		return &Linked{stacks: stacks, graph: graph}, nil
	case ctx.Err() != nil || !ForUser(problem):
		return nil, cmp.Or(ctx.Err(), problem)
	}
	return &Linked{stacks, &links.Graph{}, problem}, nil
}

// findLinks goes by the configuration. For a destroy, it also counts what the last applies have read.
// The sources in chosen, by folder, take the place of the checkout's.
func (l *Launcher) findLinks(ctx context.Context, top string, stacks []*catalog.Stack, destroy bool, chosen map[string]*load.Source) (*links.Graph, error) {
	tree, err := source.Browse(ctx, top, source.Options{Confine: true, Environ: l.config.Env})
	if err != nil {
		return nil, err
	}
	var (
		found     []format.Found
		published []string
	)
	byDir := map[string]*catalog.Stack{}
	for _, k := range stacks {
		if byDir[k.Path] == nil {
			byDir[k.Path] = k
			found = append(found, format.Describe(tree, k.Path))
			published = append(published, found[len(found)-1].Upstreams...)
		}
	}
	for i, f := range found {
		if name := byDir[f.Dir].Name; slices.Contains(published, name) { // an upstream_input may use the server's name for it
			found[i].Name = name
		}
	}
	read := func(dir string) (*load.Source, error) {
		if src := chosen[dir]; src != nil {
			return src, nil
		}
		src, err := load.EngineChooser{Named: l.config.Engine}.Read(ctx, tree.From(dir))
		if err == nil && !src.Stack.Incomplete {
			return src, nil
		}
		// A commit that breaks a stack must still hold back its readers, so the stack keeps the states that it had.
		// It also keeps the dependencies that only a run can find.
		earlier := lastReadable(byDir[dir])
		switch {
		case earlier == nil:
			return src, err
		case err == nil:
			src.Stack.Dependencies = append(src.Stack.Dependencies, earlier.Stack.Dependencies...)
			return src, nil
		}
		return earlier, nil
	}
	o := links.Options{Read: read, Workspace: l.workspaceLocations(stacks)}
	if destroy {
		o.Applied = func(dir string, own *source.Tree) ([]links.Read, error) {
			return links.AppliedReads(byDir[dir].Store, own)
		}
	}
	return links.Find(ctx, tree, found, o)
}

// lastReadable returns the source of a stack's last run that had one, or nil.
func lastReadable(k *catalog.Stack) *load.Source {
	last, _ := k.Store.LastSourcedApply() // the stack's own run reports a store that cannot be read
	if last == nil || last.Dir != k.Path {
		return nil
	}
	src, _ := storedSource(k, last.Snapshot)
	return src
}

// storedSource reads a stored snapshot without the files that were withheld from it.
func storedSource(k *catalog.Stack, manifest source.Hash) (*load.Source, error) {
	snap, err := source.JSON[*source.Snapshot](k.Store, manifest)
	if err != nil {
		return nil, err
	}
	return load.Read(source.NewTree(snap, k.Store))
}

// in returns the stacks that are connected to a folder.
func (g *Linked) in(dir string) []*catalog.Stack {
	return slices.DeleteFunc(slices.Clone(g.stacks), func(k *catalog.Stack) bool { return k.Path != dir })
}

// only returns the one stack in a folder, or nil. If there are several, no link can tell which is meant.
func (g *Linked) only(dir string) *catalog.Stack {
	if stacks := g.in(dir); len(stacks) == 1 {
		return stacks[0]
	}
	return nil
}

// readers returns the stacks whose plans depend on what the one in a folder applies.
func (g *Linked) readers(dir string) (stacks []*catalog.Stack) {
	for _, reader := range g.graph.Readers(dir) {
		if slices.ContainsFunc(g.graph.From(reader), func(l links.Link) bool { return l.Upstream == dir && l.Via != links.After }) {
			stacks = append(stacks, g.in(reader)...)
		}
	}
	return stacks
}

// Around returns a stack and all that are linked to it, directly or not.
func (g *Linked) Around(k *catalog.Stack) []*catalog.Stack {
	dirs := []string{k.Path}
	for i := 0; i < len(dirs); i++ {
		for _, dir := range slices.Concat(g.graph.Upstreams(dirs[i]), g.graph.Readers(dirs[i])) {
			if !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	if len(dirs) == 1 {
		return []*catalog.Stack{k}
	}
	return slices.DeleteFunc(slices.Clone(g.stacks), func(other *catalog.Stack) bool { return !slices.Contains(dirs, other.Path) })
}

// Part is one stack's new run in a rollout.
type Part struct {
	Stack *catalog.Stack
	Run   *run.Run
	// Whole means that the run applies all of its commit, to every deployment.
	Whole bool
	// Reader means that it is run only because it reads another part.
	Reader bool
}

// join orders the parts, and links each to those before it. In place of an upstream that has no part, it takes the run
// that earlier has for the folder, if any. A reader keeps only the deployments that have something to read.
func (g *Linked) join(o links.Rollout, parts []*Part, earlier map[string]*run.Run) (joined []*Part) {
	place := map[string]int{}
	for i, dir := range g.graph.Order {
		place[dir] = i
	}
	parts = slices.Clone(parts)
	slices.SortStableFunc(parts, func(a, b *Part) int { return cmp.Compare(place[a.Stack.Path], place[b.Stack.Path]) })
	runs := map[string]*run.Run{}
	for _, p := range parts {
		p.Run.Dir = cmp.Or(p.Run.Dir, p.Stack.Path) // a run that failed early has none
		if g.only(p.Stack.Path) != nil {
			runs[p.Stack.Path] = p.Run
		}
	}
	o.Graph = g.graph
	for _, p := range parts {
		o.RunIn = func(dir string) *run.Run {
			if p.ofChosenCommit() { // a rollback does not wait for changes that the branch has yet to apply
				return runs[dir]
			}
			return cmp.Or(runs[dir], earlier[dir])
		}
		o.Join(p.Stack.Path, p.Run)
		g.dropAmbiguous(p)
		g.dropUnlisted(p)
		if p.Reader && !p.keepReading(joined) {
			delete(runs, p.Stack.Path)
			continue
		}
		joined = append(joined, p)
	}
	return joined
}

// keepReading drops the deployments that read none of some other parts, and reports whether the run is still needed.
func (p *Part) keepReading(others []*Part) bool {
	reads := func(l run.Link) bool {
		return l.Kind == run.LinkUpstream && slices.ContainsFunc(others, func(other *Part) bool { return other.Run.ID == l.Run })
	}
	all := len(p.Run.Deployments)
	p.Run.Deployments = slices.DeleteFunc(p.Run.Deployments, func(d *run.Deployment) bool { return !slices.ContainsFunc(d.Links, reads) })
	p.Whole = p.Whole && len(p.Run.Deployments) == all
	return len(p.Run.Deployments) > 0 || all == 0
}

// dissolve takes a run that has nothing to do with any other out of its rollout.
func dissolve(parts []*Part) {
	if len(parts) == 1 && len(parts[0].Run.LinkedRuns()) == 0 {
		parts[0].Run.Rollout = ""
	}
}
