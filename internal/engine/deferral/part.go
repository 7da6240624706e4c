// Package deferral works out which part of a module must wait for a later round, from a plan that has failed on
// values that are not known yet. It runs nothing: it reads the configuration and what the engine did plan.
package deferral

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/blockgraph"
)

// Placeholder is a resource that is added to the root module for the held outputs, and is never planned.
const Placeholder = "terraform_data.terrace_deferred"

// Part is the part of a module that must wait, and how to plan the rest.
type Part struct {
	// Deferrals have the engine's positions.
	Deferrals change.Deferrals
	// Targets select all the rest. There are none if nothing that is left can change.
	Targets []string
	// Excludes name the same part for an engine that can leave things out. There are none if the user has targets.
	Excludes []string
	// HeldOutputs are the root outputs that depend on the part, but on none of its resources. The engine would evaluate
	// them, and so meet the error again, unless they are made to depend on the Placeholder.
	HeldOutputs []string
	// Moved are the instances in the part that have a new address. No engine plans a move in part.
	Moved []string
}

// Verdict is what a Failure comes to. Only one of its fields is set.
type Verdict struct {
	Part *Part
	// Remaining are the errors that no apply is known to fix. They have the engine's positions.
	Remaining []engine.Diagnostic
}

// Judge finds the blocks that a plan has failed on, and all that depends on them.
func Judge(g *blockgraph.Graph, f Failure) (v Verdict) {
	a := &analysis{Graph: g, Failure: f, planned: map[*blockgraph.Node][]change.Attempted{}, reached: map[string]bool{}, deferred: map[*blockgraph.Node]reason{}}
	for _, i := range f.Attempt.Planned {
		n := g.BlockOf(i.Address)
		a.planned[n], a.reached[i.Address] = append(a.planned[n], i), true
	}
	for _, d := range f.Errors {
		if waits, shown := a.blame(d); !waits {
			v.Remaining = append(v.Remaining, shown)
		}
	}
	if len(v.Remaining) > 0 {
		return v
	}
	a.spread()
	if split := a.holdBack(); len(split) > 0 {
		return Verdict{Remaining: split}
	}
	part := &Part{Deferrals: a.list()}
	if len(part.Deferrals) == 0 {
		return Verdict{Remaining: f.Errors}
	}
	part.Deferrals = append(part.Deferrals, a.heldRemovals(part.Deferrals)...)
	a.noteInstances(part)
	a.narrow(part)
	return Verdict{Part: part}
}

// spread defers all that depends on a deferred node. A culprit that depends on another counts as its dependent, since the
// engine cannot have reached it.
func (a *analysis) spread() {
	culprits := a.deferred
	a.deferred = map[*blockgraph.Node]reason{}
	// The engine also shows what depends on a culprit, by not reaching it.
	unreached := map[*blockgraph.Node]bool{}
	for _, i := range a.Attempt.Prior {
		if i.Mode == change.ManagedMode && !a.reached[i.Address] && len(a.Targets) == 0 {
			unreached[a.BlockOf(i.Address)] = true
		}
	}
	names := slices.SortedFunc(maps.Keys(culprits), func(a, b *blockgraph.Node) int { return cmp.Compare(a.Address, b.Address) })
	for _, n := range blockgraph.Above(a.Sorted...) {
		inherited, waits := a.inherit(n)
		own, isCulprit := culprits[n]
		switch {
		case waits:
			a.deferred[n] = inherited
		case isCulprit:
			a.deferred[n] = own
		case unreached[n] && len(names) > 0:
			a.deferred[n] = reason{cause: change.ByDependency, waitsFor: []string{names[0].Address}}
		}
	}
}

// inherit returns the reason that a node takes from those that it needs, and reports whether any of them is deferred.
func (a *analysis) inherit(n *blockgraph.Node) (found reason, waits bool) {
	var blocks []string
	for _, need := range n.Needs {
		r, deferred := a.deferred[need]
		switch {
		case !deferred:
			continue
		case isListed(need):
			blocks = append(blocks, a.listedAs(need).Address)
		case r.cause == change.ByDependency:
			blocks = append(blocks, r.waitsFor...)
		default:
			found = r
		}
		waits = true
	}
	if len(blocks) > 0 {
		found = reason{cause: change.ByDependency, waitsFor: slices.Compact(slices.Sorted(slices.Values(blocks)))}
	}
	return found, waits
}

