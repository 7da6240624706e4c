// Package pipeline carries out the steps of a run, and the other work on a stack that needs its engine or state.
// The run package says what comes next; this one does it and records the result.
package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/check/checkov"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/providerstore"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/identity"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/delivery"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Options are the surroundings of a pipeline.
type Options struct {
	Dir     string   // the stack's folder, absolute
	Cache   string   // holds engines and the units' folders
	Work    string   // if set, holds the units' folders in place of Cache
	Exclude []string // absolute paths to keep out of snapshots
	Env     []string
	By      string           // who is at the keyboard
	Link    string           // to the CI job, if this is one
	Engine  stack.EngineName // in place of the stack's choice
	Given   []stack.Given
	Types   []string // absolute folders of type definitions
	Key     string   // TERRACE_KEY, for records and run files
	// RealStore, if set, finds the stack's real store for a pipeline that works in a throw-away one. It helps to choose the engine.
	RealStore func() *store.Stack
	// Issuer signs the tokens of a stack that names none. A server sets it to its own URL.
	Issuer string
	// Varsets, unless nil, are the only variable sets that the stack may read. The first wins.
	Varsets []string
	// Transient are the folders that end with the CI's job, if this is one.
	Transient []string
	// Checkout says that Dir is the user's own folder, into which written files are delivered.
	Checkout bool
	// ReadOnly commands create no storage.
	ReadOnly bool
	// MayLackModules lets a snapshot do without the remote modules that cannot be fetched.
	MayLackModules bool
	// OnlyJudges says that a snapshot gives policies and settings, and is never run. It may keep Git LFS pointers.
	OnlyJudges bool
	// Confine says that the stack's files are not the operator's, so they may not lead Terrace to any others.
	Confine bool
	// Sandbox, if set, shuts in engines, providers and Checkov. It implies Confine.
	Sandbox *sandbox.Policy
	// Providers has the patterns of the providers that may run, such as hashicorp/*. If empty, all may.
	Providers []string
	// Credentials serve only to download modules, providers and Git LFS files.
	Credentials []gitremote.Credential
	// Git, if set, gives a snapshot its git data in place of the repository around Dir.
	Git GitReader
	// Parallelism is how many engines and scans may run at once.
	Parallelism int
	// LockTimeout is how long to wait for a deployment that another process holds.
	LockTimeout time.Duration
	// OnStep, if set, hears how long each step took. It is called concurrently.
	OnStep   func(step run.Step, started time.Time, took time.Duration)
	Observer Observer
	// Oversight is what a server's administrators ask of every run.
	Oversight run.Oversight
}

// Observer is told what is going on. Its methods are called concurrently.
type Observer interface {
	// Changed gets the run after each transition, and must not change it.
	Changed(*run.Run)
	// Progress says what a unit is doing now.
	Progress(u addr.Unit, doing string)
	// Notice is something that the user should know at once.
	Notice(text string)
}

// Pipeline works on one stack for one process.
type Pipeline struct {
	Options
	Store *store.Stack

	lease   *store.Lease
	temp    string
	sources memo[source.Hash, *Source]
	engines memo[run.Engine, install.Binary]
	scanner func() (*checkov.Scanner, error)
	keys    func() (*identity.Keys, error)
	closers []func() error

	providers *providerstore.Store
	keepers   keeper.Pool
	cliConfig func() (engine.CLIConfig, error)

	shared  sharing
	carried backend.Carried // from a run file
	folders sync.Map        // by unit, where a plan from elsewhere must run
	turns   memo[string, *sync.Mutex]
	ensured memo[string, bool]
	layouts memo[*Source, *layouts]
	firsts  memo[string, []string]
	trimmed memo[source.Hash, source.Hash]

	ledgers    memo[int64, *delivery.Ledger] // by the count of deliveries
	deliveries atomic.Int64

	overseen memo[struct{}, *rego.Policies]
}

// New returns a pipeline for a stack of a store. Call Recover before anything else.
func New(k *store.Stack, o Options) (*Pipeline, error) {
	if err := o.settle(); err != nil {
		return nil, err
	}
	lease, err := k.NewLease()
	if err != nil {
		return nil, err
	}
	p := &Pipeline{Options: o, Store: k.Under(lease), lease: lease, temp: tempOf(o.Cache, lease.ID)}
	p.providers = providerstore.Open(filepath.Join(o.Cache, "providers"), p.providerAccess)
	p.cliConfig = sync.OnceValues(func() (engine.CLIConfig, error) { return engine.ReadCLIConfig(o.Env) })
	p.keys = sync.OnceValues(p.loadKeys)
	p.scanner = sync.OnceValues(func() (*checkov.Scanner, error) {
		if err := os.MkdirAll(p.temp, 0o700); err != nil {
			return nil, err
		}
		s, err := checkov.Find(checkov.Options{Env: o.Env, Temp: p.temp, Cache: p.checkovCache(), Sandbox: o.Sandbox})
		if err == nil {
			p.closers = append(p.closers, s.Close)
		}
		return s, err
	})
	return p, nil
}

// tempOf is named after the lease, so that whoever reaps the lease can clear it.
func tempOf(cache, lease string) string { return filepath.Join(cache, "tmp", lease) }

// Close frees what the pipeline holds. The store stays open.
func (p *Pipeline) Close() error {
	err := p.Release(context.Background())
	p.keepers.Close()
	for _, closer := range p.closers {
		err = errors.Join(err, closer())
	}
	return errors.Join(err, os.RemoveAll(p.temp), p.lease.End())
}

// Actor is whoever the pipeline works for, at this moment.
func (p *Pipeline) Actor() run.Actor { return p.actor() }

func (p *Pipeline) actor() run.Actor { return run.Actor{By: p.By, At: now(), Link: p.Link} }

func now() time.Time { return time.Now().UTC() }

// record adds an event by the person at the keyboard to the audit record.
func (p *Pipeline) record(tx *store.Stack, action run.Action, u addr.Unit, detail string) error {
	return tx.Record(run.Event{At: now(), By: p.By, Link: p.Link, Action: action, Deployment: u.Deployment, Component: u.Component, Detail: detail})
}
