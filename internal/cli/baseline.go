package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

func (a *app) baselineCommand() *cobra.Command {
	return &cobra.Command{
		Use: "baseline", Short: "Write today's Checkov findings, of the source and the plans, to " + checkov.BaselineName, Args: takes(0, 0),
		Long: "Scan and plan every deployment, and write Checkov's findings to " + checkov.BaselineName + ". Nothing is applied.\n" +
			"With -d, the findings of those deployments are added to the file.",
		RunE: func(c *cobra.Command, _ []string) error { return a.baseline(c.Context()) },
	}
}

func (a *app) baseline(ctx context.Context) error {
	w, err := a.load(ctx, writes)
	if err != nil {
		return err
	}
	if !w.explicit {
		w.names = w.src.Stack.DeploymentNames()
	}
	if err := a.guardOtherStores(ctx, w); err != nil {
		return err
	}
	w.src.Survey()
	r, err := w.Start(ctx, w.src, w.names, run.Request{Mode: stack.Normal, Kind: run.KindSpeculative})
	if err != nil {
		return err
	}
	d := a.driving(w.Pipeline, r)
	w.Observer = a.live // the plans are not what was asked for
	d.run, err = d.home.Drive(ctx, r.ID, pipeline.Consent{})
	if err != nil {
		return err
	}
	// A policy may block the plans, and they have been scanned all the same.
	if len(d.run.With(run.Planned, run.NoChanges, run.Blocked)) < len(d.run.Deployments) {
		a.warnings = append(a.warnings, diag.Warnf("No baseline was written", "It needs a scan and a plan of every deployment."))
		return cmp.Or(d.report(), error(exitError))
	}
	findings, warnings := pipeline.Surveyed(d.run)
	a.warnings = slices.Concat(a.warnings, d.run.AllDiagnostics(), warnings)
	return a.writeBaseline(w, run.Distinct(findings))
}

func (a *app) writeBaseline(w *workspace, findings []change.Finding) error {
	file := a.path(checkov.BaselineName)
	var kept []byte
	if w.explicit {
		var err error
		kept, err = os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return diag.Errorf("Cannot read "+checkov.BaselineName, "%v.", err)
		}
	}
	text, entries, err := checkov.EncodeBaseline(kept, findings)
	if err != nil {
		return err
	}
	if err := os.WriteFile(file, text, 0o666); err != nil {
		return diag.Errorf("Cannot write "+checkov.BaselineName, "%v.", err)
	}
	type document struct {
		report.Header
		File     string           `json:"file"`
		Findings []change.Finding `json:"findings"`
	}
	return answer(a, func(h report.Header) document { return document{h, checkov.BaselineName, report.List(findings)} }, func() {
		a.out.Linef("%s %s accepts %s", a.out.Green("✓ written:"), checkov.BaselineName, report.Count(entries, "finding"))
		if w.src.Stack.Checkov.Baseline != checkov.BaselineName {
			a.out.Linef("To use it, set baseline = %q in the checkov block of terrace.hcl.", checkov.BaselineName)
		}
	})
}
