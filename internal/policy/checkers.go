package policy

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Plan is a unit's plan, with everything that a checker may look at.
type Plan struct {
	JSON       []byte
	Summary    change.Summary
	Run        *run.Run
	Deployment *run.Deployment
	Unit       *run.Unit
	Evaluated  *eval.Unit
	// Last is the unit's record of its last apply.
	Last store.UnitRecord

	about rego.Run // set by CheckPlan
}

// A checker looks at one plan. It reads its settings from the authority, never from the code that is being checked.
// If it cannot do its work it returns an error, which fails the unit: a check that did not run is never a pass.
type checker func(ctx context.Context, ck *Checker, auth authority, p Plan) (change.Checks, error)

// checkers run on every plan, in this order. To add one, write it in this package and list it here.
var checkers = []checker{
	repositoryChecker,
	serverChecker,
	policySetChecker,
	checkovChecker,
	protectChecker,
	immutableChecker,
}

// CheckPlan runs the checkers on a plan, and hides the unit's secrets in what they find. It stops at the first checker
// that returns an error.
func (ck *Checker) CheckPlan(ctx context.Context, p Plan) (all change.Checks, err error) {
	auth, err := ck.authorityOf(p.Deployment)
	if err != nil {
		return all, err
	}
	p.about = ck.describeRun(auth, p)
	for _, check := range checkers {
		var found change.Checks
		found, err = check(ctx, ck, auth, p)
		all = joinChecks(all, found)
		if err != nil {
			break
		}
	}
	hide := p.Evaluated.Hide
	for i, f := range all.Findings {
		all.Findings[i].Message, all.Findings[i].Resource = hide.String(f.Message), hide.String(f.Resource)
	}
	return all, err
}

// ReadsEmptyPlans reports whether anything looks at a deployment's plans even if they have no changes.
// If nothing does, the engine is not asked for their JSON, and the checkers get a plan with no resources.
func (ck *Checker) ReadsEmptyPlans(d *run.Deployment) bool {
	auth, err := ck.authorityOf(d)
	return err != nil || len(auth.src.Stack.Policy.Paths)+len(ck.opts.Oversight.Policies)+len(ck.setNames()) > 0 || d.Scan.Status != run.Skipped ||
		len(auth.planned.unprovenPatterns(auth.planned.Stack.Defined(d.Defined))) > 0
}

// repositoryChecker runs the repository's Rego policies.
func repositoryChecker(ctx context.Context, _ *Checker, auth authority, p Plan) (change.Checks, error) {
	policies, err := auth.src.rego(ctx)
	if err != nil {
		return change.Checks{}, err
	}
	checks, err := policies.Check(ctx, p.JSON, p.about)
	return auth.withoutPassedIfQuiet(checks), err
}

// serverChecker runs the Rego policies of a server's administrators.
func serverChecker(ctx context.Context, ck *Checker, auth authority, p Plan) (change.Checks, error) {
	checks, err := ck.checkServerPolicies(ctx, p.JSON)
	return auth.withoutPassedIfQuiet(checks), err
}

// withoutPassedIfQuiet leaves out the checks that passed, if the checkov block sets quiet.
func (auth authority) withoutPassedIfQuiet(checks change.Checks) change.Checks {
	if auth.dep.Checkov.Quiet {
		checks.Passed = nil
	}
	return checks
}

// joinChecks concatenates two sets of results.
func joinChecks(a, b change.Checks) change.Checks {
	return change.Checks{
		Findings: slices.Concat(a.Findings, b.Findings), Passed: slices.Concat(a.Passed, b.Passed),
		Skipped: slices.Concat(a.Skipped, b.Skipped), Skips: slices.Concat(a.Skips, b.Skips),
	}
}
