package runner

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/deferral"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/value"
)

// planAround follows a plan that has failed on state. If all its errors will be gone after an apply, it plans what does
// not have to wait. It returns the result that counts, and sets Deferred if a preview can show nothing.
func (p *planner) planAround(ctx context.Context, failed engine.Result, state statefile.File) (result engine.Result, err error) {
	errs := slices.DeleteFunc(slices.Clone(failed.Diagnostics), func(d engine.Diagnostic) bool { return d.Severity != diag.Error })
	switch {
	case p.removes() || p.job.Options.Mode == stack.Destroy:
		result, err = p.destroyUnread(ctx, failed, errs)
	case p.job.Options.Mode == stack.Normal:
		result, err = p.planInPart(ctx, failed, errs, state)
	default: // a refresh creates nothing, so no later round would know more
		result = failed
	}
	if err == nil && result.Failed() && p.job.Preview && ctx.Err() == nil {
		p.result.Deferred = p.session.whyPreviewWaits(result)
		if p.result.Deferred == "" && len(p.result.Deferrals) > 0 { // each error is known to pass, and nothing else can be planned
			p.result.Deferred = "a provider cannot be configured yet"
		}
	}
	return result, err
}

// destroyUnread plans a destroy without its refresh. The engine refreshes by planning the configuration, which fails if
// a round was never applied. The destroy itself needs only the state.
func (p *planner) destroyUnread(ctx context.Context, failed engine.Result, errs []engine.Diagnostic) (engine.Result, error) {
	other := func(d engine.Diagnostic) bool { return !d.NeedsKnownValue() }
	if p.job.Options.NoRefresh || slices.ContainsFunc(errs, other) {
		return failed, nil
	}
	p.session.Engine.Note("Planning the destroy again, without a refresh.")
	p.job.Options.NoRefresh = true
	result, err := p.planUntilMarked(ctx)
	warning := diag.Warnf("The destroy is planned without a refresh",
		"The engine cannot refresh while this depends on a resource that does not exist. So the plan may list objects that are already gone.")
	result.Diagnostics = append(result.Diagnostics, engine.Diagnostic{Diagnostic: warning.At(errs[0].Pos)})
	return result, err
}

// planInPart plans again without the blocks that the errors are about, and without all that depends on those.
func (p *planner) planInPart(ctx context.Context, failed engine.Result, errs []engine.Diagnostic, state statefile.File) (engine.Result, error) {
	s := p.session
	if !slices.ContainsFunc(errs, func(d engine.Diagnostic) bool { return deferral.MayWait(d, p.job.Preview) }) {
		return failed, nil
	}
	attempt, err := s.attempt(ctx)
	if attempt == nil {
		return failed, err
	}
	verdict := deferral.Judge(s.Folder.Survey().Graph(), deferral.Failure{
		Errors: errs, Attempt: attempt, Stored: state.Addresses(), Targets: p.job.Options.Targets, Replace: p.job.Options.Replace, Preview: p.job.Preview,
	})
	part := verdict.Part
	if part == nil {
		return withErrors(failed, verdict.Remaining), nil
	}
	p.result.Deferrals = s.located(part.Deferrals)
	switch {
	case len(part.Moved) > 0 && !p.job.Preview:
		return withErrors(failed, []engine.Diagnostic{{Diagnostic: part.MoveError()}}), nil
	case len(part.Moved) > 0 || len(part.Targets) == 0:
		return failed, nil
	}
	result, err := p.planWithout(ctx, part)
	if err == nil && result.Failed() && p.job.Preview {
		return failed, nil
	}
	return result, err
}

// attempt returns what the engine had planned when it failed, or nil if it cannot say.
func (s *Session) attempt(ctx context.Context) (*change.Attempt, error) {
	_, planJSON, shown, err := s.Engine.SavedPlan(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil //nolint:nilnil // it failed before it began to plan
	}
	if err != nil || shown.Failed() {
		return nil, err
	}
	return change.ParseAttempt(planJSON)
}

