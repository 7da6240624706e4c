package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

// planning is the plan step of one unit. The runner makes the plan; this type evaluates the unit before, and checks the plan after.
type planning struct {
	p   *Pipeline
	r   *run.Run
	d   *run.Deployment
	u   *run.Unit
	t   *eval.Unit
	rec store.UnitRecord
	run.PlanResult
	// shown is the plan that a person has approved for the unit, if any.
	shown *change.Plan
	// examined has what inspect learnt of the state, in the fields of a plan.
	examined run.Plan
	// state is the one that inspect was shown.
	state statefile.File
}

// plan is the step that plans one unit. It always sends exactly one result, which frees its slot.
func (v *driver) plan(ctx context.Context, r *run.Run, d *run.Deployment, u *run.Unit) error {
	step := &planning{p: v.p, r: r, d: d, u: u}
	if err := step.do(ctx); err != nil {
		step.Plan, step.Outputs, step.Deferrals, step.Stopped = nil, "", nil, ctx.Err() != nil
		if !step.Stopped {
			step.Diagnostics = append(step.Diagnostics, diag.From(err)...)
		}
	}
	if step.t != nil {
		step.Location, step.Diagnostics = step.t.Location(), append(step.Diagnostics, step.t.Warnings...)
		for i, reason := range step.Uncovered {
			step.Uncovered[i] = step.t.Hide.String(reason)
		}
		step.Diagnostics = step.t.Hide.Diagnostics(step.Diagnostics).Unique()
	}
	stored := make(chan error, 1)
	v.results <- outcome{stored: stored, frees: true, record: func(_ *store.Stack, r *run.Run) error {
		r.Deployment(d.Name).Planned(u.Addr, step.PlanResult)
		return nil
	}}
	return <-stored
}

func (s *planning) do(ctx context.Context) error {
	if err := s.evaluateUnit(ctx); err != nil {
		return err
	}
	values, err := value.OfUnit(s.t.Unit)
	if err != nil {
		return err
	}
	s.Values, err = source.PutJSON(s.p.Store, values)
	if err != nil {
		return err
	}
	s.Deferred = cmp.Or(s.t.Waits, value.UnknownProvider(s.t.Unit))
	if s.Deferred == "" && !s.u.Preview {
		s.Deferred = value.UnknownInput(s.t.Unit) // only a preview may be planned with a placeholder for an unknown value
	}
	if s.Deferred != "" {
		return s.deferrable()
	}
	if err := s.completeState(ctx); err != nil {
		return err
	}
	if err := s.readShown(); err != nil {
		return err
	}
	var planned runner.PlanResult
	if s.u.Removal == stack.RemoveForget {
		planned, err = s.forget(ctx)
	} else {
		planned, err = s.withEngine(ctx)
	}
	if err != nil || s.Deferred != "" {
		return errors.Join(err, s.deferrable())
	}
	s.Plan = &planned.Saved
	s.Plan.Snapshot, s.Plan.Upstream, s.Plan.Mocked = s.t.Basis.Snapshot, s.t.Basis.Upstream, s.t.Mocked
	s.Plan.AltersState = s.Plan.AltersState && s.r.MayUpdateState(s.d)
	if s.t.Mocked {
		s.Plan.AltersState, s.Plan.Holds = false, append(s.Plan.Holds, "it is only a sketch, and cannot be applied")
	}
	if err := s.describe(planned, values); err != nil {
		return err
	}
	return s.check(ctx, planned, values)
}

// readShown reads the plan that a person has approved for the unit, which the new one must not go beyond.
func (s *planning) readShown() error {
	if s.u.Shown == nil || s.u.Shown.JSON == "" {
		return nil
	}
	planJSON, err := s.p.Store.Blob(s.u.Shown.JSON)
	if err != nil {
		return err
	}
	s.shown, err = change.Parse(planJSON, s.d.Mode == stack.RefreshOnly)
	if err != nil {
		return err
	}
	s.shown.SetRounds(s.u.Shown.Deferrals, s.u.Shown.Used)
	return nil
}

func (s *planning) evaluateUnit(ctx context.Context) (err error) {
	name := addr.Unit{Deployment: s.d.Name, Component: s.u.Addr}
	s.rec, err = s.p.Store.Unit(name)
	if err != nil {
		return err
	}
	b, err := s.p.Eval.BasisOf(s.r, s.d, s.u.Addr, s.rec)
	if err != nil {
		return err
	}
	b.Preview = s.u.Preview
	s.t, err = s.p.Eval.Evaluate(ctx, name, b, s.r.ID, stack.Planning)
	if err != nil {
		return err
	}
	s.p.Eval.NotePlanned(s.t, s.r.ID)
	if s.t.Unmarked && s.rec.Values != "" { // its state has no marks, and a diff shows the earlier values
		if err := value.HideStored(s.p.Store, s.rec.Values, s.t.Hide); err != nil {
			return err
		}
	}
	fromFiles := s.r.Request.FromFiles || b.Destroys && b.Snapshot != s.rec.Snapshot
	if s.u.Removal != "" && s.rec.Snapshot != "" && !fromFiles {
		// A credential may have been replaced since, so what does not come from the files still counts.
		fresh := func(in stack.Input) bool {
			return in.Origin.Kind != stack.FromFile && in.Origin.Kind != stack.FromDefault || s.t.Source.WasWithheld(in.Origin)
		}
		if err := s.t.RestoreInputs(s.p.Store, s.rec.Values, fresh); err != nil {
			return err
		}
	}
	if s.u.Removal == stack.RemoveForget {
		return nil
	}
	if s.r.Request.Commit != "" {
		err = s.t.CheckOnDisk()
	}
	return errors.Join(err, s.p.Eval.MissingInputs(s.d.Name, s.t.Unit).Err(), s.p.Guard.Strays(name, s.t.Strays))
}

