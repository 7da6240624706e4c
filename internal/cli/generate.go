package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/generate"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/term"
	"github.com/terrace/terrace/internal/source"
)

type generation struct {
	report.Header
	Files []generatedFile `json:"files"`
}

type generatedFile struct {
	Name   string `json:"name"`
	File   string `json:"file"`
	Status string `json:"status"`
	Diff   string `json:"diff,omitempty"`
}

func (a *app) generateCommand() *cobra.Command {
	var check bool
	c := &cobra.Command{
		Use: "generate", Short: "Write the files of the generate blocks; needs no engine", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			outputs, err := a.render(c.Context())
			if err == nil && !check {
				err = generate.Write(a.dir, outputs)
			}
			if err != nil {
				return err
			}
			return a.reportGenerated(outputs, check)
		},
	}
	c.Flags().BoolVar(&check, "check", false, "write nothing; show the diff and exit 2 if a file is stale or missing")
	return c
}

// render reads no stack, since its only Terraform file may be yet to be generated.
func (a *app) render(ctx context.Context) ([]generate.Output, error) {
	blobs := &source.Memory{}
	// Unconfined, a link out of the repository would pass for a file that a template may read.
	snap, err := source.Take(ctx, a.dir, blobs, source.Options{Exclude: a.excluded(), Confine: true, Unfinished: true})
	if err != nil {
		return nil, err
	}
	tree := source.NewTree(snap, blobs)
	cfg, diags := config.Read(tree)
	if err := diags.Err(); err != nil {
		return nil, err
	}
	outputs, found := generate.Render(ctx, tree, cfg)
	diags = append(diags, found...)
	if diags.HasErrors() {
		return nil, diags
	}
	a.warnings = append(a.warnings, diags...)
	return outputs, nil
}

func (a *app) reportGenerated(outputs []generate.Output, check bool) error {
	var (
		files  []generatedFile
		faults diag.List
	)
	for _, o := range outputs {
		f := generatedFile{Name: o.Block, File: o.Name, Status: "unchanged"}
		switch {
		case !o.Stale():
		case !check:
			f.Status = "written"
		default:
			f.Status, f.Diff, faults = "stale", o.Diff(), append(faults, o.Fault())
			if !o.Exists {
				f.Status = "missing"
			}
		}
		files = append(files, f)
	}
	if err := a.writeReports(nil, nil, faults); err != nil {
		return err
	}
	err := answer(a, func(h report.Header) generation { return generation{h, report.List(files)} }, func() { a.printGenerated(files) })
	if err == nil && len(faults) > 0 {
		return exitChanges
	}
	return err
}

func (a *app) printGenerated(files []generatedFile) {
	if len(files) == 0 {
		a.out.Linef("Nothing to generate: no generate block in %s.", config.FileName)
	}
	for _, f := range files {
		for line := range strings.Lines(f.Diff) {
			line = term.Clean(strings.TrimSuffix(line, "\n"))
			switch {
			case strings.HasPrefix(line, "+"):
				line = a.out.Green(line)
			case strings.HasPrefix(line, "-"):
				line = a.out.Red(line)
			}
			a.out.Linef("%s", line)
		}
		if f.Diff == "" {
			a.out.Linef("%s %s", a.out.Green("✓ "+f.Status+":"), report.Line(f.File))
		} else {
			a.out.Linef("%s %s. Update it with: %s", a.out.Yellow("! "+f.Status+":"), report.Line(f.File), a.out.Cyan(a.invocation()+" generate"))
		}
	}
}
