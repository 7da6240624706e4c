package cli

import (
	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/store"
)

func (a *app) finishCommand() *cobra.Command {
	return &cobra.Command{
		Use: "finish", Short: "After a cancelled step, wait for its engines, record what they did and free their locks", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			const idle = "No engine is running, and this machine holds no lock."
			dir, err := a.storeDir()
			if err != nil {
				return err
			}
			if !store.Exists(dir) {
				return a.done(idle)
			}
			p, err := a.open(c.Context(), reads) // which waits for the engines
			if err != nil {
				return err
			}
			if err := p.FreeAbandonedClaims(c.Context()); err != nil {
				return err
			}
			return a.done(idle)
		},
	}
}
