package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
)

func ejectCommand() *cobra.Command {
	return &cobra.Command{
		Use: "eject DIR", Short: "Write each unit as a plain root module with its state", Args: takes(1, 1),
		Long: "Write each unit, as it was last applied, as a root module that tofu or terraform can run without Terrace.\n" +
			"DIR must be empty or new. It will hold state and secrets unencrypted. The store is left as it is.",
		RunE: handler(runEject),
	}
}

func runEject(c *cobra.Command, inv *invocation, args []string) error {
	ctx, name := c.Context(), args[0]
	dir := inv.folder.Path(name)
	entries, err := os.ReadDir(dir)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return diag.Errorf("Cannot eject to "+name, "%v. Name a new or empty folder.", err)
	case len(entries) > 0:
		return diag.Errorf(name+" is not empty", "It may hold newer state, so nothing is written. Name a new or empty folder.")
	}
	w, err := inv.folder.Load(ctx, local.ReadOnly)
	if err != nil {
		return err
	}
	e, err := w.State.Eject(ctx, w.Source, w.Names)
	if err != nil {
		return err
	}
	inv.Warn(e.Warnings...)
	files := map[string][]byte{"README.md": report.EjectReadme(e.Engine, e.Units), ".gitignore": []byte(report.EjectIgnore)}
	if err := w.State.WriteEjection(e, dir, files); err != nil {
		return err
	}
	type document struct {
		report.Header
		Dir   string        `json:"dir"`
		Units []run.Ejected `json:"units"`
	}
	return console.Answer(inv.Console, func(h report.Header) document { return document{h, dir, e.Units} }, func() {
		rows := [][]string{{"UNIT", "FOLDER", "YOU MUST SET"}}
		for _, u := range e.Units {
			rows = append(rows, []string{report.Line(u.String()), report.Line(filepath.Join(name, u.Dir)), report.ToSupply(u)})
		}
		inv.Out.Table("", rows)
		inv.Out.Text("", "\n"+filepath.Join(name, "README.md")+" has the commands, in order. The folders hold state and secrets unencrypted.\n"+
			"From now on, apply either there or with Terrace, never both.")
	})
}
