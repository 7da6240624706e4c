package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// applying is the apply step of one unit.
type applying struct {
	*driver
	r       *run.Run
	d       *run.Deployment
	u       *run.Unit
	name    addr.Unit
	t       *target
	session *session
	note    string      // what it is, as the state's history will say
	phase   stack.Phase // whose identity it has
	// pushes means that it stores the state which its plan leaves, and runs no provider.
	pushes bool
	run.ApplyResult
	// unkept means that the engine has run and its state is not in the store, so the result is for recovery to record.
	unkept bool
}

// staleError means that a plan no longer fits what it was made from.
type staleError struct{ diag.Diagnostic }

func (e staleError) Unwrap() error { return e.Diagnostic }

func stale(reason string) error {
	return staleError{diag.Errorf("The plan is stale", "It was not applied, because %s. Start a new run with: terrace apply", reason)}
}

func (v *driver) apply(ctx context.Context, r *run.Run, d *run.Deployment, u *run.Unit) error {
	step := &applying{driver: v, r: r, d: d, u: u, name: addr.Unit{Deployment: d.Name, Component: u.Addr}, note: noteApply, phase: stack.Applying}
	do := step.withEngine
	if u.Removal == stack.RemoveForget {
		do = step.forget
	}
	return step.end(ctx, do(ctx), func() error {
		return v.result(d.Name, func(tx *store.Stack, r *run.Run, d *run.Deployment) error {
			return applied(tx, r, d, u.Addr, step.ApplyResult, v.actor())
		})
	})
}

// end records the result of a step that has returned failure, and frees its folder.
func (s *applying) end(ctx context.Context, failure error, record func() error) error {
	if s.unkept {
		return errors.Join(failure, s.session.lock.Unlock(), diag.Errorf("The state of "+s.name.String()+" is not in the store yet",
			"It is kept in %s. Mend the cause, and the next command takes it in and records what was applied.", s.session.spool.Dir))
	}
	if failure != nil {
		s.fail(ctx, failure)
	}
	if s.t != nil {
		s.Diagnostics = s.t.hide.Diagnostics(s.Diagnostics)
	}
	err := record()
	// Until the result is recorded, the folder and spool are all that recovery would have.
	if s.session == nil {
		return err
	}
	if err != nil {
		return errors.Join(err, s.session.stop(), s.session.lock.Unlock())
	}
	return s.session.close()
}

func (s *applying) fail(ctx context.Context, err error) {
	switch {
	case s.Status == "" && ctx.Err() != nil:
		s.Status = run.Cancelled
		return
	case errors.As(err, &staleError{}):
		s.Status = run.Stale
	case s.Status != run.Interrupted:
		s.Status = run.Failed
	}
	s.Diagnostics = append(s.Diagnostics, diag.From(err)...)
}

// applied records an apply's result, live or recovered.
func applied(tx *store.Stack, r *run.Run, d *run.Deployment, c addr.Component, res run.ApplyResult, a run.Actor) error {
	r.Applied(d, c, res, a)
	switch {
	case res.Status == run.Interrupted || slices.ContainsFunc(res.Resources, func(c change.Resource) bool { return c.Outcome == change.InDoubt }):
		return markInterrupted(tx, d.Name)
	case res.Status == run.Applied && d.Unit(c).Removal != "" && len(r.Request.Targets) == 0:
		return tx.DeleteUnit(addr.Unit{Deployment: d.Name, Component: c})
	case res.Status == run.Applied && d.Unit(c).Removal == "" && res.Outputs != "":
		return errors.Join(keepArtifacts(tx, addr.Unit{Deployment: d.Name, Component: c}, res.Outputs), markSettled(tx, r, d, d.Unit(c)))
	}
	return nil
}

// prepare evaluates the unit as it was planned. Only ephemeral values are new.
func (s *applying) prepare() (store.UnitRecord, error) {
	rec, err := s.Store.Unit(s.name)
	if err != nil {
		return rec, err
	}
	b, err := s.basisOf(s.r, s.d, s.u.Addr, rec)
	if err != nil {
		return rec, err
	}
	b.upstream, b.Snapshot = s.u.Plan.Upstream, s.u.Plan.Snapshot
	s.t, err = s.evaluate(s.name, b, s.r.ID, s.phase)
	if err != nil {
		return rec, err
	}
	if err := s.t.restore(s.Store, s.u.Values, func(stack.Input) bool { return false }); err != nil {
		return rec, err
	}
	planned, err := source.JSON[unitValues](s.Store, s.u.Values)
	if err != nil {
		return rec, err
	}
	current, err := valuesOf(s.t.Unit)
	if err != nil {
		return rec, err
	}
	differences, err := uncovered("provider", planned.Providers, current.Providers)
	if s.t.location() != s.u.Location {
		differences = append(differences, "the state is now in "+place(s.t.location()))
	}
	if err == nil && len(differences) > 0 {
		err = stale(strings.Join(differences, ", "))
	}
	return rec, errors.Join(err, s.t.pinProviders(s.Store, s.u.Plan.LockFile), s.missingInputs(s.d.Name, s.t.Unit).Err())
}

