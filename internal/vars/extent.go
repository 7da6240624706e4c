package vars

import (
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

// extents maps the line that names a value to the lines that hold it.
type extents func(line int) (first, last int)

func oneLine(line int) (first, last int) { return line, line }

// extentsOf reads a file of any format. A variable block's value is its default.
func extentsOf(tree *source.Tree, name string) extents {
	text, err := tree.ReadText(name)
	switch ext := path.Ext(name); {
	case err != nil:
		return oneLine
	case ext == ".json" || ext == ".yaml" || ext == ".yml":
		return indented(strings.Split(string(text), "\n"))
	}
	file, _ := module.Parse(name, text)
	if file == nil {
		return oneLine
	}
	ranges := map[int]hcl.Range{}
	add := func(line int, r hcl.Range) {
		if _, outer := ranges[line]; !outer {
			ranges[line] = r
		}
	}
	_ = hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
		switch n := node.(type) {
		case *hclsyntax.Block:
			if attr := n.Body.Attributes["default"]; attr != nil {
				add(n.TypeRange.Start.Line, attr.SrcRange)
			}
		case *hclsyntax.Attribute:
			add(n.SrcRange.Start.Line, n.SrcRange)
		case *hclsyntax.ObjectConsExpr:
			for _, item := range n.Items {
				add(item.KeyExpr.Range().Start.Line, hcl.RangeBetween(item.KeyExpr.Range(), item.ValueExpr.Range()))
			}
		}
		return nil
	})
	return func(line int) (first, last int) {
		if r, ok := ranges[line]; ok {
			return r.Start.Line, r.End.Line
		}
		return line, line
	}
}

// indented finds extents in JSON or YAML: a value covers the lines that are indented below its key.
func indented(lines []string) extents {
	depth := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	return func(line int) (first, last int) {
		last = line
		for i := line; i < len(lines); i++ {
			text, below := strings.TrimSpace(lines[i]), depth(lines[i])-depth(lines[line-1])
			if text == "" || text[0] == '#' {
				continue
			}
			if below < 0 || below == 0 && !strings.HasPrefix(text, "- ") {
				break
			}
			last = i + 1
		}
		return line, last
	}
}
