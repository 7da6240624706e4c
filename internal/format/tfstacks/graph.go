package tfstacks

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/graph"
)

// refGraph says what each named value or block refers to. Its keys are full names, such as stack.net.local.cidr.
type refGraph struct {
	names []string // as added, which breaks ties in the order
	edges map[string][]edge
}

type edge struct {
	to  string
	pos diag.Pos
}

func (g *refGraph) add(name string, edges ...edge) {
	if g.edges == nil {
		g.edges = map[string][]edge{}
	}
	if _, known := g.edges[name]; !known {
		g.names = append(g.names, name)
	}
	g.edges[name] = append(g.edges[name], edges...)
}

// maxCycles bounds the report, since each cycle can name nearly everything.
const maxCycles = 20

// order lists every name after those that it refers to, and reports cycles.
func (g *refGraph) order(r *reporter) []string {
	targets := func(name string) []string {
		names := make([]string, len(g.edges[name]))
		for i, e := range g.edges[name] {
			names[i] = e.to
		}
		return names
	}
	cycles := 0
	return graph.Sort(g.names, targets, func(cycle []string, i int) {
		cycles++
		if cycles <= maxCycles {
			e := g.edges[cycle[len(cycle)-1]][i]
			r.errorf(e.pos, "Cycle", "Each of these needs the next: %s -> %s. Remove one of the references.", strings.Join(cycle, " -> "), e.to)
		}
	})
}

// nearest returns, for each name in order, the wanted names that it reaches without passing through another.
func (g *refGraph) nearest(order []string, wanted func(string) bool) map[string][]string {
	reached := map[string][]string{}
	for _, name := range order {
		found := map[string]bool{}
		for _, e := range g.edges[name] {
			if wanted(e.to) {
				found[e.to] = true
				continue
			}
			for _, further := range reached[e.to] {
				found[further] = true
			}
		}
		reached[name] = slices.Sorted(maps.Keys(found))
	}
	return reached
}
