package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report/term"
)

// Printer writes text for people. A reader that has gone away, as with | head, must not stop a run,
// so write errors are dropped.
type Printer struct {
	W io.Writer
	term.Style
}

// Linef writes a line. The caller cleans whatever comes from users or the engine.
func (p Printer) Linef(format string, args ...any) { _, _ = fmt.Fprintf(p.W, format+"\n", args...) }

// Text writes lines that came from a user or the engine.
func (p Printer) Text(indent, text string) {
	for line := range strings.Lines(term.Clean(text)) {
		p.Linef("%s", strings.TrimRight(indent+line, " \n"))
	}
}

// Diagnostics writes warnings and then errors, so that what stopped the work is last.
func (p Printer) Diagnostics(list diag.List) {
	for _, d := range append(list.Only(diag.Warning), list.Only(diag.Error)...) {
		label := p.Red("Error:")
		if d.Severity == diag.Warning {
			label = p.Yellow("Warning:")
		}
		p.Linef("%s %s", p.Bold(label), p.Bold(Line(d.Summary)))
		if d.File != "" {
			p.Linef("  %s", p.Cyan(Line(d.Pos.String())))
		}
		p.Text("  ", d.Detail)
		p.Linef("")
	}
}

// Findings writes failed checks.
func (p Printer) Findings(indent string, findings []change.Finding) {
	for _, f := range findings {
		level := map[change.Level]string{change.Deny: p.Red("✗ deny"), change.Warn: p.Yellow("! warn")}[f.Level]
		if level == "" {
			level = p.Dim("· note")
		}
		p.Linef("%s%s  %s  %s", indent, level, p.Bold(Line(f.ID)), Line(f.Message))
		if where := join([]string{f.Resource, f.Pos.String()}, "  "); where != "" {
			p.Linef("%s        %s", indent, p.Dim(term.Clean(strings.ReplaceAll(where, "\n", " "))))
		}
	}
}

// Table writes aligned columns. Cells may be coloured; the caller cleans them.
func (p Printer) Table(indent string, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]-width(cell)+2)
		}
		p.Linef("%s", strings.TrimRight(line, " "))
	}
}

// width returns how many columns a cell takes. Clean drops its colour codes.
func width(s string) int { return term.Width(term.Clean(s)) }
