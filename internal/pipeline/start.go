package pipeline

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Start records a new run of some deployments, ready for Drive. Bad input is refused before anything is recorded.
func (p *Pipeline) Start(ctx context.Context, src *load.Source, names []string, q run.Request) (*run.Run, error) {
	r, err := p.Compose(ctx, src, names, q)
	if err != nil {
		return nil, err
	}
	r.Lease = p.lease.ID
	if q.Kind.Applies() {
		if err := p.lockRun(ctx, r, r.Deployments); err != nil {
			return nil, err
		}
	}
	return r, p.Store.SaveRun(r)
}

func newRunID() string { return strings.ToLower(rand.Text()[:10]) }

// Compose makes a run of some deployments, and neither stores it nor takes a lock.
func (p *Pipeline) Compose(ctx context.Context, src *load.Source, names []string, q run.Request) (*run.Run, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	src, bin, noEngine := p.State.ChooseEngine(ctx, src, names)
	snap := src.Tree.Snapshot
	q.Given, q.Ephemeral = p.Eval.Storable(src)
	r := &run.Run{
		ID: newRunID(), Salt: rand.Text(), By: p.opts.By, Created: run.Now(), Request: q,
		Snapshot: src.Manifest, Source: snap.Undelivered(nil).ID(), Commit: snap.Commit, Dir: snap.Dir, Selectors: selectors(p.opts.Env),
	}
	diags := slices.Concat(src.Warnings, p.Guard.Unsupported(src, names, q.Mode == stack.Destroy))
	if err := diags.Err(); err != nil {
		return nil, err
	}
	if p.opts.Key != "" && !p.opts.Confine && r.Commit.ID != "" {
		r.Branch = git.BranchAt(ctx, p.opts.Dir)
	}
	if slices.ContainsFunc(src.Stack.Deployments, func(d *stack.Deployment) bool { return len(d.After) > 0 }) {
		release, unbounded, err := p.Loader.Release(ctx, src)
		if err != nil {
			return nil, err
		}
		r.Source, r.Unbounded, r.Differing = release.ID(), unbounded, p.Loader.Differing(ctx, src, release, names)
	}
	if q.Mode != stack.Destroy && !q.Kind.FromLastApply() {
		diags = append(diags, diag.From(p.Guard.Orphans(src, names))...)
		diags = append(diags, src.CheckGenerated(ctx)...)
	}
	if len(names) == 0 {
		diags = append(diags, diag.Errorf("The stack has no deployment", "%s", src.Stack.NoDeploymentHelp))
	}
	diags = append(diags, diag.From(checkNarrowing(src, q))...)
	for _, name := range names {
		d, found := p.newDeployment(ctx, r, src, name)
		diags = slices.Concat(diags, found, diag.From(p.Guard.NotePast(ctx, src, d)))
		r.Deployments = append(r.Deployments, d)
	}
	diags = append(diags, p.Guard.Transient(r, r.Deployments, q.Kind.NeedsLock())...)
	if !diags.HasErrors() {
		diags = append(diags, diag.From(p.Guard.SharedState(src))...)
	}
	r.Engine, r.Diagnostics = run.Engine{Name: bin.Name, Version: bin.Version}, append(diags, diag.From(noEngine)...).Unique()
	if err := r.Diagnostics.Err(); err != nil {
		return nil, err
	}
	variables, err := p.Variables(src)
	if err != nil {
		return nil, err
	}
	return r, variables.Record(ctx, r)
}

// Deployments lists those in the files, and then those that only the store still has.
// With none named, those that have been emptied are left out.
func (p *Pipeline) Deployments(src *load.Source, named []string) ([]string, error) {
	names := src.Stack.DeploymentNames()
	gone := func(u addr.Unit) bool { return src.Stack.Deployment(u.Deployment) == nil }
	orphans, err := history.OccupiedWhere(p.Store, gone)
	if err == nil && len(named) > 0 {
		orphans, err = p.Store.Units()
		orphans = slices.DeleteFunc(orphans, func(u addr.Unit) bool { return !gone(u) })
	}
	for _, u := range orphans {
		names = append(names, u.Deployment)
	}
	return slices.Compact(names), err
}

func checkNarrowing(src *load.Source, q run.Request) error {
	if q.Mode == stack.Destroy && len(q.Targets) == 0 {
		return nil // it may name a component that the files no longer have
	}
	var blocks []string
	for _, c := range src.Stack.Components {
		blocks = append(blocks, string(c.Addr))
	}
	narrowed := len(q.Targets)+len(q.Replace) > 0
	switch {
	case narrowed && len(blocks) > 1 && len(q.Components) == 0:
		return diag.Errorf("Say which component the addresses are in", "Add -c with one of: %s.", diag.Names(blocks))
	case !narrowed && len(q.Components) > 0:
		return diag.Errorf("A plan covers a whole deployment", "-c only says where --target and --replace apply, or what to destroy.")
	}
	for _, c := range q.Components {
		if !slices.Contains(blocks, string(c.Block())) {
			return load.NoSuchComponent(c, blocks)
		}
	}
	return nil
}

func (p *Pipeline) newDeployment(ctx context.Context, r *run.Run, src *load.Source, name string) (*run.Deployment, diag.List) {
	d := &run.Deployment{Name: name, Status: run.Queued, Mode: r.Request.Mode, Scan: run.Scan{Status: run.Skipped}}
	if r.Request.Kind.FromLastApply() {
		return d, p.driftDeployment(ctx, r, src, d)
	}
	dep := src.Stack.Deployment(name)
	if dep == nil && d.Mode != stack.Destroy {
		return d, diag.List{history.OrphanedDeployment(name)}
	}
	if dep == nil {
		var err error
		src, dep, err = p.Loader.LastApplied(name)
		if err != nil {
			return d, diag.From(err)
		}
	}
	d.Snapshot, d.Defined = src.Manifest, dep.Name
	rec, err := p.Store.Deployment(name)
	if err != nil {
		return d, diag.From(err)
	}
	d.Base, d.Predecessors = rec.Applies, rec.Announced()
	judged, diags := p.Policy.TakeSettings(ctx, r, d)
	if judged == nil {
		return d, diags
	}
	if dep.Destroy && d.Mode == stack.Normal {
		d.Mode = stack.Destroy
	}
	if d.Mode == stack.Destroy {
		var faults diag.List
		d.Units, faults = p.unitsToDestroy(r, src, dep, name)
		return d, slices.Concat(diags, faults, p.retain(r, src, d))
	}
	d.After, d.Blocks = dep.After, src.Blocks()
	scans, missing := p.Policy.WillScan(judged)
	d.Scan.Missing = judged.Checkov.Enable && !scans && !missing.HasErrors()
	if scans {
		d.Scan = run.Scan{Status: run.Queued, First: judged.Checkov.HaltOnFailure}
	}
	_, faults := p.Eval.Deployment(src, dep, true)
	return d, slices.Concat(diags, missing, faults)
}

// Outdated names the deployments of an earlier run whose gate settings are not those in the files today.
func (p *Pipeline) Outdated(ctx context.Context, r *run.Run) []string {
	today, err := p.Loader.Snapshot(ctx)
	var names []string
	for _, d := range r.Deployments {
		if err != nil || p.Policy.Outdated(ctx, today, d) {
			names = append(names, d.Name)
		}
	}
	return names
}

// Unreadable returns a failed run for a commit that no run could be made of, so that a server can show why.
func Unreadable(commit source.Commit, q run.Request, by string, why error) *run.Run {
	return &run.Run{ID: newRunID(), By: by, Created: run.Now(), Request: q, Commit: commit, Diagnostics: diag.From(why)}
}
