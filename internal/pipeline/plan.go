package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// planning is the plan step of one unit.
type planning struct {
	*driver
	r   *run.Run
	d   *run.Deployment
	u   *run.Unit
	t   *target
	rec store.UnitRecord
	run.PlanResult

	parsed    *change.Plan
	shown     *change.Plan         // what a person has approved, once it has been read
	unchanged *stateFile           // set if the plan is empty, and was not read
	artifacts map[string]cty.Value // as far as the plan knows them
}

// plan always sends exactly one result, which frees its turn.
func (v *driver) plan(ctx context.Context, r *run.Run, d *run.Deployment, u *run.Unit) error {
	step := &planning{driver: v, r: r, d: d, u: u}
	if err := step.do(ctx); err != nil {
		step.Plan, step.Outputs = nil, ""
		step.Stopped = ctx.Err() != nil
		if !step.Stopped {
			step.Diagnostics = append(step.Diagnostics, diag.From(err)...)
		}
	}
	if step.t != nil {
		step.Location = step.t.location()
		for i, reason := range step.Uncovered {
			step.Uncovered[i] = step.t.hide.String(reason)
		}
		step.Diagnostics = step.t.hide.Diagnostics(step.Diagnostics).Unique()
	}
	stored := make(chan error, 1)
	v.results <- outcome{stored: stored, frees: true, record: func(_ *store.Stack, r *run.Run) error {
		r.Deployment(d.Name).Planned(u.Addr, step.PlanResult)
		return nil
	}}
	return <-stored
}

func (s *planning) do(ctx context.Context) error {
	if err := s.evaluateUnit(); err != nil {
		return err
	}
	values, err := valuesOf(s.t.Unit)
	if err != nil {
		return err
	}
	s.Values, err = source.PutJSON(s.Store, values)
	if err != nil {
		return err
	}
	s.Deferred = unknownProvider(s.t.Unit)
	if s.Deferred == "" && !s.u.Preview {
		s.Deferred = unknownInput(s.t.Unit) // a plan made on a stand-in for an unknown must never be applied
	}
	if s.Deferred != "" {
		return s.deferrable()
	}
	s.Plan = &run.Plan{Snapshot: s.t.basis.Snapshot, Upstream: s.t.basis.upstream}
	var planJSON []byte
	if s.u.Removal == stack.RemoveForget {
		planJSON, err = s.forget(ctx)
	} else {
		planJSON, err = s.withEngine(ctx)
	}
	if err != nil || s.Deferred != "" {
		s.Plan = nil
		return errors.Join(err, s.deferrable())
	}
	return s.digest(ctx, planJSON, values)
}

func (s *planning) evaluateUnit() (err error) {
	name := addr.Unit{Deployment: s.d.Name, Component: s.u.Addr}
	s.rec, err = s.Store.Unit(name)
	if err != nil {
		return err
	}
	b, err := s.basisOf(s.r, s.d, s.u.Addr, s.rec)
	if err != nil {
		return err
	}
	b.preview = s.u.Preview
	s.t, err = s.evaluate(name, b, s.r.ID, stack.Planning)
	if err != nil {
		return err
	}
	if s.u.Removal != "" && s.rec.Snapshot != "" && !s.r.Request.FromFiles {
		// A credential may have been replaced since, so what does not come from the files still counts.
		fresh := func(in stack.Input) bool {
			return in.Origin.Kind != stack.FromFile && in.Origin.Kind != stack.FromDefault || s.t.src.wasWithheld(in.Origin)
		}
		if err := s.t.restore(s.Store, s.rec.Values, fresh); err != nil {
			return err
		}
	}
	if s.u.Removal == stack.RemoveForget {
		return nil
	}
	return errors.Join(s.missingInputs(s.d.Name, s.t.Unit).Err(), s.guardStrays(name, s.t.Strays))
}

// deferrable refuses a deferral that no later round could lift.
func (s *planning) deferrable() error {
	if s.Deferred == "" || s.u.Preview {
		return nil
	}
	if len(s.t.basis.partial) > 0 {
		return diag.Errorf("--target leaves out an output that "+string(s.u.Addr)+" needs",
			"Only a part of %s is in this run, so %s. Apply again without --target.", s.t.basis.partial[0], s.Deferred).At(s.t.Pos)
	}
	return diag.Errorf("The stack cannot converge",
		"Everything that %s needs has been applied, and still %s. Give it values that are known when planning.", s.u.Addr, s.Deferred).At(s.t.Pos)
}

