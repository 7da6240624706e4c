package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

func (a *app) ejectCommand() *cobra.Command {
	return &cobra.Command{
		Use: "eject DIR", Short: "Write each unit as a plain root module with its state", Args: takes(1, 1),
		Long: "Write each unit, as it was last applied, as a root module that the bare engine can take over.\n" +
			"DIR must be empty or new. It will hold state and secrets in clear. The store is left as it is.",
		RunE: func(c *cobra.Command, args []string) error { return a.eject(c.Context(), args[0]) },
	}
}

func (a *app) eject(ctx context.Context, name string) error {
	dir := a.path(name)
	switch entries, err := os.ReadDir(dir); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return diag.Errorf("Cannot eject to "+name, "%v. Name a new or empty folder.", err)
	case len(entries) > 0:
		return diag.Errorf(name+" is not empty", "It may hold newer state, so nothing is written. Name a new or empty folder.")
	}
	w, err := a.load(ctx, reads)
	if err != nil {
		return err
	}
	e, err := w.Eject(ctx, w.src, w.names)
	if err != nil {
		return err
	}
	a.warnings = append(a.warnings, e.Warnings...)
	files := map[string][]byte{"README.md": report.EjectReadme(e.Engine, e.Units), ".gitignore": []byte(report.EjectIgnore)}
	if err := w.WriteEjection(e, dir, files); err != nil {
		return err
	}
	type document struct {
		report.Header
		Dir   string        `json:"dir"`
		Units []run.Ejected `json:"units"`
	}
	return answer(a, func(h report.Header) document { return document{h, dir, e.Units} }, func() {
		rows := [][]string{{"UNIT", "FOLDER", "YOU MUST SET"}}
		for _, u := range e.Units {
			rows = append(rows, []string{report.Line(u.String()), report.Line(filepath.Join(name, u.Dir)), report.ToSupply(u)})
		}
		a.out.Table("", rows)
		a.out.Text("", "\n"+filepath.Join(name, "README.md")+" has the commands, in order. The folders hold state and secrets in clear.\n"+
			"From now on, apply either there or with Terrace, never both.")
	})
}