func (s *applying) withEngine(ctx context.Context) error {
	rec, err := s.prepare()
	if err != nil {
		return err
	}
	bin, err := s.engineOf(ctx, s.r)
	if err != nil {
		return err
	}
	plan := s.u.Plan
	s.session, err = s.open(ctx, s.t, sessionOptions{bin: bin, run: s.r.ID, note: s.note, kept: plan.Files, outputs: plan.SensitiveOutputs})
	if err != nil {
		return err
	}
	err = s.run(ctx, rec)
	var failure error
	s.Log, failure = s.session.log(run.StepApply)
	return errors.Join(err, failure)
}

const noteApply = "apply"

func (s *applying) run(ctx context.Context, rec store.UnitRecord) error {
	session, plan := s.session, s.u.Plan
	if s.pushes && session.encryption().External {
		s.pushed()
		s.Diagnostics = append(s.Diagnostics, needsApproval(s.name, "it takes an external program to encrypt this state"))
		return nil
	}
	if err := session.initFor(ctx, plan); err != nil {
		return err
	}
	if !s.pushes {
		if err := session.checkModulesSaved(plan); err != nil {
			return err
		}
	}
	before, err := s.checkState(ctx)
	if err != nil {
		return err
	}
	file, badFile := s.Store.Blob(plan.File)
	if err := errors.Join(badFile, hidePlanSecrets(s.Store, plan, s.t.hide), ctx.Err()); err != nil {
		return err
	}
	// The record comes first: whatever a half-finished apply makes, this source can destroy it.
	// A targeted plan with no changes says nothing of the rest of the source, which nobody may have approved.
	if s.u.Removal == "" && (s.note == noteApply || len(s.r.Request.Targets) == 0) {
		if err := remember(s.Store, s.r, s.d, s.u); err != nil {
			return err
		}
	}
	if s.u.Removal == "" && rec.Snapshot == "" {
		if err := s.announce(ctx, s.d.Name); err != nil {
			return err
		}
	}
	if s.pushes {
		return s.pushState(ctx, rec, file, before)
	}
	session.OnEvent = s.follow()
	session.progress("applying")
	result, failure := session.Apply(ctx, file, s.r.Request.EngineArgs)
	if errors.Is(failure, context.Canceled) {
		return failure
	}
	succeeded := failure == nil && !result.Failed()
	s.Status = run.Failed

	// Cancelling has stopped the engine; what it did must still be recorded.
	var pulled stateFile
	if failure == nil && (s.t.Backend != nil || session.encrypts()) {
		pulled, failure = session.pull(context.WithoutCancel(ctx))
		if failure == nil && s.t.Backend != nil {
			failure = keepCopy(s.Store, s.name, session.copyOf(s.note), pulled)
			if !succeeded {
				s.markAttempt(context.WithoutCancel(ctx), pulled)
			}
		}
	}
	if err := session.stop(); err != nil {
		s.unkept = true
		return errors.Join(failure, err)
	}
	state, err := s.conclude(session.spool, ended{intake: session.intake, succeeded: succeeded, pulled: pulled}, plan, &s.ApplyResult)
	if err != nil {
		return errors.Join(failure, err)
	}
	s.t.hide.Add(state.Secrets()...)
	result = session.withWarnings(result)
	s.Diagnostics = append(session.newDiagnostics(result, s.u), s.Diagnostics...)
	switch {
	case succeeded:
		s.Status, s.FailedChecks = run.Applied, session.placeChecks(state.FailedChecks(), result)
		s.Outputs, err = s.publishArtifacts(rec, state)
	case ctx.Err() != nil || !session.intake.orderly || errors.Is(failure, keeper.ErrLost):
		s.Status = run.Interrupted
	}
	return errors.Join(failure, err)
}

// checkState refuses a plan that was made from another state, and returns the state.
func (s *applying) checkState(ctx context.Context) (stateFile, error) {
	state, err := s.session.state(ctx)
	if err != nil {
		return state, err
	}
	planned, err := s.storedState(s.u.Plan.State)
	if err != nil {
		return state, err
	}
	if state.Lineage != planned.Lineage || state.Serial != planned.Serial || s.t.Backend == nil && !slices.Equal(state.raw, planned.raw) {
		return state, stale(stateChanged(s.name))
	}
	if s.t.Backend == nil {
		return state, nil
	}
	return state, keepCopy(s.Store, s.name, s.session.copyOf("found in the backend"), state)
}

func (s *applying) follow() func(engine.Event) {
	counts := s.u.Summary().Counts()
	total, done := counts.Create+counts.Update+counts.Delete+counts.Invoke+2*counts.Replace, 0
	verbs := map[string]string{"create": "creating", "update": "updating", "delete": "destroying", "read": "reading", "invoke": "invoking"}
	return func(e engine.Event) {
		switch {
		case e.Kind == engine.ApplyComplete && e.Action != "read":
			done++
		case e.Kind == engine.ApplyStart:
			s.session.progress(fmt.Sprintf("%s %s (%d of %d done)", cmp.Or(verbs[e.Action], "changing"), e.Address, min(done, total), total))
		}
	}
}
