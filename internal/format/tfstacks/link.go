package tfstacks

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// linker checks the references of one configuration and adds them to the graph.
type linker struct {
	*loader
	*configuration
	graph *refGraph
}

// link checks every reference, and works out the components' order and needs.
func (l *loader) link(p *program) {
	g, components := &refGraph{}, map[string]bool{}
	p.producers = map[addr.Component][]*block{}
	for c := range p.root.all() {
		for _, b := range c.blocks {
			if a := componentAddr(b.address()); !b.isStack() {
				g.add(b.address())
				components[b.address()], p.producers[a] = true, append(p.producers[a], b)
			}
		}
	}
	for c := range p.root.all() {
		linker{l, c, g}.declarations()
	}
	order := g.order(&l.reporter)
	needs := g.nearest(order, func(name string) bool { return components[name] })
	for _, name := range order {
		if !components[name] {
			continue
		}
		c := stack.Component{Addr: componentAddr(name)}
		producers := p.producers[c.Addr]
		main := producers[max(slices.IndexFunc(producers, func(b *block) bool { return b.leaving() == "" }), 0)]
		c.Pos = main.pos
		if main.module != nil {
			c.Dir = main.module.Dir
		}
		for _, need := range needs[name] {
			c.Needs = append(c.Needs, componentAddr(need))
		}
		p.components = append(p.components, c)
	}
}

// leaving returns the removal that applies to a block: its own, or that of an enclosing stack. It is "" for a block that
// stays.
func (b *block) leaving() stack.Removal {
	for b.removal == "" && b.owner.call != nil {
		b = b.owner.call
	}
	return b.removal
}

func (k linker) declarations() {
	c := k.configuration
	for name, v := range sorted(c.variables) {
		for _, rule := range v.validations {
			k.edges(nil, rule.condition, rule.message)
		}
		if c.call != nil {
			k.graph.add(c.prefix+"var."+name, linker{k.loader, c.parent(), k.graph}.edges(c.call.iterators(), c.call.inputs.source(name))...)
		}
	}
	for name, x := range sorted(c.locals) {
		k.graph.add(c.prefix+"local."+name, k.edges(nil, x)...)
	}
	for name, o := range sorted(c.outputs) {
		k.graph.add(c.prefix+"output."+name, k.edges(nil, o.value)...)
	}
	for name, p := range sorted(c.providers) {
		if _, ok := c.required[p.name]; !ok && p.name != builtInName {
			k.errorf(p.pos, "Provider is not required", "required_providers has no entry %q. Add its source and version there.%s", p.name, diag.Suggest(p.name, keys(c.required)))
		}
		k.graph.add(c.prefix+"provider."+name, append(k.edges(nil, p.forEach), k.bodyEdges(iterators(p.forEach), p.config)...)...)
	}
	for _, b := range c.blocks {
		k.blockEdges(b)
	}
}

func iterators(forEach *expr) []string {
	if forEach == nil {
		return nil
	}
	return []string{"each"}
}

func (b *block) iterators() []string { return iterators(b.forEach) }

func (k linker) blockEdges(b *block) {
	c, each := k.configuration, b.iterators()
	edges := k.edges(nil, b.forEach)
	if c.call != nil {
		edges = append(edges, edge{c.call.address(), b.pos})
	}
	for _, s := range b.path {
		edges = append(edges, k.edges(each, s.key)...)
	}
	for _, p := range b.providers {
		edges = append(edges, k.edges(each, p.value)...)
	}
	inputs := k.edges(each, b.inputs.exprs()...)
	for _, r := range b.dependsOn {
		k.target(r)
	}
	// A stack's node in the graph stands only for its for_each. The edges for its inputs start at its variables, and those
	// for its depends_on at its components.
	if !b.isStack() {
		edges = append(edges, inputs...)
		for around := b; around != nil; around = around.owner.call {
			for _, r := range around.dependsOn {
				edges = append(edges, componentsOf(around.owner.named[r.upTo(2)], r.pos)...)
			}
		}
	}
	k.graph.add(b.address(), edges...)

	if first := b.path[0]; b.removal != "" && len(b.path) == 1 && first.key == nil {
		if live := c.named[first.kind+"."+first.name]; live != nil {
			k.errorf(b.pos, "Removed but still declared", "%s is declared at %s. Delete that block, or name one instance in from.", live, live.pos)
		}
	}
}

// componentsOf returns an edge to a component, or to each component within a stack.
func componentsOf(b *block, at diag.Pos) []edge {
	switch {
	case b == nil || b.removal != "":
		return nil
	case b.child == nil:
		return []edge{{b.address(), at}}
	}
	var edges []edge
	for _, inner := range b.child.blocks {
		edges = append(edges, componentsOf(inner, at)...)
	}
	return edges
}

