package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/progress"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/value"
)

// ApplyJob is all that it takes to apply a unit's saved plan.
type ApplyJob struct {
	Job
	// Planned is the unit as its run has it, with the plan.
	Planned    *run.Unit
	EngineArgs []string // options that tune the engine, such as -parallelism
	Publishing Publishing
	Hooks      HookJob
	// HasRecord means that other machines learn of this apply from the deployment's record.
	HasRecord bool
	// PushOnly stores the state that a plan with no changes would leave, and runs no provider.
	PushOnly bool
	// Changed means that the unit's code or values differ from those of its last apply.
	Changed bool

	// Begin is called once the plan is known to fit the state, just before anything is changed.
	// It stops the job by returning an error.
	Begin func(context.Context) error
}

// ApplyResult is what came of an ApplyJob. It holds the unit's folder and spool, which are all that recovery
// would have if the process died now. So the caller first records the result, and then calls Release or Leave.
type ApplyResult struct {
	Outcome
	// Base is the state version that the step started from; nil if it did not get that far.
	Base *statefile.Version
	// Uncollected means that the engine has run but its state is not in the store.
	// Recovery will record the result, so the caller does nothing more.
	Uncollected bool

	session *Session
}

// Release clears and unlocks the unit's folder, once the result is recorded.
func (r *ApplyResult) Release() error {
	if r.session == nil {
		return nil
	}
	return r.session.Close()
}

// Leave unlocks the unit's folder but keeps it for recovery, because the result could not be recorded.
func (r *ApplyResult) Leave() error {
	if r.session == nil {
		return nil
	}
	return errors.Join(r.session.Stop(), r.session.lock.Unlock())
}

// Apply applies a saved plan. The result counts even if there is an error; its Status is "" if the engine never started,
// or Planned if a hook has sent the plan back to the gate.
func (rn *Runner) Apply(ctx context.Context, t *Target, job ApplyJob) (ApplyResult, error) {
	job.Kept, job.SensitiveOutputs = job.Planned.Plan.Files, job.Planned.Plan.SensitiveOutputs
	a := &applier{job: job, hooks: hookRunner{HookJob: job.Hooks}}
	if err := t.checkByPath(job.Planned.Plan); err != nil {
		return a.result, err
	}
	if err := a.beforeApply(ctx, rn, t); err != nil {
		return a.result, err
	}
	if job.Planned.NeedsGate(a.result.Hooks) {
		a.result.Status = run.Planned
		return a.result, nil
	}
	session, err := rn.Open(ctx, t, job.Job)
	if err != nil {
		return a.result, err
	}
	a.session, a.result.Base, a.result.session = session, &session.Base, session
	err = a.apply(ctx)
	log, logErr := session.log(run.StepApply)
	a.result.Log = log
	err = errors.Join(err, logErr)
	if failed := a.result.Diagnostics; a.result.Status == run.Failed && failed.HasErrors() && session.Collected != nil && len(a.hooks.Hooks.At(stack.AfterApply)) > 0 {
		err = errors.Join(err, a.afterApply(ctx, failed))
	}
	// Whatever else has failed, the unit is not applied until its hooks have passed. They wait for its last round.
	if a.result.Status == run.Applied && a.hooks.Hooks.Has(stack.AfterApply) && len(job.Planned.Deferrals) == 0 {
		if err == nil {
			err = a.afterApply(ctx, nil)
		}
		if err != nil {
			a.result.Status = run.Failed
		}
	}
	if a.result.Uncollected {
		err = errors.Join(err, session.lock.Unlock(), diag.Errorf("The state of "+t.Name.String()+" is not in the store yet",
			"It is kept in %s. Fix the cause. The next command will recover the state and record what was applied.", session.spool.Dir))
	}
	return a.result, err
}

// applier carries out one ApplyJob.
type applier struct {
	session *Session
	job     ApplyJob
	result  ApplyResult
	hooks   hookRunner
	left    statefile.File // the state after the apply
}

func (a *applier) apply(ctx context.Context) error {
	s, plan := a.session, a.job.Planned.Plan
	if a.job.PushOnly && s.encryption().External {
		a.pushed()
		a.result.Diagnostics = append(a.result.Diagnostics, stateNotFullyUpdated(s.Target.Name, "it takes an external program to encrypt this state"))
		return nil
	}
	if err := s.initFor(ctx, plan); err != nil {
		return err
	}
	if !a.job.PushOnly {
		if err := s.modules.checkSaved(plan); err != nil {
			return err
		}
	}
	before, err := a.checkState(ctx)
	if err != nil {
		return err
	}
	file, fileErr := s.runner.host.Blob(plan.File)
	_, parsed, jsonErr := LoadPlan(s.runner.host, plan, s.Target.Hide)
	if err := errors.Join(fileErr, jsonErr, ctx.Err()); err != nil {
		return err
	}
	if err := a.job.Begin(ctx); err != nil {
		return err
	}
	if a.job.PushOnly {
		return a.pushState(ctx, file, before)
	}
	return a.runEngine(ctx, file, a.options(parsed))
}

