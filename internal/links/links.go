// Package links finds which of a repository's stacks depend on each other, and puts them in order.
package links

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/graph"
	"github.com/terrace/terrace/internal/stack"
)

// Stack is what one stack says about others. Folders and positions are named from the folder that all the stacks lie below.
type Stack struct {
	format.Found
	// States are the locations of the states that it owns.
	States []string
	// Reads are its terraform_remote_state data sources.
	Reads []stack.RemoteState
}

// Via is the way in which one stack depends on another.
type Via string

// The ways, as users write them.
const (
	RemoteState   Via = "terraform_remote_state"
	UpstreamInput Via = "upstream_input"
	DependsOn     Via = "depends_on"
)

// Link says that the stack in Reader runs after the one in Upstream.
type Link struct {
	Reader, Upstream string
	Via              Via
	Pos              diag.Pos
}

// Graph is some stacks and their links. It has no cycle.
type Graph struct {
	// Order has the folders, each after its upstreams and otherwise as they were given.
	Order []string
	// Unsure are the reads whose state may be another stack's, although it cannot be told whose. Each stack has at most one.
	Unsure []Link

	links map[string][]Link // by reader, one for each upstream
}

// Resolve links the stacks. A state or a folder that none of them owns is outside the graph, and gives no link.
func Resolve(stacks []Stack) (*Graph, error) {
	g, owners := &Graph{links: map[string][]Link{}}, ownersOf(stacks)
	var (
		dirs   []string
		likely []Link
	)
	for _, s := range stacks {
		dirs = append(dirs, s.Dir)
		for _, link := range owners.declaredBy(s) {
			g.add(link)
		}
		for _, read := range s.Reads {
			link := Link{Reader: s.Dir, Via: RemoteState, Pos: read.Pos}
			upstreams, how := owners.ofState(parseLocation(read.Location))
			if how == unsure && len(s.DependsOn) == 0 {
				g.noteUnsure(link)
			}
			for _, upstream := range upstreams {
				link.Upstream = upstream
				if how == certain {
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
	for _, link := range likely {
		g.addLikely(link)
	}
	g.Order = graph.Sort(dirs, g.Upstreams, nil)
	return g, nil
}

// Upstreams returns the folders of the stacks that the one in dir depends on directly.
func (g *Graph) Upstreams(dir string) (dirs []string) {
	for _, link := range g.links[dir] {
		dirs = append(dirs, link.Upstream)
	}
	return dirs
}

// between returns the link from a reader to an upstream, or nil.
func (g *Graph) between(reader, upstream string) *Link {
	for i, link := range g.links[reader] {
		if link.Upstream == upstream {
			return &g.links[reader][i]
		}
	}
	return nil
}

// add ignores a link from a stack to itself, as when one deployment reads another's state or depends_on is inherited.
func (g *Graph) add(link Link) {
	if link.Reader != link.Upstream && g.between(link.Reader, link.Upstream) == nil {
		g.links[link.Reader] = append(g.links[link.Reader], link)
	}
}

// addLikely adds a link that rests on part of an address, unless it would close a cycle.
func (g *Graph) addLikely(link Link) {
	if link.Reader != link.Upstream && slices.Contains(graph.Sort([]string{link.Upstream}, g.Upstreams, nil), link.Reader) {
		g.noteUnsure(link)
		return
	}
	g.add(link)
}

func (g *Graph) noteUnsure(read Link) {
	if !slices.ContainsFunc(g.Unsure, func(other Link) bool { return other.Reader == read.Reader }) {
		g.Unsure = append(g.Unsure, read)
	}
}

func (g *Graph) cycleError(cycle []string) diag.Diagnostic {
	var edges strings.Builder
	for i, reader := range cycle {
		link := g.between(reader, cycle[(i+1)%len(cycle)])
		fmt.Fprintf(&edges, "  %s depends on %s, through %s", reader, link.Upstream, link.Via)
		if link.Pos.File != "" {
			fmt.Fprintf(&edges, " at %s", link.Pos)
		}
		edges.WriteString("\n")
	}
	return diag.Errorf("Stacks depend on each other in a cycle",
		"No order can run each stack after those that it reads:\n%sRemove one of these links, or run each stack by itself, with -C DIR.", edges.String())
}
