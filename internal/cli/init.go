package cli

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/ci"
)

func (a *app) initCommand() *cobra.Command {
	var system string
	c := &cobra.Command{
		Use: "init", Short: "Look at the folder and write a commented terrace.hcl; overwrites nothing", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if c.Flags().Changed("ci") && setUpNotes[ci.System(system)] == "" {
				return diag.Errorf("Unknown CI "+system, "--ci takes azure, github or gitlab.")
			}
			content, notes, err := format.Scaffold(a.dir)
			if err != nil {
				return err
			}
			type document struct {
				report.Header
				initialized
			}
			doc := document{initialized: initialized{[]string{}, []string{}, report.List(notes)}}
			switch err := createFile(a.path(config.FileName), content); {
			case errors.Is(err, fs.ErrExist):
				doc.Kept, doc.Notes = append(doc.Kept, config.FileName), []string{}
			case err != nil:
				return err
			default:
				doc.Written = append(doc.Written, config.FileName)
			}
			if system != "" {
				if err := a.writePipelines(c.Context(), ci.System(system), &doc.initialized); err != nil {
					return err
				}
			}
			return answer(a, func(h report.Header) document { doc.Header = h; return doc }, func() {
				for _, name := range doc.Written {
					a.out.Linef("%s", a.out.Green("✓ wrote "+name))
				}
				for _, name := range doc.Kept {
					a.out.Linef("%s is already there, and is left as it is.", name)
				}
				for _, note := range doc.Notes {
					a.out.Text("  ", note)
				}
			})
		},
	}
	c.Flags().StringVar(&system, "ci", "", "also write pipelines for `SYSTEM`: azure, github or gitlab")
	return c
}

// createFile writes a file that must not exist yet.
func createFile(name string, content []byte) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}