func (a *applier) options(parsed *change.Plan) engine.ApplyOptions {
	s, plan := a.session, a.job.Planned.Plan
	o := engine.ApplyOptions{Tuning: slices.Concat(s.Target.EngineArgs, a.job.EngineArgs)}
	if plan.Hosting == nil || len(s.Engine.Verified) == 0 {
		mentions := func(text []byte) bool { return bytes.Contains(text, []byte("local-exec")) }
		o.LocalExec = s.providers.survey == nil || slices.ContainsFunc(s.providers.survey.Texts, mentions)
		return o
	}
	o.LocalExec, o.Encrypted = plan.Hosting.LocalExec, s.encrypts()
	counts := plan.Summary.Counts()
	if counts.Create+counts.Replace+counts.Update > 0 {
		o.Needs = s.providers.survey.Graph().Needs()
	}
	o.LookAlikes = parsed.LookAlikes()
	return o
}

// checkState refuses a plan that was made from another state, and returns the state.
func (a *applier) checkState(ctx context.Context) (statefile.File, error) {
	s := a.session
	state, err := s.State(ctx)
	if err != nil {
		return state, err
	}
	planned, err := statefile.Load(s.runner.host, a.job.Planned.Plan.State)
	if err != nil {
		return state, err
	}
	inStore := s.Target.Backend == nil
	if state.Lineage != planned.Lineage || state.Serial != planned.Serial || inStore && !slices.Equal(state.Raw, planned.Raw) {
		return state, run.StalePlan(run.StateChanged(s.Target.Name))
	}
	if inStore {
		return state, nil
	}
	return state, s.KeepCopy(statefile.FoundInBackend, state)
}

// runEngine runs the engine's apply, saves the state, and works out what became of each resource.
func (a *applier) runEngine(ctx context.Context, file []byte, options engine.ApplyOptions) error {
	s, t, res := a.session, a.session.Target, &a.result
	s.Engine.OnEvent = a.reportProgress()
	s.showOutput(a.job.Planned.Plan)
	s.progress("applying")
	result, failure := s.Engine.Apply(ctx, file, options)
	if errors.Is(failure, context.Canceled) {
		return failure
	}
	ending := Ending{Succeeded: failure == nil && !result.Failed()}
	res.Status = run.Failed
	if failure == nil && (t.Backend != nil || s.encrypts()) {
		// Cancelling has stopped the engine, but what it did must still be recorded.
		ending.Pulled, failure = a.pullAfterApply(context.WithoutCancel(ctx), result)
	}
	if err := s.Stop(); err != nil {
		res.Uncollected = true
		return errors.Join(failure, err)
	}
	ending.Collected = *s.Collected
	state, err := res.Conclude(s.runner.host, s.spool, ending, a.job.Planned.Plan)
	if err != nil {
		return errors.Join(failure, err)
	}
	a.left = state
	t.Hide.Add(state.Secrets()...)
	result = s.withWarnings(result)
	partial := len(a.job.Planned.Deferrals) > 0
	if partial {
		result.Diagnostics = slices.DeleteFunc(result.Diagnostics, aboutWholeModule(result.Diagnostics, state.FailedChecks()))
	}
	res.Diagnostics = append(s.newDiagnostics(result, a.job.Planned), res.Diagnostics...)
	switch {
	case ending.Succeeded && partial: // its outputs, artifacts and checks wait for the last round
		res.Status = run.Applied
	case ending.Succeeded:
		res.Status, res.FailedChecks = run.Applied, s.placeChecks(state.FailedChecks(), result)
		res.Outputs, err = a.storeOutputs(state)
	case ctx.Err() != nil || !ending.Orderly || errors.Is(failure, keeper.ErrLost):
		res.Status = run.Interrupted
	}
	return errors.Join(failure, err)
}

// pullAfterApply reads a state that only the engine can read: one in a backend, or an encrypted one.
func (a *applier) pullAfterApply(ctx context.Context, result engine.Result) (statefile.File, error) {
	s := a.session
	pulled, err := s.Pull(ctx)
	if err != nil || s.Target.Backend == nil {
		return pulled, err
	}
	err = s.KeepCopy(s.spool.Label(), pulled)
	// After a first apply that saved no state, an empty one tells other machines that the deployment is not new.
	// If the engine was killed and has left a journal, that is done when the journal is replayed.
	_, hosted := s.Engine.Hosted()
	if result.Failed() && (result.Code > 0 || !hosted) && pulled.IsBlank() && !a.job.HasRecord {
		_, _ = s.Touch(ctx, pulled) // if the engine's lock is still there, that stops the next run
	}
	return pulled, err
}

