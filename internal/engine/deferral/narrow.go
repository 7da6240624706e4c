package deferral

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/blockgraph"
)

// narrow works out the engine's options for a plan without the deferred part.
func (a *analysis) narrow(part *Part) {
	for _, n := range a.Sorted {
		if a.isDeferred(n) && n.Scope.Call == nil && n.OutputName() != "" && !slices.ContainsFunc(blockgraph.Above(n), a.isDeferredResource) {
			part.HeldOutputs = append(part.HeldOutputs, n.OutputName())
		}
	}
	waiting := waitingBlocks{}
	for n := range a.deferred {
		if isListed(n) {
			waiting.add(n.Address)
		}
	}
	for _, d := range part.Deferrals {
		waiting.add(d.Address)
	}
	planned := slices.DeleteFunc(slices.Clone(a.Attempt.Planned), func(i change.Attempted) bool {
		return i.Mode != change.ManagedMode || waiting.has(i.Address)
	})
	if len(planned) == 0 {
		return
	}
	var rest []string
	for _, i := range planned {
		rest = append(rest, i.Address)
		if i.Previous != "" { // the engine wants both ends of a move
			rest = append(rest, i.Previous)
		}
	}
	if len(a.Targets) > 0 { // the failed plan has reached just what the user's targets ask for
		part.Targets = sortedSet(rest)
		return
	}
	part.Targets, part.Excludes = a.complement(rest, waiting), a.excludes(part, waiting)
}

func (a *analysis) isDeferredResource(n *blockgraph.Node) bool {
	return a.isDeferred(n) && n.IsResource()
}

// complement returns targets for all that does not wait. A target in a module with a count or a for_each must name the
// module's instance, so those come from the instances that the engine has met. The configuration adds the blocks with no
// instances, without which the outputs that mention them would be left out.
func (a *analysis) complement(planned []string, waiting waitingBlocks) (targets []string) {
	known := slices.Concat(planned, a.Stored)
	for _, i := range a.Attempt.Prior {
		known = append(known, i.Address)
	}
	for _, i := range a.Attempt.Planned {
		known = append(known, i.Address)
	}
	for _, n := range a.Sorted {
		if (n.Kind == blockgraph.ManagedKind || n.Kind == blockgraph.DataKind) && !n.Scope.Repeated {
			known = append(known, n.Address)
		}
	}
	for _, address := range known {
		if !waiting.has(address) {
			targets = append(targets, waiting.widest(address))
		}
	}
	return sortedSet(targets)
}

// excludes names each resource that waits. Those in the state are also named by their module's instance, which is how the
// engine finds the ones that have no block.
func (a *analysis) excludes(part *Part, waiting waitingBlocks) (excludes []string) {
	for n := range a.deferred {
		if n.IsResource() {
			excludes = append(excludes, n.Address)
		}
	}
	for _, i := range a.Attempt.Prior {
		if waiting.has(i.Address) {
			excludes = append(excludes, withoutLastKey(i.Address))
		}
	}
	if len(part.HeldOutputs) > 0 {
		excludes = append(excludes, Placeholder)
	}
	return sortedSet(excludes)
}

// waitingBlocks has true for each deferred block, and false for each other module call that has one inside.
type waitingBlocks map[string]bool

func (w waitingBlocks) add(block string) {
	w[block] = true
	for _, call := range callsAround(block) {
		if _, known := w[call]; !known {
			w[call] = false
		}
	}
}

func (w waitingBlocks) has(address string) bool {
	block := addr.WithoutKeys(address)
	return w[block] || slices.ContainsFunc(callsAround(block), func(call string) bool { return w[call] })
}

// widest returns the outermost module call around an instance in which nothing waits, or else the instance's resource.
// That keeps the engine's command line short. A call within one instance of a module is never chosen: it would select its
// blocks for that instance alone, even those that the other instances need.
func (w waitingBlocks) widest(address string) string {
	for _, call := range callsAround(addr.WithoutKeys(address)) {
		if _, mixed := w[call]; !mixed && strings.HasPrefix(address, call) {
			return call
		}
	}
	return withoutLastKey(address)
}

// callsAround returns the module calls that lead to a block, outermost first.
func callsAround(block string) (calls []string) {
	names := strings.Split(block, ".")
	for i := 0; i+2 < len(names) && names[i] == "module"; i += 2 {
		calls = append(calls, strings.Join(names[:i+2], "."))
	}
	return calls
}

func withoutLastKey(address string) string {
	steps := addr.Steps(address)
	return strings.TrimSuffix(address, steps[len(steps)-1].Key)
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
