package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/value"
)

// PlanJob is all that it takes to plan a unit.
type PlanJob struct {
	Job
	// Options has the deployment's mode. A unit that is being removed is planned as a destroy whatever that is.
	Options    engine.PlanOptions
	Publishing Publishing
	// Modules chooses the remote modules. LastModules are those of the last apply, which need not be stored again.
	Modules     ModuleChoice
	LastModules run.Modules
	// Shown is the plan that a person has approved for the unit, if any.
	Shown *change.Plan
	Hooks HookJob

	// Preview means that some inputs are only planned upstream. An error that they cause defers a part of the unit, or all of it.
	Preview bool
	// MayUpdateState means that the plan is applied even if it has no changes, provided that it alters the state.
	MayUpdateState bool
	// NeedsJSON means that a check reads the plan even if it has no changes. Otherwise the engine's show is
	// left out for such a plan, which saves a third of the time.
	NeedsJSON bool
	// OwnSnapshot means that the unit comes from the run's own snapshot, not from that of an earlier apply.
	OwnSnapshot bool
	// InCheckout means that the stack's folder is the user's own.
	InCheckout bool

	// Inspect is called once the state has been read, and stops the job by returning an error.
	// With stateOnly, the state is only compared with the real infrastructure.
	Inspect func(context.Context, Found) (stateOnly bool, err error)
	// AfterReads, if set, is called after each of the engine's plans. It adds the secrets that the engine has read from a
	// server to the target's, and reports whether the server has refused it anything.
	AfterReads func() (refused bool, err error)
}

// PlanResult is what came of a PlanJob. After an error, only Log, Hooks and the diagnostics count.
type PlanResult struct {
	// Failure holds the engine's diagnostics if it could not plan.
	Failure diag.List
	// Deferred says why a preview must wait for its upstream.
	Deferred string
	// Deferrals are the blocks that the plan leaves to a later round. A preview that must wait may have them too.
	Deferrals change.Deferrals

	// Saved names what was stored for the apply. The caller fills in the rest.
	Saved  run.Plan
	JSON   []byte
	Parsed *change.Plan
	// Outputs are those that the apply would leave, with the artifacts. The value is unknown if none of them is known.
	Outputs      cty.Value
	FailedChecks []change.FailedCheck

	// Diagnostics are the engine's, and Warnings are Terrace's own.
	Diagnostics, Warnings diag.List
	Log                   *run.Log
	Hooks                 []run.HookRun
}

// Plan makes a saved plan, and stores it with all that its apply will need.
func (rn *Runner) Plan(ctx context.Context, t *Target, job PlanJob) (PlanResult, error) {
	session, err := rn.Open(ctx, t, job.Job)
	if err != nil {
		return PlanResult{}, err
	}
	p := &planner{session: session, job: job, hooks: hookRunner{HookJob: job.Hooks}}
	var logErr, hooksErr error
	err = p.beforePlan(ctx)
	if err == nil {
		err = p.plan(ctx)
		p.result.Log, logErr = session.log(run.StepPlan)
	}
	if err == nil {
		err = p.afterPlan(ctx)
	} else if ctx.Err() == nil {
		err = errors.Join(err, p.hooks.run(ctx, session, p.hooks.Hooks.At(stack.AfterPlan), nil, diag.From(err)))
	}
	if err == nil {
		p.result.Saved.ByPath, err = t.hashByPath()
	}
	p.result.Hooks, hooksErr = p.hooks.results(session)
	return p.result, errors.Join(err, logErr, hooksErr, session.Close())
}

// planner carries out one PlanJob.
type planner struct {
	session *Session
	job     PlanJob
	result  PlanResult
	hooks   hookRunner
	built   []written.File // what the before_plan hooks changed
	// refused means that the engine may not read a workspace. No later round changes that, so nothing is deferred.
	refused bool
}

// removes reports whether the unit is being destroyed, whatever the mode of its deployment.
func (p *planner) removes() bool { return p.job.Publishing.Removes }

func (p *planner) init(ctx context.Context) error {
	s := p.session
	s.modules.wanted = p.job.Modules
	for failed := 1; ; failed++ {
		err := s.Init(ctx, engine.InitOptions{})
		if err == nil || !s.retries(ctx, failed, diag.From(err)) {
			return err
		}
	}
}

