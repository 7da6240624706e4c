package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

func (v *driver) finish(ctx context.Context, r *run.Run, d *run.Deployment) error {
	src, dep, err := v.defined(d)
	if err != nil {
		return err
	}
	var diags diag.List
	if d.StateDue() && d.Outcome().Settled() {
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
	if err := v.rememberUnchanged(r, d); err != nil {
		return err
	}
	v.shared.owe(d.Name, nil)
	if d.Outcome().Settled() {
		diags = append(diags, diag.From(v.publish(r, src, d.Name))...)
	}
	replan := false
	if dep.Rules != nil && dep.Rules.Replan != nil && d.MayReplan() {
		verdict, faults := dep.Rules.Replan(d.RuleContext(stack.Applying))
		replan, diags = verdict.Passed, append(diags, faults...)
	}
	return v.result(d.Name, func(tx *store.Stack, r *run.Run, d *run.Deployment) error {
		r.Finished(d, replan, diags, v.actor())
		return noteSettled(tx, r, d)
	})
}

// endUnclaimed ends a deployment whose state cannot be updated: for an error, or else because its plans are stale.
func (v *driver) endUnclaimed(name, reason string, failure error) error {
	return v.result(name, func(_ *store.Stack, r *run.Run, d *run.Deployment) error {
		status := run.Stale
		if failure != nil {
			status, d.Diagnostics = run.Failed, append(d.Diagnostics, diag.From(failure)...)
		}
		r.End(d, status, reason, v.actor())
		return nil
	})
}

// noteSettled records that a deployment is now as the run wanted it, if it is.
func noteSettled(tx *store.Stack, r *run.Run, d *run.Deployment) error {
	if !d.Status.Settled() || len(r.Request.Targets) > 0 || !r.Request.Kind.CanApply() {
		return nil
	}
	err := tx.EditDeployment(d.Name, func(rec *store.DeploymentRecord) {
		// Settings that no person has seen do not become the last applied ones by way of an empty plan.
		if rec.Settings == "" && len(d.Units) > 0 && !r.Request.Kind.FromLastApply() {
			rec.Settings = d.Settings
			accept(rec, r, d)
		}
		if !d.Begun && !r.Request.Kind.FromLastApply() {
			acceptStricter(rec, r, d)
		}
		// Another machine has applied, under settings that nothing here knows of.
		if !d.Begun && slices.ContainsFunc(d.Units, func(u *run.Unit) bool { return u.Plan != nil && u.Plan.Unrecorded }) {
			rec.Settings = ""
		}
		// Finding nothing to change outdates a run file that would change something.
		if !d.Begun && rec.Applies == d.Base {
			rec.Applies++
		}
		rec.Interrupted = rec.Interrupted && (d.Mode == stack.RefreshOnly || rec.Overlapped == r.ID)
	})
	return errors.Join(err, promote(tx, r, d), withdrawRetained(tx, r, d))
}

// promote lets later deployments follow one that now matches the run's source.
func promote(tx *store.Stack, r *run.Run, d *run.Deployment) error {
	if !d.Status.Settled() || d.Mode != stack.Normal || len(r.Request.Targets) > 0 || !r.Request.Kind.Advances() {
		return nil
	}
	modules, err := modulesOf(tx, d)
	if err != nil {
		return err
	}
	return tx.EditDeployment(d.Name, func(rec *store.DeploymentRecord) { rec.Promote(r.Source, modules) })
}

// rememberUnchanged brings the records of units with nothing to apply up to this source.
func (v *driver) rememberUnchanged(r *run.Run, d *run.Deployment) error {
	return v.Store.Repeatable(func(tx *store.Stack) error {
		for _, u := range d.Units {
			// A unit whose state is still due does not match this source yet.
			if u.Status != run.NoChanges || u.Preview || u.StateDue() || len(r.Request.Targets) > 0 {
				continue
			}
			name := addr.Unit{Deployment: d.Name, Component: u.Addr}
			var err error
			if u.Unchanged {
				if err := rememberSkipped(tx, r, d, name); err != nil {
					return err
				}
				continue
			}
			if u.Removal != "" {
				err = tx.DeleteUnit(name)
			} else {
				err = remember(tx, r, d, u)
			}
			if err == nil && u.Location != "" && !u.StateUpdated {
				var state stateFile
				state, err = v.storedState(u.Plan.State)
				if err == nil {
					err = keepCopy(tx, name, store.StateVersion{By: v.By, Run: r.ID, Note: "found in the backend", Location: u.Location}, state)
				}
			}
			err = errors.Join(err, markSettled(tx, r, d, u))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// rememberSkipped keeps up with what can change around a unit that does not: its edges, and the stack's outputs.
func rememberSkipped(tx *store.Stack, r *run.Run, d *run.Deployment, name addr.Unit) error {
	rec, err := tx.Unit(name)
	if err != nil {
		return err
	}
	rec.Needs = d.Upstream(name.Component.Block())
	return errors.Join(tx.PutUnit(rec), tx.EditDeployment(d.Name, func(deployment *store.DeploymentRecord) {
		deployment.Last = appliedFrom(r, d, name.Component)
	}))
}

// publish checks that a deployment's outputs can be evaluated, and stores what other stacks may read.
func (v *driver) publish(r *run.Run, src *Source, name string) error {
	if _, err := v.Outputs(name); err != nil || src.Stack.Publish == nil {
		return err
	}
	// Deployments may finish together, on several machines. Whoever writes last must have read last.
	var written source.Hash
	for range 5 {
		h, err := v.publishable(r, src, name)
		if err != nil || h == written {
			return err
		}
		if err := v.Store.Publish(h); err != nil {
			return err
		}
		written = h
	}
	return nil
}

func (v *driver) publishable(r *run.Run, src *Source, name string) (source.Hash, error) {
	outputs := map[string]map[string]cty.Value{}
	for _, dep := range src.Stack.Deployments {
		values, err := v.Outputs(dep.Name)
		if err != nil {
			return "", err
		}
		if len(values) > 0 {
			outputs[dep.Name] = values
		}
	}
	scope, err := v.scope(src, name, basis{Origin: store.Origin{At: r.Created, Given: r.Given(r.Deployment(name))}}, stack.Applying)
	if err != nil {
		return "", err
	}
	values, diags := src.Stack.Publish(outputs, scope)
	if err := redactorOf(scope).Diagnostics(diags).Err(); err != nil {
		return "", err
	}
	return putValues(v.Store, values)
}
