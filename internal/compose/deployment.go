package compose

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// Deployments lists the deployments that a command can choose from: those in the configuration, and then those that only
// the store still has. If the command names none, the latter count only while they have resources.
func (cp *Composer) Deployments(src *load.Source, named []string) ([]string, error) {
	names := src.Stack.DeploymentNames()
	gone := func(u addr.Unit) bool { return src.Stack.Deployment(u.Deployment) == nil }
	orphans, err := history.OccupiedWhere(cp.store, gone)
	if err == nil && len(named) > 0 {
		orphans, err = cp.store.Units()
		orphans = slices.DeleteFunc(orphans, func(u addr.Unit) bool { return !gone(u) })
	}
	for _, u := range orphans {
		names = append(names, u.Deployment)
	}
	return cp.Listed(slices.Compact(names)), err
}

// newDeployment makes one deployment's part of a run: its settings, and the blocks to plan or the units to destroy.
func (cp *Composer) newDeployment(ctx context.Context, r *run.Run, src *load.Source, name string) (*run.Deployment, diag.List) {
	d := &run.Deployment{Name: name, Status: run.Queued, Mode: r.Request.Mode, Scan: run.Scan{Status: run.Skipped}}
	d.Uploaded = src.Tree.Snapshot.Workspaces[name].CLIDriven
	if w, described := cp.opts.Workspaces[name]; described {
		d.Workspace = &w
	}
	if r.Request.Kind.FromLastApply() {
		return d, cp.driftDeployment(ctx, r, src, d)
	}
	dep := src.Stack.Deployment(name)
	if dep == nil && d.Mode != stack.Destroy {
		return d, diag.List{history.OrphanedDeployment(name)}
	}
	if dep == nil {
		var err error
		src, dep, err = cp.loader.LastApplied(name)
		if err != nil {
			return d, diag.From(err)
		}
	}
	d.Snapshot, d.Defined = src.Manifest, dep.Name
	rec, err := cp.store.Deployment(name)
	if err != nil {
		return d, diag.From(err)
	}
	if lacking := cp.checkImport(src, dep, rec); lacking.HasErrors() {
		return d, lacking
	}
	if err := cp.checkExpected(src, dep, r.Request.Expected); err != nil {
		return d, diag.From(err)
	}
	if cp.newlyImported(name, rec) {
		d.Holds = append(d.Holds, "it was imported, and has not been applied here yet")
	}
	d.Base, d.Predecessors = rec.Applies, rec.Announced()
	settings, diags := cp.policy.TakeSettings(ctx, r, d)
	if settings == nil {
		return d, diags
	}
	if dep.Destroy && d.Mode == stack.Normal {
		d.Mode = stack.Destroy
	}
	if d.Mode == stack.Destroy {
		var problems diag.List
		d.Units, problems = cp.unitsToDestroy(r, src, dep, name)
		return d, slices.Concat(diags, problems, cp.skipRetained(r, src, d))
	}
	d.After, d.Blocks = dep.After, src.Blocks()
	if r.Request.RollsBack() {
		d.After = settings.After
	}
	after, problems := linksAfter(src)
	d.Links, diags = after, slices.Concat(diags, problems, cp.checkAfterListed(r.Request, d, dep.Pos))
	scans, missing := cp.policy.WillScan(settings)
	d.Scan.Missing = settings.Checkov.Enable && !scans && !missing.HasErrors()
	if scans {
		d.Scan = run.Scan{Status: run.Queued, First: settings.Checkov.HaltOnFailure}
	}
	return d, slices.Concat(diags, missing, cp.eval.Validate(src, dep))
}

// Recompose composes one deployment of a server's queued run again, from what the store holds now.
// Earlier runs may have applied since it was queued.
func (cp *Composer) Recompose(ctx context.Context, r *run.Run, src *load.Source, d *run.Deployment) (*run.Deployment, diag.List) {
	fresh, diags := cp.newDeployment(ctx, r, src, d.Name)
	if plansCurrentConfiguration(r.Request) {
		diags = append(diags, diag.From(cp.checkConfiguration(r.Request, src, []string{d.Name}))...)
	}
	if dep := src.Stack.Deployment(d.Name); dep != nil {
		fresh.Asked = &dep.Approval
	}
	rec, err := cp.store.Deployment(d.Name)
	diags = append(diags, diag.From(err)...)
	run.Oversight{Required: rec.Quorum.Required, ExcludeAuthor: rec.Quorum.ExcludeAuthor}.Tighten(&fresh.Approval)
	fresh.Variables, fresh.Losses, fresh.Selectors = d.Variables, d.Losses, Selectors(cp.opts.Env)
	fresh.Authors, fresh.Past = d.Authors, d.Past
	fresh.Links, fresh.Upstreams, fresh.HasReaders = d.Links, d.Upstreams, d.HasReaders
	for _, hold := range d.Holds { // some come from its rollout
		if !slices.Contains(fresh.Holds, hold) {
			fresh.Holds = append(fresh.Holds, hold)
		}
	}
	fresh.Diagnostics = append(fresh.Diagnostics, d.Diagnostics...).Unique()
	return fresh, diags
}
