package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// side does one side's work once, checks that it was done, and returns the cost of the work alone.
type side func(context.Context) (sample, error)

// group is the rows that share a set-up. setUp is told which sides will be run.
type group struct {
	setUp func(b *bench, ctx context.Context, needed []string) (map[string]side, error)
	rows  []row
}

const (
	byTerrace     = "Terrace"
	byTerragrunt  = "Terragrunt"
	withScan      = "Terrace with Checkov"
	byEngine      = "tofu"
	onlyChanged   = "--changed"
	allUnits      = "all 200 units"
	fewUnits      = "20 units"
	asRootModules = "200 root modules"
	asComponents  = "200 components"
	manyStacks    = "1,000 stacks"
	fewStacks     = "100 stacks"
)

// The first apply comes first, because the plans then use what it made.
var groups = []group{
	{(*bench).firstApply, []row{
		{name: "aws-apply", work: "AWS, first apply, cold caches", ours: byTerrace, theirs: byTerragrunt, target: 2},
	}},
	{(*bench).awsPlans, []row{
		{name: "aws-plan", work: "AWS, no-change plan, scan off", ours: byTerrace, theirs: byTerragrunt, target: 6},
		{name: "aws-scan", work: "AWS, no-change plan, Checkov on and its cache cold", ours: withScan, theirs: byTerragrunt, target: 3},
	}},
	{(*bench).latencyUnits, []row{
		{name: "aws-latency", work: "AWS, no-change plan, 150 ms a call", ours: byTerrace, theirs: byTerragrunt, target: 6},
	}},
	{(*bench).latencyPlans, []row{
		{name: "refresh", work: "501 resources, 150 ms a call, no change", ours: byTerrace, theirs: byEngine, target: 4},
		{name: "refresh-tuned", work: "the same, against a tuned engine", ours: byTerrace, theirs: byTunedEngine, target: 2},
		{name: "refresh-throttled", work: "the same, throttled above 30 calls a second", ours: terraceThrottled, theirs: engineThrottled, target: 1},
		{name: "refresh-minimal", work: "the same, one edited, `--minimal-refresh`", ours: minimalRefresh, theirs: engineOnEdit, target: 6, calls: 20},
	}},
	{(*bench).lightPlans, []row{
		{name: "light", work: "light, no-change plan", ours: byTerrace, theirs: byTerragrunt, target: 3},
	}},
	{(*bench).rootModule, []row{
		{name: "root", work: "one AWS root module, plan and apply", ours: byTerrace, theirs: byEngine, target: 4},
	}},
	{(*bench).widePlans, []row{
		{name: "changed", work: "`--changed`, 1 unit of 200 edited", ours: onlyChanged, theirs: allUnits, target: 30},
		{name: "scale", work: "plan of 200 units", ours: allUnits, theirs: fewUnits, target: 11, growth: true, memory: 300},
	}},
	{(*bench).linkedPlans, []row{
		{name: "linked", work: "no-change plan of 200 linked root modules", ours: asRootModules, theirs: asComponents, target: 1.3, growth: true, memory: 300},
	}},
	{(*bench).discovery, []row{
		{name: "discovery", work: "discovery of 1,000 linked root modules", ours: manyStacks, theirs: fewStacks, target: 11, growth: true, memory: 300},
	}},
	{(*bench).unitPlans, []row{
		{name: "units-plan", work: "AWS as Terragrunt units, no-change plan", ours: byTerrace, theirs: byTerragrunt, target: 8},
	}},
	{(*bench).unitReads, []row{
		{name: "units-read", work: "check of 1,000 Terragrunt units", ours: byTerrace, theirs: byTerragrunt, target: 5, memory: 500},
	}},
	{(*bench).amongFiles, []row{
		{name: "among-files", work: "second plan of a small stack among 50,000 files", ours: inLargeRepository, theirs: byItself, target: 2, growth: true},
	}},
	{(*bench).newAmongFiles, []row{
		{name: "among-files-new", work: "the same, before its first apply", ours: inLargeRepository, theirs: byItself, target: 2, growth: true},
	}},
	{(*bench).remoteAmongFiles, []row{
		{name: "among-files-module", work: "second plan of a stack with a git module among 50,000 files", ours: inLargeRepository, theirs: byItself, target: 2, growth: true},
	}},
	{(*bench).amongUnits, []row{
		{name: "among-units", work: "second plan of one Terragrunt unit among 5,000", ours: inLargeRepository, theirs: byItself, target: 2, growth: true},
	}},
	{(*bench).largeScans, []row{
		{name: "large-scan", work: "5,001 resources, one edited, Checkov on", ours: scanOn, theirs: scanOff, target: 2, growth: true},
	}},
	{(*bench).journaledApplies, []row{
		{name: "journal", work: "apply of 500 AWS resources, with the journal", ours: withJournal, theirs: withoutJournal, target: 1.05, growth: true},
	}},
	{(*bench).pushes, []row{
		{name: "push", work: "server CPU for a push that touches none of 100 stacks", ours: manyConnected, theirs: fewConnected, target: 2, growth: true},
	}},
}

// pair is one workload as each tool last applied it.
type pair struct {
	terrace    *terrace
	terragrunt *terragrunt
}

// applies returns sides that each apply a new copy of the workload, with nothing cached, and leave it in p.
func (b *bench) applies(w *workload, p *pair) map[string]side {
	return map[string]side{
		byTerrace:    applying(w, b.newTerrace, &p.terrace),
		byTerragrunt: applying(w, b.newTerragrunt, &p.terragrunt),
	}
}

// tool is Terrace or Terragrunt, with its copy of a workload.
type tool interface {
	apply(context.Context) (sample, error)
	state(ctx context.Context, deployment, component string) ([]byte, error)
}

