package policy

import (
	"slices"

	"github.com/terrace/terrace/internal/check"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Facts are what the settings tell the gate about a deployment. They are gathered in two steps: Checker.Facts
// does the slow reading, and Complete adds what must be read in the gate's own transaction.
type Facts struct {
	gathered  run.Facts
	authority authority
}

// Facts gathers the rules and the holds (reasons why no rule may approve) that depend on a deployment's settings and
// plans.
func (ck *Checker) Facts(r *run.Run, d *run.Deployment) (Facts, error) {
	auth, err := ck.authorityOf(d)
	if err != nil {
		return Facts{}, err
	}
	facts := run.Facts{Rules: auth.dep.Rules, Ceiling: ck.opts.Oversight.Ceiling, Holds: auth.unscannedHolds(d)}
	facts.Unmatched, err = ck.unmatchedPatterns(r, d)
	return Facts{facts, auth}, err
}

// Complete compares the settings with those of the last apply, and gives each of the deployment's units its final findings.
func (f Facts) Complete(tx *store.Stack, r *run.Run, d *run.Deployment, rec store.DeploymentRecord) (run.Facts, error) {
	facts := f.gathered
	facts.Holds = slices.Clone(facts.Holds) // the transaction may be repeated
	facts.LastSettings, facts.Interrupted = rec.Settings, rec.Interrupted
	f.authority.compareWithAccepted(r, d, rec, &facts)
	weaker, err := history.WeakerThanOthers(tx, d, rec)
	facts.Holds = append(facts.Holds, weaker...)
	mergeChecks(d, f.authority.dep.Checkov)
	return facts, err
}

// mergeChecks gives each planned unit one finding per check and resource, from its source and its plan.
func mergeChecks(d *run.Deployment, settings stack.Checkov) {
	for _, u := range d.Units {
		if u.Plan == nil {
			continue
		}
		u.Checks = u.Plan.Checks
		if u.Removal == "" {
			u.Checks = check.Merge(d.Scan.Checks[u.Dir], u.Plan.Checks)
		}
		if settings.HoldOnFailure {
			u.Checks = check.Hold(u.Checks, u.Plan.Summary)
		}
	}
}
