package module

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// Interface is what the caller of a module needs to know of it, for people to read. Its JSON is stored.
type Interface struct {
	Inputs    []Input       `json:"inputs,omitempty"` // the required ones first
	Outputs   []Output      `json:"outputs,omitempty"`
	Providers []Requirement `json:"providers,omitempty"`
	// Problems say why the lists may be incomplete.
	Problems diag.List `json:"problems,omitempty"`
}

// Input is a variable. Its type and default are as they are written.
type Input struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Default     string `json:"default,omitempty"` // left out if it is sensitive
	Required    bool   `json:"required"`
	Sensitive   bool   `json:"sensitive,omitempty"`
	Description string `json:"description,omitempty"`
}

// Output is an output value.
type Output struct {
	Name        string `json:"name"`
	Sensitive   bool   `json:"sensitive,omitempty"`
	Description string `json:"description,omitempty"`
}

// Requirement is a provider that a module declares or uses.
type Requirement struct {
	Name    string `json:"name"`
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
}

// maxShown is the most bytes of a type, a default or a description that an Interface has.
const maxShown = 8000

// Describe reads the interface of the module in a folder.
func Describe(tree *source.Tree, dir string) Interface {
	syntax, problems := ReadSyntax(tree, dir)
	blocks := map[string][]Block{}
	for _, b := range syntax.Blocks {
		key := b.Type + " " + strings.Join(b.Labels, " ")
		blocks[key] = append(blocks[key], b)
	}
	// argument returns what the last file that sets an argument has, since override files come last.
	argument := func(block, name string, read func(hcl.Expression) string) string {
		for _, b := range slices.Backward(blocks[block]) {
			if expr := b.Argument(name); expr != nil {
				return shortened(strings.TrimSpace(read(expr)))
			}
		}
		return ""
	}
	written := func(expr hcl.Expression) string { return asWritten(tree, expr) }

	m, described := syntax.Module, Interface{Problems: problems}
	var optional []Input
	for _, name := range slices.Sorted(maps.Keys(m.Variables)) {
		v, block := m.Variables[name], "variable "+name
		input := Input{
			Name: name, Required: v.Required, Sensitive: v.Sensitive,
			Type:        cmp.Or(strings.Trim(argument(block, "type", written), `"`), "any"), // JSON syntax quotes a type
			Description: argument(block, "description", literal),
		}
		if !v.Sensitive {
			input.Default = argument(block, "default", written)
		}
		if v.Required {
			described.Inputs = append(described.Inputs, input)
		} else {
			optional = append(optional, input)
		}
	}
	described.Inputs = append(described.Inputs, optional...)
	for _, name := range slices.Sorted(maps.Keys(m.Outputs)) {
		described.Outputs = append(described.Outputs, Output{name, m.Outputs[name].Sensitive, argument("output "+name, "description", literal)})
	}
	for _, name := range slices.Sorted(maps.Keys(m.RequiredProviders)) {
		p := m.RequiredProviders[name]
		described.Providers = append(described.Providers, Requirement{name, p.Source, p.Version})
	}
	return described
}

// asWritten returns an expression's text, indented as if it stood alone.
func asWritten(tree *source.Tree, expr hcl.Expression) string {
	at := expr.Range()
	text, err := tree.ReadText(at.Filename)
	if err != nil || !at.CanSliceBytes(text) {
		return ""
	}
	text = at.SliceBytes(text)
	if len(text) > maxShown || strings.HasSuffix(at.Filename, ".json") {
		return string(text)
	}
	return string(hclwrite.Format(slices.Concat(text, []byte("\n")))) // a heredoc ends with its line
}

func shortened(text string) string {
	if len(text) <= maxShown {
		return text
	}
	return strings.ToValidUTF8(text[:maxShown], "") + "…"
}
