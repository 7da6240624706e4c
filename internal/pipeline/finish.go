package pipeline

import (
	"context"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// finish is the last step of a deployment. It applies the plans with no changes that alter their state, records the
// source of the unchanged units, publishes the outputs, and asks the replan rule whether to go round again.
func (v *driver) finish(ctx context.Context, r *run.Run, d *run.Deployment) error {
	src, dep, err := v.p.Loader.Defined(d)
	if err != nil {
		return err
	}
	var diags diag.List
	if d.StateDue() && d.Outcome().Succeeded() {
		if reason, unclaimed := v.claimIfFresh(ctx, r, d); unclaimed != nil || reason != "" {
			return v.endUnclaimed(d.Name, reason, unclaimed)
		}
		r, diags, err = v.updateStates(ctx, r, d)
		if err != nil {
			return err
		}
		if ctx.Err() != nil && diags.HasErrors() {
			return nil // the driver ends it as stopped
		}
		d = r.Deployment(d.Name)
	}
	if err := history.RecordUnchanged(v.p.Store, r, d, v.p.opts.By); err != nil {
		return err
	}
	v.p.Records.MarkChanged(d.Name)
	if d.Outcome().Succeeded() {
		diags = append(diags, diag.From(v.publish(r, src, d.Name))...)
	}
	replan := false
	if dep.Rules != nil && dep.Rules.Replan != nil && d.MayReplan() {
		verdict, problems := dep.Rules.Replan(d.RuleContext(stack.Applying))
		replan, diags = verdict.Passed, append(diags, problems...)
	}
	return v.result(d.Name, func(tx *store.Stack, r *run.Run, d *run.Deployment) error {
		r.Finished(d, replan, diags, v.p.Actor())
		return history.RecordOutcome(tx, r, d)
	})
}

// endUnclaimed ends a deployment whose state cannot be updated: for an error, or else because its plans are stale.
func (v *driver) endUnclaimed(name, reason string, failure error) error {
	return v.result(name, func(_ *store.Stack, r *run.Run, d *run.Deployment) error {
		status := run.Stale
		if failure != nil {
			status, d.Diagnostics = run.Failed, append(d.Diagnostics, diag.From(failure)...)
		}
		r.End(d, status, reason, v.p.Actor())
		return nil
	})
}
