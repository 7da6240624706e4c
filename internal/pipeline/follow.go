package pipeline

import (
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/trace"
)

// follow brings the links of some deployments of a run up to date, and reports whether the run has changed.
// Without Neighbours the links stay as they are, so a deployment that they hold goes on waiting.
func (p *Pipeline) follow(ctx context.Context, id string, names []string) (changed bool, err error) {
	if p.opts.Neighbours == nil || len(names) == 0 || ctx.Err() != nil {
		return false, nil
	}
	r, err := p.Store.Run(id)
	if err != nil {
		return false, err
	}
	named := slices.DeleteFunc(slices.Clone(r.Deployments), func(d *run.Deployment) bool { return !slices.Contains(names, d.Name) })
	changed, failure := links.Follow(ctx, p.Store, p.opts.Neighbours, r, named, p.Actor())
	if failure == nil || ctx.Err() != nil {
		return changed, nil
	}
	_, err = p.Store.UpdateRun(id, func(_ *store.Stack, r *run.Run) error {
		for _, name := range names {
			if d := r.Deployment(name); d.Follows() {
				d.Diagnostics = append(d.Diagnostics, diag.From(failure)...)
				r.End(d, run.Failed, "", p.Actor())
			}
		}
		return nil
	})
	return false, err
}

// driveLinked is the loop of Drive. It follows the links of the deployments that it was given whenever they stop,
// and so only after any approval of their previews has been recorded.
func (v *driver) driveLinked(ctx context.Context, stop func()) error {
	r, err := v.p.Store.Run(v.id)
	if err != nil {
		return err
	}
	var driven, unplanned []string
	linked := false
	for _, d := range r.With(run.Queued, run.Running) {
		driven, linked = append(driven, d.Name), linked || d.Follows()
		if d.Follows() && d.Status == run.Queued {
			unplanned = append(unplanned, d.Name)
		}
	}
	if !linked {
		return v.loop(ctx, stop)
	}
	if _, err := v.p.follow(ctx, v.id, unplanned); err != nil {
		return err
	}
	for again := true; again && err == nil; {
		if err := v.loop(ctx, stop); err != nil || ctx.Err() != nil {
			return err
		}
		again, err = v.p.follow(ctx, v.id, driven)
		if !again && err == nil {
			again, err = v.resumeHeld(driven)
		}
	}
	return err
}

// resumeHeld resumes the deployments that came after one which has since got past its links, and applied.
func (v *driver) resumeHeld(names []string) (resumed bool, err error) {
	_, err = v.update(func(tx *store.Stack, r *run.Run) error {
		resumed = false
		for _, name := range names {
			free, err := history.ResumeIfFree(tx, r, r.Deployment(name), v.p.Actor())
			if err != nil {
				return err
			}
			resumed = resumed || free
		}
		return nil
	})
	return resumed, err
}

// Continuation says how the run of one stack of a rollout goes on.
type Continuation struct {
	// Deployments are those to resume, and Approvals a person's decisions on some of them.
	Deployments []string
	Approvals   []Decision
	// KnockOn has, for each paused deployment, what its readers' previews say against a rule approving it.
	KnockOn     map[string][]string
	IgnoreAfter bool
}

// Continue makes a run of a rollout ready for Drive. A deployment that has ended meanwhile is left as it is.
func (p *Pipeline) Continue(ctx context.Context, r *run.Run, c Continuation) error {
	return p.takeOver(ctx, r, c.Deployments, c.IgnoreAfter, func(r *run.Run) error {
		for _, decision := range c.Approvals {
			if d := r.Deployment(decision.Deployment); d.Status == run.Waiting {
				if err := r.Approve(d, decision.Digest, decision.Comment, p.Actor()); err != nil {
					return err
				}
			}
		}
		for _, name := range c.Deployments {
			d := r.Deployment(name)
			if d.Paused {
				d.Unpause(c.KnockOn[name])
			}
			r.Resume(d, p.Actor())
		}
		return nil
	})
}

// localStates reads the states that other stacks would keep in local files.
func (o Options) localStates() eval.LocalStates {
	if o.Neighbours == nil {
		return nil
	}
	stackDir := o.Dir
	if o.Confine {
		stackDir = ""
	}
	return func(tree *source.Tree, location string) (map[string]cty.Value, error) {
		return links.LocalState(context.Background(), o.Neighbours, stackDir, tree, location)
	}
}

// currentVariables returns a deployment's values for the gate. Those that another stack of the rollout publishes
// were recorded before that stack applied.
func (p *Pipeline) currentVariables(ctx context.Context, r *run.Run, d *run.Deployment) (run.Variables, error) {
	if d.Previewing() || d.Begun || !slices.ContainsFunc(d.Links, func(l run.Link) bool { return l.Publisher != "" }) {
		return d.Variables, nil
	}
	src, _, err := p.Loader.Defined(d)
	if err != nil {
		return d.Variables, err
	}
	variables, err := trace.New(src, p.opts.Dir, slices.Concat(r.Request.Given, p.opts.Given), p.Store, p.Eval)
	if err != nil {
		return d.Variables, err
	}
	return variables.Refresh(context.WithoutCancel(ctx), d)
}

// whyUpstreamStale is links.WhyStale on the command line. A server starts a newer run of a linked reader by itself,
// and checks only the workspaces that were read.
func (p *Pipeline) whyUpstreamStale(ctx context.Context, r *run.Run, d *run.Deployment) (string, error) {
	if r.Trigger.Kind != "" {
		return links.WhyReadsStale(p.Store.Store, d)
	}
	if p.opts.Neighbours == nil || d.Previewing() {
		return "", nil
	}
	return links.WhyStale(ctx, p.Store, p.opts.Neighbours, r, d)
}

// upstreamHolds is links.UpstreamHolds for a deployment that has changes to approve. Bad outputs are no reason not to destroy.
func (p *Pipeline) upstreamHolds(ctx context.Context, r *run.Run, d *run.Deployment) ([]string, error) {
	changes := slices.ContainsFunc(d.Units, func(u *run.Unit) bool { return u.Status == run.Planned })
	if p.opts.Neighbours == nil || !changes || !r.Request.Kind.CanApply() || d.Mode == stack.Destroy {
		return nil, nil
	}
	src, _, err := p.Loader.Defined(d)
	if err != nil {
		return nil, err
	}
	return links.UpstreamHolds(context.WithoutCancel(ctx), p.Store, p.opts.Neighbours, src.Tree, r, d)
}
