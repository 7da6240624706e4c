// Package stateops carries out the commands that need the engine but are not a run, such as state push, exec and eject.
package stateops

import (
	"github.com/terrace/terrace/internal/checkout"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/guard"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/records"
	"github.com/terrace/terrace/internal/recovery"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Options say who gives the commands.
type Options struct {
	Dir   string // the stack's folder, absolute
	Env   []string
	Given []stack.Given
	By    string // the user who runs the command
	Link  string // to the CI job, if this is one
	// Confine says that this is a server, which runs engines only in its workers.
	Confine     bool
	Parallelism int
	Notice      func(text string)
}

// Parts are the packages that the commands are built from.
type Parts struct {
	Runner   *runner.Runner
	Checkout *checkout.Folder
	Loader   *load.Loader
	Eval     *eval.Evaluator
	Records  *records.Client
	Guard    *guard.Guard
	Recovery *recovery.Recoverer
}

// Ops has the commands for one stack.
type Ops struct {
	opts     Options
	store    *store.Stack
	runner   *runner.Runner
	checkout *checkout.Folder
	loader   *load.Loader
	eval     *eval.Evaluator
	records  *records.Client
	guard    *guard.Guard
	recovery *recovery.Recoverer
}

// New returns the commands of a stack.
func New(k *store.Stack, o Options, p Parts) *Ops {
	return &Ops{
		opts: o, store: k, runner: p.Runner, checkout: p.Checkout, loader: p.Loader, eval: p.Eval,
		records: p.Records, guard: p.Guard, recovery: p.Recovery,
	}
}

func (op *Ops) actor() run.Actor { return run.Actor{By: op.opts.By, At: run.Now(), Link: op.opts.Link} }
