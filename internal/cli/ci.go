package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/cli/local"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/report/ci"
	"github.com/terrace/terrace/internal/store"
)

func ciCommand() *cobra.Command {
	return parent("ci", "Helpers for the steps of a CI pipeline", finishCommand(), &cobra.Command{
		Use: "reviewer ENVIRONMENT", Short: "Print who approved this GitHub workflow run; fail if nobody did", Args: takes(1, 1),
		RunE: handler(func(c *cobra.Command, inv *invocation, args []string) error {
			if local.Job(inv.Env).System != ci.GitHub {
				return usage(c, errors.New("this works only in GitHub Actions"))
			}
			name, err := local.Job(inv.Env).Reviewer(c.Context(), args[0])
			if err != nil {
				return err
			}
			type document struct {
				report.Header
				Reviewer string `json:"reviewer"`
			}
			return console.Answer(inv.Console, func(h report.Header) document { return document{h, name} }, func() { inv.Out.Text("", name) })
		}),
	})
}

func finishCommand() *cobra.Command {
	return &cobra.Command{
		Use: "finish", Short: "After a cancelled step, wait for its engines, record what they did and release their locks", Args: takes(0, 0),
		RunE: handler(func(c *cobra.Command, inv *invocation, _ []string) error {
			const idle = "No engine is running, and this machine holds no lock."
			dir, err := inv.folder.StoreLocation()
			if err != nil {
				return err
			}
			if !store.Exists(dir) {
				return inv.Done(idle)
			}
			p, err := inv.folder.Open(c.Context(), local.ReadOnly) // opening waits for the engines that are still running
			if err != nil {
				return err
			}
			if err := p.FreeAbandonedClaims(c.Context()); err != nil {
				return err
			}
			return inv.Done(idle)
		}),
	}
}
