package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
)

func (a *app) driftCommand() *cobra.Command {
	return &cobra.Command{
		Use: "drift", Short: "Compare what was last applied with the real world; exit 2 on drift", Args: takes(0, 0),
		Long: "Plan each deployment from the source and values of its last apply, and name what was changed outside Terraform.\n" +
			"It applies nothing. To put the real world back, take its run to the gate with: terrace apply RUN",
		RunE: func(c *cobra.Command, _ []string) error {
			d, err := a.start(c.Context(), &runFlags{request: run.Request{Kind: run.KindDriftCheck}, all: true})
			if err != nil {
				return err
			}
			// A check that would block the correction does not change what was found.
			if err := d.finish(c.Context(), pipeline.Consent{}); err != nil && !errors.Is(err, exitBlocked) {
				return err
			}
			if slices.ContainsFunc(d.run.Deployments, func(dep *run.Deployment) bool { return len(dep.Drift()) > 0 }) {
				return exitChanges
			}
			return nil
		},
	}
}
