package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// Order sorts all of a stack's deployments into promotion order; ties keep the order given.
// It reports each block and each name in after that is not among them; inherited ones it takes out of after.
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

// among puts, in the place of each name that the stack lacks, those that it would have waited for.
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

// stages gives each deployment the length of the longest chain before it, and reports cycles.
func (c *Config) stages() (map[string]int, diag.List) {
	var (
		diags diag.List
		trail []string
		visit func(name string) int
	)
	stages := map[string]int{}
	visit = func(name string) int {
		if stage, done := stages[name]; done {
			return stage
		}
		trail = append(trail, name)
		stage := 0
		for _, item := range c.Deployment(name).After {
			if i := slices.Index(trail, item.Text); i >= 0 {
				diags = append(diags, diag.Errorf("Deployments wait for each other", "None of these could ever apply: %s after %s. Remove one of the names from after.",
					strings.Join(trail[i:], " after "), item.Text).At(item.Pos))
				continue
			}
			stage = max(stage, visit(item.Text)+1)
		}
		trail, stages[name] = trail[:len(trail)-1], stage
		return stage
	}
	for _, d := range c.deployments {
		visit(d.Name)
	}
	return stages, diags
}
