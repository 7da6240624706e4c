package pipeline

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Start records a new run of some deployments, ready for Drive. Bad input is refused before anything is recorded.
func (p *Pipeline) Start(ctx context.Context, src *Source, names []string, q run.Request) (*run.Run, error) {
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
func (p *Pipeline) Compose(ctx context.Context, src *Source, names []string, q run.Request) (*run.Run, error) {
	src, bin, noEngine := p.settleEngine(ctx, src, names)
	snap := src.Tree.Snapshot
	q.Given, q.Ephemeral = p.storable(src)
	r := &run.Run{
		ID: newRunID(), Salt: rand.Text(), By: p.By, Created: now(), Request: q,
		Snapshot: src.manifest, Source: snap.Undelivered(nil).ID(), Commit: snap.Commit, Dir: snap.Dir, Selectors: selectors(p.Env),
	}
	diags := slices.Concat(src.Warnings, p.guardDoubts(src, names, q.Mode == stack.Destroy))
	if err := diags.Err(); err != nil {
		return nil, err
	}
	if p.Key != "" && !p.Confine && r.Commit.ID != "" {
		r.Branch = git.BranchAt(ctx, p.Dir)
	}
	if slices.ContainsFunc(src.Stack.Deployments, func(d *stack.Deployment) bool { return len(d.After) > 0 }) {
		release, unbounded, err := p.release(ctx, src)
		if err != nil {
			return nil, err
		}
		r.Source, r.Unbounded, r.Differing = release.ID(), unbounded, p.differing(ctx, src, release, names)
	}
	if q.Mode != stack.Destroy && !q.Kind.FromLastApply() {
		diags = append(diags, diag.From(p.guardOrphans(src, names))...)
		diags = append(diags, src.checkGenerated(ctx)...)
	}
	if len(names) == 0 {
		diags = append(diags, diag.Errorf("The stack has no deployment", "%s", src.Stack.NoDeploymentHelp))
	}
	diags = append(diags, diag.From(checkNarrowing(src, q))...)
	for _, name := range names {
		d, found := p.newDeployment(ctx, r, src, name)
		diags = slices.Concat(diags, found, diag.From(p.notePast(ctx, src, d)))
		r.Deployments = append(r.Deployments, d)
	}
	diags = append(diags, p.checkTransient(r, r.Deployments, q.Kind.NeedsLock())...)
	if !diags.HasErrors() {
		diags = append(diags, diag.From(p.guardSharedState(src))...)
	}
	r.Engine, r.Diagnostics = run.Engine{Name: bin.Name, Version: bin.Version}, append(diags, diag.From(noEngine)...).Unique()
	if err := r.Diagnostics.Err(); err != nil {
		return nil, err
	}
	return r, p.recordVariables(ctx, r, src)
}

// Deployments lists those in the files, and then those that only the store still has.
// With none named, those that have been emptied are left out.
func (p *Pipeline) Deployments(src *Source, named []string) ([]string, error) {
	names := src.Stack.DeploymentNames()
	gone := func(u addr.Unit) bool { return src.Stack.Deployment(u.Deployment) == nil }
	orphans, err := occupied(p.Store, gone)
	if err == nil && len(named) > 0 {
		orphans, err = p.Store.Units()
		orphans = slices.DeleteFunc(orphans, func(u addr.Unit) bool { return !gone(u) })
	}
	for _, u := range orphans {
		names = append(names, u.Deployment)
	}
	return slices.Compact(names), err
}

func checkNarrowing(src *Source, q run.Request) error {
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
		return diag.Errorf("Say which component the addresses are in", "Add -c with one of: %s.", list(blocks))
	case !narrowed && len(q.Components) > 0:
		return diag.Errorf("A plan covers a whole deployment", "-c only says where --target and --replace apply, or what to destroy.")
	}
	for _, c := range q.Components {
		if !slices.Contains(blocks, string(c.Block())) {
			return noSuchComponent(c, blocks)
		}
	}
	return nil
}

func noSuchComponent(c addr.Component, known []string) error {
	return diag.Errorf("No component "+string(c), "Choose from: %s.%s", list(known), diag.Suggest(string(c), known))
}

func (p *Pipeline) guardOrphans(src *Source, names []string) error {
	orphans, err := occupied(p.Store, func(u addr.Unit) bool {
		dep := src.Stack.Deployment(u.Deployment)
		return dep == nil || !dep.Destroy && slices.Contains(names, u.Deployment) &&
			!slices.ContainsFunc(src.Stack.Components, func(c stack.Component) bool { return c.Addr == u.Component.Block() })
	})
	for _, u := range orphans {
		if src.Stack.Deployment(u.Deployment) == nil {
			err = errors.Join(err, orphanedDeployment(u.Deployment))
		} else {
			err = errors.Join(err, orphanedUnit(u))
		}
	}
	return err
}

