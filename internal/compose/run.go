package compose

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/trace"
)

func newRunID() string { return strings.ToLower(rand.Text()[:10]) }

// Run makes a run of some deployments. It neither stores the run nor takes a lock.
func (cp *Composer) Run(ctx context.Context, src *load.Source, names []string, q run.Request) (*run.Run, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	src, bin, noEngine := cp.state.ChooseEngine(ctx, src, names)
	snap := src.Tree.Snapshot
	q.Given, q.Ephemeral = cp.eval.SplitGiven(src)
	r := &run.Run{
		ID: newRunID(), Salt: rand.Text(), By: cp.opts.By, Created: run.Now(), Request: q,
		Snapshot: src.Manifest, Source: snap.Undelivered(nil).ID(), Commit: snap.Commit, Dir: snap.Dir, Selectors: Selectors(cp.opts.Env),
	}
	diags := slices.Concat(src.Warnings, cp.guard.Unsupported(src, names, q.Mode == stack.Destroy))
	if err := diags.Err(); err != nil {
		return nil, err
	}
	if cp.opts.MayTravel && r.Commit.ID != "" {
		r.Branch = git.BranchAt(ctx, cp.opts.Dir)
	}
	if slices.ContainsFunc(src.Stack.Deployments, func(d *stack.Deployment) bool { return len(d.After) > 0 }) {
		release, unbounded, err := cp.loader.Release(ctx, src)
		if err != nil {
			return nil, err
		}
		r.Source, r.Unbounded, r.Differing = release.ID(), unbounded, cp.loader.DifferingFiles(ctx, src, release, names)
	}
	if q.Mode != stack.Destroy && !q.Kind.FromLastApply() {
		diags = append(diags, diag.From(cp.guard.Orphans(src, names))...)
		diags = append(diags, src.CheckGenerated(ctx)...)
	}
	if len(names) == 0 {
		diags = append(diags, diag.Errorf("The stack has no deployment", "%s", src.Stack.NoDeploymentHelp))
	}
	diags = append(diags, diag.From(checkNarrowing(src, q))...)
	for _, name := range names {
		d, found := cp.newDeployment(ctx, r, src, name)
		diags = slices.Concat(diags, found, diag.From(cp.guard.NotePast(ctx, src, d)))
		r.Deployments = append(r.Deployments, d)
	}
	diags = append(diags, cp.guard.Transient(r, r.Deployments, q.Kind.NeedsLock())...)
	if !diags.HasErrors() {
		diags = append(diags, diag.From(cp.guard.SharedState(src))...)
	}
	r.Engine, r.Diagnostics = run.Engine{Name: bin.Name, Version: bin.Version}, append(diags, diag.From(noEngine)...).Unique()
	if err := r.Diagnostics.Err(); err != nil {
		return nil, err
	}
	variables, err := trace.New(src, cp.opts.Dir, cp.opts.Given, cp.store, cp.eval)
	if err != nil {
		return nil, err
	}
	return r, variables.Record(ctx, r)
}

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
	return slices.Compact(names), err
}

// checkNarrowing checks that -c, --target and --replace fit the components of the stack.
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

// newDeployment makes one deployment's part of a run: its settings, and the blocks to plan or the units to destroy.
func (cp *Composer) newDeployment(ctx context.Context, r *run.Run, src *load.Source, name string) (*run.Deployment, diag.List) {
	d := &run.Deployment{Name: name, Status: run.Queued, Mode: r.Request.Mode, Scan: run.Scan{Status: run.Skipped}}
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
		return d, slices.Concat(diags, problems, cp.retain(r, src, d))
	}
	d.After, d.Blocks = dep.After, src.Blocks()
	scans, missing := cp.policy.WillScan(settings)
	d.Scan.Missing = settings.Checkov.Enable && !scans && !missing.HasErrors()
	if scans {
		d.Scan = run.Scan{Status: run.Queued, First: settings.Checkov.HaltOnFailure}
	}
	problems := cp.eval.Validate(src, dep)
	return d, slices.Concat(diags, missing, problems)
}

// Unreadable returns a failed run for a commit whose configuration has errors, so that a server can show why.
func Unreadable(commit source.Commit, q run.Request, by string, why error) *run.Run {
	return &run.Run{ID: newRunID(), By: by, Created: run.Now(), Request: q, Commit: commit, Diagnostics: diag.From(why)}
}

// Recompose composes a deployment of a server's queued run anew, from what the store holds now.
func (cp *Composer) Recompose(ctx context.Context, r *run.Run, src *load.Source, d *run.Deployment) (*run.Deployment, diag.List) {
	fresh, diags := cp.newDeployment(ctx, r, src, d.Name)
	if r.Request.Mode != stack.Destroy && !r.Request.Kind.FromLastApply() {
		diags = append(diags, diag.From(cp.guard.Orphans(src, []string{d.Name}))...)
	}
	if dep := src.Stack.Deployment(d.Name); dep != nil {
		fresh.Asked = &dep.Approval
	}
	rec, err := cp.store.Deployment(d.Name)
	diags = append(diags, diag.From(err)...)
	run.Oversight{Required: rec.Quorum.Required, ExcludeAuthor: rec.Quorum.ExcludeAuthor}.Tighten(&fresh.Approval)
	fresh.Variables, fresh.Losses, fresh.Selectors = d.Variables, d.Losses, Selectors(cp.opts.Env)
	fresh.Authors, fresh.Past = d.Authors, d.Past
	fresh.Diagnostics = append(fresh.Diagnostics, d.Diagnostics...).Unique()
	return fresh, diags
}

// Selectors returns the environment variables that choose a cloud account or region.
func Selectors(environ []string) map[string]string {
	env, found := engine.Variables(environ), map[string]string{}
	for _, name := range stack.Selectors {
		if env[name] != "" {
			found[name] = env[name]
		}
	}
	return found
}