func (k linker) bodyEdges(bound []string, b body) []edge {
	var edges []edge
	for _, x := range sorted(b.attributes) {
		edges = append(edges, k.edges(bound, x)...)
	}
	for _, n := range b.blocks {
		inner := append(slices.Clone(bound), n.iterator)
		edges = slices.Concat(edges, k.edges(bound, n.forEach), k.edges(inner, n.dynamicLabels), k.bodyEdges(inner, n.body))
	}
	return edges
}

// edges checks the references of some expressions, in which the bound names are iterators.
func (k linker) edges(bound []string, exprs ...*expr) []edge {
	var edges []edge
	for _, x := range exprs {
		if x == nil {
			continue
		}
		for _, r := range x.refs {
			if slices.Contains(bound, r.path[0]) {
				continue
			}
			k.refuseEphemeral(x, r)
			for _, name := range k.resolve(r) {
				edges = append(edges, edge{name, r.pos})
			}
		}
	}
	return edges
}

// resolve returns the graph's names for what a reference reads.
func (k linker) resolve(r ref) []string {
	c := k.configuration
	switch r.path[0] {
	case "var":
		declared(&k.reporter, r, 2, r.step(1), c.variables, "variable")
	case "local":
		declared(&k.reporter, r, 2, r.step(1), c.locals, "local value")
	case "provider":
		declared(&k.reporter, r, 3, r.step(1)+"."+r.step(2), c.providers, "provider configuration")
		return []string{c.prefix + r.upTo(3)}
	case "component", "stack":
		return k.resolveOutputs(r)
	case "terraform":
		if r.step(1) != "applying" {
			k.errorf(r.pos, "Unknown reference", "Component files have terraform.applying and no %s. Pass the value in as a variable.", r.upTo(2))
		}
	case "each":
		k.errorf(r.pos, "Unknown reference", "each is available only inside a block that has for_each.")
	case "identity_token", "store", "upstream_input", "deployment":
		k.errorf(r.pos, "Unknown reference", "%s is available only in *.tfdeploy.hcl files. Pass the value in as a variable, through the deployment's inputs.", r.path[0])
	default:
		k.errorf(r.pos, "Unknown reference", "Component files can refer to var, local, component, stack, provider and each, but not to %s.%s",
			r.path[0], diag.Suggest(r.path[0], []string{"var", "local", "component", "stack", "provider", "each"}))
	}
	return []string{c.prefix + r.upTo(2)}
}

// declared reports a reference whose first steps name nothing in known.
func declared[V any](rep *reporter, r ref, steps int, name string, known map[string]V, what string) bool {
	_, ok := known[name]
	if len(r.path) < steps {
		rep.errorf(r.pos, "Incomplete reference", "%s is not a value by itself. Name one %s, as in %s%s.", r.upTo(steps), what, r.upTo(steps), strings.Repeat(".NAME", steps-len(r.path)))
	} else if !ok {
		rep.errorf(r.pos, "Unknown reference", "%s: no %s %q is declared.%s", r.upTo(steps), what, name, diag.Suggest(name, keys(known)))
	}
	return ok
}

func (k linker) target(r ref) *block {
	if b := k.named[r.upTo(2)]; b != nil {
		return b
	}
	others := map[string]bool{}
	for name := range k.named {
		if label, ok := strings.CutPrefix(name, r.path[0]+"."); ok {
			others[label] = true
		}
	}
	declared(&k.reporter, r, 2, r.step(1), others, r.path[0])
	return nil
}

func (k linker) resolveOutputs(r ref) []string {
	b := k.target(r)
	if b == nil {
		return nil
	}
	names, name := []string{b.address()}, b.outputIn(r)
	switch {
	case b.module != nil && name != "":
		checkOutput(&k.reporter, r, name, b.module.Outputs)
	case b.child != nil && name != "":
		checkOutput(&k.reporter, r, name, b.child.outputs)
		names = append(names, b.child.prefix+"output."+name)
	case b.child != nil:
		for name := range sorted(b.child.outputs) {
			names = append(names, b.child.prefix+"output."+name)
		}
	}
	return names
}

// outputIn returns the one output that a reference to the block reads, or "" if it may read any.
func (b *block) outputIn(r ref) string {
	switch {
	case b.forEach == nil:
		return r.step(2)
	case r.afterKey != "":
		return r.afterKey
	}
	return r.step(3)
}

func checkOutput[V any](rep *reporter, r ref, name string, outputs map[string]V) {
	if _, ok := outputs[name]; ok {
		return
	}
	hint := diag.Suggest(name, keys(outputs))
	if hint == "" && len(outputs) > 0 {
		hint = " It has " + strings.Join(keys(outputs), ", ") + "."
	}
	rep.errorf(r.pos, "Unknown output", "%s has no output %q.%s", r.upTo(2), name, hint)
}