func (p *planner) planWithout(ctx context.Context, part *deferral.Part) (engine.Result, error) {
	s, options := p.session, &p.job.Options
	if len(part.HeldOutputs) > 0 {
		s.spec.HeldOutputs = part.HeldOutputs
		if err := s.rebuild(); err != nil {
			return engine.Result{}, err
		}
		if err := s.Init(ctx, engine.InitOptions{}); err != nil {
			return engine.Result{}, err
		}
	}
	targeted := len(options.Targets) > 0
	if s.Engine.CanExclude() && len(part.Excludes) > 0 {
		options.Exclude = part.Excludes
	} else {
		options.Targets = part.Targets
	}
	// The failed plan has read everything. On older values, this one might not make what the deferred part waits for.
	options.Minimal, p.job.NeedsJSON = false, true
	s.Engine.Note("Planning again, without what must wait for a later round.")
	result, err := p.planUntilMarked(ctx)
	if !targeted {
		result.Diagnostics = slices.DeleteFunc(result.Diagnostics, engine.Diagnostic.IsTargetingWarning)
	}
	return result, err
}

// withErrors replaces the errors of a failed plan.
func withErrors(failed engine.Result, errs []engine.Diagnostic) engine.Result {
	warnings := slices.DeleteFunc(slices.Clone(failed.Diagnostics), func(d engine.Diagnostic) bool { return d.Severity == diag.Error })
	failed.Diagnostics = slices.Concat(warnings, errs)
	return failed
}

// located gives deferrals their positions in the user's own files, and hides the secrets in their instances' keys.
func (s *Session) located(deferrals change.Deferrals) change.Deferrals {
	for i := range deferrals {
		d := &deferrals[i]
		if d.File != "" {
			d.Pos = s.Folder.Locate(diag.Diagnostic{Pos: d.Pos}).Pos
		}
		for n, address := range d.AtRisk {
			d.AtRisk[n] = s.Target.Hide.String(address)
		}
	}
	return deferrals
}

// whyPreviewWaits says why a failed preview must wait for its upstream, or "" if it has an error that waiting will not fix.
// Deferring applies nothing: the unit is planned again with real values, and goes through the gate again.
func (s *Session) whyPreviewWaits(r engine.Result) string {
	reason := ""
	for _, d := range r.Diagnostics {
		if d.Severity != diag.Error {
			continue
		}
		what := deferral.WaitsForUpstream(d)
		if what == "" {
			return ""
		}
		if reason == "" {
			reason = what
			if at := s.Folder.Locate(d.Diagnostic).Pos; at.File != "" {
				reason += " (" + at.String() + ")"
			}
		}
	}
	return reason
}

// outputsInPart returns the outputs of a plan that has a deferred part. Those that it leaves out are unknown, whatever
// the state has for them. So are all those of a unit with artifacts, since these may rest on any resource.
func (p *planner) outputsInPart(planned cty.Value) cty.Value {
	t := p.session.Target
	if t.Publish != nil {
		return cty.DynamicVal
	}
	known, all := planned.AsValueMap(), map[string]cty.Value{}
	for name, declared := range t.Module.Outputs {
		v, has := known[name]
		switch {
		case declared.Ephemeral:
		case has && p.result.Parsed.Evaluates(name):
			all[name] = v
		case declared.Sensitive || has && v.IsMarked():
			all[name] = cty.DynamicVal.WithMarks(value.Sensitive)
		default:
			all[name] = cty.DynamicVal
		}
	}
	return cty.ObjectVal(all)
}

// aboutWholeModule reports whether a warning of an apply says nothing until the unit's last round.
func aboutWholeModule(all []engine.Diagnostic, failed []change.FailedCheck) func(engine.Diagnostic) bool {
	checks := engine.AboutChecks(all, failed)
	return func(d engine.Diagnostic) bool { return d.IsTargetingWarning() || slices.Contains(checks, d) }
}
