package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check"
	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// scans reports whether Checkov will look at a deployment, and starts it early if so.
func (p *Pipeline) scans(dep *stack.Deployment) (bool, diag.List) {
	if !dep.Checkov.Enable {
		return false, nil
	}
	scanner, err := p.scanner()
	switch {
	case err == nil:
		scanner.Warm()
		return true, nil
	case !errors.Is(err, checkov.ErrNotInstalled):
		return false, diag.From(err)
	case dep.Checkov.Required:
		return false, diag.List{missingCheckov().At(dep.Checkov.Pos)}
	}
	return false, diag.List{diag.Warnf("Checkov is not installed, so nothing was scanned",
		"No rule approves a run that was not scanned. Install it and put it on PATH, or set enable = false in the checkov block of terrace.hcl.")}
}

// expectScan loads Checkov beside the engine if a unit's values are new, since its plan's scan is then seldom
// in the cache although that of its source is. New files need no help: the source's scan misses too.
func (s *planning) expectScan() {
	if s.d.Scan.Status == run.Skipped || s.u.Removal != "" {
		return
	}
	now, last := s.u.Fingerprint, s.rec.Settled
	if last != nil && now.Inputs == last.Fingerprint.Inputs && now.Providers == last.Fingerprint.Providers {
		return
	}
	if scanner, err := s.scanner(); err == nil {
		scanner.Load()
	}
}

// scanWith returns the scanner, and its configuration for a deployment.
func (p *Pipeline) scanWith(src *Source, dep *stack.Deployment) (*checkov.Scanner, scanConfig, error) {
	scanner, err := p.scanner()
	if errors.Is(err, checkov.ErrNotInstalled) {
		err = missingCheckov()
	}
	config, badConfig := src.scanConfig(dep)
	return scanner, config, errors.Join(err, badConfig)
}

func missingCheckov() diag.Diagnostic {
	return diag.Errorf("Checkov is not installed", "Install it, as with pipx install checkov, and put it on PATH.")
}

// Scannable returns the named deployments, or a stand-in if the stack has none, since its modules can still be scanned.
func (s *Source) Scannable(names []string) []*stack.Deployment {
	if len(s.Stack.Deployments) == 0 {
		return []*stack.Deployment{{Name: "stack", Checkov: s.Stack.Checkov}}
	}
	return slices.DeleteFunc(slices.Clone(s.Stack.Deployments), func(d *stack.Deployment) bool { return !slices.Contains(names, d.Name) })
}

// ScanSource runs Checkov on each of the stack's modules with a deployment's values. It returns the checks by folder.
func (p *Pipeline) ScanSource(ctx context.Context, src *Source, dep *stack.Deployment) (map[string]change.Checks, diag.List) {
	return p.scanJudged(ctx, judge{src: src, dep: dep, planned: src, given: p.Given}, dep.VarFiles)
}

func (p *Pipeline) scanJudged(ctx context.Context, j judge, varFiles []string) (map[string]change.Checks, diag.List) {
	own := j.moduleChecks()
	scanner, config, err := p.scanWith(j.src, own.strictest(j.dep))
	if err != nil {
		return nil, diag.From(err)
	}
	var (
		mu     sync.Mutex
		group  errgroup.Group
		checks = map[string]change.Checks{}
	)
	group.SetLimit(max(p.Parallelism, 1))
	for _, dir := range j.planned.modules() {
		config, wanted := own.configFor(j.src, j.dep, dir, config)
		if !wanted {
			continue
		}
		group.Go(func() error {
			found, err := scanner.Source(ctx, j.planned.Tree, config.Config, dir, varFiles)
			mu.Lock()
			defer mu.Unlock()
			checks[dir] = found
			return err
		})
	}
	return checks, append(diag.From(group.Wait()), config.warnings...)
}

func (v *driver) scan(ctx context.Context, d *run.Deployment) error {
	var checks map[string]change.Checks
	j, err := v.judgeOf(d)
	diags := diag.From(err)
	if err == nil {
		checks, diags = v.scanJudged(ctx, j, j.planned.Stack.Defined(d.Defined).VarFiles)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the driver ends the run as cancelled
	}
	return v.result(d.Name, func(_ *store.Stack, r *run.Run, d *run.Deployment) error {
		r.Scanned(d, checks, diags, v.actor())
		return nil
	})
}

// checkPlan runs the policies and Checkov on a plan. A plan that only removes has nothing for Checkov.
func (p *Pipeline) checkPlan(ctx context.Context, d *run.Deployment, u *run.Unit, planJSON []byte, t *target) (change.Checks, error) {
	j, err := p.judgeOf(d)
	if err != nil {
		return change.Checks{}, err
	}
	policies, err := j.src.policy(ctx)
	if err != nil {
		return change.Checks{}, err
	}
	checks, err := policies.Check(ctx, planJSON)
	overseen, fault := p.oversee(ctx, planJSON)
	checks, err = joinChecks(checks, overseen), errors.Join(err, fault)
	if j.dep.Checkov.Quiet {
		checks.Passed = nil
	}
	if k := j.checkovFor(t.Unit); err == nil && k.Enable && (k.Required || d.Scan.Status != run.Skipped) && u.Removal == "" {
		var scanned change.Checks
		scanned, err = p.scanPlan(ctx, j, k, u.Dir, planJSON)
		checks = joinChecks(checks, scanned)
	}
	for i, f := range checks.Findings {
		checks.Findings[i].Message, checks.Findings[i].Resource = t.hide.String(f.Message), t.hide.String(f.Resource)
	}
	return checks, err
}

func joinChecks(a, b change.Checks) change.Checks {
	return change.Checks{
		Findings: slices.Concat(a.Findings, b.Findings), Passed: slices.Concat(a.Passed, b.Passed),
		Skipped: slices.Concat(a.Skipped, b.Skipped), Skips: slices.Concat(a.Skips, b.Skips),
	}
}

func (p *Pipeline) scanPlan(ctx context.Context, j judge, k stack.Checkov, dir string, planJSON []byte) (change.Checks, error) {
	scanner, config, err := p.scanWith(j.src, withCheckov(j.dep, k))
	if err != nil {
		return change.Checks{}, err
	}
	return scanner.Plan(ctx, j.planned.Tree, config.Config, dir, planJSON)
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
