// Package blockgraph has the dependencies between the blocks of a configuration, as the engine sees them. Deferral uses them
// to find what must wait, and the provider host for its journal and for reading ahead.
package blockgraph

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/graph"
	"github.com/terrace/terrace/internal/module"
)

// Module is the root module, or one call of a module.
type Module struct {
	Address string // such as module.a.module.b; "" for the root module
	Files   []File // override files last
	// Stands is set for a module that a preview generates. It names the value with unknown parts that it stands for.
	Stands string
}

// File is a file of a module.
type File struct {
	Name   string // as the engine's diagnostics have it, with forward slashes
	Text   []byte
	Blocks []Block
}

// Block is a block, with the bytes of its file that it takes up.
type Block struct {
	module.Block
	Start, End int
}

// BlockTypes are the types of the blocks that a File must list.
func BlockTypes() []string {
	return []string{"resource", "data", "ephemeral", "action", "module", "provider", "locals", "variable", "output", "import"}
}

// Kind is what a node stands for.
type Kind uint8

// The kinds of node.
const (
	ValueKind Kind = iota // passes values on: a local, a variable, an output or an action
	ManagedKind
	DataKind
	EphemeralKind
	ProviderKind
	CallKind  // the count, for_each and depends_on of a module call, which all in that module wait for
	WholeKind // all that is in a module
)

// Node is one object of the configuration, for all of its instances.
type Node struct {
	Address  string
	Kind     Kind
	Scope    *Scope
	Pos      diag.Pos
	Needs    []*Node
	Reads    []*Place // its expressions
	Triggers []*Node  // those in its replace_triggered_by
	Uses     *Node    // a resource's provider block, if it has one
}

// IsResource reports whether the node is a managed, data or ephemeral resource.
func (n *Node) IsResource() bool {
	return n.Kind == ManagedKind || n.Kind == DataKind || n.Kind == EphemeralKind
}

// Place is a stretch of a file that belongs to a node: a whole block, or the value of one argument.
type Place struct {
	Node       *Node
	file       string
	start, end int
	Argument   string // "" for a whole block
	InImport   bool
	Refs       []Reference
	// Impure names a function that it calls, and that gives no value while planning; "" if there is none.
	Impure string
}

// Reference leads to a node. For a resource, Attribute is the one that is read; "" may be any.
type Reference struct {
	To        *Node
	Attribute string
}

// Scope is a module within the graph.
type Scope struct {
	Module
	Parent *Scope
	Call   *Node // nil for the root module
	// Repeated means that its call, or one above it, has a count or a for_each.
	Repeated bool
	// passed has the provider configurations that its call gives it, by the names that it has for them.
	passed map[string]string
}

// Name returns the address of something in the module.
func (s *Scope) Name(parts ...string) string {
	return strings.TrimPrefix(s.Address+"."+strings.Join(parts, "."), ".")
}

// Graph has the dependencies that the engine sees between the blocks of a configuration, before it expands any.
type Graph struct {
	Nodes  map[string]*Node
	Sorted []*Node // by address
	Scopes map[string]*Scope
	places []*Place
}

// New reads a configuration.
func New(modules []Module) *Graph {
	g := &Graph{Nodes: map[string]*Node{}, Scopes: map[string]*Scope{}}
	var scopes []*Scope // parents first
	for _, m := range slices.SortedFunc(slices.Values(modules), func(a, b Module) int { return cmp.Compare(a.Address, b.Address) }) {
		s := &Scope{Module: m}
		if m.Address != "" {
			s.Parent = g.Scopes[m.Address[:max(strings.LastIndex(m.Address, ".module."), 0)]]
		}
		g.Scopes[m.Address], scopes = s, append(scopes, s)
		g.declare(s)
	}
	for _, s := range scopes {
		g.connect(s)
	}
	for _, address := range slices.Sorted(maps.Keys(g.Nodes)) {
		n := g.Nodes[address]
		g.Sorted = append(g.Sorted, n)
		if call := n.Scope.Call; call != nil {
			n.Needs = append(n.Needs, call)
			whole := g.Nodes[n.Scope.Name(everything)]
			if whole != n {
				whole.Needs = append(whole.Needs, n)
			}
		}
		if n.Kind == WholeKind && n.Scope.Parent.Call != nil {
			outer := g.Nodes[n.Scope.Parent.Name(everything)]
			outer.Needs = append(outer.Needs, n)
		}
	}
	return g
}

// everything ends the address of a node of WholeKind.
const everything = "*"

// Above returns some nodes, and all that they depend on.
func Above(nodes ...*Node) []*Node {
	return graph.Sort(nodes, func(n *Node) []*Node { return n.Needs }, nil)
}

// BlockOf returns the node of an instance's block, or nil if the configuration has none.
func (g *Graph) BlockOf(address string) *Node { return g.Nodes[addr.WithoutKeys(address)] }

// PlacesAt returns the smallest place around a byte of a file, once for each call of the file's module.
func (g *Graph) PlacesAt(file string, offset int) (found []*Place) {
	for _, p := range g.places {
		switch {
		case p.file != file || offset < p.start || offset >= p.end:
		case found == nil || p.end-p.start < found[0].end-found[0].start:
			found = []*Place{p}
		case p.end-p.start == found[0].end-found[0].start:
			found = append(found, p)
		}
	}
	return found
}

// AllRefs returns what the node's expressions refer to.
func (n *Node) AllRefs() (refs []Reference) {
	for _, p := range n.Reads {
		refs = append(refs, p.Refs...)
	}
	return refs
}

// Outputs returns references to the outputs of the module that a node of WholeKind stands for.
func (n *Node) Outputs() (refs []Reference) {
	for _, inner := range n.Needs {
		if inner.Scope == n.Scope && inner.OutputName() != "" {
			refs = append(refs, Reference{To: inner})
		}
	}
	return refs
}

// OutputName returns "" for a node that is no output.
func (n *Node) OutputName() string {
	name, isOutput := strings.CutPrefix(n.Address, n.Scope.Name("output")+".")
	if !isOutput || n.Kind != ValueKind {
		return ""
	}
	return name
}

func (r Reference) String() string { return strings.TrimSuffix(r.To.Address+"."+r.Attribute, ".") }

// ResourceType is only for a node that is a resource.
func (n *Node) ResourceType() string {
	names := strings.Split(n.Address, ".")
	return names[len(names)-2]
}
