package launch

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// propose lets a comment apply a pull request's run, if its stack allows that. merged means that it has no conflicts.
func (c *Checkout) propose(ctx context.Context, r *run.Run, pr forge.Pull, baseCommit string, merged bool) (err error) {
	if pr.Fork || !c.stack.AppliesBeforeMerge() {
		return nil
	}
	// The work tree is at a merge commit only if the pull request lacks some of its base.
	r.Proposal = &run.Proposal{BaseCommit: baseCommit, Behind: !merged || source.HeadOf(ctx, c.top).ID != c.commit}
	r.Granted, err = c.stack.CredentialHosts()
	if err != nil {
		return err
	}
	return c.addAuthors(ctx, r)
}

// comesAfter returns the stacks that must apply the same source before a part of a pull request can be applied.
func (g *Linked) comesAfter(p *Part) (stacks []*catalog.Stack) {
	for _, d := range p.Run.Deployments {
		for _, l := range d.Links {
			if k := g.only(l.Dir); p.Run.Proposal != nil && l.Kind == run.LinkAfter && k != nil && !slices.Contains(stacks, k) {
				stacks = append(stacks, k)
			}
		}
	}
	return stacks
}

// Definitions returns the deployments that the head of their one branch defines for some stacks, by the stack's ID.
// A stack whose configuration has errors is left out.
func (l *Launcher) Definitions(ctx context.Context, fetcher *catalog.Stack, stacks []*catalog.Stack) (map[string][]*stack.Deployment, error) {
	repo, err := l.Repo(ctx, fetcher)
	if err != nil {
		return nil, err
	}
	defined := map[string][]*stack.Deployment{}
	return defined, repo.Checkout(ctx, fetcher.Ref(), func(top, _ string) error {
		tree, err := source.Browse(ctx, top, source.Options{Confine: true, Environ: l.config.Env})
		if err != nil {
			return err
		}
		for _, k := range stacks {
			if src, err := (load.EngineChooser{Named: l.config.Engine}).Read(ctx, tree.From(k.Path)); err == nil {
				defined[k.Store.ID] = slices.DeleteFunc(src.Stack.Deployments, func(d *stack.Deployment) bool { return !k.Runs(d.Name) })
			}
		}
		return ctx.Err()
	})
}

// Restore queues a rollout of the branch in the deployments that are ahead of it, unless they are locked or have such a run.
// The stacks all use that branch. Calling it again does no harm.
func (l *Launcher) Restore(ctx context.Context, stacks []*catalog.Stack) error {
	due, err := leftAhead(stacks)
	if err != nil || len(due) == 0 {
		return err
	}
	// After a merge, the merge commit's own run is the one.
	if err := l.RunNewCommit(ctx, stacks[0]); err != nil {
		return err
	}
	due, err = leftAhead(stacks)
	if err != nil || len(due) == 0 {
		return err
	}
	order := Order{By: "pull request", Request: run.Request{Kind: run.KindApply, Mode: stack.Normal}}
	order.Stacks = slices.DeleteFunc(slices.Clone(stacks), func(k *catalog.Stack) bool { return due[k] == nil })
	order.Compose = func(k *catalog.Stack, c *Checkout) (*run.Run, bool, error) {
		r, err := c.composeAll(ctx, order.Request)
		if err != nil {
			return nil, false, err
		}
		all := len(r.Deployments)
		r.Deployments = slices.DeleteFunc(r.Deployments, func(d *run.Deployment) bool {
			return !slices.ContainsFunc(due[k], func(a run.Ahead) bool { return a.Deployment == d.Name })
		})
		if all > 0 && len(r.Deployments) == 0 {
			return nil, false, nil
		}
		r.Trigger = run.Trigger{Kind: run.ByRestore, Branch: k.Branch, Pull: due[k][0].Pull, URL: due[k][0].URL}
		return r, false, nil
	}
	_, err = l.Start(ctx, order)
	return err
}

// leftAhead returns the deployments that nothing is about to bring back to their branch.
func leftAhead(stacks []*catalog.Stack) (map[*catalog.Stack][]run.Ahead, error) {
	due := map[*catalog.Stack][]run.Ahead{}
	for _, k := range stacks {
		lag, err := history.LagOf(k.Store, func(string) bool { return !k.Paused && k.Vanished == nil })
		if err != nil {
			return nil, err
		}
		for _, a := range lag.Ahead {
			if lag.Locked(a.Deployment) {
				continue
			}
			open, err := hasOpenBranchRun(k.Store, a.Deployment)
			if err != nil {
				return nil, err
			}
			if !open {
				due[k] = append(due[k], a)
			}
		}
	}
	return due, nil
}

func hasOpenBranchRun(k *store.Stack, deployment string) (bool, error) {
	rec, err := k.Deployment(deployment)
	if err != nil {
		return false, err
	}
	open, err := k.OpenRuns()
	return slices.ContainsFunc(open, func(r *run.Run) bool {
		d := r.Deployment(deployment)
		return r.ID == rec.NewestRun && r.Request.Kind == run.KindApply && d != nil && (d.Status.Active() || d.Status == run.Waiting)
	}), err
}
