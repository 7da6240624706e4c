package policy

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Facts are what the settings tell the gate about a deployment. They are gathered in two steps: Checker.Facts
// does the slow reading, and Complete adds what must be read in the gate's own transaction.
type Facts struct {
	gathered  run.Facts
	authority authority
}

// Facts gathers the rules and the holds that depend on a deployment's settings and plans.
func (ck *Checker) Facts(r *run.Run, d *run.Deployment) (Facts, error) {
	j, err := ck.authorityOf(d)
	if err != nil {
		return Facts{}, err
	}
	facts := run.Facts{Rules: j.dep.Rules, Ceiling: ck.opts.Oversight.Ceiling, Holds: j.unscanned(d)}
	facts.Unmatched, err = ck.unmatchedPatterns(r, d)
	return Facts{facts, j}, err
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

// Outdated reports whether the gate settings of an earlier run's deployment are not those in a source.
// Settings that cannot be read differ.
func (ck *Checker) Outdated(ctx context.Context, today *load.Source, d *run.Deployment) bool {
	now := run.Deployment{Name: d.Name, Mode: d.Mode, Approval: d.Approval, From: d.From}
	if dep := today.Stack.Deployment(d.Name); dep != nil {
		now.Snapshot, now.Defined = today.Manifest, dep.Name
		_, _ = ck.fillSettings(ctx, ck.SettingsOf(today), dep, &now)
	}
	return now.Settings != d.Settings
}