func applying[T tool](w *workload, newCopy func(context.Context, *workload) (T, error), applied *T) side {
	return func(ctx context.Context) (sample, error) {
		t, err := newCopy(ctx, w)
		if err != nil {
			return sample{}, err
		}
		s, err := t.apply(ctx)
		if err != nil {
			return s, err
		}
		err = w.checkStates(ctx, t.state)
		if err == nil {
			*applied = t
		}
		return s, err
	}
}

// plans returns sides that plan no change, after applying whatever p lacks.
func (b *bench) plans(ctx context.Context, w *workload, p *pair) (map[string]side, error) {
	for name, apply := range b.applies(w, p) {
		if name == byTerrace && p.terrace == nil || name == byTerragrunt && p.terragrunt == nil {
			if _, err := apply(ctx); err != nil {
				return nil, err
			}
		}
	}
	return map[string]side{
		byTerragrunt: p.terragrunt.plan,
		withScan:     p.terrace.planAndScan,
		byTerrace: func(ctx context.Context) (sample, error) {
			s, _, err := p.terrace.plan(ctx, "")
			return s, err
		},
	}, nil
}

func (b *bench) firstApply(ctx context.Context, _ []string) (map[string]side, error) {
	return b.applies(awsWorkload, &b.aws), b.startMoto(ctx)
}

func (b *bench) awsPlans(ctx context.Context, _ []string) (map[string]side, error) {
	if err := b.startMoto(ctx); err != nil {
		return nil, err
	}
	return b.plans(ctx, awsWorkload, &b.aws)
}

func (b *bench) lightPlans(ctx context.Context, _ []string) (map[string]side, error) {
	return b.plans(ctx, lightWorkload, &pair{})
}

func (b *bench) widePlans(ctx context.Context, needed []string) (map[string]side, error) {
	all, err := b.edited(ctx, 200)
	if err != nil {
		return nil, err
	}
	sides := map[string]side{allUnits: all(), onlyChanged: all("--changed")}
	if slices.Contains(needed, fewUnits) {
		few, err := b.edited(ctx, 20)
		if err != nil {
			return nil, err
		}
		sides[fewUnits] = few()
	}
	return sides, nil
}

// edited applies n components and edits the module of one. It returns a maker of sides that plan with some flags.
func (b *bench) edited(ctx context.Context, n int) (func(flags ...string) side, error) {
	w := wideWorkload(n)
	t, err := b.newTerrace(ctx, w)
	if err != nil {
		return nil, err
	}
	t.watchMemory = true
	applied, err := t.apply(ctx)
	if err != nil {
		return nil, err
	}
	progress("applied %d units: %s", n, applied)
	c := w.components[n/2]
	c.body += "\nresource \"random_pet\" \"added\" {}\n"
	if err := writeFiles(t.dir, map[string]string{c.file(): w.module(c)}); err != nil {
		return nil, err
	}
	return func(flags ...string) side {
		return func(ctx context.Context) (sample, error) {
			s, _, err := t.plan(ctx, c.name, flags...)
			s.peak = max(s.peak, applied.peak)
			return s, err
		}
	}, nil
}

// rootModule gives each side the AWS network as a root module, already applied. Each round renames its resources.
func (b *bench) rootModule(ctx context.Context, _ []string) (map[string]side, error) {
	if err := b.startMoto(ctx); err != nil {
		return nil, err
	}
	network := awsWorkload.components[0]
	files := map[string]string{
		"main.tf": awsWorkload.module(network), "providers.tf": awsWorkload.providerBlocks(), "terrace.hcl": settings(false),
	}
	var places [2]*place
	for i := range places {
		var err error
		places[i], err = b.newPlace(ctx, awsWorkload)
		if err != nil {
			return nil, err
		}
		files[lockFile] = places[i].lock
		if err := writeFiles(places[i].dir, files); err != nil {
			return nil, err
		}
	}
	bare, ours := places[0], &terrace{place: places[1]}
	if _, _, err := bare.run(ctx, "tofu", "init", "-input=false"); err != nil {
		return nil, err
	}
	sides := map[string]side{
		byEngine: renaming(bare, network, func(ctx context.Context) (sample, []byte, error) {
			plan, _, err := bare.run(ctx, "tofu", "plan", "-input=false", "-out=plan")
			if err != nil {
				return plan, nil, err
			}
			apply, _, err := bare.run(ctx, "tofu", "apply", "-input=false", "plan")
			state, readErr := os.ReadFile(filepath.Join(bare.dir, "terraform.tfstate"))
			return sample{wall: plan.wall + apply.wall, cpu: plan.cpu + apply.cpu}, state, errors.Join(err, readErr)
		}),
		byTerrace: renaming(ours.place, network, func(ctx context.Context) (sample, []byte, error) {
			s, _, err := ours.command(ctx, "apply", "--auto-approve=all")
			if err != nil {
				return s, nil, err
			}
			state, err := ours.state(ctx, "default", "main")
			return s, state, err
		}),
	}
	for _, first := range sides {
		if _, err := first(ctx); err != nil {
			return nil, err
		}
	}
	return sides, nil
}

func renaming(p *place, c component, apply func(context.Context) (sample, []byte, error)) side {
	round := 0
	return func(ctx context.Context) (sample, error) {
		round++
		name := fmt.Sprintf("round-%d", round)
		if err := writeFiles(p.dir, map[string]string{"terraform.tfvars": fmt.Sprintf("name = %q\nfolder = \"\"\n", name)}); err != nil {
			return sample{}, err
		}
		s, state, err := apply(ctx)
		if err != nil {
			return s, err
		}
		return s, c.checkState(state, name)
	}
}
