// Package pipeline drives a run from its start to its end.
//
// Package run says which steps come next. This package carries each out with the packages below it, and records the result.
package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/checkout"
	"github.com/terrace/terrace/internal/compose"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/guard"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/records"
	"github.com/terrace/terrace/internal/recovery"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/stateops"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/trace"
)

// Pipeline works on one stack for one process. Its exported parts serve the commands that are not a run.
type Pipeline struct {
	Store    *store.Stack
	Runner   *runner.Runner
	Checkout *checkout.Folder
	Loader   *load.Loader
	Eval     *eval.Evaluator
	Policy   *policy.Checker
	Records  *records.Client
	Guard    *guard.Guard
	Recovery *recovery.Recoverer
	State    *stateops.Ops
	Composer *compose.Composer

	opts   Options
	lease  *store.Lease
	shared *shared
}

// shared is what a pipeline has in common with those that With makes from it.
type shared struct {
	runner   runner.Pool
	checkout checkout.Cache
	load     load.Cache
	eval     eval.Cache
	policy   policy.Cache
	records  records.Session
	guard    guard.Cache
	// newest has the fullest values, which writing a record at the end may need.
	newest *Pipeline
}

// New returns a pipeline for a stack of a store. Call Recovery.Recover before anything else, and Close at the end.
func New(k *store.Stack, o Options) (*Pipeline, error) {
	o, err := o.checked()
	if err != nil {
		return nil, err
	}
	lease, err := k.NewLease()
	if err != nil {
		return nil, err
	}
	sh := &shared{}
	sh.runner.Keepers, _, _ = o.Pool.parts()
	p := assemble(k.Under(lease), o, lease, sh)
	p.shared.newest = p
	return p, nil
}

// With returns a pipeline with some options changed, such as the values that are known only once the stack has been read.
// It shares the lease, locks and caches of p, which stays as it is. Closing either closes both.
// The options that restrict a stack cannot be changed.
func (p *Pipeline) With(change func(*Options)) *Pipeline {
	o := p.opts
	change(&o)
	o.Confine, o.Sandbox, o.Providers = p.opts.Confine, p.opts.Sandbox, p.opts.Providers
	p.shared.newest = assemble(p.Store, o, p.lease, p.shared)
	return p.shared.newest
}