// withEngine makes the saved plan, and returns its JSON.
func (s *planning) withEngine(ctx context.Context) (planJSON []byte, err error) {
	bin, err := s.engineOf(ctx, s.r)
	if err != nil {
		return nil, err
	}
	note := "plan"
	if !s.r.Request.Kind.CanApply() {
		note = noteSpeculative
	}
	// What this run's own apply has written has not been delivered yet.
	today := s.t.basis.Snapshot == s.r.Snapshot && s.d.From == nil && s.u.Removal == "" && s.rec.Run != s.r.ID
	kept, err := s.keptFor(ctx, s.t, s.rec, today)
	if err != nil {
		return nil, err
	}
	s.Plan.Released = kept.Released
	session, err := s.open(ctx, s.t, sessionOptions{bin: bin, run: s.r.ID, note: note, kept: kept.Files})
	if err != nil {
		return nil, err
	}
	defer func() {
		var failure error
		s.Log, failure = session.log(run.StepPlan)
		err = errors.Join(err, failure, session.close())
	}()
	session.wanted = modulesFor(s.r, s.d, s.rec)
	if err := session.init(ctx, engine.InitOptions{}); err != nil {
		return nil, err
	}
	state, err := session.state(ctx)
	if err != nil {
		return nil, err
	}
	if err := session.guardState(state); err != nil {
		return nil, err
	}
	if err := s.guardRunEngine(session, state); err != nil {
		return nil, err
	}
	if err := s.examineState(ctx, session, state); err != nil {
		return nil, err
	}
	if s.Plan.StateOnly && !s.Plan.Existing {
		s.unchanged = &state
		return []byte(emptyPlan), nil
	}
	plain, err := session.decrypt(ctx, state)
	if err != nil {
		return nil, err
	}
	session.host(plain)
	result, err := s.planUntilMarked(ctx, session)
	if err != nil {
		return nil, err
	}
	result = session.withWarnings(result)
	if result.Failed() {
		if s.u.Preview && ctx.Err() == nil {
			s.Deferred = session.deferral(result)
		}
		if s.Deferred != "" {
			return nil, nil
		}
		return nil, s.withRemedy(session.diagnostics(result))
	}
	return s.readPlan(ctx, session, result, state, plain)
}

// readPlan stores the plan that the engine has made from a state, and returns its JSON. Plain is that state, decrypted.
func (s *planning) readPlan(ctx context.Context, session *session, result engine.Result, state, plain stateFile) ([]byte, error) {
	file, err := session.PlanFile()
	if err != nil {
		return nil, err
	}
	left, known := stateFile{}, false
	if !result.Changes {
		left, known = stateLeftBy(file, plain)
	}
	if known {
		s.t.hide.Add(left.Secrets()...)
	}
	s.Diagnostics = append(session.diagnostics(result), session.warnOfLateState()...)
	s.Diagnostics = append(s.Diagnostics, s.warnOfUnseenFiles(session)...)
	s.Plan.OwnIdentity = len(s.t.tokens) > 0 || s.t.src.Stack.Defined(s.t.basis.Name.Deployment).PlansReadOnly
	s.Diagnostics = slices.Concat(s.Diagnostics, session.environmentWarnings(), session.alterationWarnings())
	if s.u.Removal != "" && s.Checkout {
		s.Diagnostics = append(s.Diagnostics, session.renewedFileWarnings()...)
	}
	if known && len(left.FailedChecks()) == 0 && s.nothingReadsThePlan() {
		s.unchanged = &plain
		s.Plan.AltersState = s.altersState(session, plain, left)
		if !s.Plan.AltersState {
			file = nil
		}
		s.noteChecks(session, result, nil)
		return []byte(emptyPlan), s.save(session, file, state)
	}
	file, planJSON, shown, err := session.SavedPlan(ctx)
	if err := session.check(shown, err); err != nil {
		return nil, err
	}
	if parsed, err := s.parse(planJSON); err == nil {
		s.t.hide.Add(parsed.Secrets()...) // before the log is stored
		s.Plan.AltersState = parsed.Summary().Empty() && s.altersState(session, plain, left)
		s.noteChecks(session, result, parsed.FailedChecks())
		if err := s.annotate(ctx, session, parsed, file); err != nil {
			return nil, err
		}
	}
	if err := s.previewArtifacts(planJSON); err != nil {
		return nil, err
	}
	return planJSON, s.save(session, file, state)
}

