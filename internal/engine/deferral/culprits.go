package deferral

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/blockgraph"
)

// Failure is a plan that has ended in errors.
type Failure struct {
	Errors  []engine.Diagnostic
	Attempt *change.Attempt
	// Stored are the addresses in the state, before any moves.
	Stored []string
	// Targets and Replace are the user's own.
	Targets, Replace []string
	// Preview means that something upstream has yet to be applied.
	Preview bool
}

// MayWait reports whether an error is of a kind that a later round can fix. Whether this one is, takes a Graph to tell.
func MayWait(d engine.Diagnostic, preview bool) bool {
	return d.NeedsKnownValue() || d.BlockType() == "provider" || fromProvider(d) || preview && WaitsForUpstream(d) != ""
}

// fromProvider tells an error that a provider gave for a resource from one in the resource's expressions, which has no address.
func fromProvider(d engine.Diagnostic) bool {
	return d.Address != "" && slices.Contains([]string{"resource", "data", "ephemeral"}, d.BlockType())
}

// WaitsForUpstream says why an error in a preview may be gone once the upstream is applied, or returns "".
func WaitsForUpstream(d engine.Diagnostic) string {
	switch block := d.BlockType(); {
	case d.NeedsKnownValue():
		return "a count, for_each or import is not known yet"
	case block == "provider":
		return "a provider cannot be configured yet"
	case block == "data" && (d.Address != "" || d.IsFailedCondition()), d.IsMissingFile(), d.IsUnreadRemoteState():
		return "it reads something that may not exist yet"
	}
	return ""
}

// reason says why a node is deferred.
type reason struct {
	cause    change.Cause
	waitsFor []string
	pos      diag.Pos // of the expression or provider that waits; zero if the node's own will do
}

// analysis holds a failed plan against its configuration.
type analysis struct {
	*blockgraph.Graph
	Failure
	planned  map[*blockgraph.Node][]change.Attempted
	reached  map[string]bool // the addresses of the planned instances
	deferred map[*blockgraph.Node]reason
	// awaited are the resources whose unknown values an error has been traced to.
	awaited []*blockgraph.Node
}

func (a *analysis) isDeferred(n *blockgraph.Node) bool {
	_, deferred := a.deferred[n]
	return deferred
}

// blame marks the nodes that an error is about as deferred. It reports false if no apply would help, and then returns
// the error to show: its own if it can say why, or else the engine's.
func (a *analysis) blame(d engine.Diagnostic) (waits bool, shown engine.Diagnostic) {
	places := a.PlacesAt(path.Clean(filepath.ToSlash(d.File)), d.Offset)
	if named := a.BlockOf(d.Address); named != nil {
		places = slices.DeleteFunc(places, func(p *blockgraph.Place) bool { return p.Node != named })
	}
	if d.NeedsKnownValue() {
		return a.blameUnknown(d, places)
	}
	for _, p := range places {
		provider, refs := p.Node, p.Refs
		if fromProvider(d) && p.Argument == "" && p.Node.Uses != nil {
			provider, refs = p.Node.Uses, p.Node.Uses.AllRefs()
		}
		if provider.Kind != blockgraph.ProviderKind {
			continue
		}
		if unknown := a.trace(refs).values; len(unknown) > 0 {
			a.deferred[provider], waits = reason{change.ByProvider, unknown, provider.Pos}, true
		}
	}
	if waits || !a.Preview || WaitsForUpstream(d) == "" {
		return waits, d
	}
	for _, p := range places {
		cause := change.ByRead
		if p.Node.Kind == blockgraph.ProviderKind {
			cause = change.ByProvider
		}
		a.deferred[p.Node] = reason{cause: cause, pos: d.Pos}
	}
	return len(places) > 0 || d.IsUnreadRemoteState(), d
}

// blameUnknown is blame for a count, a for_each or an import. The engine does not say which call of a module it means, so
// those count in which the expression leads to an unknown value, and that the engine has not planned.
func (a *analysis) blameUnknown(d engine.Diagnostic, places []*blockgraph.Place) (waits bool, shown engine.Diagnostic) {
	shown = d
	for _, p := range places {
		if len(places) > 1 && len(a.planned[p.Node]) > 0 && !p.InImport {
			continue
		}
		found := a.trace(p.Refs)
		if len(found.values) > 0 {
			a.deferred[p.Node], waits = reason{causeAt(p), found.values, d.Pos}, true
		} else if impure := cmp.Or(p.Impure, found.impure); impure != "" {
			shown = engine.Diagnostic{Diagnostic: diag.Errorf("The module cannot converge",
				"The %s of %s depends on %s, which has no value in any plan. Use a value that the state keeps, or plantimestamp().",
				causeAt(p), p.Node.Address, impure).At(d.Pos)}
		}
	}
	return waits, shown
}

// unknowns is what makes an expression unknown.
type unknowns struct {
	// values are those that an apply, here or upstream, makes known.
	values []string
	impure string
}

// trace follows references through locals, variables and outputs, to the values that are not known yet.
func (a *analysis) trace(refs []blockgraph.Reference) (found unknowns) {
	seen := map[blockgraph.Reference]bool{}
	for queue := slices.Clone(refs); len(queue) > 0; queue = queue[1:] {
		ref := queue[0]
		if seen[ref] {
			continue
		}
		seen[ref] = true
		n := ref.To
		unknown := slices.ContainsFunc(a.planned[n], func(i change.Attempted) bool { return i.Unknown(ref.Attribute) })
		switch {
		case n.Scope.Stands != "":
			found.values = append(found.values, n.Scope.Parent.Name(n.Scope.Stands))
		case unknown && (n.Kind == blockgraph.ManagedKind || a.awaitsApply(n)):
			found.values, a.awaited = append(found.values, ref.String()), append(a.awaited, n)
		case n.Kind == blockgraph.ManagedKind, n.Kind == blockgraph.DataKind && !unknown:
		case n.Kind == blockgraph.WholeKind:
			queue = append(queue, n.Outputs()...)
		default:
			queue = append(queue, n.AllRefs()...)
			for _, p := range n.Reads {
				found.impure = cmp.Or(found.impure, p.Impure)
			}
		}
	}
	found.values = slices.Compact(slices.Sorted(slices.Values(found.values)))
	return found
}

// awaitsApply reports whether a data source depends on something that changes. Otherwise no later plan could read it either.
func (a *analysis) awaitsApply(data *blockgraph.Node) bool {
	return slices.ContainsFunc(blockgraph.Above(data), func(n *blockgraph.Node) bool {
		return n.Scope.Stands != "" || n.Kind == blockgraph.ManagedKind && slices.ContainsFunc(a.planned[n], func(i change.Attempted) bool { return i.Changes })
	})
}

// causeAt says what waits if the value at a place is not known.
func causeAt(p *blockgraph.Place) change.Cause {
	switch {
	case p.InImport:
		return change.ByImport
	case p.Node.Kind == blockgraph.ProviderKind || p.Argument == "provider" || p.Argument == "providers":
		return change.ByProvider
	case p.Argument == "count":
		return change.ByCount
	}
	return change.ByForEach
}
