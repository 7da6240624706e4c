package eval

import (
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/value"
)

// Dependencies returns, for each unit of a deployment that has been applied or has resources, the blocks that it needed at
// its last apply. For a unit whose state was only imported, they come from the configuration.
func (ev *Evaluator) Dependencies(src *load.Source, deployment string) (map[addr.Component][]addr.Component, error) {
	units, err := ev.store.Units()
	if err != nil {
		return nil, err
	}
	edges := map[addr.Component][]addr.Component{}
	for _, u := range units {
		if u.Deployment != deployment {
			continue
		}
		rec, err := ev.store.Unit(u)
		if err != nil {
			return nil, err
		}
		state, err := ev.store.CurrentState(u)
		if err != nil {
			return nil, err
		}
		if rec.Snapshot != "" {
			edges[u.Component] = rec.Needs
		} else if state.Resources > 0 {
			edges[u.Component] = src.Upstream(u.Component)
		}
	}
	return edges, nil
}

// Dependents returns the blocks that needed a unit at their last apply.
func Dependents(edges map[addr.Component][]addr.Component, of addr.Component) []addr.Component {
	var blocks []addr.Component
	for c, needs := range edges {
		if c.Block() != of.Block() && slices.Contains(needs, of.Block()) {
			blocks = append(blocks, c.Block())
		}
	}
	slices.Sort(blocks)
	return slices.Compact(blocks)
}

// ProvidersAsApplied reports whether a unit's providers are configured as at its last apply, whatever is pending upstream.
func (ev *Evaluator) ProvidersAsApplied(deployment string, u *stack.Unit) (bool, error) {
	rec, err := ev.store.Unit(addr.Unit{Deployment: deployment, Component: u.Addr})
	if err != nil || rec.Snapshot == "" {
		return false, err
	}
	applied, readErr := source.JSON[value.Unit](ev.store, rec.Values)
	now, encodeErr := value.OfUnit(u)
	if err := errors.Join(readErr, encodeErr); err != nil {
		return false, err
	}
	differences, err := value.Uncovered("provider", applied.Providers, now.Providers)
	return len(differences) == 0, err
}
