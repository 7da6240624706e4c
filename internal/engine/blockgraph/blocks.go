package blockgraph

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
)

// declare adds the nodes of a module. Its parent has been declared.
func (g *Graph) declare(s *Scope) {
	add := func(address string, k Kind, pos diag.Pos) {
		if g.Nodes[address] == nil { // an override file repeats blocks
			g.Nodes[address] = &Node{Address: address, Kind: k, Scope: s, Pos: pos}
		}
	}
	if s.Parent != nil {
		s.Call = g.Nodes[s.Address]
		add(s.Name(everything), WholeKind, diag.Pos{})
	}
	kinds := map[string]Kind{"resource": ManagedKind, "data": DataKind, "ephemeral": EphemeralKind, "provider": ProviderKind, "module": CallKind}
	for _, f := range s.Files {
		for _, b := range f.Blocks {
			pos := diag.Pos{File: f.Name, Line: b.DefRange.Start.Line}
			switch b.Type {
			case "import":
			case "locals":
				for _, a := range argumentsOf(b.Body) {
					add(s.Name("local", a.Name), ValueKind, pos)
				}
			default:
				add(s.Name(nameOfBlock(b)), kinds[b.Type], pos)
			}
		}
	}
}

func nameOfBlock(b Block) string {
	if b.Type == "variable" {
		return "var." + b.Labels[0]
	}
	return b.Address()
}

// connect adds the dependencies that a module's blocks give rise to. Its parent has been connected.
func (g *Graph) connect(s *Scope) {
	providers := map[*Node]string{}
	for _, f := range s.Files {
		for _, b := range f.Blocks {
			r := blockReader{graph: g, scope: s, file: f, block: b}
			switch b.Type {
			case "locals":
				for _, a := range argumentsOf(b.Body) {
					r.argument(g.Nodes[s.Name("local", a.Name)], a.Name, a.Expr)
				}
			case "import":
				r.readImport()
			case "module":
				r.readCall()
			default:
				n := g.Nodes[s.Name(nameOfBlock(b))]
				r.readBlock(n)
				if chosen := b.Argument("provider"); chosen != nil && n.IsResource() {
					providers[n], _ = staticName(chosen)
				} else if providers[n] == "" && n.IsResource() {
					providers[n] = ImpliedProvider(b.Labels[0])
				}
			}
		}
	}
	for n, name := range providers {
		n.Uses = g.provider(s, name)
		if n.Uses != nil {
			n.Needs = append(n.Needs, n.Uses)
		}
	}
}

// ImpliedProvider returns the provider that a resource of some type has unless it names one.
func ImpliedProvider(resourceType string) string {
	name, _, _ := strings.Cut(resourceType, "_")
	return name
}

// provider returns the block behind a module's name for a provider configuration, or nil if it has none.
func (g *Graph) provider(s *Scope, name string) *Node {
	if outer, passed := s.passed[name]; passed {
		return g.provider(s.Parent, outer)
	}
	if own := g.Nodes[s.Name("provider", name)]; own != nil || s.Parent == nil {
		return own
	}
	return g.provider(s.Parent, name)
}

// blockReader adds the places and dependencies of one block.
type blockReader struct {
	graph *Graph
	scope *Scope
	file  File
	block Block
}

func (r blockReader) readBlock(n *Node) {
	whole := r.whole(n)
	for _, a := range argumentsOf(r.block.Body) {
		if a.Name == "depends_on" {
			r.order(n, a.Expr)
			continue
		}
		whole.Refs = append(whole.Refs, r.argument(n, a.Name, a.Expr).Refs...)
	}
	for _, lifecycle := range module.Blocks(r.block.Body, "lifecycle") {
		if triggers := lifecycle.Argument("replace_triggered_by"); triggers != nil {
			before := len(n.Needs)
			r.order(n, triggers)
			n.Triggers = append(n.Triggers, n.Needs[before:]...)
		}
	}
}

// readCall gives each input to the variable that it sets, since the engine lets the rest of the module go ahead without it.
func (r blockReader) readCall() {
	call := r.graph.Nodes[r.scope.Name(r.block.Address())]
	child := r.graph.Scopes[call.Address]
	if child == nil {
		return
	}
	r.whole(call)
	child.Repeated = child.Repeated || r.scope.Repeated
	for _, a := range argumentsOf(r.block.Body) {
		switch a.Name {
		case "depends_on":
			r.order(call, a.Expr)
		case "count", "for_each":
			child.Repeated = true
			r.argument(call, a.Name, a.Expr)
		case "providers":
			child.passed = passedProviders(a.Expr)
			r.argument(call, a.Name, a.Expr)
		default:
			variable := r.graph.Nodes[child.Name("var", a.Name)]
			if variable == nil { // the call's source or version
				continue
			}
			input := r.argument(variable, a.Name, a.Expr)
			if slices.ContainsFunc(a.Expr.Variables(), func(t hcl.Traversal) bool { return t.RootName() == "each" }) {
				input.Refs = append(input.Refs, Reference{To: call})
			}
		}
	}
}

func passedProviders(expr hcl.Expression) map[string]string {
	passed := map[string]string{}
	pairs, _ := hcl.ExprMap(expr) // the engine has accepted it
	for _, pair := range pairs {
		inner, _ := staticName(pair.Key)
		passed[inner], _ = staticName(pair.Value)
	}
	return passed
}

