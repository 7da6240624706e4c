package deferral

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/blockgraph"
)

// tie says that a block must be in the same round as a deferred one, since the engine keeps what binds them only within one apply.
type tie struct {
	block, to *blockgraph.Node
	cause     change.Cause
	// ifSplit is the error for when the block cannot wait; nil if the run may go on then.
	ifSplit *diag.Diagnostic
}

// holdBack defers the blocks that are tied to deferred ones. It cannot hold one that leads to a value which this round is to
// make known, and returns the errors of such ties. A preview applies nothing, and shows all that it can.
func (a *analysis) holdBack() (split []engine.Diagnostic) {
	if a.Preview {
		return nil
	}
	due := map[*blockgraph.Node]bool{}
	for _, n := range blockgraph.Above(a.awaited...) {
		due[n] = true
	}
	for again := true; again && split == nil; {
		again = false
		for _, t := range slices.Concat(a.destroyTies(), a.triggerTies(), a.valueTies()) {
			switch {
			case a.isDeferred(t.block):
			case !due[t.block]:
				a.deferred[t.block], again = reason{cause: t.cause, waitsFor: []string{a.listedAs(t.to).Address}}, true
			case t.ifSplit != nil:
				split = append(split, engine.Diagnostic{Diagnostic: *t.ifSplit})
			}
		}
		a.deferDependents()
	}
	return slices.Compact(split)
}

func (a *analysis) deferDependents() {
	for _, n := range blockgraph.Above(a.Sorted...) {
		if inherited, waits := a.inherit(n); waits && !a.isDeferred(n) {
			a.deferred[n] = inherited
		}
	}
}

// triggerTies lists the changes that may replace a deferred instance through its replace_triggered_by. A later round would
// not see them.
func (a *analysis) triggerTies() (ties []tie) {
	alters := func(i change.Attempted) bool { return i.Alters }
	for _, i := range a.Attempt.Prior {
		user := a.BlockOf(i.Address)
		if i.Mode != change.ManagedMode || !a.isDeferred(user) || slices.Contains(a.Replace, i.Address) {
			continue
		}
		for _, trigger := range user.Triggers {
			if !slices.ContainsFunc(a.planned[trigger], alters) {
				continue
			}
			split := diag.Errorf("A replacement would be lost between rounds",
				"%s can be planned only after %s has changed, and its replace_triggered_by would not see that change. To replace it, add: --replace %s\n"+
					"To keep it, first run: terrace apply --target %s",
				i.Address, trigger.Address, diag.ShellWord(i.Address), diag.ShellWord(a.planned[trigger][0].Address)).At(user.Pos)
			ties = append(ties, tie{block: trigger, to: user, cause: change.ByTie, ifSplit: &split})
		}
	}
	return ties
}

// valueTies lists the changes that share with a deferred block a value which each apply makes anew.
func (a *analysis) valueTies() (ties []tie) {
	deferredUser := map[*blockgraph.Node]*blockgraph.Node{}
	for _, n := range a.Sorted {
		if n.Kind == blockgraph.ManagedKind && a.isDeferred(n) {
			for _, source := range passingValues(n) {
				deferredUser[source] = n
			}
		}
	}
	changes := func(i change.Attempted) bool { return i.Changes }
	for _, n := range a.Sorted {
		if len(deferredUser) == 0 || n.Kind != blockgraph.ManagedKind || !slices.ContainsFunc(a.planned[n], changes) {
			continue
		}
		for _, source := range passingValues(n) {
			t := tie{block: n, to: deferredUser[source], cause: change.ByTie}
			if t.to == nil {
				continue
			}
			if isRandom(source) {
				t.ifSplit = new(diag.Errorf("One value would become two between rounds",
					"%s can be planned only after %s is applied, and each apply gives %s another value. "+
						"Keep the value in the state, as a random_password resource does. If the two may differ, first run: terrace apply --target %s",
					t.to.Address, n.Address, source.Address, diag.ShellWord(a.planned[n][0].Address)).At(source.Pos))
			}
			ties = append(ties, t)
		}
	}
	return ties
}

// passingValues returns the values that a resource reads and no state keeps: ephemeral resources, and values from a random function.
func passingValues(n *blockgraph.Node) (sources []*blockgraph.Node) {
	seen := map[*blockgraph.Node]bool{}
	for queue := n.AllRefs(); len(queue) > 0; queue = queue[1:] {
		read := queue[0].To
		if seen[read] || read.Kind == blockgraph.ManagedKind || read.Kind == blockgraph.DataKind {
			continue
		}
		seen[read] = true
		if read.Kind == blockgraph.EphemeralKind || isRandom(read) {
			sources = append(sources, read)
		}
		queue = append(queue, read.AllRefs()...)
		if read.Kind == blockgraph.WholeKind {
			queue = append(queue, read.Outputs()...)
		}
	}
	return sources
}

// isRandom reports whether a value is known to differ in each apply. Other ephemeral resources mostly read a stored secret.
func isRandom(n *blockgraph.Node) bool {
	if n.Kind == blockgraph.EphemeralKind {
		return strings.Contains(n.ResourceType(), "random") || strings.Contains(n.ResourceType(), "private_key")
	}
	return slices.ContainsFunc(n.Reads, func(p *blockgraph.Place) bool { return p.Impure == "uuid()" || p.Impure == "bcrypt()" })
}
