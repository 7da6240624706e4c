package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/report/term"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// Value formats a value on one line, in full.
func Value(v run.Display) string {
	switch {
	case v.Unset:
		return "(not set)"
	case v.Sensitive:
		return redact.Mask
	case v.Unknown:
		return "(not known yet)"
	}
	return term.Clean(markup.Replace(string(v.Value)))
}

// markup undoes the escapes that JSON has for the sake of HTML.
var markup = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// ShortValue is Value for a column.
func ShortValue(v run.Display) string { return term.Truncate(Value(v), 48) }

// Place describes where a variable's value was set.
func Place(name string, o stack.Origin) string {
	switch at := Line(o.Pos.String()); {
	case o.Kind == stack.FromSecret:
		return "secret store"
	case o.Kind == stack.FromEnvironment:
		return join([]string{"TF_VAR_" + Line(name), at}, " in ")
	case o.Kind == stack.FromFlag && at == "":
		return "--var"
	case o.Kind == stack.FromFlag:
		return at + " (flag)"
	case o.Kind == stack.FromDefault:
		return join([]string{"default", at}, " in ")
	default:
		return at
	}
}

// Who gives the commit, author and day of a change, or says why they are not known.
func Who(a run.Authorship) string {
	when, err := time.Parse(time.RFC3339, a.Date)
	switch {
	case err != nil:
		return string(a.Note)
	case a.Commit == "":
		return "set by " + Line(a.Author) + " at " + Time(when)
	}
	return a.Commit[:min(7, len(a.Commit))] + " " + Line(a.Author) + " " + when.Local().Format(time.DateOnly)
}

// Transition describes a change of value.
func Transition(c run.VariableChange, word func(run.Display) string) string {
	if c.Sensitive && !c.Unset {
		return redact.Mask
	}
	if c.Note == run.NoteShallowClone && c.Before.Unknown {
		return "(earlier value not known) → " + word(c.Display)
	}
	return word(c.Before) + " → " + word(c.Display)
}

// variableChanges has a line for each of the first few variables that differ from the last apply's.
func variableChanges(v run.Variables) []string {
	const most = 12
	var lines []string
	for _, c := range v.Changes[:min(most, len(v.Changes))] {
		lines = append(lines, fmt.Sprintf("var.%s changed: %s", Line(c.Name), join([]string{Transition(c, ShortValue), Place(c.Name, c.Origin), Who(c.Authorship)}, " · ")))
	}
	if more := len(v.Changes) - most; more > 0 {
		lines = append(lines, fmt.Sprintf("and %s; --json lists all", Count(more, "more variable")))
	}
	return lines
}

// markdownVariables names the changed variables, without their values.
func markdownVariables(v run.Variables) []string {
	var notes []string
	for _, c := range v.Changes {
		notes = append(notes, join([]string{"Variable " + code(c.Name) + " changed", code(cmp.Or(Who(c.Authorship), Place(c.Name, c.Origin)))}, ": "))
	}
	return notes
}
