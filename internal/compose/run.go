package compose

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/git"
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
	if err := cp.CheckListed(src, names, q); err != nil {
		return nil, err
	}
	src, bin, engineErr := cp.state.ChooseEngine(ctx, src, names)
	snap := src.Tree.Snapshot
	q.Given, q.Ephemeral = cp.eval.SplitGiven(src)
	q.Head = cp.opts.Head
	r := &run.Run{
		ID: newRunID(), Salt: rand.Text(), By: cp.opts.By, Created: run.Now(), Request: q,
		Snapshot: src.Manifest, Source: snap.Undelivered(nil).ID(), Commit: snap.Commit, Dir: snap.Dir, Selectors: Selectors(cp.opts.Env),
	}
	diags := slices.Concat(src.Warnings, cp.withoutSpareFiles(cp.guard.Unsupported(src, names, q.Mode == stack.Destroy)))
	diags = append(diags, src.CheckNotExcluded(q.Command(q.Mode))...)
	if err := diags.Err(); err != nil {
		return nil, err
	}
	if cp.opts.MayTravel && r.Commit.ID != "" {
		r.Branch = git.BranchAt(ctx, cp.opts.Dir)
	}
	if err := cp.setRelease(ctx, r, src, names); err != nil {
		return nil, err
	}
	if plansCurrentConfiguration(q) {
		promotion, err := cp.loader.Promotion(ctx, src)
		if err != nil {
			return nil, err
		}
		r.Promotion = promotion
		diags = append(diags, diag.From(cp.checkConfiguration(q, src, names))...)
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
	diags = append(diags, cp.holdForUntrackedValues(r)...)
	diags = append(diags, cp.guard.Transient(r, r.Deployments, q.Kind.NeedsLock())...)
	if !diags.HasErrors() {
		diags = append(diags, diag.From(cp.guard.SharedState(src))...)
	}
	r.Engine = run.Engine{Name: bin.Name, Version: bin.Version}
	r.Diagnostics = append(diags, diag.From(engineErr)...).Unique()
	if err := r.Diagnostics.Err(); err != nil {
		return nil, err
	}
	variables, err := trace.New(src, cp.loader.SourceDir(), cp.opts.Given, cp.store, cp.eval)
	if err != nil {
		return nil, err
	}
	return r, variables.Record(ctx, r)
}

// plansCurrentConfiguration is false for a destroy and for a drift check, which use the configuration of the last apply.
func plansCurrentConfiguration(q run.Request) bool {
	return q.Mode != stack.Destroy && !q.Kind.FromLastApply()
}

// setRelease records which files must have been applied to the earlier deployments, if any deployment comes after another.
func (cp *Composer) setRelease(ctx context.Context, r *run.Run, src *load.Source, names []string) error {
	if !slices.ContainsFunc(src.Stack.Deployments, func(d *stack.Deployment) bool { return len(d.After) > 0 }) {
		return nil
	}
	release, unbounded, err := cp.loader.Release(ctx, src)
	if err != nil {
		return err
	}
	r.Source, r.Unbounded = release.ID(), unbounded
	r.Differing = cp.loader.DifferingFiles(ctx, src, release, names)
	return nil
}

// The codes of the errors whose remedies name a flag.
const (
	ComponentNeeded   diag.Code = "component needed"
	ComponentUnwanted diag.Code = "component unwanted"
)

// checkNarrowing checks that -c, --target and --replace fit the components of the stack.
func checkNarrowing(src *load.Source, q run.Request) error {
	if q.Mode == stack.Destroy && len(q.Targets) == 0 {
		return nil // it may name a component that is no longer in the configuration
	}
	var blocks []string
	for _, c := range src.Stack.Components {
		blocks = append(blocks, string(c.Addr))
	}
	narrowed := len(q.Targets)+len(q.Replace) > 0
	switch {
	case narrowed && len(blocks) > 1 && len(q.Components) == 0:
		return diag.Errorf("Say which component the addresses are in", "Add -c with one of: %s.", diag.Names(blocks)).WithCode(ComponentNeeded)
	case !narrowed && len(q.Components) > 0:
		return diag.Errorf("A plan covers a whole deployment", "-c only says where --target and --replace apply, or what to destroy.").WithCode(ComponentUnwanted)
	}
	for _, c := range q.Components {
		if !slices.Contains(blocks, string(c.Block())) {
			return load.NoSuchComponent(c, blocks)
		}
	}
	return nil
}

// Unreadable returns a failed run for a commit whose configuration has errors, so that a server can show why.
func Unreadable(commit source.Commit, q run.Request, by string, why error) *run.Run {
	return &run.Run{ID: newRunID(), By: by, Created: run.Now(), Request: q, Commit: commit, Diagnostics: diag.From(why)}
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
