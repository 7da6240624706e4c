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
		"Install it and put it on PATH, or set enable = false in the checkov block of terrace.hcl.")}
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
	scanner, err := p.scanner()
	if errors.Is(err, checkov.ErrNotInstalled) {
		err = missingCheckov()
	}
	own := src.moduleChecks(dep, p.Given)
	config, badConfig := src.scanConfig(own.strictest(dep))
	if err := errors.Join(err, badConfig); err != nil {
		return nil, diag.From(err)
	}
	var (
		mu     sync.Mutex
		group  errgroup.Group
		checks = map[string]change.Checks{}
	)
	group.SetLimit(max(p.Parallelism, 1))
	for _, dir := range src.modules() {
		config, wanted := own.configFor(src, dep, dir, config)
		if !wanted {
			continue
		}
		group.Go(func() error {
			found, err := scanner.Source(ctx, src.Tree, config.Config, dir, dep.VarFiles)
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
	src, dep, err := v.defined(d)
	diags := diag.From(err)
	if err == nil {
		checks, diags = v.ScanSource(ctx, src, dep)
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
	src, dep, err := p.defined(d)
	if err != nil {
		return change.Checks{}, err
	}
	policies, err := src.policy(ctx)
	if err != nil {
		return change.Checks{}, err
	}
	checks, err := policies.Check(ctx, planJSON)
	if dep.Checkov.Quiet {
		checks.Passed = nil
	}
	dep = withCheckov(dep, checkovOf(dep, t.Unit))
	if k := dep.Checkov; err == nil && k.Enable && (k.Required || d.Scan.Status != run.Skipped) && u.Removal == "" {
		var scanned change.Checks
		scanned, err = p.scanPlan(ctx, src, dep, u.Dir, planJSON)
		checks.Findings = append(checks.Findings, scanned.Findings...)
		checks.Passed, checks.Skipped = append(checks.Passed, scanned.Passed...), append(checks.Skipped, scanned.Skipped...)
	}
	for i, f := range checks.Findings {
		checks.Findings[i].Message, checks.Findings[i].Resource = t.hide.String(f.Message), t.hide.String(f.Resource)
	}
	return checks, err
}

func (p *Pipeline) scanPlan(ctx context.Context, src *Source, dep *stack.Deployment, dir string, planJSON []byte) (change.Checks, error) {
	scanner, err := p.scanner()
	if errors.Is(err, checkov.ErrNotInstalled) {
		err = missingCheckov()
	}
	config, badConfig := src.scanConfig(dep)
	if err := errors.Join(err, badConfig); err != nil {
		return change.Checks{}, err
	}
	return scanner.Plan(ctx, src.Tree, config.Config, dir, planJSON)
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
