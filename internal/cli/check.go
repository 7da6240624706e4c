package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/junit"
	"github.com/terrace/terrace/internal/run"
)

type validation struct {
	report.Header
	Valid       bool     `json:"valid"`
	Deployments []string `json:"deployments"`
	Components  []string `json:"components"`

	scanned *scanned // findings for the reports; the diagnostics have them too
}

func (a *app) validateCommand() *cobra.Command {
	var configOnly bool
	c := &cobra.Command{
		Use: "validate", Short: "Check the stack, then run the engine's validate; needs no credentials", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			doc := validation{Deployments: []string{}, Components: []string{}}
			found := a.validate(c.Context(), configOnly, &doc)
			diags := slices.Concat(a.warnings, found).Unique()
			diags = append(diags, diag.From(a.writeReports(nil, doc.scanned, diags))...)
			doc.Header, doc.Valid = report.Head(diags), !diags.HasErrors()
			a.err.Diagnostics(diags)
			if a.json {
				if err := report.WriteJSON(a.documentOut(), doc); err != nil {
					return err
				}
			} else if doc.Valid {
				a.out.Linef("%s %s, %s", a.out.Green("✓ valid:"), report.Count(len(doc.Components), "component"), report.Count(len(doc.Deployments), "deployment"))
			}
			if !doc.Valid {
				return exitError
			}
			return nil
		},
	}
	c.Flags().BoolVar(&configOnly, "config-only", false, "leave out the engine; needs no network")
	return c
}

func (a *app) validate(ctx context.Context, configOnly bool, doc *validation) diag.List {
	src, err := a.readFiles(ctx)
	if err != nil {
		return diag.From(err)
	}
	doc.Deployments = src.Stack.DeploymentNames()
	for _, c := range src.Stack.Components {
		doc.Components = append(doc.Components, string(c.Addr))
	}
	chosen, err := a.choose(src.Stack, doc.Deployments)
	if err != nil {
		return diag.From(err)
	}
	a.warnings = append(a.warnings, src.CheckVariables(ctx, a.dir, chosen.names, chosen.given)...)
	if unmatched := src.UnmatchedPatterns(chosen.names); len(unmatched) > 0 {
		doc.scanned = &scanned{dir: src.Tree.Snapshot.Dir, suites: []junit.Suite{{Name: "terrace", Checks: change.Checks{Findings: unmatched}}}}
		for _, f := range unmatched {
			a.warnings = append(a.warnings, diag.Warnf("A protect pattern has no effect", "%s", f.Message).At(f.Pos))
		}
	}
	diags := src.Check(ctx, chosen.names, chosen.given)
	if configOnly || diags.HasErrors() {
		return diags
	}
	w, err := a.load(ctx, ignores)
	if err != nil {
		return append(diags, diag.From(err)...)
	}
	// Remote modules are at hand now, so more can be checked.
	diags = w.src.Check(ctx, w.names, w.given)
	if diags.HasErrors() {
		return diags
	}
	said := w.Validate(ctx, w.src, w.names)
	if warnings := said.Only(diag.Warning); len(warnings) > 0 {
		doc.scanned = cmp.Or(doc.scanned, &scanned{dir: src.Tree.Snapshot.Dir})
		doc.scanned.suites = append(doc.scanned.suites, junit.Suite{Name: "engine", Diagnostics: warnings})
	}
	return append(diags, said...)
}

func (a *app) scanCommand() *cobra.Command {
	var halt bool
	c := &cobra.Command{
		Use: "scan", Short: "Run Checkov on the source; needs no credentials", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			w, err := a.load(c.Context(), ignores)
			if err != nil {
				return err
			}
			scan, diags := &scanned{dir: w.src.Tree.Snapshot.Dir}, slices.Clone(w.src.Warnings)
			for _, dep := range w.src.Scannable(w.names) {
				dep := *dep
				dep.Checkov.HaltOnFailure = dep.Checkov.HaltOnFailure || halt
				checks, found := w.ScanSource(c.Context(), w.src, &dep)
				d := run.Deployment{Scan: run.Scan{Checks: checks}}
				scan.suites, diags = append(scan.suites, junit.Suite{Name: dep.Name, Checks: d.Checks()}), append(diags, found...)
			}
			if err := diags.Err(); err != nil {
				return err
			}
			a.warnings = append(a.warnings, diags...)
			if err := a.writeReports(nil, scan, nil); err != nil {
				return err
			}
			return a.printScan(scan.findings())
		},
	}
	c.Flags().BoolVar(&halt, "halt", false, "exit 4 on any finding, as halt_on_failure does")
	return c
}

func (a *app) printScan(findings []change.Finding) error {
	type document struct {
		report.Header
		Findings []change.Finding `json:"findings"`
	}
	blocked := slices.ContainsFunc(findings, func(f change.Finding) bool { return f.Level == change.Deny })
	err := answer(a, func(h report.Header) document { return document{h, report.List(findings)} }, func() {
		a.out.Findings("", findings)
		switch count := report.Count(len(findings), "finding"); {
		case blocked:
			a.out.Linef("\n%s: %s. Fix them, or skip one with a comment in its block: # checkov:skip=ID:reason", report.Status(run.Blocked, a.out.Style), count)
		case len(findings) > 0:
			a.out.Linef("\n%s. None blocks, since halt_on_failure is off.", count)
		default:
			a.out.Linef("%s", a.out.Green("✓ no findings"))
		}
	})
	if err == nil && blocked {
		return exitBlocked
	}
	return err
}
