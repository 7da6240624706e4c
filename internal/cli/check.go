package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/junit"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/trace"
)

type validation struct {
	report.Header
	Valid       bool     `json:"valid"`
	Deployments []string `json:"deployments"`
	Components  []string `json:"components"`

	scan *scanResult // findings for the reports; the diagnostics have them too
}

type validateOptions struct{ configOnly bool }

func validateCommand() *cobra.Command {
	o := &validateOptions{}
	c := &cobra.Command{
		Use: "validate", Short: "Check the stack, then run the engine's validate; needs no credentials", Args: takes(0, 0),
		RunE: handler(o.run),
	}
	c.Flags().BoolVar(&o.configOnly, "config-only", false, "skip the engine's validate; needs no network")
	return c
}

func (o *validateOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	doc := validation{Deployments: []string{}, Components: []string{}}
	found := o.validate(c.Context(), inv, &doc)
	diags := slices.Concat(inv.Warnings, found).Unique()
	diags = append(diags, diag.From(inv.reports.write(nil, doc.scan, diags))...)
	doc.Header, doc.Valid = report.Head(diags), !diags.HasErrors()
	inv.Err.Diagnostics(diags)
	if inv.JSON {
		if err := report.WriteJSON(inv.Document, doc); err != nil {
			return err
		}
	} else if doc.Valid {
		inv.Out.Linef("%s %s, %s", inv.Out.Green("✓ valid:"), report.Count(len(doc.Components), "component"), report.Count(len(doc.Deployments), "deployment"))
	}
	if !doc.Valid {
		return exitError
	}
	return nil
}

func (o *validateOptions) validate(ctx context.Context, inv *invocation, doc *validation) diag.List {
	src, err := inv.folder.ReadSource(ctx)
	if err != nil {
		return diag.From(err)
	}
	doc.Deployments = src.Stack.DeploymentNames()
	for _, c := range src.Stack.Components {
		doc.Components = append(doc.Components, string(c.Addr))
	}
	chosen, problems := inv.folder.Select(src.Stack, doc.Deployments, "")
	if err := inv.Check(problems); err != nil {
		return diag.From(err)
	}
	inv.Warn(trace.CheckVariables(ctx, src, inv.folder.Dir, chosen.Names, chosen.Given)...)
	unmatched := policy.Read(src).UnmatchedPatterns(chosen.Names)
	if len(unmatched) > 0 {
		doc.scan = &scanResult{dir: src.Tree.Snapshot.Dir, suites: []junit.Suite{{Name: "terrace", Checks: change.Checks{Findings: unmatched}}}}
		for _, f := range unmatched {
			inv.Warn(diag.Warnf("A protect pattern has no effect", "%s", f.Message).At(f.Pos))
		}
	}
	diags := policy.Read(src).Check(ctx, chosen.Names, chosen.Given)
	if o.configOnly || diags.HasErrors() {
		return diags
	}
	w, err := inv.folder.Load(ctx, local.Temporary)
	if err != nil {
		return append(diags, diag.From(err)...)
	}
	// Remote modules have been downloaded now, so more can be checked.
	diags = w.Policy.SettingsOf(w.Source).Check(ctx, w.Names, w.Given)
	if diags.HasErrors() {
		return diags
	}
	fromEngine := w.State.Validate(ctx, w.Source, w.Names)
	warnings := fromEngine.Only(diag.Warning)
	if len(warnings) > 0 {
		doc.scan = cmp.Or(doc.scan, &scanResult{dir: src.Tree.Snapshot.Dir})
		doc.scan.suites = append(doc.scan.suites, junit.Suite{Name: "engine", Diagnostics: warnings})
	}
	return append(diags, fromEngine...)
}

type scanOptions struct{ halt bool }

func scanCommand() *cobra.Command {
	o := &scanOptions{}
	c := &cobra.Command{
		Use: "scan", Short: "Run Checkov on the configuration; needs no credentials", Args: takes(0, 0),
		RunE: handler(o.run),
	}
	c.Flags().BoolVar(&o.halt, "halt", false, "exit 4 on any finding, as halt_on_failure does")
	return c
}

func (o *scanOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	w, err := inv.folder.Load(c.Context(), local.Temporary)
	if err != nil {
		return err
	}
	scan, diags := &scanResult{dir: w.Source.Tree.Snapshot.Dir}, slices.Clone(w.Source.Warnings)
	for _, dep := range w.Policy.SettingsOf(w.Source).Scannable(w.Names) {
		dep := *dep
		dep.Checkov.HaltOnFailure = dep.Checkov.HaltOnFailure || o.halt
		checks, found := w.Policy.ScanSource(c.Context(), w.Source, &dep)
		d := run.Deployment{Scan: run.Scan{Checks: checks}}
		scan.suites = append(scan.suites, junit.Suite{Name: dep.Name, Checks: d.Checks()})
		diags = append(diags, found...)
	}
	if err := diags.Err(); err != nil {
		return err
	}
	inv.Warn(diags...)
	if err := inv.reports.write(nil, scan, nil); err != nil {
		return err
	}
	return printScan(inv.Console, scan.findings())
}

func printScan(con *console.Console, findings []change.Finding) error {
	type document struct {
		report.Header
		Findings []change.Finding `json:"findings"`
	}
	blocked := slices.ContainsFunc(findings, func(f change.Finding) bool { return f.Level == change.Deny })
	err := console.Answer(con, func(h report.Header) document { return document{h, report.List(findings)} }, func() {
		con.Out.Findings("", findings)
		count := report.Count(len(findings), "finding")
		switch {
		case blocked:
			con.Out.Linef("\n%s: %s. Fix them, or skip one with a comment in its block: # checkov:skip=ID:reason", report.Status(run.Blocked, con.Out.Style), count)
		case len(findings) > 0:
			con.Out.Linef("\n%s. They do not block a run, since halt_on_failure is off.", count)
		default:
			con.Out.Linef("%s", con.Out.Green("✓ no findings"))
		}
	})
	if err == nil && blocked {
		return exitBlocked
	}
	return err
}
