package stateops

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/load"
)

// LiveOutputs is Outputs, but asks a module's own backend, and makes do with the files if nothing was applied here.
func (op *Ops) LiveOutputs(ctx context.Context, src *load.Source, name string) (map[string]cty.Value, error) {
	rec, err := op.store.Deployment(name)
	if err != nil {
		return nil, err
	}
	states, err := op.eval.AppliedStates(name)
	if err != nil {
		return nil, err
	}
	if dep := src.Stack.Deployment(name); dep != nil {
		units, _ := op.eval.Units(src, dep)
		for _, u := range units {
			if known := states[u.Addr]; u.Backend == nil && (known.State == nil || !known.Encrypted) {
				continue
			}
			states[u.Addr], err = op.readState(ctx, src, addr.Unit{Deployment: name, Component: u.Addr})
			if err != nil {
				return nil, err
			}
		}
		if rec.Last.Snapshot == "" {
			rec.Last = op.eval.OriginOf(src, addr.Unit{Deployment: name})
		}
	}
	return op.eval.OutputsFrom(name, rec.Last, states)
}
