// Package compose turns a request into a new run. It refuses bad input before anything is stored or planned.
package compose

import (
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/guard"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/stateops"
	"github.com/terrace/terrace/internal/store"
)

// Options say who asks for the run, and from where.
type Options struct {
	Dir   string // the stack's folder, absolute
	Env   []string
	Given []stack.Given
	By    string
	// MayTravel means that the run may be written to a run file and applied elsewhere, so it must record its git branch.
	MayTravel bool
	// Head is set if the loader reads an earlier commit than the head of the branch.
	Head *run.Head
	// Imports describe the deployments that were imported, by name.
	Imports map[string]run.Import
	// Workspaces describe some deployments as workspaces, by the deployment's name.
	Workspaces map[string]run.Workspace
	// Only, if any, are the only deployments that a run may have.
	Only []string
}

// Parts are the packages that a run is composed with.
type Parts struct {
	Loader *load.Loader
	Eval   *eval.Evaluator
	Policy *policy.Checker
	Guard  *guard.Guard
	State  *stateops.Ops
}

// Composer makes the runs of one stack.
type Composer struct {
	opts   Options
	store  *store.Stack
	loader *load.Loader
	eval   *eval.Evaluator
	policy *policy.Checker
	guard  *guard.Guard
	state  *stateops.Ops
}

// New returns a composer.
func New(k *store.Stack, o Options, p Parts) *Composer {
	return &Composer{opts: o, store: k, loader: p.Loader, eval: p.Eval, policy: p.Policy, guard: p.Guard, state: p.State}
}
