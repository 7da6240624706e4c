package pipeline

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine/envpaths"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Options are the surroundings of a pipeline. They never change: With makes another pipeline from other options.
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
	// Imports describe the deployments that were imported, by name.
	Imports map[string]run.Import
	// Varsets, unless nil, are the only variable sets that the stack may read. The first wins.
	Varsets []string
	// Workspaces describe some deployments as workspaces, by the deployment's name.
	Workspaces map[string]run.Workspace
	// Only, if any, are the only deployments that the stack runs.
	Only []string
	// CLIDriven says that the stack's code comes with each terraform plan or apply.
	CLIDriven bool
	// UpstreamNamed, if set, returns the store's name for the stack that an upstream_input names.
	UpstreamNamed func(name string) (string, error)
	// Stateless says that the stack holds the plans of folders that are not stacks yet, so no folder's records may be read into it.
	Stateless bool
	// Transient are the folders that end with the CI's job, if this is one.
	Transient []string
	// Checkout says that Dir is the user's own folder, into which written files are delivered.
	Checkout bool
	// ReadOnly commands create no storage.
	ReadOnly bool
	// MayLackModules lets a snapshot do without the remote modules that cannot be fetched.
	MayLackModules bool
	// OnlySettings says that a snapshot is read for its policies and settings, and is never run. It may keep Git LFS pointers.
	OnlySettings bool
	// Confine says that the stack's files are not trusted, as on a server, so they may not lead Terrace to any others.
	Confine bool
	// Sandbox, if set, restricts what engines, providers and Checkov can reach. It implies Confine.
	Sandbox *sandbox.Policy
	// Providers has the patterns of the providers that may run, such as hashicorp/*. If empty, all may.
	Providers []string
	// Credentials serve only to download modules, providers and Git LFS files.
	Credentials []gitremote.Credential
	// Registries, if set, is asked before each download of modules. Their tokens serve nothing else.
	Registries func() ([]runner.Registry, error)
	// Logins, if set, lets engines read the workspaces of a server.
	Logins runner.Logins
	// Git, if set, gives a snapshot its git data in place of the repository around Dir.
	Git load.GitReader
	// Commit, if set, is snapshotted in place of the working tree around Dir.
	Commit *source.CommitTree
	// Head is set if the pipeline runs an earlier commit than the head of the branch.
	Head *run.Head
	// Parallelism is how many engines and scans may run at once.
	Parallelism int
	// Slots, if set, also limits them together with those of other pipelines. Each takes one place in the channel.
	Slots chan struct{}
	// Pool, if set, is shared with other pipelines.
	Pool *Pool
	// Neighbours, if set, reaches the other stacks of the repository.
	Neighbours history.Neighbours
	// ConfirmUnmerged says why the git host no longer lets a pull request's run be applied, or returns "".
	// Without it, no such run is applied.
	ConfirmUnmerged func(context.Context, *run.Run) (string, error)
	// Join, if set, makes each new run part of a rollout before it is stored.
	Join func(*run.Run)
	// LockTimeout is how long to wait for a deployment that another process holds.
	LockTimeout time.Duration
	// OnStep, if set, hears how long each step took. It is called concurrently.
	OnStep func(step run.Step, started time.Time, took time.Duration)
	// OnOutput, if set, gets the lines of an apply as they come, with secrets hidden. It is called concurrently.
	OnOutput func(u addr.Unit, line string)
	Observer Observer
	// Oversight is what a server's administrators ask of every run.
	Oversight run.Oversight
	// Connection is the repository that a server follows for the stack, if any.
	Connection policy.Connection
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

// workspacesOf returns the workspaces of a stack whose names may be what terraform.workspace says.
func (o Options) workspacesOf(stackName string) map[string]source.Workspace {
	all := map[string]source.Workspace{}
	if o.CLIDriven {
		for _, name := range o.Only {
			all[name] = source.Workspace{Name: addr.WorkspaceName(stackName, name, string(addr.Main), false), CLIDriven: true}
		}
	}
	for name, w := range o.Workspaces {
		if w.Name != "" {
			all[name] = source.Workspace{Name: w.Name, Chosen: true, CLIDriven: o.CLIDriven}
		}
	}
	return all
}

// checked returns the options as a pipeline uses them. It refuses a sandbox or an allowlist that could not be enforced.
func (o Options) checked() (Options, error) {
	o.Confine = o.Confine || o.Sandbox != nil
	if cwd, err := os.Getwd(); err == nil && o.Confine {
		o.Env = envpaths.Absolute(o.Env, cwd) // or the operator's paths would lead into the stack's files
	}
	if err := runner.CheckProviders(o.Providers); err != nil || o.Sandbox == nil {
		return o, err
	}
	return o, errors.Join(sandbox.Available(), o.Sandbox.Check())
}