// isListed reports whether users are told of a node when it is deferred.
func isListed(n *blockgraph.Node) bool { return n.IsResource() || n.Kind == blockgraph.CallKind }

// listedAs returns the outermost deferred module call around a node, or else the node itself.
func (a *analysis) listedAs(n *blockgraph.Node) *blockgraph.Node {
	for s := n.Scope; s.Call != nil; s = s.Parent {
		if a.isDeferred(s.Call) {
			n = s.Call
		}
	}
	return n
}

// list returns the deferred blocks that the plan was asked for.
func (a *analysis) list() (all change.Deferrals) {
	wanted := a.Sorted
	if len(a.Targets) > 0 {
		wanted = blockgraph.Above(slices.DeleteFunc(slices.Clone(a.Sorted), func(n *blockgraph.Node) bool {
			return !slices.ContainsFunc(a.Targets, func(target string) bool { return within(n.Address, addr.WithoutKeys(target)) })
		})...)
	}
	for _, n := range wanted {
		r, deferred := a.deferred[n]
		if !deferred || !isListed(n) || a.listedAs(n) != n {
			continue
		}
		all = append(all, change.Deferral{Address: a.shownAs(n), Cause: r.cause, WaitsFor: a.shown(r.waitsFor), Pos: cmp.Or(r.pos, n.Pos)})
	}
	slices.SortFunc(all, func(a, b change.Deferral) int { return cmp.Compare(a.Address, b.Address) })
	return slices.CompactFunc(all, func(a, b change.Deferral) bool { return a.Address == b.Address })
}

// shownAs returns a node's address, or for one that a preview has generated, that of the user's block.
func (a *analysis) shownAs(n *blockgraph.Node) string {
	s := n.Scope
	if called := a.Scopes[n.Address]; called != nil {
		s = called
	}
	if s.Stands == "" {
		return n.Address
	}
	return s.Parent.Name(s.Stands)
}

func (a *analysis) shown(names []string) (shown []string) {
	for _, name := range names {
		if n := a.Nodes[name]; n != nil {
			name = a.shownAs(n)
		}
		shown = append(shown, name)
	}
	return shown
}

// within reports whether an address without keys is that of a block, or lies in it.
func within(address, block string) bool { return strings.HasPrefix(address+".", block+".") }

// noteInstances lists the instances that the deferred blocks have now.
func (a *analysis) noteInstances(part *Part) {
	stored := map[string]bool{}
	for _, address := range a.Stored {
		stored[address] = true
	}
	for _, i := range a.Attempt.Prior {
		at := slices.IndexFunc(part.Deferrals, func(d change.Deferral) bool { return d.Covers(i.Address) })
		if at < 0 || i.Mode != change.ManagedMode {
			continue
		}
		d := &part.Deferrals[at]
		d.AtRisk = slices.Compact(append(d.AtRisk, i.Address)) // a deposed object has its instance's address
		if !stored[i.Address] {
			part.Moved = append(part.Moved, i.Address)
		}
	}
}

// MoveError explains why a part with moved instances cannot be deferred.
func (p *Part) MoveError() diag.Diagnostic {
	at := slices.IndexFunc(p.Deferrals, func(d change.Deferral) bool { return d.Covers(p.Moved[0]) })
	return diag.Errorf("A block that has moved cannot be deferred",
		"%s can be planned only once other changes are applied, and the engine makes no such plan while it has a move to make: %s.\n"+
			"Apply the move by itself first, or make it with: terrace state mv OLD_ADDRESS %s",
		p.Deferrals[at].Address, diag.Names(p.Moved), diag.ShellWord(p.Moved[0])).At(p.Deferrals[at].Pos)
}
