package term

import (
	"fmt"
	"strings"

	"github.com/terrace/terrace/internal/change"
)

const (
	maxAligned = 32 // a longer name does not push its siblings' values to the right
	maxChange  = 80 // a longer old and new value go on a line each
)

func plural(count int, noun string) string {
	if count == 1 {
		return noun
	}
	return noun + "s"
}

func folded(count int, noun string) string {
	return fmt.Sprintf("(%d unchanged %s)", count, plural(count, noun))
}

// nodes writes siblings, with their symbols at depth and their equals signs in a column.
func (p *printer) nodes(depth int, nodes []change.Node, noun string) {
	width := 0
	for _, n := range nodes {
		if w := Width(n.Name); w <= maxAligned {
			width = max(width, w)
		}
	}
	for _, n := range nodes {
		label := ""
		if n.Name != "" {
			name := oneLine(n.Name)
			label = name + strings.Repeat(" ", max(width-Width(name), 0)) + " = "
		}
		switch n.Shape {
		case change.Folded:
			p.line(depth+1, p.st.Dim(folded(n.Count, noun)))
		case change.Cut:
			p.line(depth+1, p.st.Yellow(fmt.Sprintf("(%d more changed %s, too many to show)", n.Count, plural(n.Count, noun))))
		case change.Line:
			symbol, paint := p.operation(n.Op)
			p.line(depth, paint(strings.TrimSuffix(symbol+" | "+oneLine(n.Before+n.After), " ")))
		case change.Object:
			p.block(depth, n, label, "{", "}", "attribute")
		case change.List:
			p.block(depth, n, label, "[", "]", "item")
		case change.Text:
			p.block(depth, n, label, p.st.Dim("text:"), "", "line")
		default:
			p.scalar(depth, n, label)
		}
	}
}

func (p *printer) operation(op change.Op) (symbol string, paint func(string) string) {
	switch op {
	case change.Added:
		return "+", p.st.Green
	case change.Removed:
		return "-", p.st.Red
	case change.Kept:
		return " ", p.st.Dim
	default:
		return "~", p.st.Yellow
	}
}

func (p *printer) comment(n change.Node) string {
	var text string
	if n.Forces {
		text = "  " + p.st.Red("# forces replacement")
	}
	if n.Note != "" {
		text += "  " + p.st.Dim("# "+oneLine(n.Note))
	}
	return text
}

func (p *printer) block(depth int, n change.Node, label, opening, closing, noun string) {
	symbol, paint := p.operation(n.Op)
	if n.JSON {
		opening = p.st.Dim("json ") + opening
	}
	if len(n.Children) == 0 {
		p.line(depth, paint(symbol)+" "+label+opening+closing+p.comment(n))
		return
	}
	p.line(depth, paint(symbol)+" "+label+opening+p.comment(n))
	p.nodes(depth+2, n.Children, noun)
	if closing != "" {
		p.line(depth+1, closing)
	}
}

func (p *printer) scalar(depth int, n change.Node, label string) {
	symbol, paint := p.operation(n.Op)
	head := paint(symbol) + " " + label
	if n.JSON {
		head += p.st.Dim("json ")
	}
	before, after := oneLine(n.Before), oneLine(n.After)
	switch {
	case n.Op == change.Kept:
		p.line(depth+1, p.st.Dim(label+after))
	case n.Op != change.Changed:
		p.line(depth, head+before+after+p.comment(n))
	case before == after && n.Note != "":
		p.line(depth, head+after+p.comment(n))
	case len(before)+len(after) > maxChange:
		p.line(depth, head+p.st.Red(before))
		p.line(depth, strings.Repeat(" ", max(Width(label)-1, 2))+"-> "+p.st.Green(after)+p.comment(n))
	default:
		p.line(depth, head+p.st.Red(before)+" -> "+p.st.Green(after)+p.comment(n))
	}
}
