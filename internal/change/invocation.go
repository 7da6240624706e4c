package change

import (
	"fmt"
	"strconv"
	"strings"
)

// Invocation is one run of a Terraform action.
type Invocation struct {
	Address  string   `json:"address"`
	Trigger  Trigger  `json:"trigger,omitzero"`
	Settings Settings `json:"settings"` // each on one line
}

// Invocations returns the actions that the plan invokes.
func (d Diff) Invocations() []Invocation {
	var list []Invocation
	for _, r := range d.Resources {
		if r.Action != Invoke {
			continue
		}
		settings := Settings{}
		for _, n := range r.Attributes {
			settings[n.Name] = n.oneLine()
		}
		list = append(list, Invocation{Address: r.Address, Trigger: r.Trigger, Settings: settings})
	}
	return list
}

// oneLine formats an added value on one line.
func (n Node) oneLine() string {
	parts := make([]string, len(n.Children))
	for i, child := range n.Children {
		parts[i] = child.oneLine()
		if child.Name != "" {
			parts[i] = child.Name + " = " + parts[i]
		}
	}
	switch n.Shape {
	case Object:
		return "{" + strings.Join(parts, ", ") + "}"
	case List:
		return "[" + strings.Join(parts, ", ") + "]"
	case Text:
		return strconv.Quote(strings.Join(parts, "\n"))
	case Cut, Folded:
		return fmt.Sprintf("(%d more)", n.Count)
	}
	return n.After
}
