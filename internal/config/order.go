package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/graph"
)

// Order sorts all of a stack's deployments into promotion order; ties keep the order given. It reports each deployment
// block, and each name in an after, that is not among the names. An inherited one is not an error, and is removed from
// after.
func (c *Config) Order(names []string) ([]string, diag.List) {
	var diags diag.List
	check := func(name string, pos diag.Pos) {
		if !slices.Contains(names, name) && !inherited(pos) {
			diags = append(diags, diag.Errorf("Unknown deployment", "This stack has no deployment %q; it has %s.%s", name, cmp.Or(strings.Join(names, ", "), "none"), diag.Suggest(name, names)).At(pos))
		}
	}
	for _, d := range c.deployments {
		check(d.Name, d.Pos)
		for _, item := range d.After {
			check(item.Text, item.Pos)
		}
	}
	for _, d := range c.deployments {
		d.After = c.among(names, d.After, map[string]bool{})
	}
	stages, _ := c.stages()
	ordered := slices.Clone(names)
	slices.SortStableFunc(ordered, func(a, b string) int { return stages[a] - stages[b] })
	return ordered, diags
}

// among returns after, with each inherited name that the stack lacks replaced by the deployments that that one would have
// waited for.
func (c *Config) among(names []string, after []Item, seen map[string]bool) []Item {
	var kept []Item
	for _, item := range after {
		if seen[item.Text] {
			continue
		}
		seen[item.Text] = true
		if slices.Contains(names, item.Text) || !inherited(item.Pos) {
			kept = append(kept, item)
		} else {
			kept = append(kept, c.among(names, c.Deployment(item.Text).After, seen)...)
		}
	}
	return kept
}

// stages gives each deployment the length of the longest chain of deployments before it, and reports cycles.
func (c *Config) stages() (map[string]int, diag.List) {
	var (
		names []string
		diags diag.List
	)
	for _, d := range c.deployments {
		names = append(names, d.Name)
	}
	after := func(name string) []string { return texts(c.Deployment(name).After) }
	report := func(cycle []string, edge int) {
		item := c.Deployment(cycle[len(cycle)-1]).After[edge]
		diags = append(diags, diag.Errorf("Deployments wait for each other", "None of these could ever apply: %s after %s. Remove one of the names from after.",
			strings.Join(cycle, " after "), item.Text).At(item.Pos))
	}
	stages := map[string]int{}
	for _, name := range graph.Sort(names, after, report) {
		stage := 0
		for _, earlier := range after(name) {
			if before, sorted := stages[earlier]; sorted { // it is not, if the two are in a cycle
				stage = max(stage, before+1)
			}
		}
		stages[name] = stage
	}
	return stages, diags
}
