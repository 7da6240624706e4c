package rego

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/isolate"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

var policyTask = isolate.Task[job, result]{Name: "rego", Limits: isolate.Limits{Time: time.Minute, Memory: 2 << 30}, Do: do}

func init() { policyTask.Serve() }

// maxAtOnce keeps a slow policy in a run of many units from taking every evaluator.
const maxAtOnce = 4

// Policies is a set of policies that compiles. It is safe for concurrent use.
// OPA reads, compiles and evaluates them only in an evaluator's process.
type Policies struct {
	tree        *source.Tree // nil for an empty set
	settings    stack.Policy
	fingerprint string
	warnings    diag.List
	turns       chan struct{}
}

type job struct {
	Settings stack.Policy
	Checking bool // or else only compiling
	Plan     []byte
	Run      Run
}

type result struct {
	Fingerprint string
	Checks      change.Checks
	Diags       diag.List
}

// Load compiles the policies under the given paths; no paths give an empty set. With errors, the set is nil.
func Load(ctx context.Context, tree *source.Tree, settings stack.Policy) (*Policies, diag.List) {
	if len(settings.Paths) == 0 {
		return &Policies{}, nil
	}
	r, err := policyTask.Run(ctx, tree, job{Settings: settings})
	switch {
	case ctx.Err() != nil:
		return nil, diag.From(ctx.Err())
	case err != nil:
		return nil, diag.List{isolate.Explain(err, "Compiling the policies was stopped", settings.Pos)}
	case r.Diags.HasErrors():
		return nil, r.Diags
	}
	return &Policies{tree, settings, r.Fingerprint, r.Diags, make(chan struct{}, maxAtOnce)}, r.Diags
}

// Check evaluates every rule and policy on a plan. Only the policies of a set see the run.
// Messages are the policies' own words and can quote plan values; errors never do.
func (p *Policies) Check(ctx context.Context, planJSON []byte, run Run) (change.Checks, error) {
	if p.Empty() {
		return change.Checks{}, nil
	}
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done(): // Run then starts nothing
	}
	r, err := policyTask.Run(ctx, p.tree, job{p.settings, true, planJSON, run})
	switch {
	case ctx.Err() != nil:
		return change.Checks{}, fmt.Errorf("the policies did not finish: %w", context.Cause(ctx))
	case err != nil:
		return change.Checks{}, isolate.Explain(err, "Policy was stopped", p.settings.Pos)
	case r.Diags.HasErrors():
		return change.Checks{}, r.Diags
	}
	return check.Merge(change.Checks{}, r.Checks), nil
}

// Fingerprint changes with a rule, the data that a rule reads, or a policy's query or level. It is "" for an empty set.
func (p *Policies) Fingerprint() string { return p.fingerprint }

// Warnings returns the warnings from loading the policies.
func (p *Policies) Warnings() diag.List { return p.warnings }

// Empty reports whether there is nothing to evaluate.
func (p *Policies) Empty() bool { return p.tree == nil }

// last is what an evaluator's process compiled for its last job, since a run checks many plans with one set.
var last struct {
	tree  *source.Tree
	paths []string
	set   *compiled
}

func do(j *isolate.Job, asked job) result {
	ctx := context.Background() // the process is killed instead
	if !asked.Checking || last.set == nil || last.tree != j.Tree() || !slices.Equal(last.paths, asked.Settings.Paths) {
		set, diags := compile(ctx, j.Tree(), asked.Settings, j.At)
		last.tree, last.paths, last.set = j.Tree(), asked.Settings.Paths, set
		if set == nil {
			return result{Diags: diags}
		}
		if !asked.Checking {
			return result{Fingerprint: set.fingerprint, Diags: diags}
		}
	}
	checks, err := last.set.check(ctx, asked.Plan, asked.Run, j.At)
	return result{Checks: checks, Diags: diag.From(err)}
}
