package service

import (
	"cmp"
	"context"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/launch"
)

// Rollback says what to roll back to a run. Its JSON is part of the API.
type Rollback struct {
	Deployments []string `json:"deployments,omitempty" doc:"By default, all that the run applied and that you may plan."`
	Comment     string   `json:"comment,omitempty"`
}

// RollBack queues a new run of the commit that an earlier run applied. It is planned afresh, and waits for a person.
func (s *Service) RollBack(ctx context.Context, id string, o Rollback) (*Run, error) {
	if err := s.MayOnRun(ctx, id, auth.Plan); err != nil {
		return nil, err
	}
	r, err := s.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(needConnected(r.Stack), r.Stack.NeedBranch()); err != nil {
		return nil, err
	}
	names := o.Deployments
	if len(names) == 0 {
		names = r.rollbackChoices(ctx)
	}
	if len(names) == 0 {
		return nil, conflict("There is nothing to roll back to in run "+r.ID,
			"It has not applied the whole of a commit to a deployment that you may plan. Choose a run that has, or name a commit with: terrace apply --commit COMMIT")
	}
	for _, name := range names {
		d := r.Deployment(name)
		if d == nil {
			return nil, notFound("deployment", name)
		}
		if !r.Reached(d) {
			return nil, conflict("Run "+r.ID+" has not applied the whole of a commit to "+name, "Choose a run that has, or name a commit with: terrace apply --commit COMMIT")
		}
	}
	return s.StartRun(ctx, r.Stack.Name, RunOptions{Commit: r.Commit.ID, Deployments: names, Comment: o.Comment})
}

// RollbackOffer names the deployments that the caller may roll back to the run, and that have applied another run since.
func (r *Run) RollbackOffer(ctx context.Context) (names []string, err error) {
	for _, name := range r.rollbackChoices(ctx) {
		rec, err := r.Stack.Store.Deployment(name)
		if err != nil {
			return nil, err
		}
		if rec.Last.Run != r.ID {
			names = append(names, name)
		}
	}
	return names, nil
}

// rollbackChoices names the deployments that the caller may roll back to the run.
func (r *Run) rollbackChoices(ctx context.Context) (names []string) {
	if r.Stack.Local || r.Stack.CLIDriven {
		return nil
	}
	for _, d := range r.Deployments {
		if r.Stack.Runs(d.Name) && r.Reached(d) && auth.From(ctx).Can(auth.Plan, r.Stack.Name, d.Name) {
			names = append(names, d.Name)
		}
	}
	return names
}

// startFromCommit runs a commit that the person has named, in the deployments that it defines.
func (a *starter) startFromCommit(ctx context.Context, l *launch.Launcher) (*run.Run, error) {
	order := launch.Order{Stacks: []*Stack{a.stack}, By: a.Name, Request: a.request}
	order.Compose = func(_ *Stack, c *launch.Checkout) (*run.Run, bool, error) {
		src, err := c.Snapshot(ctx)
		if err != nil {
			return nil, false, err
		}
		return a.compose(ctx, c.Pipeline, src, src.Stack.DeploymentNames())
	}
	started, err := l.Start(ctx, order)
	if err != nil {
		return nil, err
	}
	return started[0], nil
}
