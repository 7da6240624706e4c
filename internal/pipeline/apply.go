package pipeline

import (
	"context"
	"errors"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

// applying is the apply step of one unit. Its writes have a fixed order, so that a crash between any two loses nothing:
// the unit's record, the engine's apply, the state, the written files, the run's result, and only then the unit's folder.
type applying struct {
	p       *Pipeline
	r       *run.Run
	d       *run.Deployment
	u       *run.Unit
	name    addr.Unit
	t       *eval.Unit
	purpose spools.Purpose
	phase   stack.Phase // whose identity it has
	// pushOnly means that it stores the state which its plan leaves, and runs no provider.
	pushOnly bool
	hooks    runner.HookJob
	result   runner.ApplyResult
}

// apply is the step that applies one unit's saved plan.
func (v *driver) apply(ctx context.Context, r *run.Run, d *run.Deployment, u *run.Unit) error {
	name := addr.Unit{Deployment: d.Name, Component: u.Addr}
	step := &applying{p: v.p, r: r, d: d, u: u, name: name, purpose: spools.Apply, phase: stack.Applying}
	do := step.withEngine
	if u.Removal == stack.RemoveForget {
		do = step.forget
	}
	err := step.end(ctx, do(ctx), func(result run.ApplyResult) error {
		return v.result(d.Name, func(tx *store.Stack, r *run.Run, d *run.Deployment) error {
			return history.RecordApplied(tx, r, d, u.Addr, result, v.p.Actor())
		})
	})
	if err != nil {
		return err
	}
	return v.completeState(ctx, step)
}

// withEngine has the runner apply the saved plan.
func (s *applying) withEngine(ctx context.Context) error {
	rec, err := s.prepare(ctx)
	if err != nil {
		return err
	}
	bin, err := s.p.Runner.EngineOf(ctx, s.r)
	if err != nil {
		return err
	}
	if s.purpose == spools.Apply { // a plan that only updates the state has no approval, so it runs no hook
		s.hooks, err = s.p.hookJob(s.r, s.d, s.u, s.t)
		if err != nil {
			return err
		}
	}
	s.result, err = s.p.Runner.Apply(ctx, s.t.Target, runner.ApplyJob{
		Job:        runner.Job{Binary: bin, Run: s.r.ID, Purpose: s.purpose},
		Planned:    s.u,
		EngineArgs: s.r.Request.EngineArgs,
		Publishing: publishing(s.r, s.u, rec),
		Hooks:      s.hooks,
		HasRecord:  s.p.Records.Has(s.d.Name),
		PushOnly:   s.pushOnly,
		Changed:    rec.Success == nil || rec.Success.Fingerprint != s.u.Fingerprint,
		Begin:      func(ctx context.Context) error { return s.recordSource(ctx, rec) },
	})
	if !s.result.LeftKnown {
		return err
	}
	if unkept := history.KeepFiles(s.p.Store, s.name, s.u.Plan, s.result.Left); unkept != nil {
		s.result.Outputs, s.result.FailedChecks = "", nil
		return errors.Join(err, unkept)
	}
	return err
}

// recordSource runs just before the engine does, so that this source can destroy whatever a half-finished apply makes.
func (s *applying) recordSource(ctx context.Context, last store.UnitRecord) error {
	if s.u.Removal != "" {
		return nil
	}
	// A targeted plan with no changes says nothing of the rest of the source, which nobody may have approved.
	if s.purpose == spools.Apply || len(s.r.Request.Targets) == 0 {
		if err := history.RecordUnit(s.p.Store, s.r, s.d, s.u); err != nil {
			return err
		}
	}
	if s.hooks.Hooks.Has(stack.AfterApply) {
		if err := history.SetUnverified(s.p.Store, s.name, true); err != nil {
			return err
		}
	}
	if last.Snapshot != "" {
		return nil
	}
	return s.p.Records.Announce(ctx, s.d.Name)
}

// end records the result of a step that has returned failure, and frees its folder.
func (s *applying) end(ctx context.Context, failure error, record func(run.ApplyResult) error) error {
	if s.result.Uncollected {
		return failure
	}
	if failure != nil {
		s.fail(ctx, failure)
	}
	if s.t != nil {
		s.result.Diagnostics = s.t.Hide.Diagnostics(s.result.Diagnostics)
	}
	if err := record(s.result.ApplyResult); err != nil {
		return errors.Join(err, s.result.Leave())
	}
	return s.result.Release()
}

// fail gives the result the status that an error calls for.
func (s *applying) fail(ctx context.Context, err error) {
	switch {
	case s.result.Status == "" && ctx.Err() != nil:
		s.result.Status = run.Cancelled
		return
	case errors.As(err, &run.StaleError{}):
		s.result.Status = run.Stale
	case s.result.Status != run.Interrupted:
		s.result.Status = run.Failed
	}
	s.result.Diagnostics = append(s.result.Diagnostics, diag.From(err)...)
}

// checkAppliable refuses a plan that its configuration allows only as a plan.
func (s *applying) checkAppliable() error {
	if s.u.Plan.Mocked {
		return run.StalePlan("it is only a sketch, with values that are never applied")
	}
	src, err := s.p.Loader.Stored(s.r.Snapshot)
	if err != nil {
		return err
	}
	return src.CheckNotExcluded(run.ApplyCommand(s.d.Mode)).Err()
}

// prepare evaluates the unit as it was planned. Only ephemeral values are new.
func (s *applying) prepare(ctx context.Context) (store.UnitRecord, error) {
	rec, err := s.p.Store.Unit(s.name)
	if err != nil {
		return rec, err
	}
	b, err := s.p.Eval.BasisOf(s.r, s.d, s.u.Addr, rec)
	if err != nil {
		return rec, err
	}
	if err := s.checkAppliable(); err != nil {
		return rec, err
	}
	b.Upstream, b.Snapshot = s.u.Plan.Upstream, s.u.Plan.Snapshot
	if s.phase == stack.Applying {
		b.Command = run.ApplyCommand(s.d.Mode)
	}
	s.t, err = s.p.Eval.Evaluate(ctx, s.name, b, s.r.ID, s.phase)
	if err != nil {
		return rec, err
	}
	if err := s.p.Eval.HideRead(s.t, s.d.Reads); err != nil {
		return rec, err
	}
	if err := s.p.Eval.CheckDependencies(ctx, s.t, s.d, s.r.ID, s.phase); err != nil {
		return rec, err
	}
	if err := s.t.RestoreInputs(s.p.Store, s.u.Values, func(stack.Input) bool { return false }); err != nil {
		return rec, err
	}
	planned, err := source.JSON[value.Unit](s.p.Store, s.u.Values)
	if err != nil {
		return rec, err
	}
	current, err := value.OfUnit(s.t.Unit)
	if err != nil {
		return rec, err
	}
	differences, err := value.Uncovered("provider", planned.Providers, current.Providers)
	if s.t.Location() != s.u.Location {
		differences = append(differences, "the state is now in "+statefile.Place(s.t.Location()))
	}
	if err == nil && len(differences) > 0 {
		err = run.StalePlan(strings.Join(differences, ", "))
	}
	return rec, errors.Join(err, s.t.PinProviders(s.p.Store, s.u.Plan.LockFile), s.p.Eval.MissingInputs(s.d.Name, s.t.Unit).Err())
}
