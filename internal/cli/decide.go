package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
)

// earlier opens the stack and finds one of its runs.
func (a *app) earlier(ctx context.Context, id string) (*pipeline.Pipeline, *run.Run, error) {
	if err := a.refuseFile(id); err != nil {
		return nil, nil, err
	}
	p, err := a.open(ctx, reads)
	if err != nil {
		return nil, nil, err
	}
	r, err := p.Store.Run(id)
	return p, r, err
}

func deploymentNames(deployments []*run.Deployment) []string {
	var names []string
	for _, d := range deployments {
		names = append(names, d.Name)
	}
	return names
}

// undecided returns the run's deployments that -d chooses and that have one of the statuses.
// One that is named must have it, unless it had nothing to do.
func (a *app) undecided(r *run.Run, statuses ...run.Status) ([]string, error) {
	names, err := pick(deploymentNames(r.Deployments), a.deployments)
	open := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(statuses, r.Deployment(name).Status) })
	for _, name := range names {
		d := r.Deployment(name)
		if !slices.Contains(open, name) && d.Status != run.NoChanges && (len(a.deployments) > 0 || len(open) == 0) {
			err = errors.Join(err, r.NotWaiting(d))
		}
	}
	return open, err
}

// decisions returns a decision for each chosen deployment that waits; there is at least one.
func (a *app) decisions(r *run.Run, digest, comment string) ([]pipeline.Decision, error) {
	names, err := a.undecided(r, run.Waiting)
	if err == nil && len(names) == 0 {
		err = a.nothingWaits(r)
	}
	var decisions []pipeline.Decision
	for _, name := range names {
		decisions = append(decisions, pipeline.Decision{Deployment: name, Digest: digest, Comment: comment})
	}
	return decisions, err
}

func (a *app) nothingWaits(r *run.Run) error {
	switch {
	case len(r.Deployments) == 0: // a server's run of a commit that it could not read
		return diag.Errorf("Run "+r.ID+" planned nothing", "So there is nothing to decide. See why with: %s show %s", a.invocation(), r.ID)
	case len(a.deployments) > 0:
		return r.NotWaiting(r.Deployment(a.deployments[0]))
	}
	return r.NotWaiting(r.Deployments[0])
}

// narrow keeps the decisions that match, unless that would leave none.
func narrow(decisions []pipeline.Decision, match func(pipeline.Decision) bool) []pipeline.Decision {
	if !slices.ContainsFunc(decisions, match) {
		return decisions
	}
	return slices.DeleteFunc(decisions, func(d pipeline.Decision) bool { return !match(d) })
}

// approvals returns the decisions that approve makes.
func (a *app) approvals(r *run.Run, digest, comment string, all bool) ([]pipeline.Decision, error) {
	decisions, err := a.decisions(r, digest, comment)
	if err != nil {
		return nil, err
	}
	decisions = narrow(decisions, func(d pipeline.Decision) bool { return r.Deployment(d.Deployment).Gate.Decision == run.GateWaiting })
	if len(a.deployments) == 0 && !all {
		decisions = narrow(decisions, func(d pipeline.Decision) bool { return r.Deployment(d.Deployment).Gate.Digest == digest })
	}
	chosen := choice{explicit: len(a.deployments) > 0}
	for _, d := range decisions {
		chosen.names = append(chosen.names, d.Deployment)
	}
	return decisions, chosen.deliberate(all)
}

func (a *app) approveCommand() *cobra.Command {
	var (
		digest, comment  string
		all, ignoreAfter bool
	)
	c := &cobra.Command{
		Use: "approve RUN|FILE", Short: "Approve what waits, and apply exactly that", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			if a.remote != nil {
				return a.remote.approve(c.Context(), args[0], digest, comment, all, ignoreAfter)
			}
			p, r, err := a.earlierOrFile(c.Context(), args[0], writes)
			if err != nil {
				return err
			}
			if a.file != nil {
				return a.approveFile(c.Context(), p, r, pipeline.Decision{Digest: digest, Comment: comment}, all, ignoreAfter)
			}
			decisions, err := a.approvals(r, digest, comment, all)
			if err != nil {
				return err
			}
			p.Given, err = a.givenAgain(p, r)
			if err != nil {
				return err
			}
			if err := p.Approve(c.Context(), r, decisions, ignoreAfter); err != nil {
				return err
			}
			d := a.driving(p, r)
			for _, dep := range r.Deployments {
				d.shown[dep.Name] = dep.Gate.Digest
			}
			return d.finish(c.Context(), pipeline.Consent{})
		},
	}
	c.Flags().StringVar(&digest, "digest", "", "approve only if this is the `DIGEST` of the plans that wait")
	c.Flags().StringVar(&comment, "comment", "", "`TEXT` to record with the approval")
	c.Flags().BoolVar(&all, "all", false, "every deployment that waits")
	c.Flags().BoolVar(&ignoreAfter, "ignore-after", false, "do not wait for the deployments named in after")
	return c
}

func (a *app) rejectCommand() *cobra.Command {
	var comment string
	c := &cobra.Command{
		Use: "reject RUN", Short: "Reject what waits; nothing more is applied", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			h, r, err := a.findRun(c.Context(), args[0])
			if err != nil {
				return err
			}
			decisions, err := a.decisions(r, "", comment)
			if err != nil {
				return err
			}
			r, err = h.Reject(r.ID, decisions)
			if err != nil {
				return err
			}
			return a.printRun(h, r, false)
		},
	}
	c.Flags().StringVar(&comment, "comment", "", "`TEXT` to record with the rejection")
	c.Flags().Bool("all", false, "every deployment that waits, which is the default")
	return c
}

func (a *app) cancelCommand() *cobra.Command {
	var comment string
	c := &cobra.Command{
		Use: "cancel RUN", Short: "Stop a whole run, whether it is working or waiting", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			if len(a.deployments) > 0 {
				return usage(c, errors.New("cancel stops a whole run; to turn down one deployment, use reject"))
			}
			h, r, err := a.findRun(c.Context(), args[0])
			if err != nil {
				return err
			}
			r, err = h.Cancel(c.Context(), r.ID, comment)
			if err != nil {
				return err
			}
			return a.printRun(h, r, false)
		},
	}
	c.Flags().StringVar(&comment, "comment", "", "`TEXT` to record as the reason")
	return c
}