// retries waits for the next attempt, if the unit asks for one after this failure.
func (s *Session) retries(ctx context.Context, failed int, problems diag.List) bool {
	pause, again := s.Target.Retries.After(failed, problems)
	if !again || ctx.Err() != nil {
		return false
	}
	s.runner.host.Notice(s.Target.Hide.String(fmt.Sprintf("%s failed, and is tried again: %s", s.Target.Name, problems.Only(diag.Error)[0].Summary)))
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

func (p *planner) plan(ctx context.Context) error {
	s := p.session
	if err := p.init(ctx); err != nil {
		return err
	}
	found, err := s.Find(ctx)
	if err != nil {
		return err
	}
	stateOnly, err := p.job.Inspect(ctx, found)
	if err != nil {
		return err
	}
	if stateOnly {
		if found.State.IsBlank() {
			return p.noChanges(found.State)
		}
		p.job.Options.Mode, p.job.NeedsJSON = stack.RefreshOnly, true
	}
	plain, err := s.decrypt(ctx, found.State)
	if err != nil {
		return err
	}
	s.providers.host(plain)
	p.job.Options.State = plain.Raw
	result, err := p.planUntilMarked(ctx)
	for failed := 1; err == nil && result.Failed() && s.retries(ctx, failed, s.diagnostics(result)); failed++ {
		result, err = p.planUntilMarked(ctx)
	}
	if err == nil && result.Failed() && !p.refused && ctx.Err() == nil {
		result, err = p.planAround(ctx, result, plain)
	}
	if err != nil {
		return err
	}
	result = s.withWarnings(result)
	if !result.Failed() {
		return p.read(ctx, result, found.State, plain)
	}
	if p.result.Deferred == "" {
		p.result.Failure = s.diagnostics(result)
	}
	return nil
}

// planUntilMarked runs the engine's plan. If a sensitive input turns out to reach an output that is not marked
// sensitive, it marks that output and plans again.
func (p *planner) planUntilMarked(ctx context.Context) (engine.Result, error) {
	s, options := p.session, p.job.Options
	options.Tuning = slices.Concat(s.Target.EngineArgs, options.Tuning)
	if p.removes() {
		options.Mode = stack.Destroy
	}
	s.Engine.OnEvent = func(e engine.Event) { s.progress("reading " + e.Address) }
	for {
		s.progress("planning")
		result, err := s.Engine.Plan(ctx, options)
		err = errors.Join(err, p.afterReads())
		unmarked := s.outputsToMark(result)
		if err != nil || len(unmarked) == 0 {
			return result, err
		}
		p.result.Saved.SensitiveOutputs = append(p.result.Saved.SensitiveOutputs, unmarked...)
		s.spec.SensitiveOutputs = p.result.Saved.SensitiveOutputs
		if err := s.rebuild(); err != nil {
			return result, err
		}
		if err := s.Init(ctx, engine.InitOptions{}); err != nil {
			return result, err
		}
	}
}

func (p *planner) afterReads() (err error) {
	if p.job.AfterReads != nil {
		p.refused, err = p.job.AfterReads()
	}
	return err
}

// read turns the plan that the engine has made from state into the result. plain is that state, decrypted.
func (p *planner) read(ctx context.Context, result engine.Result, state, plain statefile.File) error {
	s, t, saved := p.session, p.session.Target, &p.result.Saved
	file, err := s.Engine.PlanFile()
	if err != nil {
		return err
	}
	left, known := statefile.File{}, false
	if !result.Changes {
		left, known = stateLeftBy(file, plain)
	}
	if known {
		t.Hide.Add(left.Secrets()...)
	}
	p.result.Diagnostics, p.result.Warnings = s.diagnostics(result), p.warnings()
	p.noteNotRead(result.NotRead)
	saved.OwnIdentity = len(t.Tokens) > 0 || t.Deployment.PlansReadOnly
	if known && len(left.FailedChecks()) == 0 && !p.job.NeedsJSON {
		saved.AltersState = p.altersState(plain, left)
		if !saved.AltersState {
			file = nil
		}
		p.noteChecks(result, nil)
		if err := p.noChanges(plain); err != nil {
			return err
		}
		return p.save(file, state)
	}
	file, planJSON, shown, err := s.Engine.SavedPlan(ctx)
	if err := s.Check(shown, err); err != nil {
		return err
	}
	if err := p.result.Parse(planJSON, p.job.Options.Mode); err != nil {
		return err
	}
	parsed := p.result.Parsed
	t.Hide.Add(parsed.Secrets()...) // before the log is stored
	saved.AltersState = parsed.Summary().Empty() && p.altersState(plain, left)
	p.noteChecks(result, parsed.FailedChecks())
	if err := p.annotate(ctx, file); err != nil {
		return err
	}
	// Only now does the plan know which of its outputs are sets.
	p.result.Outputs, err = parsed.Outputs(value.Sensitive)
	if err != nil {
		return err
	}
	p.result.Outputs = t.markCopies(p.result.Outputs)
	if len(p.result.Deferrals) > 0 {
		p.result.Outputs, p.hooks.Partial = p.outputsInPart(p.result.Outputs), true
	} else if err := p.previewArtifacts(); err != nil {
		return err
	}
	return p.save(file, state)
}

// Parse sets JSON and Parsed from a plan's JSON.
func (r *PlanResult) Parse(planJSON []byte, mode stack.Mode) (err error) {
	r.JSON = planJSON
	r.Parsed, err = change.Parse(planJSON, mode == stack.RefreshOnly)
	return err
}

const emptyPlan = `{"format_version": "1.2", "planned_values": {}, "resource_changes": []}`

// noChanges gives the result of a plan that changes nothing, without asking the engine for its JSON.
func (p *planner) noChanges(state statefile.File) error {
	if err := p.result.Parse([]byte(emptyPlan), p.job.Options.Mode); err != nil {
		return err
	}
	outputs, err := state.Outputs(value.Sensitive)
	if err == nil {
		p.result.Outputs = p.session.Target.markCopies(outputs)
	}
	return err
}

// warnings names the ways in which this plan may differ from the bare engine's.
func (p *planner) warnings() (warnings diag.List) {
	s := p.session
	if p.job.OwnSnapshot {
		warnings = s.modules.missingRemoteReads()
	}
	warnings = slices.Concat(warnings, s.environmentWarnings(), s.alterationWarnings())
	if p.removes() && p.job.InCheckout {
		warnings = append(warnings, s.outdatedFileWarnings()...)
	}
	return warnings
}

// noteNotRead records what a minimal refresh has left out, so that nobody takes the plan for proof that nothing drifted.
func (p *planner) noteNotRead(count int) {
	p.result.Saved.NotRead = count
	if count == 0 {
		return
	}
	resources := fmt.Sprintf("%d resources of %s were", count, p.session.Target.Name)
	if count == 1 {
		resources = fmt.Sprintf("1 resource of %s was", p.session.Target.Name)
	}
	p.result.Warnings = append(p.result.Warnings, diag.Warnf(resources+" not read",
		"A minimal refresh reads only what would change, so this plan can miss drift. To look for it, run: terrace drift"))
}

// altersState reports whether applying a plan with no changes may write the state. left is the state that it would leave, or
// zero if that is not known.
func (p *planner) altersState(from, left statefile.File) bool {
	switch {
	case !p.job.MayUpdateState:
		return false
	case p.job.Options.Mode == stack.Destroy || p.removes():
		return len(from.Addresses()) > 0
	}
	return !change.SameState(from.Raw, left.Raw) || p.session.encryption().Fallback
}

// noteChecks records what the plan says of the check blocks.
func (p *planner) noteChecks(result engine.Result, failed []change.FailedCheck) {
	p.result.FailedChecks = p.session.placeChecks(failed, result)
	p.result.Saved.CheckWarnings = p.session.diagnostics(engine.Result{Diagnostics: engine.AboutChecks(result.Diagnostics, failed)})
}

// annotate adds what a plan's JSON leaves out, while the folder and the engine are at hand:
// its provisioners, and which of its values are sets.
func (p *planner) annotate(ctx context.Context, file []byte) error {
	plan := p.result.Parsed
	if plan.MayProvision() {
		plan.SetProvisioners(p.session.Folder.Provisioners())
	}
	types, err := p.session.Engine.Types(ctx, file, plan.Untyped(p.job.Shown))
	plan.SetTypes(types)
	return err
}

// previewArtifacts makes the artifacts as far as the plan knows them, so that a bad one stops the run before the apply.
func (p *planner) previewArtifacts() error {
	if p.session.Target.Publish == nil {
		return nil
	}
	resources, err := stackResources(change.PlannedResources(p.result.JSON))
	if err != nil {
		return err
	}
	artifacts, diags := p.session.makeArtifacts(p.job.Publishing, p.result.Outputs, resources)
	p.result.Outputs = WithArtifacts(p.result.Outputs, artifacts)
	p.result.Warnings = append(p.result.Warnings, diags.Only(diag.Warning)...)
	return diags.Only(diag.Error).Err()
}

// save stores all that the apply will need.
func (p *planner) save(file []byte, state statefile.File) (err error) {
	s, saved := p.session, &p.result.Saved
	saved.Hosting = s.providers.hosting(p.result.Parsed)
	saved.Files, err = s.Folder.Written(s.runner.host)
	if err != nil {
		return err
	}
	saved.Built = p.markBuilt(saved.Files)
	saved.Modules, err = s.modules.save(saved.AltersState || !p.result.Parsed.Summary().Empty(), p.job.LastModules)
	if err != nil {
		return err
	}
	lockFile, err := s.Folder.LockFile()
	if err != nil {
		return err
	}
	batch := s.runner.host.Batch()
	for hash, content := range map[*source.Hash][]byte{&saved.File: file, &saved.LockFile: lockFile, &saved.State: state.Raw} {
		if len(content) == 0 {
			continue
		}
		*hash, err = batch.PutBlob(content)
		if err != nil {
			return err
		}
	}
	return batch.Flush()
}

// outputsToMark names the outputs that the engine rejected because they expose an input that Terrace marked sensitive.
func (s *Session) outputsToMark(r engine.Result) []string {
	marked := false
	for name, in := range s.Target.Inputs {
		marked = marked || in.Value.HasMarkDeep(stack.Sensitive) && !s.Target.Module.Variables[name].Sensitive
	}
	var names []string
	for _, d := range r.Diagnostics {
		if !marked || !d.IsSensitiveOutput() {
			continue
		}
		at := s.Folder.Locate(d.Diagnostic).Pos
		for name, out := range s.Target.Module.Outputs {
			here := d.Context == fmt.Sprintf("output %q", name) || out.Pos.File == at.File && out.Pos.Line <= at.Line && at.Line <= out.LastLine
			if here && !slices.Contains(s.spec.SensitiveOutputs, name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