// readImport treats an import block as a part of the resource that it imports to, as the engine does.
func (r blockReader) readImport() {
	to := r.block.Argument("to")
	if to == nil {
		return
	}
	name, keys := staticName(to)
	n := r.graph.Nodes[r.scope.Name(name)]
	if n == nil {
		return
	}
	whole := r.whole(n)
	whole.InImport = true
	for _, a := range argumentsOf(r.block.Body) {
		if a.Name != "to" {
			keys = append(keys, a.Expr)
			whole.Impure = impureCall(a.Expr.Range().SliceBytes(r.file.Text), whole.Impure)
		}
	}
	for _, expr := range keys {
		whole.Refs = append(whole.Refs, r.depend(n, expr.Variables())...)
	}
}

func (r blockReader) whole(n *Node) *Place {
	p := &Place{Node: n, file: r.file.Name, start: r.block.Start, end: r.block.End}
	r.graph.places = append(r.graph.places, p)
	return p
}

// argument makes a node depend on the value of an expression.
func (r blockReader) argument(n *Node, name string, expr hcl.Expression) *Place {
	at := expr.Range()
	p := &Place{Node: n, file: r.file.Name, start: at.Start.Byte, end: at.End.Byte, Argument: name}
	p.Refs, p.Impure = r.depend(n, expr.Variables()), impureCall(at.SliceBytes(r.file.Text), "")
	r.graph.places, n.Reads = append(r.graph.places, p), append(n.Reads, p)
	return p
}

// order makes a node come after a list of others. In JSON syntax, those are plain strings.
func (r blockReader) order(n *Node, list hcl.Expression) {
	r.depend(n, list.Variables())
	items, _ := hcl.ExprList(list) // the engine has accepted it
	for _, item := range items {
		if traversal, diags := hcl.AbsTraversalForExpr(item); !diags.HasErrors() {
			r.depend(n, []hcl.Traversal{traversal})
		}
	}
}

func (r blockReader) depend(n *Node, traversals []hcl.Traversal) (refs []Reference) {
	for _, t := range traversals {
		if ref := r.graph.resolve(r.scope, namesIn(t)); ref.To != nil && ref.To != n {
			refs, n.Needs = append(refs, ref), append(n.Needs, ref.To)
		}
	}
	return refs
}

// resolve follows the names of a reference. Those that lead to no node, such as each.key, give the zero reference.
func (g *Graph) resolve(s *Scope, names []string) Reference {
	if len(names) > 0 && names[0] == "resource" {
		names = names[1:]
	}
	length := 2
	if len(names) > 0 && slices.Contains([]string{"data", "ephemeral", "action"}, names[0]) {
		length = 3
	}
	if len(names) < length {
		return Reference{}
	}
	address, attribute := s.Name(names[:length]...), ""
	if len(names) > length {
		attribute = names[length]
	}
	if names[0] != "module" {
		return Reference{g.Nodes[address], attribute}
	}
	if output := g.Nodes[address+".output."+attribute]; output != nil {
		return Reference{To: output}
	}
	return Reference{To: g.Nodes[address+"."+everything]}
}

// argumentsOf returns a body's arguments, with those of its nested blocks. In JSON syntax, a nested block is one argument.
func argumentsOf(body hcl.Body) (all []*hcl.Attribute) {
	arguments, _ := body.JustAttributes() // it objects to blocks, and gives the arguments all the same
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		all = append(all, arguments[name])
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, nested := range native.Blocks {
			all = append(all, argumentsOf(nested.Body)...)
		}
	}
	return all
}

// namesIn returns a traversal without its instance keys.
func namesIn(t hcl.Traversal) (names []string) {
	for _, step := range t {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return names
}

// staticName reads an address whose keys may be expressions, such as module.a[each.key].aws_vpc.main.
// It returns the address without keys, and those expressions.
func staticName(expr hcl.Expression) (name string, keys []hcl.Expression) {
	if traversal, diags := hcl.AbsTraversalForExpr(expr); !diags.HasErrors() {
		return strings.Join(namesIn(traversal), "."), nil
	}
	switch e := expr.(type) {
	case *hclsyntax.IndexExpr:
		name, keys = staticName(e.Collection)
		return name, append(keys, e.Key)
	case *hclsyntax.RelativeTraversalExpr:
		name, keys = staticName(e.Source)
		return strings.Join(append([]string{name}, namesIn(e.Traversal)...), "."), keys
	case hclsyntax.Expression:
		return "", nil
	}
	text, diags := expr.Value(nil) // JSON syntax has the address in a string
	if diags.HasErrors() || text.IsNull() || text.Type() != cty.String {
		return "", nil
	}
	parsed, problems := module.ParseExpression(expr.Range().Filename, []byte(text.AsString()))
	if problems.HasErrors() {
		return "", nil
	}
	return staticName(parsed)
}

var impureFunction = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(timestamp|uuid|bcrypt)\(`) })

// impureCall names a function in an expression's text that gives no value while planning, or else returns otherwise.
func impureCall(text []byte, otherwise string) string {
	if match := impureFunction().FindSubmatch(text); match != nil {
		return string(match[1]) + "()"
	}
	return otherwise
}
