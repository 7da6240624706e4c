package pipeline

import (
	"context"
	"errors"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// withEngine has the runner make the saved plan.
func (s *planning) withEngine(ctx context.Context) (runner.PlanResult, error) {
	bin, err := s.p.Runner.EngineOf(ctx, s.r)
	if err != nil {
		return runner.PlanResult{}, err
	}
	// What this run's own apply has written has not been delivered yet.
	today := s.t.Basis.Snapshot == s.r.Snapshot && s.d.From == nil && s.u.Removal == "" && s.rec.Run != s.r.ID
	today = today && s.r.Request.Commit == ""
	kept, err := s.p.Checkout.StartingFiles(ctx, s.t.Target, s.t.Basis.Snapshot, s.rec, today)
	if err != nil {
		return runner.PlanResult{}, err
	}
	hooks, err := s.p.hookJob(s.r, s.d, s.u, s.t)
	if err != nil {
		return runner.PlanResult{}, err
	}
	if err := s.p.Records.EnsureStorage(ctx, s.t); err != nil {
		return runner.PlanResult{}, err
	}
	job := s.job()
	job.Binary, job.Kept, job.Hooks = bin, kept.Files, hooks
	job.NeedsJSON = job.NeedsJSON || s.rec.Unverified || hooks.Hooks.Has(stack.AfterPlan) || hooks.Hooks.Has(stack.AfterApply)
	planned, err := s.p.Runner.Plan(ctx, s.t.Target, job)
	s.Log, s.Deferred, s.FailedChecks, s.Diagnostics = planned.Log, planned.Deferred, planned.FailedChecks, planned.Diagnostics
	s.Hooks, s.Deferrals = planned.Hooks, planned.Deferrals
	if planned.Parsed != nil {
		s.Diagnostics = append(s.Diagnostics, s.p.Guard.LateState(s.t)...)
	}
	s.Diagnostics = append(s.Diagnostics, planned.Warnings...)
	if planned.Failure != nil {
		return planned, errors.Join(s.withRemedy(planned.Failure), err)
	}
	saved, examined := &planned.Saved, s.examined
	saved.Existing, saved.Foreign, saved.Unrecorded = examined.Existing, examined.Foreign, examined.Unrecorded
	saved.StateOnly, saved.Holds, saved.Released = examined.StateOnly, examined.Holds, kept.Released
	if err == nil {
		saved.Verifies, err = s.verifies(hooks.Hooks)
	}
	return planned, err
}

// job says how the unit is to be planned.
func (s *planning) job() runner.PlanJob {
	q := s.r.Request
	purpose := spools.Plan
	if !q.Kind.CanApply() {
		purpose = spools.SpeculativePlan
	}
	ordinary := s.d.Mode == stack.Normal && s.u.Removal == "" && len(q.Targets) == 0
	return runner.PlanJob{
		Job:            runner.Job{Run: s.r.ID, Purpose: purpose},
		Options:        s.engineOptions(),
		Publishing:     publishing(s.r, s.u, s.rec),
		Modules:        modulesFor(s.r, s.d, s.rec),
		LastModules:    s.rec.Modules,
		Shown:          s.shown,
		Preview:        s.u.Preview,
		MayUpdateState: q.Kind.Advances() && !s.u.Preview,
		NeedsJSON:      !ordinary || s.t.Publish != nil || s.p.Policy.ReadsEmptyPlans(s.d),
		OwnSnapshot:    s.t.Basis.Snapshot == s.r.Snapshot,
		InCheckout:     s.p.opts.Checkout,
		Inspect:        s.inspect,
		AfterReads:     s.afterReads,
	}
}

func (s *planning) engineOptions() engine.PlanOptions {
	q := s.r.Request
	options := engine.PlanOptions{Mode: s.d.Mode, NoRefresh: q.NoRefresh, Tuning: q.EngineArgs}
	options.Minimal = s.r.RefreshesMinimally(s.t.Stack.MinimalRefresh)
	// These plans run beside each other and beside applies, which would fail on the backend's lock.
	concurrent := !q.Kind.CanApply() || s.r.Trigger.Kind != "" && !q.Kind.NeedsLock()
	// A read-only identity cannot take that lock. The apply, which does, refuses a plan of any other state.
	options.NoLock = concurrent || s.t.Deployment.PlansReadOnly
	if q.Selects(s.u.Addr) {
		options.Targets, options.Replace = q.Targets, s.d.LeftFor(s.u, q.Replace)
	}
	return options
}

func publishing(r *run.Run, u *run.Unit, rec store.UnitRecord) runner.Publishing {
	return runner.Publishing{Last: rec.Artifacts, Removes: u.Removal != "", Partial: len(r.Request.Targets) > 0 || r.Request.Mode == stack.RefreshOnly}
}

// inspect runs the guards on the state that the runner has found, and notes what the gate must know of it.
func (s *planning) inspect(ctx context.Context, found runner.Found) (stateOnly bool, err error) {
	s.state = found.State
	if err := errors.Join(s.t.HideEarlierOutputs(found.State), s.p.Guard.State(s.t, found)); err != nil {
		return false, err
	}
	src, err := s.p.Loader.Stored(s.r.Snapshot)
	if err != nil {
		return false, err
	}
	if err := s.p.Guard.Engine(src, s.t, found); err != nil {
		return false, err
	}
	plan, state, known := &s.examined, found.State, found.Known
	plan.Existing = !state.IsBlank()
	plan.Foreign = s.t.Backend != nil && plan.Existing && (state.Lineage != known.Lineage || state.Serial != known.Serial)
	plan.Unrecorded = plan.Foreign && !s.p.Records.Has(s.d.Name) && !s.p.opts.Confine && !s.p.Store.Postgres()
	if s.d.From != nil {
		// A drift check that cannot know what the state was applied from only compares it with the real infrastructure.
		otherModules := (run.Modules{Contents: found.Modules}).ChangedSince(s.rec.Modules) != ""
		plan.StateOnly = s.d.From.Unknown || plan.Foreign || otherModules
	}
	if !plan.Existing {
		plan.Holds, err = s.p.Guard.FirstPlan(ctx, s.r, s.d, s.t, found)
	}
	if err == nil {
		s.p.Policy.ExpectScan(s.d, s.u, s.rec)
	}
	return plan.StateOnly, err
}

// afterReads looks at what the server has noted in the run while the engine ran. It hides the sensitive outputs that were read.
func (s *planning) afterReads() (refused bool, _ error) {
	if s.p.opts.Logins == nil {
		return false, nil
	}
	r, err := s.p.Store.Run(s.r.ID)
	if err != nil {
		return false, err
	}
	now := r.Deployment(s.d.Name)
	if len(now.Reads) > 0 {
		err = errors.Join(s.p.Eval.HideRead(s.t, now.Reads), s.t.HideEarlierOutputs(s.state))
	}
	return now.Refused[s.u.Addr] != s.d.Refused[s.u.Addr], err
}

// withRemedy says how to get past an error in source that the user can no longer edit.
func (s *planning) withRemedy(diags diag.List) diag.List {
	if s.d.From != nil && !s.d.From.Unknown {
		return append(diags, diag.Warnf("A drift check runs the source of the last apply", "That is run %s. Today's files count once they are applied.", s.d.From.Run))
	}
	if s.t.Basis.Snapshot != s.r.Snapshot {
		diags = append(diags, diag.Warnf("A destroy runs the source of the last apply",
			"That is run %s. To use the files as they are now, apply them first, or add --from-files.", s.rec.Run))
	}
	return diags
}

// modulesFor chooses for a plan. A destroy and a drift check run what was last applied.
func modulesFor(r *run.Run, d *run.Deployment, rec store.UnitRecord) runner.ModuleChoice {
	lastApplied := d.From != nil && !d.From.Unknown || d.Mode == stack.Destroy && !r.Request.FromFiles
	if lastApplied && rec.Snapshot != "" {
		return runner.ModuleChoice{Saved: rec.Modules}
	}
	return runner.ModuleChoice{Run: r.ID}
}
