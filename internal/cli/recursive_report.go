package cli

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/ci"
	"github.com/terrace/terrace/internal/report/junit"
	"github.com/terrace/terrace/internal/report/sarif"
	"github.com/terrace/terrace/internal/run"
)

// documentOut is where a command's JSON document goes.
func (a *app) documentOut() io.Writer {
	if a.member != nil {
		return &a.member.document
	}
	return os.Stdout
}

// keep takes what would have gone into the stack's own report files.
func (m *member) keep(r *run.Run, scan *scanned, diags diag.List) {
	m.Run, m.suites, m.Diagnostics = r, scan.suites, diags
	if r != nil {
		m.Diagnostics = append(r.AllDiagnostics(), diags...)
	} else {
		m.Findings = scan.findings()
	}
}

// placedSuites returns the stack's checks with names and files as seen from above it.
func (m *member) placedSuites() []junit.Suite {
	place := func(findings []change.Finding) []change.Finding {
		findings = slices.Clone(findings)
		for i := range findings {
			findings[i].File = cmp.Or(findings[i].File, config.FileName)
			findings[i].Pos = report.Within(m.Path, findings[i].Pos)
		}
		return findings
	}
	suites := slices.Clone(m.suites)
	for i := range suites {
		s := &suites[i]
		s.Name, s.Diagnostics = path.Join(m.Path, s.Name), placed(m.Path, s.Diagnostics)
		s.Checks.Findings, s.Checks.Skipped, s.Checks.Passed = place(s.Checks.Findings), place(s.Checks.Skipped), place(s.Checks.Passed)
	}
	return suites
}

func placed(dir string, diags diag.List) (list diag.List) {
	for _, d := range diags {
		list = append(list, d.At(report.Within(dir, d.Pos)))
	}
	return list
}

func (a *app) reportStacks(command string, found foundStacks, members []*member) error {
	var (
		results []report.StackResult
		all     scanned
		exits   []exit
	)
	diags := a.warnings
	for _, m := range members {
		results, exits = append(results, m.StackResult), append(exits, m.exit)
		all.suites, diags = append(all.suites, m.placedSuites()...), append(diags, placed(m.Path, m.Diagnostics)...)
	}
	_, all.dir = repositoryAround(a.dir)
	a.reported = true
	unwritten := diag.From(errors.Join(
		a.writeReport(a.junit, func(w io.Writer) error { return junit.Write(w, all.suites) }),
		a.writeReport(a.sarif, func(w io.Writer) error {
			return sarif.Write(w, version(), all.dir, all.findings(), ci.Diagnostics(all.suites))
		}),
		a.writeMarkdown(func(w io.Writer) error { return report.StacksMarkdown(w, command, results) }),
	))
	a.narrator().Stacks(results)
	a.err.Diagnostics(unwritten)
	if unwritten != nil {
		exits = append(exits, exitError)
	}
	if a.json {
		type document struct {
			report.Header
			Status  run.Status           `json:"status"`
			Runs    []report.StackResult `json:"runs"`
			LeftOut []format.LeftOut     `json:"left_out"`
		}
		doc := document{report.Head(append(diags, unwritten...).Unique()), report.StacksStatus(results), results, report.List(found.left)}
		if err := report.WriteJSON(os.Stdout, doc); err != nil {
			return err
		}
	}
	for _, code := range []exit{exitError, exitBlocked, exitWaiting, exitChanges} {
		if slices.Contains(exits, code) {
			return code
		}
	}
	return nil
}
