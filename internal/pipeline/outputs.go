package pipeline

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// appliedStates returns the store's state, or its copy, of each unit that a deployment has.
func (p *Pipeline) appliedStates(deployment string) (map[addr.Component]stateFile, error) {
	units, err := p.Store.Units()
	if err != nil {
		return nil, err
	}
	states := map[addr.Component]stateFile{}
	for _, u := range slices.DeleteFunc(units, func(u addr.Unit) bool { return u.Deployment != deployment }) {
		rec, err := p.Store.Unit(u)
		if err != nil {
			return nil, err
		}
		current, err := p.Store.CurrentState(u)
		if err != nil {
			return nil, err
		}
		if rec.Snapshot != "" || current.Resources > 0 || current.From != "" {
			states[u.Component], err = p.storedState(current.Content)
			if err != nil {
				return nil, err
			}
		}
	}
	return states, nil
}

// appliedOutputs returns the outputs in a deployment's states, for evaluating a unit outside a plan.
func (p *Pipeline) appliedOutputs(deployment string) (map[addr.Component]source.Hash, error) {
	states, err := p.appliedStates(deployment)
	if err != nil {
		return nil, err
	}
	outputs := map[addr.Component]source.Hash{}
	for c, state := range states {
		values, err := p.outputsOf(addr.Unit{Deployment: deployment, Component: c}, state)
		if err != nil {
			return nil, err
		}
		outputs[c], err = putValues(p.Store, values.AsValueMap())
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// Outputs returns a deployment's outputs from the states in the store, as its last applied source defines them.
func (p *Pipeline) Outputs(name string) (map[string]cty.Value, error) {
	rec, err := p.Store.Deployment(name)
	if err != nil || rec.Last.Snapshot == "" {
		return nil, err
	}
	states, err := p.appliedStates(name)
	if err != nil {
		return nil, err
	}
	return p.outputsFrom(name, rec.Last, states)
}

// LiveOutputs is Outputs, but asks a module's own backend, and makes do with the files if nothing was applied here.
func (p *Pipeline) LiveOutputs(ctx context.Context, src *Source, name string) (map[string]cty.Value, error) {
	rec, err := p.Store.Deployment(name)
	if err != nil {
		return nil, err
	}
	states, err := p.appliedStates(name)
	if err != nil {
		return nil, err
	}
	if dep := src.Stack.Deployment(name); dep != nil {
		units, _ := p.rehearse(src, dep, false)
		for _, u := range units {
			if known := states[u.Addr]; u.Backend == nil && (known.State == nil || !known.Encrypted) {
				continue
			}
			states[u.Addr], err = p.readState(ctx, src, addr.Unit{Deployment: name, Component: u.Addr})
			if err != nil {
				return nil, err
			}
		}
		if rec.Last.Snapshot == "" {
			rec.Last = p.originOf(src, addr.Unit{Deployment: name})
		}
	}
	return p.outputsFrom(name, rec.Last, states)
}

// originOf is the origin of work that is done from the files as they are, outside a run.
func (p *Pipeline) originOf(src *Source, u addr.Unit) store.Origin {
	given, _ := p.storable(src)
	return store.Origin{At: now(), Name: u, Snapshot: src.manifest, Given: given}
}

func (p *Pipeline) outputsFrom(name string, origin store.Origin, states map[addr.Component]stateFile) (map[string]cty.Value, error) {
	if len(states) == 0 || origin.Snapshot == "" {
		return nil, nil
	}
	src, err := p.source(origin.Snapshot)
	if err != nil {
		return nil, err
	}
	dep, err := src.Deployment(origin.Name.Deployment)
	if err != nil {
		return nil, err
	}
	scope, err := p.scope(src, name, basis{Origin: origin}, stack.Applying)
	if err != nil {
		return nil, err
	}
	hide := redactorOf(scope)
	for c, state := range states {
		scope.Outputs[c], err = p.outputsOf(addr.Unit{Deployment: name, Component: c}, state)
		if err != nil {
			return nil, err
		}
		rec, err := p.Store.Unit(addr.Unit{Deployment: name, Component: c})
		if err == nil {
			err = hideStoredValues(p.Store, rec.Values, hide)
		}
		if err != nil {
			return nil, err
		}
		hide.Add(state.SecretAttributes()...)
	}
	outputs, diags := dep.Outputs(scope)
	// Providers copy sensitive values into attributes that are not marked.
	for name, value := range outputs {
		if slices.ContainsFunc(secretsIn(Masked(value), true), hide.Contains) {
			outputs[name] = value.Mark(stack.Sensitive)
		}
	}
	for _, state := range states {
		hide.Add(state.Secrets()...)
	}
	return outputs, hide.Diagnostics(diags).Only(diag.Error).Err()
}
