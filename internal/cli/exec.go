package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/local"
)

type execOptions struct {
	unitOptions
	ungated bool
}

func execCommand() *cobra.Command {
	o := &execOptions{}
	c := &cobra.Command{
		Use: "exec [--ungated] -- ARGS", Short: "Run any engine command in a unit's folder, with its variables and lock",
		Long: "Run any engine command in a private copy of a unit's module, with its variables, state and lock.\n" +
			"The command is recorded, its output is passed on as it is, and its exit code becomes Terrace's.",
		Example: "  terrace exec -d prd -- state mv aws_s3_bucket.old aws_s3_bucket.new",
		Args: func(c *cobra.Command, args []string) error {
			json, _ := c.Flags().GetBool("json")
			if json || len(args) == 0 {
				return usage(c, errors.New("give the engine's command, with its own -json if you want that, after --"))
			}
			return nil
		},
		RunE: handler(o.run),
	}
	c.Flags().BoolVar(&o.ungated, "ungated", false, "allow the engine's own apply, destroy and test")
	return o.add(c)
}

func (o *execOptions) run(c *cobra.Command, inv *invocation, args []string) error {
	w, u, err := inv.folder.LoadUnit(c.Context(), local.ReadWrite, o.component)
	if err != nil {
		return err
	}
	inv.Err.Diagnostics(inv.Warnings)
	code, err := w.State.Exec(c.Context(), w.Source, u, args, o.ungated)
	if err == nil && code != 0 {
		return exit(code)
	}
	return err
}
