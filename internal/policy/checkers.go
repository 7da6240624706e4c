package policy

import (
	"context"
	"errors"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Plan is a unit's plan, with all that a checker may look at.
type Plan struct {
	JSON       []byte
	Summary    change.Summary
	Deployment *run.Deployment
	Unit       *run.Unit
	Evaluated  *eval.Unit
	// Last is the unit's record of its last apply.
	Last store.UnitRecord
}

// A checker looks at one plan. It reads its settings from the authority, never from the code that is being checked.
// If it cannot do its work it returns an error, which fails the unit: a check that did not run is never a pass.
type checker func(ctx context.Context, ck *Checker, j authority, p Plan) (change.Checks, error)

// checkers run on every plan, in this order. To add one, write it in this package and list it here.
var checkers = []checker{
	repositoryChecker,
	serverChecker,
	checkovChecker,
	protectChecker,
	immutableChecker,
}

// CheckPlan runs all the checkers on a plan, and hides the unit's secrets in what they find.
func (ck *Checker) CheckPlan(ctx context.Context, p Plan) (all change.Checks, err error) {
	j, err := ck.authorityOf(p.Deployment)
	if err != nil {
		return all, err
	}
	for _, check := range checkers {
		found, failure := check(ctx, ck, j, p)
		all, err = joinChecks(all, found), errors.Join(err, failure)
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
	j, err := ck.authorityOf(d)
	return err != nil || len(j.src.Stack.Policy.Paths)+len(ck.opts.Oversight.Policies) > 0 || d.Scan.Status != run.Skipped ||
		len(j.planned.unprovenPatterns(j.planned.Stack.Defined(d.Defined))) > 0
}

// repositoryChecker runs the repository's Rego policies.
func repositoryChecker(ctx context.Context, _ *Checker, j authority, p Plan) (change.Checks, error) {
	policies, err := j.src.rego(ctx)
	if err != nil {
		return change.Checks{}, err
	}
	checks, err := policies.Check(ctx, p.JSON)
	return j.quieted(checks), err
}

// serverChecker runs the Rego policies of a server's administrators.
func serverChecker(ctx context.Context, ck *Checker, j authority, p Plan) (change.Checks, error) {
	checks, err := ck.oversee(ctx, p.JSON)
	return j.quieted(checks), err
}

// quieted leaves out the checks that passed, if the settings ask for that.
func (j authority) quieted(checks change.Checks) change.Checks {
	if j.dep.Checkov.Quiet {
		checks.Passed = nil
	}
	return checks
}
