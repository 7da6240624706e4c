// Package links finds which of a repository's stacks depend on each other, and keeps their runs in step.
package links

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/graph"
	"github.com/terrace/terrace/internal/stack"
)

// Stack is what one stack says about others. Folders and positions are named from the folder that all the stacks lie below.
type Stack struct {
	format.Found
	// States are the states that it owns.
	States []Owned
	// Reads are its terraform_remote_state and tfe_outputs data sources.
	Reads []Read
	// Dependencies are the stacks that its configuration names.
	Dependencies []stack.Dependency
	// Unread means that its configuration has errors, so those lists may be incomplete.
	Unread bool

	// These hold the stack.Presumed of its deployments. They count only for a read whose owner is not certain without them.
	presumedAt    map[string][]string
	presumedReads []Read
	// workspace is Options.Workspace.
	workspace func(dir string, u addr.Unit, several bool) string
}

// Owned is one of the locations of a unit's state.
type Owned struct {
	addr.Unit
	Location string
	// Dir is its stack's folder, named from the same root as the location of a local file.
	Dir string
}

// Read is a deployment's read of a state.
type Read struct {
	Deployment string
	Location   string
	Pos        diag.Pos
}

// Via is the way in which one stack depends on another.
type Via string

// The ways, as users write them.
const (
	RemoteState   Via = "terraform_remote_state"
	UpstreamInput Via = "upstream_input"
	Dependency    Via = "dependency"
	DependsOn     Via = "depends_on"
	After         Via = "after"
)

// Link says that the stack in Reader runs after the one in Upstream.
type Link struct {
	Reader, Upstream string
	Via              Via
	Pos              diag.Pos
	// Deployment and State are set for RemoteState: the reader's deployment, and the state that it reads.
	Deployment string
	State      Owned
	// For Dependency, State has only the component whose outputs are read, if any.
	// Publisher is set for UpstreamInput: the upstream's name.
	Publisher string
}

// Graph is some stacks and their links. It has no cycle.
type Graph struct {
	// Order has the folders, each after its upstreams and otherwise as they were given.
	Order []string
	// Unsure are the reads whose state may be another stack's, although it cannot be told whose. Each stack has at most one.
	Unsure []Link
	// Circular are the likely links that are left out, because they would close a cycle.
	Circular []Link
	// Unread are the folders of the stacks whose links are not known, because their configuration has errors.
	Unread []string

	byReader, byUpstream map[string][]Link
	has                  map[Link]bool
	owners               owners
}

// resolve links the stacks. A state or a folder that none of them owns is outside the graph, and gives no link.
func resolve(stacks []Stack) (*Graph, error) {
	owners := ownersOf(stacks)
	g := &Graph{byReader: map[string][]Link{}, byUpstream: map[string][]Link{}, has: map[Link]bool{}, owners: owners}
	var (
		dirs   []string
		likely []Link
	)
	for _, s := range stacks {
		dirs = append(dirs, s.Dir)
		if s.Unread {
			g.Unread = append(g.Unread, s.Dir)
		}
		for _, link := range owners.declaredBy(s) {
			g.add(link)
		}
		noted := len(s.DependsOn) > 0 // its user has given the order
		for _, read := range s.Reads {
			link := Link{Reader: s.Dir, Via: RemoteState, Pos: read.Pos, Deployment: read.Deployment}
			states, how := owners.ofRead(&s, read)
			if how == unsure && !noted {
				g.Unsure, noted = append(g.Unsure, link), true
			}
			// Workspaces may read each other. A link that is left out costs only a preview, since the server sees what is read.
			_, hosted := addr.WorkspaceIn(read.Location)
			for _, state := range states {
				link.Upstream, link.State = state.dir, state.Owned
				if how == certain && !hosted {
					g.add(link)
				} else {
					likely = append(likely, link)
				}
			}
		}
	}
	var cycles diag.List
	graph.Sort(dirs, g.Upstreams, func(cycle []string, _ int) { cycles = append(cycles, g.cycleError(cycle)) })
	if cycles != nil {
		return nil, cycles
	}
	g.Circular = g.addLikely(dirs, likely)
	g.Order = graph.Sort(dirs, g.Upstreams, nil)
	return g, nil
}

// Upstreams returns the folders of the stacks that the one in dir depends on directly.
func (g *Graph) Upstreams(dir string) []string {
	return distinct(g.byReader[dir], func(link Link) string { return link.Upstream })
}

// Readers returns the folders of the stacks that depend directly on the one in dir.
func (g *Graph) Readers(dir string) []string {
	return distinct(g.byUpstream[dir], func(link Link) string { return link.Reader })
}

// From returns the links of the stack in dir to its upstreams.
func (g *Graph) From(dir string) []Link { return g.byReader[dir] }

// To returns the links of other stacks to the one in dir.
func (g *Graph) To(dir string) []Link { return g.byUpstream[dir] }

func distinct(links []Link, end func(Link) string) (dirs []string) {
	seen := map[string]bool{}
	for _, link := range links {
		if dir := end(link); !seen[dir] {
			seen[dir] = true
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// add ignores a link from a stack to itself, as when one deployment reads another's state or depends_on is inherited.
func (g *Graph) add(link Link) {
	if link.Reader != link.Upstream && !g.has[link] {
		g.has[link] = true
		g.byReader[link.Reader] = append(g.byReader[link.Reader], link)
		g.byUpstream[link.Upstream] = append(g.byUpstream[link.Upstream], link)
	}
}

// addLikely adds the links that rest on part of an address. It returns those that it leaves out because they would close a cycle.
func (g *Graph) addLikely(dirs []string, likely []Link) (left []Link) {
	upstreams := map[string][]string{}
	for _, link := range likely {
		upstreams[link.Reader] = append(upstreams[link.Reader], link.Upstream)
	}
	group := graph.Cycles(dirs, func(dir string) []string { return append(g.Upstreams(dir), upstreams[dir]...) })
	for _, link := range likely {
		mayClose := link.Reader != link.Upstream && !g.has[link] && group[link.Reader] == group[link.Upstream]
		if mayClose && slices.Contains(graph.Sort([]string{link.Upstream}, g.Upstreams, nil), link.Reader) {
			if !slices.ContainsFunc(left, func(l Link) bool { return l.Reader == link.Reader && l.Upstream == link.Upstream }) {
				left = append(left, link)
			}
			continue
		}
		g.add(link)
	}
	return left
}

func (g *Graph) cycleError(cycle []string) diag.Diagnostic {
	var edges strings.Builder
	for i, reader := range cycle {
		links := g.byReader[reader]
		link := links[slices.IndexFunc(links, func(l Link) bool { return l.Upstream == cycle[(i+1)%len(cycle)] })]
		fmt.Fprintf(&edges, "  %s depends on %s, through %s", reader, link.Upstream, link.Via)
		if link.Pos.File != "" {
			fmt.Fprintf(&edges, " at %s", link.Pos)
		}
		edges.WriteString("\n")
	}
	return diag.Errorf("Stacks depend on each other in a cycle",
		"No order can run each stack after those that it reads:\n%sRemove one of these links, or run each stack by itself, with -C DIR.", edges.String())
}