// noteChecks notes what the plan says of the check blocks.
func (s *planning) noteChecks(session *session, result engine.Result, failed []change.FailedCheck) {
	s.FailedChecks = session.placeChecks(failed, result)
	s.Plan.CheckWarnings = session.diagnostics(engine.Result{Diagnostics: engine.AboutChecks(result.Diagnostics, failed)})
}

// examineState notes on the plan what is in doubt about the state that it is made from.
func (s *planning) examineState(ctx context.Context, session *session, state stateFile) (err error) {
	known := session.base
	s.Plan.Existing = !state.isBlank()
	s.Plan.Foreign = s.t.Backend != nil && s.Plan.Existing && (state.Lineage != known.Lineage || state.Serial != known.Serial)
	s.Plan.Unrecorded = s.Plan.Foreign && !s.shared.has(s.d.Name) && !s.Confine && !s.Store.Postgres()
	s.Plan.StateOnly = s.comparesState(session)
	if !s.Plan.Existing {
		s.Plan.Holds, err = s.checkFirst(ctx, session)
	}
	return err
}

// mode is the deployment's, unless a drift check can only compare the state.
func (s *planning) mode() stack.Mode {
	if s.Plan.StateOnly {
		return stack.RefreshOnly
	}
	return s.d.Mode
}

// noteSpeculative marks a step whose code nobody has merged, so that no state that it hands over is kept.
const noteSpeculative = "speculative plan"

// parse reads the step's plan once.
func (s *planning) parse(planJSON []byte) (_ *change.Plan, err error) {
	if s.parsed == nil {
		s.parsed, err = change.Parse(planJSON, s.mode() == stack.RefreshOnly)
	}
	return s.parsed, err
}

const emptyPlan = `{"format_version": "1.2", "planned_values": {}, "resource_changes": []}`

// nothingReadsThePlan reports whether a plan with no changes can do without the engine's show, which costs a third of it.
func (s *planning) nothingReadsThePlan() bool {
	j, err := s.judgeOf(s.d)
	return err == nil && len(j.src.Stack.Policy.Paths)+len(s.Oversight.Policies) == 0 && s.d.Scan.Status == run.Skipped && s.t.Publish == nil &&
		s.mode() == stack.Normal && s.u.Removal == "" && len(s.r.Request.Targets) == 0 &&
		len(j.planned.doubtfulPatterns(j.planned.Stack.Defined(s.d.Defined))) == 0
}

// withRemedy says how to get past a fault in source that the user can no longer edit.
func (s *planning) withRemedy(diags diag.List) diag.List {
	if s.d.From != nil && !s.d.From.Unknown {
		return append(diags, diag.Warnf("A drift check runs the source of the last apply", "That is run %s. Today's files count once they are applied.", s.d.From.Run))
	}
	if s.t.basis.Snapshot != s.r.Snapshot {
		diags = append(diags, diag.Warnf("A destroy runs the source of the last apply",
			"That is run %s. To use the files as they are now, apply them first, or add --from-files.", s.rec.Run))
	}
	return diags
}

// planUntilMarked plans, marking as sensitive the outputs that a sensitive input turns out to reach.
func (s *planning) planUntilMarked(ctx context.Context, session *session) (engine.Result, error) {
	q := s.r.Request
	options := engine.PlanOptions{Mode: s.mode(), NoRefresh: q.NoRefresh, Tuning: q.EngineArgs}
	// These run beside each other and beside applies, which would fail on the backend's lock.
	options.NoLock = !q.Kind.CanApply() || s.r.Trigger.Kind != "" && !q.Kind.NeedsLock()
	// A read-only identity cannot take it. The apply, which does, refuses a plan of any other state.
	options.NoLock = options.NoLock || s.t.src.Stack.Defined(s.t.basis.Name.Deployment).PlansReadOnly
	if s.u.Removal != "" {
		options.Mode = stack.Destroy
	}
	if q.Selects(s.u.Addr) {
		options.Targets, options.Replace = q.Targets, q.Replace
	}
	session.OnEvent = func(e engine.Event) { session.progress("reading " + e.Address) }
	s.expectScan()
	for {
		session.progress("planning")
		result, err := session.Plan(ctx, options)
		reached := session.reachedOutputs(result)
		if err != nil || len(reached) == 0 {
			return result, err
		}
		s.Plan.SensitiveOutputs = append(s.Plan.SensitiveOutputs, reached...)
		session.spec.SensitiveOutputs = s.Plan.SensitiveOutputs
		if err := session.rebuild(); err != nil {
			return result, err
		}
		if err := session.init(ctx, engine.InitOptions{}); err != nil {
			return result, err
		}
	}
}

