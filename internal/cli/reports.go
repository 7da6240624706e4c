package cli

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/ci"
	"github.com/terrace/terrace/internal/report/junit"
	"github.com/terrace/terrace/internal/report/sarif"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
)

// scanned is what a scan outside a run found.
type scanned struct {
	dir    string // the stack's folder in its repository
	suites []junit.Suite
}

func (s *scanned) findings() []change.Finding { return ci.Findings(s.suites) }

// checkReportFiles finds out before any work that a report could not be written after it.
func (a *app) checkReportFiles() error {
	for _, name := range []string{a.junit, a.sarif, a.markdown} {
		if name == "" {
			continue
		}
		err := os.MkdirAll(filepath.Dir(a.path(name)), 0o777)
		if info, _ := os.Stat(a.path(name)); info != nil && info.IsDir() {
			err = errors.New("it is a folder")
		}
		if err != nil {
			a.reported = true
			return diag.Errorf("Cannot write the report "+name, "%v. Name a file that you can write.", err)
		}
	}
	return nil
}

// writeReports writes the files that --junit, --sarif and --markdown ask for: of a run, of a scan,
// or of errors alone, so that a stale report never stands for a command that failed.
func (a *app) writeReports(r *run.Run, scan *scanned, diags diag.List) error {
	a.reported = true
	a.postComment(r, diags)
	a.tellCI(r, scan, diags)
	if scan == nil {
		scan = &scanned{dir: "."}
	}
	if r != nil {
		scan.dir = r.Dir
		for _, d := range r.Deployments {
			own := &run.Run{Deployments: []*run.Deployment{d}}
			scan.suites = append(scan.suites, ci.SuiteOf(d, own.AllDiagnostics().Only(diag.Error)))
		}
	}
	if diags.HasErrors() {
		scan.suites = append(scan.suites, junit.Suite{Name: "terrace", Diagnostics: diags.Only(diag.Error)})
	}
	if a.member != nil {
		a.member.keep(r, scan, diags)
		return nil
	}
	return errors.Join(
		a.writeReport(a.junit, func(w io.Writer) error { return junit.Write(w, scan.suites) }),
		a.writeReport(a.sarif, func(w io.Writer) error {
			return sarif.Write(w, version(), scan.dir, scan.findings(), ci.Diagnostics(scan.suites))
		}),
		a.writeMarkdown(func(w io.Writer) error {
			if r != nil {
				return report.Markdown(w, r)
			}
			return report.ScanMarkdown(w, scan.findings(), diags)
		}),
	)
}

// writeMarkdown marks the report, so that later snapshots leave it out.
func (a *app) writeMarkdown(write func(io.Writer) error) error {
	return a.writeReport(a.markdown, func(w io.Writer) error {
		if err := write(w); err != nil {
			return err
		}
		_, err := io.WriteString(w, source.MarkdownMark)
		return err
	})
}

func (a *app) writeReport(name string, write func(io.Writer) error) error {
	if name == "" {
		return nil
	}
	var content bytes.Buffer
	err := write(&content)
	if err == nil {
		err = os.WriteFile(a.path(name), content.Bytes(), 0o666)
	}
	if err != nil {
		return diag.Errorf("Cannot write the report "+name, "%v. Name a file that you can write.", err)
	}
	return nil
}