// deferrable refuses to defer a unit that waits for nothing upstream, since no later round could plan it.
func (s *planning) deferrable() error {
	if s.Deferred == "" || s.u.Preview {
		return nil
	}
	if len(s.t.Basis.Partial) > 0 {
		return diag.Errorf("--target leaves out an output that "+string(s.u.Addr)+" needs",
			"Only a part of %s is in this run, so %s. Apply again without --target.", s.t.Basis.Partial[0], s.Deferred).At(s.t.Pos)
	}
	return diag.Errorf("The stack cannot converge",
		"Everything that %s needs has been applied, and still %s. Give it values that are known when planning.", s.u.Addr, s.Deferred).At(s.t.Pos)
}

// describe stores the plan's JSON, diff and outputs, and notes what it changes.
func (s *planning) describe(planned runner.PlanResult, values value.Unit) error {
	plan := planned.Parsed
	s.Plan.Summary = plan.Summary()
	if err := s.noteDrift(plan); err != nil {
		return err
	}
	s.checkOwnFolder(plan, values)
	if s.t.Unmarked {
		s.t.Hide.Add(plan.ReplacedBy(s.t.Hide)...)
	}
	diff := plan.Diff(s.t.Hide, s.t.SecretKeys()...)
	s.Plan.Provisioners, s.Plan.Actions = diff.Provisioners, diff.Invocations()
	batch := s.p.Store.Batch()
	var failures [3]error
	s.Plan.JSON, failures[0] = batch.PutBlob(planned.JSON)
	s.Plan.Diff, failures[1] = source.PutJSON(batch, diff)
	if planned.Outputs.IsKnown() {
		s.Outputs, failures[2] = value.Put(batch, planned.Outputs.AsValueMap())
	}
	return errors.Join(append(failures[:], batch.Flush())...)
}

// check runs the checkers on the plan, and compares it with what a person may have approved.
func (s *planning) check(ctx context.Context, planned runner.PlanResult, values value.Unit) (err error) {
	s.p.opts.Observer.Progress(s.t.Name, "checking")
	s.Plan.Checks, err = s.p.Policy.CheckPlan(ctx, policy.Plan{
		JSON: planned.JSON, Summary: s.Plan.Summary, Run: s.r, Deployment: s.d, Unit: s.u, Evaluated: s.t, Last: s.rec,
	})
	if err != nil || s.u.Shown == nil {
		return err
	}
	s.Uncovered, err = s.beyondShown(planned.Parsed, values)
	return err
}

// beyondShown says how a plan and its values go beyond what a person was shown.
func (s *planning) beyondShown(plan *change.Plan, values value.Unit) ([]string, error) {
	shown := s.u.Shown
	reasons := change.Uncovered(s.shown, plan)
	if module := s.Plan.Modules.ChangedSince(shown.Modules); module != "" {
		reasons = append(reasons, module+" has other content")
	}
	if shown.JSON != "" && shown.Built != s.Plan.Built {
		reasons = append(reasons, "its hooks have built other files")
	}
	if shown.Values == "" {
		return reasons, nil
	}
	was, err := source.JSON[value.Unit](s.p.Store, shown.Values)
	if err != nil {
		return nil, err
	}
	inputs, badInput := value.Uncovered("input", was.Inputs, values.Inputs)
	providers, badProvider := value.Uncovered("provider", was.Providers, values.Providers)
	return slices.Concat(reasons, inputs, providers), errors.Join(badInput, badProvider)
}

// checkOwnFolder ties a plan to its folder if it holds that path, and says where the bare engine would give another.
func (s *planning) checkOwnFolder(plan *change.Plan, values value.Unit) {
	folder := s.p.Runner.Folder(s.t.Name)
	addresses, reads := plan.Mentions(folder)
	if len(addresses) > 0 || reads || values.Mentions(folder) {
		s.Plan.Folder = folder
	}
	if len(addresses) > 0 {
		s.Diagnostics = append(s.Diagnostics, diag.Warnf("The plan holds the path of Terrace's private copy",
			"In %s, an absolute path leads into the copy; with the bare engine it leads into your folder. "+
				"For the same value everywhere, use path.module without abspath() or path.cwd.", diag.Names(addresses)))
	}
}
