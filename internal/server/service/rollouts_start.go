package service

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/launch"
)

// RolloutOptions say what a person wants of several stacks. Its JSON is part of the API.
type RolloutOptions struct {
	Stacks         []string `json:"stacks" doc:"Their names. They must be connected to one branch of one repository."`
	Deployments    []string `json:"deployments,omitempty" doc:"By default, all that you may plan. A stack that has none of these is left out."`
	All            bool     `json:"all,omitempty" doc:"Lets a destroy take every deployment of a stack that has several."`
	PlanOnly       bool     `json:"plan_only,omitempty"`
	Destroy        bool     `json:"destroy,omitempty"`
	RefreshOnly    bool     `json:"refresh_only,omitempty"`
	NoRefresh      bool     `json:"no_refresh,omitempty"`
	MinimalRefresh bool     `json:"minimal_refresh,omitempty"`
	Changed        bool     `json:"changed,omitempty"`
	IgnoreAfter    bool     `json:"ignore_after,omitempty"`
	FromFiles      bool     `json:"from_files,omitempty"`
	Commit         string   `json:"commit,omitempty" doc:"The ID or tag of a commit on the branch, to run in place of its head. A stack that it lacks is left out."`
	AutoApprove    string   `json:"auto_approve,omitempty"`
	Comment        string   `json:"comment,omitempty"`
}

func (o RolloutOptions) forOne() RunOptions {
	return RunOptions{
		PlanOnly: o.PlanOnly, Destroy: o.Destroy, RefreshOnly: o.RefreshOnly, NoRefresh: o.NoRefresh, MinimalRefresh: o.MinimalRefresh, Changed: o.Changed,
		IgnoreAfter: o.IgnoreAfter, FromFiles: o.FromFiles, Commit: o.Commit, AutoApprove: o.AutoApprove, Comment: o.Comment,
	}
}

// Peers returns the stacks that can be in a rollout with one, and that the caller may see. The list includes that one.
func (s *Service) Peers(ctx context.Context, name string) ([]*Stack, error) {
	k, p, err := s.open(ctx, name)
	if err != nil || k.Local {
		return nil, err
	}
	peers, err := s.catalog.Peers(k.Connection)
	return slices.DeleteFunc(peers, func(peer *Stack) bool { return !p.CanSome(auth.View, peer.Name) }), err
}

// StartRollout queues runs of several stacks at one commit of their branch, in the order of their links. A destroy runs in reverse.
func (s *Service) StartRollout(ctx context.Context, o RolloutOptions) (*Rollout, error) {
	if _, err := caller(ctx); err != nil {
		return nil, err
	}
	if len(o.Stacks) == 0 {
		return nil, diag.Errorf("Say which stacks", "A rollout needs at least one.")
	}
	order := launch.Order{Rollout: true, Unattended: o.AutoApprove != ""}
	starters := map[*Stack]*starter{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(o.Stacks))) {
		a, err := s.starter(ctx, name, o.forOne())
		if err != nil {
			return nil, err
		}
		if err := a.stack.NeedBranch(); err != nil {
			return nil, err
		}
		order.Stacks, order.By, order.Request, starters[a.stack] = append(order.Stacks, a.stack), a.Name, a.request, a
		if first := order.Stacks[0]; !first.SameBranch(a.stack.Connection) {
			return nil, diag.Errorf(first.Name+" and "+name+" are not on one branch", "A rollout runs one commit. Start one for each repository and branch.")
		}
	}
	found := map[string]bool{} // the deployments that some stack has
	order.Compose = func(k *Stack, c *launch.Checkout) (*run.Run, bool, error) {
		r, whole, err := starters[k].composeAmong(ctx, c, o, found)
		if last := order.Stacks[len(order.Stacks)-1]; err == nil && k == last {
			err = checkFound(o.Deployments, found)
		}
		return r, whole, err
	}
	started, err := s.launcher.Start(ctx, order)
	if err != nil {
		return nil, err
	}
	return s.Rollout(ctx, started[0].Rollout)
}

func checkFound(wanted []string, found map[string]bool) error {
	for _, name := range wanted {
		if !found[name] {
			return diag.Errorf("No such deployment", "None of the stacks that can be read has a deployment named %q.", name)
		}
	}
	return nil
}

// composeAmong makes one stack's run in a rollout, and notes in found which deployments it has. The run is nil if it has none
// that is wanted. Errors in the configuration give a failed run, which stops only the stacks that depend on it.
// They refuse a destroy: the stack's links may be unknown, so what it reads could be destroyed under it.
func (a *starter) composeAmong(ctx context.Context, c *launch.Checkout, o RolloutOptions, found map[string]bool) (r *run.Run, whole bool, err error) {
	if o.Commit != "" && !c.HasStack() {
		return nil, false, nil
	}
	src, err := c.Snapshot(ctx)
	if err == nil {
		r, whole, err = a.composeWanted(ctx, c, src, o, found)
	}
	switch {
	case err == nil:
		return r, whole, nil
	case o.Destroy && launch.ForUser(err):
		return nil, false, errors.Join(err, diag.Errorf("Nothing was started", "That is about %s. Solve it, or leave that stack out.", a.stack.Name))
	case errors.Is(err, auth.ErrForbidden):
		return nil, false, err
	}
	r, err = c.FailedRun(ctx, a.request, err)
	if err == nil {
		r.Trigger = a.trigger()
	}
	return r, false, err
}

func (a *starter) composeWanted(ctx context.Context, c *launch.Checkout, src *load.Source, o RolloutOptions, found map[string]bool) (*run.Run, bool, error) {
	known, err := c.Pipeline.Composer.Deployments(src, o.Deployments)
	if err != nil {
		return nil, false, err
	}
	if o.Commit != "" { // a deployment that was added after the commit is left as it is
		known = c.Pipeline.Composer.Listed(src.Stack.DeploymentNames())
	}
	for _, name := range known {
		found[name] = true
	}
	a.options.Deployments = slices.DeleteFunc(slices.Clone(o.Deployments), func(name string) bool { return !slices.Contains(known, name) })
	switch {
	case len(o.Deployments) > 0 && len(a.options.Deployments) == 0:
		return nil, false, nil
	case len(o.Deployments) == 0 && o.Destroy && o.All:
		a.options.Deployments = known
	}
	r, whole, err := a.compose(ctx, c.Pipeline, src, known)
	if err != nil || !o.Destroy || o.AutoApprove != "" {
		return r, whole, err
	}
	for _, d := range r.Deployments {
		d.Holds = append(d.Holds, "no rule approves a destroy of several stacks")
	}
	return r, whole, nil
}
