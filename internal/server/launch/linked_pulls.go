package launch

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
)

// LinksOfPull finds the links that a stack's branch would have with a pull request merged.
// added are the stacks to plan the pull request's new folders in.
func (l *Launcher) LinksOfPull(ctx context.Context, k *catalog.Stack, pr forge.Pull, added []*catalog.Stack) (linked *Linked, err error) {
	stacks, err := l.catalog.Peers(k.Connection)
	if err != nil {
		return nil, err
	}
	stacks = append(stacks, added...)
	if len(stacks) < 2 {
		return &Linked{stacks: stacks, graph: &links.Graph{}}, nil
	}
	repo, err := l.Repo(ctx, k)
	if err != nil {
		return nil, err
	}
	err = repo.CheckoutMerge(ctx, k.Ref(), pr.Ref, func(top, _ string, _ bool) (err error) {
		stacks = slices.DeleteFunc(stacks, func(k *catalog.Stack) bool { return !hasStack(top, k.Path) })
		graph, problem := l.findLinks(ctx, top, stacks, false, nil)
		linked, err = linkedBy(ctx, stacks, graph, problem)
		return err
	})
	return linked, err
}

// JoinPull adds previews of the stacks that read those which a pull request touches, and links all the runs.
// A stack that is applied before the merge also brings in those that it comes after.
// head is the commit that those were composed of, and plans says which stacks take the pull request.
func (l *Launcher) JoinPull(ctx context.Context, linked *Linked, pr forge.Pull, head string, parts []*Part, plans func(*catalog.Stack) bool) ([]*Part, error) {
	for i := 0; i < len(parts); i++ { // the list grows
		p := parts[i]
		if linked.problem != nil {
			p.fail(p.Run.Commit, linked.problem)
		}
		readers := linked.readers(p.Stack.Path)
		for _, k := range slices.Concat(readers, slices.DeleteFunc(linked.comesAfter(p), func(k *catalog.Stack) bool { return !plans(k) })) {
			if slices.ContainsFunc(parts, func(other *Part) bool { return keyOf(other.Stack) == keyOf(k) }) {
				continue
			}
			if !plans(k) {
				p.Run.Diagnostics = append(p.Run.Diagnostics, diag.Warnf("The effect on "+k.Path+" is not shown",
					"It reads this stack, but this pull request is not planned for it."))
				continue
			}
			r, planned, err := l.ComposePull(ctx, k, pr, true)
			if err != nil {
				return nil, err
			}
			if planned != head {
				return nil, branchMoved()
			}
			r.Request.Changed = true
			parts = append(parts, &Part{Stack: k, Run: r, Reader: slices.Contains(readers, k)})
		}
	}
	parts = linked.join(links.Rollout{ID: links.NewRolloutID()}, parts, nil)
	related := slices.ContainsFunc(parts, func(p *Part) bool { return len(p.Run.LinkedRuns()) > 0 })
	for _, p := range parts {
		p.Run.Commit.ID = head
		p.Run.Trigger = run.Trigger{Kind: run.ByPull, Branch: p.Stack.Branch, Pull: pr.Number, URL: pr.URL}
		if !related {
			p.Run.Rollout = ""
		}
	}
	return parts, nil
}

// NeighboursOf returns the stacks that a run may reach. Code that is not merged gets the outputs of another stack only
// if the branch reads them too, or if that stack would run the same code with its own secrets.
func (l *Launcher) NeighboursOf(k *catalog.Stack, r *run.Run) catalog.Neighbours {
	n := catalog.Neighbours{Catalog: l.catalog, Of: k, Run: r}
	if isMerged(r) {
		return n
	}
	n.Allow = func(peer *catalog.Stack) error {
		if wouldRunToo(peer, k, r) {
			return nil
		}
		base, err := storedSource(k, r.Request.Base)
		if err != nil || slices.Contains(links.LocalUpstreams(base), peer.Path) {
			return err
		}
		return diag.Errorf("This plan may not read the state of "+peer.Path,
			"On branch %s the stack does not read it, and code that is not merged gets no other stack's outputs. Merge the terraform_remote_state block first.", k.Branch)
	}
	return n
}

// CheckRead refuses a deployment of a run a workspace that is shared with its stack, by the rule of NeighboursOf.
// A CLI-driven stack has no other code than that which comes with its runs.
func (l *Launcher) CheckRead(k *catalog.Stack, r *run.Run, deployment string, w catalog.Workspace) error {
	if isMerged(r) || k.CLIDriven || w.Stack.SameBranch(k.Connection) && wouldRunToo(w.Stack, k, r) {
		return nil
	}
	readings, _, err := catalog.Readings.Get(k.Store, "")
	wasRead := slices.ContainsFunc(readings, func(read catalog.Reading) bool {
		return read.Deployment == deployment && read.Stack == w.Stack.Store.ID && read.Unit == w.Unit
	})
	if err != nil || wasRead {
		return err
	}
	if r.Request.Base != "" {
		// The host does not count, so that the change which only points a block at this server can be planned.
		base, err := storedSource(k, r.Request.Base)
		if err != nil || slices.Contains(links.WorkspacesRead(base, deployment), w.Name) {
			return err
		}
	}
	return auth.Refuse(auth.ErrForbidden, "This plan may not read the workspace "+w.Name,
		"On branch %s the deployment does not read it, and code that is not merged gets no other stack's outputs. Merge the data block first.", k.Branch)
}

func isMerged(r *run.Run) bool { return r.Request.Kind.CanApply() && r.Request.Base == "" }

// wouldRunToo reports whether a stack plans every pull request that k does, if r is one's run.
func wouldRunToo(peer, k *catalog.Stack, r *run.Run) bool {
	return r.Trigger.Kind == run.ByPull && !peer.NoPulls && (peer.Forks || !k.Forks)
}
