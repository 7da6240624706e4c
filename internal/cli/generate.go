package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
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

type generateOptions struct{ check bool }

func generateCommand() *cobra.Command {
	o := &generateOptions{}
	c := &cobra.Command{
		Use: "generate", Short: "Write the files of the generate blocks; needs no engine", Args: takes(0, 0),
		RunE: handler(o.run),
	}
	c.Flags().BoolVar(&o.check, "check", false, "write nothing; show the diff and exit 2 if a file is stale or missing")
	return c
}

func (o *generateOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	outputs, err := renderGenerated(c.Context(), inv)
	if err == nil && !o.check {
		err = generate.Write(inv.folder.Dir, outputs)
	}
	if err != nil {
		return err
	}
	return reportGenerated(inv, outputs, o.check)
}

// renderGenerated renders the generate blocks. It does not load the stack, whose only Terraform file may not have been generated yet.
func renderGenerated(ctx context.Context, inv *invocation) ([]generate.Output, error) {
	blobs := &source.Memory{}
	// Without Confine, a template could read a file outside the repository through a link.
	snap, err := source.Take(ctx, inv.folder.Dir, blobs, source.Options{Exclude: inv.folder.Excluded(), Confine: true, Unfinished: true})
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
	inv.Warn(diags...)
	return outputs, nil
}

func reportGenerated(inv *invocation, outputs []generate.Output, check bool) error {
	var (
		files    []generatedFile
		problems diag.List
	)
	for _, o := range outputs {
		f := generatedFile{Name: o.Block, File: o.Name, Status: "unchanged"}
		switch {
		case !o.Stale():
		case !check:
			f.Status = "written"
		default:
			f.Status, f.Diff = "stale", o.Diff()
			problems = append(problems, o.Problem())
			if !o.Exists {
				f.Status = "missing"
			}
		}
		files = append(files, f)
	}
	if err := inv.reports.write(nil, nil, problems); err != nil {
		return err
	}
	err := console.Answer(inv.Console, func(h report.Header) generation { return generation{h, report.List(files)} }, func() { printGenerated(inv, files) })
	if err == nil && len(problems) > 0 {
		return exitChanges
	}
	return err
}

func printGenerated(inv *invocation, files []generatedFile) {
	if len(files) == 0 {
		inv.Out.Linef("Nothing to generate: no generate block in %s.", config.FileName)
	}
	for _, f := range files {
		for line := range strings.Lines(f.Diff) {
			line = term.Clean(strings.TrimSuffix(line, "\n"))
			switch {
			case strings.HasPrefix(line, "+"):
				line = inv.Out.Green(line)
			case strings.HasPrefix(line, "-"):
				line = inv.Out.Red(line)
			}
			inv.Out.Linef("%s", line)
		}
		if f.Diff == "" {
			inv.Out.Linef("%s %s", inv.Out.Green("✓ "+f.Status+":"), report.Line(f.File))
		} else {
			inv.Out.Linef("%s %s. Update it with: %s", inv.Out.Yellow("! "+f.Status+":"), report.Line(f.File), inv.Out.Cyan(inv.prefix()+" generate"))
		}
	}
}