// save stores all that the apply will need.
func (s *planning) save(session *session, file []byte, state stateFile) (err error) {
	s.Plan.Hosting = session.hosting()
	s.Plan.Files, err = session.dir.Written(s.Store)
	if err != nil {
		return err
	}
	s.Plan.Modules, err = session.saveModules(s.Plan.AltersState || s.parsed != nil && !s.parsed.Summary().Empty(), s.rec.Modules)
	if err != nil {
		return err
	}
	lockFile, err := session.dir.LockFile()
	if err != nil {
		return err
	}
	batch := s.Store.Batch()
	for h, content := range map[*source.Hash][]byte{&s.Plan.File: file, &s.Plan.LockFile: lockFile, &s.Plan.State: state.raw} {
		if len(content) > 0 {
			*h, err = batch.PutBlob(content)
			if err != nil {
				return err
			}
		}
	}
	return batch.Flush()
}

// digest classifies and checks the plan, and compares it with what a person may have approved.
func (s *planning) digest(ctx context.Context, planJSON []byte, values unitValues) error {
	plan, err := s.parse(planJSON)
	if err != nil {
		return err
	}
	s.Plan.Summary = plan.Summary()
	if err := s.noteDrift(plan); err != nil {
		return err
	}
	s.noteOwnFolder(plan, values)
	outputs, err := plan.Outputs(sensitive)
	if s.unchanged != nil {
		outputs, err = s.unchanged.Outputs(sensitive)
	}
	if err != nil {
		return err
	}
	diff := plan.Diff(s.t.hide, s.t.secretKeys()...)
	s.Plan.Provisioners, s.Plan.Actions = diff.Provisioners, diff.Invocations()
	batch := s.Store.Batch()
	var failures [3]error
	s.Plan.JSON, failures[0] = batch.PutBlob(planJSON)
	s.Plan.Diff, failures[1] = source.PutJSON(batch, diff)
	s.Outputs, failures[2] = putValues(batch, withArtifacts(outputs, s.artifacts).AsValueMap())
	if err := errors.Join(append(failures[:], batch.Flush())...); err != nil {
		return err
	}
	s.Observer.Progress(s.t.name, "checking")
	s.Plan.Checks, err = s.checkPlan(ctx, s.d, s.u, planJSON, s.t)
	if err != nil {
		return err
	}
	denied, err := s.guardFindings()
	if err != nil {
		return err
	}
	s.Plan.Checks.Findings = append(s.Plan.Checks.Findings, denied...)
	if s.u.Shown != nil {
		s.Uncovered, err = s.beyond(s.u.Shown, plan, values)
	}
	return err
}

// beyond says how a plan and its values go beyond what a person was shown.
func (s *planning) beyond(shown *run.Shown, plan *change.Plan, values unitValues) ([]string, error) {
	before, err := s.shownPlan()
	if err != nil {
		return nil, err
	}
	reasons := change.Uncovered(before, plan)
	if module := s.Plan.Modules.ChangedSince(shown.Modules); module != "" {
		reasons = append(reasons, module+" has other content")
	}
	if shown.Values == "" {
		return reasons, nil
	}
	was, err := source.JSON[unitValues](s.Store, shown.Values)
	if err != nil {
		return nil, err
	}
	inputs, badInput := uncovered("input", was.Inputs, values.Inputs)
	providers, badProvider := uncovered("provider", was.Providers, values.Providers)
	return slices.Concat(reasons, inputs, providers), errors.Join(badInput, badProvider)
}
