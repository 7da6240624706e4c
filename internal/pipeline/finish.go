package pipeline

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

func (v *driver) finish(ctx context.Context, r *run.Run, d *run.Deployment) error {
	src, dep, err := v.p.Loader.Defined(d)
	if err != nil {
		return err
	}
	var diags diag.List
	if d.StateDue() && d.Outcome().Succeeded() {
		if reason, unclaimed := v.claimFresh(ctx, r, d); unclaimed != nil || reason != "" {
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
		verdict, faults := dep.Rules.Replan(d.RuleContext(stack.Applying))
		replan, diags = verdict.Passed, append(diags, faults...)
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

// publish checks that a deployment's outputs can be evaluated, and stores what other stacks may read.
func (v *driver) publish(r *run.Run, src *load.Source, name string) error {
	if _, err := v.p.Eval.Outputs(name); err != nil || src.Stack.Publish == nil {
		return err
	}
	// Deployments may finish together, on several machines. Whoever writes last must have read last.
	var written source.Hash
	for range 5 {
		h, err := v.publishable(r, src, name)
		if err != nil || h == written {
			return err
		}
		if err := v.p.Store.Publish(h); err != nil {
			return err
		}
		written = h
	}
	return nil
}

func (v *driver) publishable(r *run.Run, src *load.Source, name string) (source.Hash, error) {
	outputs := map[string]map[string]cty.Value{}
	for _, dep := range src.Stack.Deployments {
		values, err := v.p.Eval.Outputs(dep.Name)
		if err != nil {
			return "", err
		}
		if len(values) > 0 {
			outputs[dep.Name] = values
		}
	}
	scope, err := v.p.Eval.Scope(src, name, eval.Basis{Origin: store.Origin{At: r.Created, Given: r.Given(r.Deployment(name))}}, stack.Applying)
	if err != nil {
		return "", err
	}
	values, diags := src.Stack.Publish(outputs, scope)
	if err := eval.RedactorOf(scope).Diagnostics(diags).Err(); err != nil {
		return "", err
	}
	return value.Put(v.p.Store, values)
}
