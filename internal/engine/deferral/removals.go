package deferral

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/blockgraph"
)

// The engine destroys an object only after those that depend on it, and can keep that order only within one plan.
// So a destroy waits for the round of its deferred dependents. A preview applies nothing, and shows its destroys.

// destroyTies lists the blocks that would destroy or replace something which a deferred instance depends on.
func (a *analysis) destroyTies() (ties []tie) {
	if len(a.Targets) > 0 {
		return nil
	}
	destroys := func(i change.Attempted) bool { return i.Destroys }
	for _, i := range a.Attempt.Prior {
		user := a.BlockOf(i.Address)
		if i.Mode != change.ManagedMode || !a.isDeferred(user) {
			continue
		}
		for _, need := range i.Needs {
			if n := a.Nodes[need]; n != nil && slices.ContainsFunc(a.planned[n], destroys) {
				ties = append(ties, tie{block: n, to: user, cause: change.ByRemoval})
			}
		}
	}
	return ties
}

// heldRemovals defers the resources that have left the configuration and cannot go yet: those that a deferred instance
// depended on, and those that may belong to a deferred provider.
func (a *analysis) heldRemovals(deferred change.Deferrals) (held change.Deferrals) {
	if len(a.Targets) > 0 {
		return nil
	}
	neededBy := map[string]string{}
	for _, i := range a.Attempt.Prior {
		if i.Mode == change.ManagedMode && deferred.Covers(i.Address) && !a.Preview {
			for _, need := range i.Needs { // the state lists indirect dependencies too
				neededBy[need] = addr.WithoutKeys(i.Address)
			}
		}
	}
	for _, i := range a.Attempt.Prior {
		block := addr.WithoutKeys(i.Address)
		if i.Mode != change.ManagedMode || a.Nodes[block] != nil || deferred.Covers(block) || held.Covers(block) {
			continue
		}
		awaited := cmp.Or(neededBy[block], a.deferredProviderOf(block))
		if awaited == "" && !a.reached[i.Address] {
			awaited = deferred[0].Address
		}
		if awaited != "" {
			held = append(held, change.Deferral{Address: block, Cause: change.ByRemoval, WaitsFor: []string{awaited}})
		}
	}
	return held
}

// deferredProviderOf names a deferred provider that a resource with no block may belong to, or returns "".
func (a *analysis) deferredProviderOf(block string) string {
	steps := addr.Steps(block)
	name := blockgraph.ImpliedProvider(steps[len(steps)-2].Name)
	for _, n := range a.Sorted {
		if a.isDeferred(n) && n.Kind == blockgraph.ProviderKind && within(n.Address, n.Scope.Name("provider", name)) {
			return n.Address
		}
	}
	return ""
}