// storeOutputs stores the outputs of a finished apply with its artifacts. The state is safe whatever happens here.
func (a *applier) storeOutputs(state statefile.File) (source.Hash, error) {
	s := a.session
	outputs, err := state.Outputs(value.Sensitive)
	if err != nil {
		return "", err
	}
	if s.Target.Publish == nil {
		return value.Put(s.runner.host, s.Target.markCopies(outputs).AsValueMap())
	}
	resources, err := stackResources(change.StateResources(state.Raw))
	if err != nil {
		return "", err
	}
	artifacts, diags := s.makeArtifacts(a.job.Publishing, outputs, resources)
	if diags.HasErrors() {
		return "", append(diags, diag.Errorf("The artifacts of "+s.Target.Name.String()+" were not published",
			"Its changes are applied and its state is saved. Fix the error and run terrace apply again, which publishes them even if nothing else changes."))
	}
	a.result.Diagnostics = append(a.result.Diagnostics, diags...)
	return value.Put(s.runner.host, WithArtifacts(outputs, artifacts).AsValueMap())
}

// reportProgress returns a listener that turns the engine's events into lines of progress.
func (a *applier) reportProgress() func(engine.Event) {
	counts := a.job.Planned.Summary().Counts()
	total, done := counts.Create+counts.Update+counts.Delete+counts.Invoke+2*counts.Replace, 0
	verbs := map[string]string{"create": "creating", "update": "updating", "delete": "destroying", "read": "reading", "invoke": "invoking"}
	return func(e engine.Event) {
		switch {
		case e.Kind == progress.ApplyComplete && e.Action != "read":
			done++
		case e.Kind == progress.ApplyStart:
			a.session.progress(fmt.Sprintf("%s %s (%d of %d done)", cmp.Or(verbs[e.Action], "changing"), e.Address, min(done, total), total))
		}
	}
}

// pushState stores in the backend the state that applying the plan would leave.
func (a *applier) pushState(ctx context.Context, file []byte, current statefile.File) error {
	s := a.session
	if len(current.Raw) == 0 {
		current.Lineage = strings.ToLower(rand.Text())
	}
	next, known := stateLeftBy(file, current)
	if !known || change.SameState(current.Raw, next.Raw) {
		next = current // pushing the same state again lets OpenTofu encrypt it with a new key
	}
	if len(next.Raw) > 0 {
		if err := s.Check(s.Engine.PushNewerState(ctx, next.Raw)); err != nil {
			return err
		}
		pushed, err := s.Pull(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		if err := s.KeepCopy(s.spool.Label(), pushed); err != nil {
			return err
		}
	}
	a.pushed()
	if !known && a.job.Changed {
		a.result.Diagnostics = append(a.result.Diagnostics,
			stateNotFullyUpdated(s.Target.Name, "its plan is encrypted, so only its encryption key was brought up to date"))
	}
	return nil
}

// pushed ends a PushOnly job. The engine has not evaluated the check blocks again, so the plan's results stand.
func (a *applier) pushed() {
	planned := a.job.Planned
	a.result.Status, a.result.FailedChecks, a.result.Diagnostics = run.Applied, planned.FailedChecks, slices.Clone(planned.Plan.CheckWarnings)
}

// stateNotFullyUpdated is the warning of a PushOnly job that could not store all that the engine's apply would.
func stateNotFullyUpdated(u addr.Unit, cause string) diag.Diagnostic {
	return diag.Warnf("The state of "+u.String()+" may not reflect its latest configuration",
		"A plan with no changes needs no approval, so it may not run providers or other programs with the credentials for applying, and %s. "+
			"The next apply with changes updates the state fully. "+
			"To do that now, run: terrace exec --ungated %s -- apply", cause, addr.Flags(u))
}

// LoadPlan reads a stored plan's JSON, and adds its sensitive values to hide.
func LoadPlan(blobs source.Blobs, plan *run.Plan, hide *redact.Redactor) (planJSON []byte, parsed *change.Plan, err error) {
	planJSON, err = blobs.Blob(plan.JSON)
	if err != nil {
		return nil, nil, err
	}
	parsed, err = change.Parse(planJSON, false)
	if err != nil {
		return nil, nil, err
	}
	hide.Add(parsed.Secrets()...)
	return planJSON, parsed, nil
}