func (p *Pipeline) newDeployment(ctx context.Context, r *run.Run, src *Source, name string) (*run.Deployment, diag.List) {
	d := &run.Deployment{Name: name, Status: run.Queued, Mode: r.Request.Mode, Scan: run.Scan{Status: run.Skipped}}
	if err := checkRequest(r); err != nil {
		return d, diag.From(err)
	}
	if r.Request.Kind.FromLastApply() {
		return d, p.driftDeployment(ctx, r, src, d)
	}
	dep := src.Stack.Deployment(name)
	if dep == nil && d.Mode != stack.Destroy {
		return d, diag.List{orphanedDeployment(name)}
	}
	if dep == nil {
		var err error
		src, dep, err = p.lastApplied(name)
		if err != nil {
			return d, diag.From(err)
		}
	}
	d.Snapshot, d.Defined = src.manifest, dep.Name
	rec, err := p.Store.Deployment(name)
	if err != nil {
		return d, diag.From(err)
	}
	d.Base, d.Follows = rec.Applies, rec.Announced()
	judged, diags := p.takeSettings(ctx, r, d)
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
	d.After, d.Blocks = dep.After, src.blocks()
	scans, missing := p.scans(judged)
	d.Scan.Missing = judged.Checkov.Enable && !scans && !missing.HasErrors()
	if scans {
		d.Scan = run.Scan{Status: run.Queued, First: judged.Checkov.HaltOnFailure}
	}
	_, faults := p.rehearse(src, dep, true)
	return d, slices.Concat(diags, missing, faults)
}

// settle fills in a deployment's gate settings, and returns it with its strictest checks; nil if it cannot.
func (p *Pipeline) settle(ctx context.Context, src *Source, dep *stack.Deployment, d *run.Deployment) (*stack.Deployment, diag.List) {
	own, err := p.runChecks(src, dep, d)
	if err != nil {
		return nil, diag.From(err)
	}
	dep = own.strictest(dep)
	settings, diags := gateSettings(ctx, src, dep)
	d.Settings, d.Safeguards = src.withGuards(settings, own), src.safeguards(ctx, dep)
	return dep, diags
}

// Outdated names the deployments of an earlier run whose gate settings are not those in the files today.
func (p *Pipeline) Outdated(ctx context.Context, r *run.Run) []string {
	today, err := p.Snapshot(ctx)
	var names []string
	for _, d := range r.Deployments {
		now := run.Deployment{Name: d.Name, Mode: d.Mode, Approval: d.Approval, From: d.From}
		if err == nil {
			if dep := today.Stack.Deployment(d.Name); dep != nil {
				now.Snapshot, now.Defined = today.manifest, dep.Name
				_, _ = p.settle(ctx, today, dep, &now) // settings that cannot be read differ
			}
		}
		if now.Settings != d.Settings {
			names = append(names, d.Name)
		}
	}
	return names
}

// lastApplied returns a deployment as the files had it at its last apply.
func (p *Pipeline) lastApplied(name string) (*Source, *stack.Deployment, error) {
	rec, err := p.Store.Deployment(name)
	if err != nil {
		return nil, nil, err
	}
	if rec.Last.Snapshot == "" {
		return nil, nil, diag.Errorf("Deployment "+name+" has state but was never applied",
			"So there is no source to destroy it with. Put it back in the files, or rename it with: terrace state rename %s NEW_NAME", name)
	}
	src, err := p.source(rec.Last.Snapshot)
	if err != nil {
		return nil, nil, err
	}
	dep, err := src.Deployment(rec.Last.Name.Deployment)
	return src, dep, err
}

// gateSettings fingerprints everything that decides at a deployment's gate.
func gateSettings(ctx context.Context, src *Source, dep *stack.Deployment) (string, diag.List) {
	policies, badPolicy := src.policy(ctx)
	scan, badScan := src.scanConfig(dep)
	if err := errors.Join(badPolicy, badScan); err != nil {
		return "", diag.From(err)
	}
	approval, rules := dep.Approval, ""
	approval.Notify, approval.Instructions = nil, ""
	if dep.Rules != nil {
		rules = dep.Rules.Fingerprint
	}
	text, err := json.Marshal(struct {
		Approval                 stack.Approval
		After                    []string
		Checkov, Policies, Rules string
	}{approval, dep.After, scan.Fingerprint(), policies.Fingerprint(), rules})
	return string(source.HashOf(text)), slices.Concat(diag.From(err), scan.warnings, policies.Warnings())
}

// rehearse evaluates a deployment with no outputs known, which finds most faults before an engine starts.
func (p *Pipeline) rehearse(src *Source, dep *stack.Deployment, complete bool) ([]*stack.Unit, diag.List) {
	scope, err := p.scope(src, dep.Name, basis{Origin: store.Origin{At: now()}}, stack.Planning)
	if err != nil {
		return nil, diag.From(err)
	}
	scope.Given = p.Given
	units, diags := src.expandAll(dep, scope)
	for _, u := range units {
		if complete && u.Removal == "" {
			diags = append(diags, p.missingInputs(dep.Name, u)...)
		}
	}
	return units, redactorOf(scope).Diagnostics(diags)
}

// guardSharedState looks at every deployment, since one that is not in this run can be harmed just as well.
func (p *Pipeline) guardSharedState(src *Source) error {
	if len(src.Stack.Components) > 1 {
		return nil // only a root module has a backend of its own
	}
	owners := map[string]string{}
	for _, dep := range src.Stack.Deployments {
		units, diags := p.rehearse(src, dep, false)
		for _, u := range units {
			if u.Backend == nil || u.Backend.Generated() {
				return nil
			}
			if first, taken := owners[u.Backend.Location]; taken && !diags.HasErrors() {
				return format.SharedStateError(u.Module, u.Backend.Location, first, dep.Name)
			}
			owners[u.Backend.Location] = dep.Name
		}
	}
	return nil
}
