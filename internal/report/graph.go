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

// GraphText writes a graph as two tables.
func (p Printer) GraphText(g Graph) {
	rows := [][]string{{"COMPONENT", "NEEDS"}}
	for _, c := range g.Components {
		rows = append(rows, []string{Line(string(c.Address)), commaList(c.Needs)})
	}
	rows = append(rows, nil, []string{"DEPLOYMENT", "AFTER"})
	for _, d := range g.Deployments {
		rows = append(rows, []string{Line(d.Name), commaList(d.After)})
	}
	p.Table("", rows)
}

// GraphDOT writes the components for Graphviz. An arrow leads to the component that comes later.
func (p Printer) GraphDOT(g Graph) {
	p.Linef("digraph stack {\n  rankdir = LR\n  node [shape = box]")
	for _, c := range g.Components {
		p.Linef("  %q", c.Address)
		for _, need := range c.Needs {
			p.Linef("  %q -> %q", need, c.Address)
		}
	}
	p.Linef("}")
}

// GraphMermaid writes the components as a flowchart. Nodes are numbered, since a name such as "end" is a keyword there.
func (p Printer) GraphMermaid(g Graph) {
	p.Linef("flowchart LR")
	ids := map[addr.Component]string{}
	for i, c := range g.Components {
		ids[c.Address] = fmt.Sprint("c", i)
		p.Linef("  %s[%q]", ids[c.Address], c.Address)
	}
	for _, c := range g.Components {
		for _, need := range c.Needs {
			p.Linef("  %s --> %s", ids[need], ids[c.Address])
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
