// Package guard stops a command that would work on the wrong state, or on none where resources exist.
//
// Missing state must never be taken for a new deployment. So each guard looks for one way in which state gets left
// behind, such as a renamed deployment, a changed backend or a state file beside the module, and says what to do.
package guard

import (
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/records"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Options describe the machine that the command runs on.
type Options struct {
	Dir   string // the stack's folder, absolute
	Env   []string
	Given []stack.Given // values from flags and TF_VAR_ variables
	By    string        // who is running the command
	Key   string        // TERRACE_KEY, for the records of earlier commits
	// Confine says that this is a server, whose own files are not the stack's.
	Confine bool
	// ServerURL is set on a server.
	ServerURL string
	// Transient are the folders that are deleted when this CI job ends; none outside CI.
	Transient []string
}

// Cache holds what one process has learnt from git's history. The zero value is ready for use.
type Cache struct {
	layouts    memo.Map[*load.Source, *layouts]
	firstPlans memo.Map[string, []string] // by run and deployment
}

// Guard has the guards for one stack.
type Guard struct {
	opts    Options
	store   *store.Stack
	loader  *load.Loader
	eval    *eval.Evaluator
	records *records.Client
	cache   *Cache
}

// New returns the guards of a stack.
func New(k *store.Stack, o Options, ld *load.Loader, ev *eval.Evaluator, rc *records.Client, cache *Cache) *Guard {
	return &Guard{opts: o, store: k, loader: ld, eval: ev, records: rc, cache: cache}
}
