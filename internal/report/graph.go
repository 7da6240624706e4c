package report

import (
	"fmt"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// Graph is a stack's components and deployments, each after those that it needs.
type Graph struct {
	Header
	Components  []GraphComponent  `json:"components"`
	Deployments []GraphDeployment `json:"deployments"`
}

// GraphComponent is a component block.
type GraphComponent struct {
	Address addr.Component   `json:"address"`
	Needs   []addr.Component `json:"needs"`
	diag.Pos
}

// GraphDeployment is a deployment and those that are applied before it.
type GraphDeployment struct {
	Name  string   `json:"name"`
	After []string `json:"after"`
}

// GraphOf returns a stack's graph.
func GraphOf(s *stack.Stack) Graph {
	g := Graph{Components: []GraphComponent{}, Deployments: []GraphDeployment{}}
	for _, c := range s.Components {
		g.Components = append(g.Components, GraphComponent{c.Addr, List(c.Needs), c.Pos})
	}
	for _, d := range s.Deployments {
		g.Deployments = append(g.Deployments, GraphDeployment{d.Name, List(d.After)})
	}
	return g
}

// StacksGraph is the stacks at or below a folder, each after those that it depends on.
type StacksGraph struct {
	Header
	Stacks []GraphStack `json:"stacks"`
}

// GraphStack is a stack and the paths of those that it depends on.
type GraphStack struct {
	Path      string   `json:"path"`
	DependsOn []string `json:"depends_on"`
}

// Drawing is a graph that can be printed.
type Drawing interface {
	// table is the graph as rows of text.
	table() [][]string
	// nodes returns each node after those that it needs.
	nodes() []node
}

type node struct {
	name  string
	needs []string
}

func (g Graph) table() [][]string {
	rows := [][]string{{"COMPONENT", "NEEDS"}}
	for _, c := range g.Components {
		rows = append(rows, []string{Line(string(c.Address)), commaList(c.Needs)})
	}
	rows = append(rows, nil, []string{"DEPLOYMENT", "AFTER"})
	for _, d := range g.Deployments {
		rows = append(rows, []string{Line(d.Name), commaList(d.After)})
	}
	return rows
}

func (g Graph) nodes() (nodes []node) {
	for _, c := range g.Components {
		n := node{name: string(c.Address)}
		for _, need := range c.Needs {
			n.needs = append(n.needs, string(need))
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func (g StacksGraph) table() [][]string {
	rows := [][]string{{"STACK", "DEPENDS ON"}}
	for _, s := range g.Stacks {
		rows = append(rows, []string{Line(s.Path), commaList(s.DependsOn)})
	}
	return rows
}

func (g StacksGraph) nodes() (nodes []node) {
	for _, s := range g.Stacks {
		nodes = append(nodes, node{s.Path, s.DependsOn})
	}
	return nodes
}

// GraphText writes a graph as tables.
func (p Printer) GraphText(g Drawing) { p.Table("", g.table()) }

// GraphDOT writes a graph for Graphviz. An arrow leads to the node that comes later.
func (p Printer) GraphDOT(g Drawing) {
	p.Linef("digraph stack {\n  rankdir = LR\n  node [shape = box]")
	for _, n := range g.nodes() {
		p.Linef("  %q", n.name)
		for _, need := range n.needs {
			p.Linef("  %q -> %q", need, n.name)
		}
	}
	p.Linef("}")
}

// GraphMermaid writes a graph as a flowchart. Nodes are numbered, since a name such as "end" is a keyword there.
func (p Printer) GraphMermaid(g Drawing) {
	p.Linef("flowchart LR")
	ids := map[string]string{}
	for i, n := range g.nodes() {
		ids[n.name] = fmt.Sprint("c", i)
		p.Linef("  %s[%q]", ids[n.name], strings.ReplaceAll(n.name, `"`, "#quot;"))
	}
	for _, n := range g.nodes() {
		for _, need := range n.needs {
			p.Linef("  %s --> %s", ids[need], ids[n.name])
		}
	}
}

func commaList[T ~string](names []T) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = Line(string(name))
	}
	return strings.Join(words, ", ")
}
