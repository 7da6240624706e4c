package tfstacks

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// graph says what each named value or block refers to. Its keys are full names, such as stack.net.local.cidr.
type graph struct {
	names []string // as added, which breaks ties in the order
	edges map[string][]edge
}

type edge struct {
	to  string
	pos diag.Pos
}

func (g *graph) add(name string, edges ...edge) {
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
func (g *graph) order(r *reporter) []string {
	var (
		order, trail []string
		walk         func(name string)
	)
	done, onTrail, cycles := map[string]bool{}, map[string]bool{}, 0
	walk = func(name string) {
		if done[name] {
			return
		}
		trail, onTrail[name] = append(trail, name), true
		for _, e := range g.edges[name] {
			switch {
			case !onTrail[e.to]:
				walk(e.to)
			case cycles < maxCycles:
				cycles++
				cycle := trail[slices.Index(trail, e.to):]
				r.errorf(e.pos, "Cycle", "Each of these needs the next: %s -> %s. Remove one of the references.", strings.Join(cycle, " -> "), e.to)
			}
		}
		delete(onTrail, name)
		trail, done[name], order = trail[:len(trail)-1], true, append(order, name)
	}
	for _, name := range g.names {
		walk(name)
	}
	return order
}

// nearest returns, for each name in order, the wanted names that it reaches without passing through another.
func (g *graph) nearest(order []string, wanted func(string) bool) map[string][]string {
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