// assemble builds the parts, each from the options and the earlier parts that it needs.
func assemble(k *store.Stack, o Options, lease *store.Lease, sh *shared) *Pipeline {
	p := &Pipeline{Store: k, opts: o, lease: lease, shared: sh}
	notice := func(text string) { o.Observer.Notice(text) }
	_, scanners, hashes := o.Pool.parts()
	p.Runner = runner.New(runner.Options{
		StackID: k.ID, StackName: k.Name, Dir: o.Dir, Cache: o.Cache, Work: o.Work, Temp: p.temp(), Env: o.Env,
		Confine: o.Confine, Sandbox: o.Sandbox, Providers: o.Providers, Credentials: o.Credentials, OnOutput: o.OnOutput,
		Registries: o.Registries, Logins: o.Logins,
	}, host{k, p}, &sh.runner)
	p.Checkout = checkout.New(k, checkout.Options{Dir: o.Dir, Cache: o.Cache, Checkout: o.Checkout}, &sh.checkout)
	p.Loader = load.New(k, load.Options{
		Dir: o.Dir, Cache: o.Cache, Exclude: o.Exclude, Env: o.Env, Engine: o.Engine, Given: o.Given, Types: o.Types,
		RealStore: o.RealStore, Git: o.Git, Commit: o.Commit, Checkout: o.Checkout, Confine: o.Confine,
		MayLackModules: o.MayLackModules, OnlySettings: o.OnlySettings, Workspaces: o.workspacesOf(k.Name), Hashes: hashes, Notice: notice,
		StoredValues: func() ([]filedeps.Given, error) { return p.Eval.StoredValues() },
	}, p.Runner, p.Checkout, &sh.load)
	p.Eval = eval.New(k, eval.Options{
		Dir: o.Dir, Env: o.Env, Given: o.Given, Issuer: o.Issuer, Varsets: o.Varsets, UpstreamNamed: o.UpstreamNamed, Confine: o.Confine, LocalStates: o.localStates(),
	}, p.Runner, p.Loader, &sh.records.Carried, &sh.eval)
	p.Policy = policy.New(k, policy.Options{
		Given: o.Given, Oversight: o.Oversight, Connection: o.Connection, Env: o.Env, Parallelism: o.Parallelism,
		Checkov: checkov.Options{Env: o.Env, Temp: p.temp(), Cache: p.checkovCache(), Sandbox: o.Sandbox, Shared: scanners},
	}, p.Loader, &sh.policy)
	p.Records = records.New(k, records.Options{
		Dir: o.Dir, Env: o.Env, Given: o.Given, By: o.By, Link: o.Link, Key: o.Key,
		Checkout: o.Checkout, ReadOnly: o.ReadOnly, Parallelism: o.Parallelism, Notice: notice,
	}, p.Runner, p.Loader, p.Eval, &sh.records)
	p.Guard = guard.New(k, guard.Options{
		Dir: o.Dir, Env: o.Env, Given: o.Given, By: o.By, Key: o.Key, Confine: o.Confine, ServerURL: o.Issuer, Transient: o.Transient,
	}, p.Loader, p.Eval, p.Records, &sh.guard)
	p.Recovery = recovery.New(k, recovery.Options{
		Cache: o.Cache, By: o.By, LockTimeout: o.LockTimeout, Notice: notice,
		Own: &recovery.Own{Lease: lease, Folder: p.Runner.Folder, Deliver: p.deliverRecovered},
	})
	p.State = stateops.New(k, stateops.Options{
		Dir: o.Dir, Env: o.Env, Given: o.Given, By: o.By, Link: o.Link, Confine: o.Confine, Parallelism: o.Parallelism, Notice: notice,
	}, stateops.Parts{
		Runner: p.Runner, Checkout: p.Checkout, Loader: p.Loader, Eval: p.Eval, Records: p.Records, Guard: p.Guard, Recovery: p.Recovery,
	})
	p.Composer = compose.New(k, compose.Options{
		Dir: o.Dir, Env: o.Env, Given: o.Given, By: o.By, MayTravel: o.Key != "" && !o.Confine, Head: o.Head,
		Workspaces: o.Workspaces, Only: o.Only, Imports: o.Imports,
	}, compose.Parts{Loader: p.Loader, Eval: p.Eval, Policy: p.Policy, Guard: p.Guard, State: p.State})
	return p
}

// Close writes the records that are still owed, and frees what the pipeline holds. The store stays open.
func (p *Pipeline) Close() error {
	err := p.shared.newest.Records.Release(context.Background())
	p.shared.runner.Close()
	return errors.Join(err, p.shared.policy.Close(), os.RemoveAll(p.temp()), p.lease.End())
}

// Options returns a copy of the pipeline's options.
func (p *Pipeline) Options() Options { return p.opts }

// Actor is whoever the pipeline works for, at this moment.
func (p *Pipeline) Actor() run.Actor {
	return run.Actor{By: p.opts.By, At: run.Now(), Link: p.opts.Link}
}

// Warm starts a keeper for a run that is about to be driven, while there is still a core to spare.
func (p *Pipeline) Warm() { p.shared.runner.Warm() }

// Variables looks at a stack's values, with the store's secrets.
func (p *Pipeline) Variables(src *load.Source) (*trace.Variables, error) {
	return trace.New(src, p.Loader.SourceDir(), p.opts.Given, p.Store, p.Eval)
}

func (p *Pipeline) temp() string { return recovery.TempDir(p.opts.Cache, p.lease.ID) }

// checkovCache is not shared between stacks that do not trust each other.
func (p *Pipeline) checkovCache() string {
	if p.opts.Confine {
		return filepath.Join(p.opts.Cache, "checkov-stacks", p.Store.ID)
	}
	return filepath.Join(p.opts.Cache, "checkov")
}
