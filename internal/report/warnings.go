package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report/term"
	"github.com/terrace/terrace/internal/run"
)

// FailedChecksWords says how many check blocks fail.
func FailedChecksWords(n int) string { return Count(n, "check") + " failed" }

// CheckedStatus is Status for something that may have failed check blocks. They do not fail a run, but the run gets no green
// tick.
func CheckedStatus(s run.Status, failedChecks int, st term.Style) string {
	switch {
	case failedChecks == 0:
		return Status(s, st)
	case s.Succeeded():
		return st.Yellow("! " + strings.ReplaceAll(string(s), "_", " ") + ", " + FailedChecksWords(failedChecks))
	}
	return Status(s, st) + st.Yellow(", "+FailedChecksWords(failedChecks))
}

func deploymentStatus(d *run.Deployment, st term.Style) string {
	return CheckedStatus(d.Status, run.CountFailedChecks(d), st)
}

func failedCheckLine(c run.FailedCheck, quote func(string) string) string {
	line := quote(c.Address)
	if c.Component != addr.Main {
		line += " in " + quote(string(c.Component))
	}
	return join([]string{line, quote(c.Pos.String())}, " at ")
}

// FailedCheckLines names a deployment's failed checks, without their messages, which may quote values.
// Quote makes a name safe for where it is shown.
func FailedCheckLines(d *run.Deployment, quote func(string) string) (lines []string) {
	for _, c := range d.FailedChecks() {
		lines = append(lines, failedCheckLine(c, quote))
	}
	return distinct(lines)
}

// failedCheckNotes is FailedCheckLines for Markdown. Each line ends with the check's message, as formatted by escape.
func failedCheckNotes(d *run.Deployment, escape func(string) string) (lines []string) {
	for _, c := range d.FailedChecks() {
		lines = append(lines, join([]string{"**Failed check** " + failedCheckLine(c, code), escape(c.Message)}, ": "))
	}
	return distinct(lines)
}

// Warnings returns the warnings of the deployments' units, each once, except those that only repeat a failed check.
func Warnings(deployments ...*run.Deployment) diag.List {
	var all diag.List
	for _, d := range deployments {
		for _, u := range d.AllUnits() {
			all = append(all, u.Diagnostics...)
		}
	}
	return otherWarnings(all.Unique(), deployments)
}

func otherWarnings(diags diag.List, deployments []*run.Deployment) diag.List {
	var failed []run.FailedCheck
	for _, d := range deployments {
		failed = append(failed, d.FailedChecks()...)
	}
	return slices.DeleteFunc(diags.Only(diag.Warning), func(w diag.Diagnostic) bool {
		return slices.ContainsFunc(failed, func(c run.FailedCheck) bool { return c.Pos == w.Pos && strings.HasPrefix(w.Detail, c.Message) })
	})
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// warningLine leaves out the detail and whatever the summary quotes, since providers put values there.
func warningLine(w diag.Diagnostic, quote func(string) string) string {
	return join([]string{quote(quoted.ReplaceAllString(w.Summary, `"…"`)), quote(w.Pos.String())}, " at ")
}

// WarningLines formats the deployments' Warnings for places where no value may be shown.
func WarningLines(deployments []*run.Deployment, quote func(string) string) (lines []string) {
	for _, w := range Warnings(deployments...) {
		lines = append(lines, warningLine(w, quote))
	}
	return distinct(lines)
}

func distinct(lines []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(lines, func(line string) bool {
		repeat := seen[line]
		seen[line] = true
		return repeat
	})
}
