package term

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/change"
)

// Diff writes a unit's changes under one heading for each action, destroys first. Every line that is not
// blank starts with indent. An empty diff writes nothing.
func Diff(w io.Writer, d change.Diff, st Style, indent string) error {
	p := &printer{out: bufio.NewWriter(w), st: st, indent: indent}
	groups := map[change.Action][]change.ResourceDiff{}
	for _, r := range d.Resources {
		if !slices.Contains(change.DisplayOrder(), r.Action) { // stored by a newer Terrace
			r.Action = change.Unknown
		}
		groups[r.Action] = append(groups[r.Action], r)
	}
	for _, action := range change.DisplayOrder() {
		look := p.look(action)
		p.resources(look.title, look.paint, groups[action])
	}
	p.provisioners(d.Provisioners)
	p.resources("Changed outside the engine; only the state is updated", st.Cyan, d.Drift)
	p.heading("Read during the apply", st.Cyan, len(d.Reads))
	for _, address := range d.Reads {
		p.line(1, st.Cyan("<=")+" "+oneLine(address))
	}
	p.heading("Outputs", st.Cyan, len(d.Outputs))
	p.nodes(1, d.Outputs, "output")
	return p.out.Flush()
}

type printer struct {
	out     *bufio.Writer // keeps the first error for Flush
	st      Style
	indent  string
	started bool
}

// line writes text after depth steps of two spaces.
func (p *printer) line(depth int, text string) {
	p.started = true
	_, _ = p.out.WriteString(p.indent + strings.Repeat("  ", depth) + text + "\n")
}

func (p *printer) gap() {
	if p.started {
		_ = p.out.WriteByte('\n')
	}
}

func (p *printer) heading(title string, paint func(string) string, count int) {
	if count > 0 {
		p.gap()
		p.line(0, p.st.Bold(paint(fmt.Sprintf("%s (%d)", title, count))))
	}
}

// look is how an action is shown.
type look struct {
	title, symbol string
	paint         func(string) string
}

func (p *printer) look(action change.Action) look {
	switch action {
	case change.Delete:
		return look{"Destroy", "-", p.st.Red}
	case change.Forget:
		return look{"Forget: leaves the state, but is not destroyed", ".", p.st.Red}
	case change.Replace:
		return look{"Replace", "-/+", p.st.Red}
	case change.Invoke:
		return look{"Invoke", "!", p.st.Yellow}
	case change.Update:
		return look{"Update", "~", p.st.Yellow}
	case change.Create:
		return look{"Create", "+", p.st.Green}
	case change.Import:
		return look{"Import", "<-", p.st.Cyan}
	case change.Move:
		return look{"Move", "->", p.st.Cyan}
	default:
		return look{"Unknown action, counted as a destroy", "?", p.st.Red}
	}
}

func (p *printer) resources(title string, paint func(string) string, list []change.ResourceDiff) {
	p.heading(title, paint, len(list))
	for i, r := range list {
		if i > 0 && (tall(list[i-1]) || tall(r)) {
			p.gap()
		}
		look := p.look(r.Action)
		if r.CreateFirst {
			look.symbol = "+/-"
		}
		head := look.paint(look.symbol) + " " + p.st.Bold(oneLine(r.Address))
		if notes := remarks(r); len(notes) > 0 {
			head += "  " + look.paint("("+oneLine(strings.Join(notes, "; "))+")")
		}
		p.line(1, head)
		p.nodes(3, r.Attributes, "attribute")
		p.computed(4, r.Computed)
		if r.Unchanged > 0 {
			p.line(4, p.st.Dim(folded(r.Unchanged, "attribute")))
		}
	}
}

func (p *printer) provisioners(list []change.Provisioner) {
	p.heading("Provisioners that will run", p.st.Yellow, len(list))
	for _, found := range list {
		head := p.st.Yellow("!") + " " + p.st.Bold(oneLine(found.Headline()))
		if found.File != "" {
			head += "  " + p.st.Dim(oneLine(found.Pos.String()))
		}
		p.line(1, head)
		p.nodes(3, found.Nodes(), "setting")
	}
}

// tall reports whether a resource needs space around it.
func tall(r change.ResourceDiff) bool {
	return slices.ContainsFunc(r.Attributes, func(n change.Node) bool { return n.Op != change.Kept })
}

func remarks(r change.ResourceDiff) []string {
	var notes []string
	if r.Deposed != "" {
		notes = append(notes, "deposed object "+r.Deposed)
	}
	if r.Reason != "" {
		notes = append(notes, r.Reason)
	}
	if len(r.ForcedBy) > 0 {
		notes = append(notes, "forced by "+strings.Join(r.ForcedBy, ", "))
	}
	if r.CreateFirst {
		notes = append(notes, "the new one is created first")
	}
	if r.Forgets {
		notes = append(notes, "the old one leaves the state, but is not destroyed")
	}
	if trigger := r.Trigger.String(); trigger != "" {
		notes = append(notes, trigger)
	}
	if r.Previous != "" {
		notes = append(notes, "moved from "+r.Previous)
	}
	switch {
	case r.ImportID != "":
		notes = append(notes, "imported from "+r.ImportID)
	case r.Importing:
		notes = append(notes, "imported")
	}
	return notes
}

// computed names the attributes that are known after apply, as many as fit on a line.
func (p *printer) computed(depth int, names []string) {
	if len(names) == 0 {
		return
	}
	const room = 60
	shown, width := 1, len(names[0])
	for ; shown < len(names) && (width+len(names[shown]) < room || shown == len(names)-1); shown++ {
		width += len(", ") + len(names[shown])
	}
	text := "known after apply: " + oneLine(strings.Join(names[:shown], ", "))
	if shown < len(names) {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	p.line(depth, p.st.Dim("("+text+")"))
}
