// Package records shares what a store knows of a deployment with other machines.
//
// A deployment's record is a small state file in the stack's backend. It says what was last applied and approved, and
// holds the claim, a lock that keeps other machines from applying. A run file carries one run to another machine.
// Package recordfile has both formats.
package records

import (
	"sync"

	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Options say who writes the records, and how.
type Options struct {
	Dir   string // the stack's folder, absolute
	Env   []string
	Given []stack.Given
	By    string // the user who runs the command
	Link  string // to the CI job, if this is one
	Key   string // TERRACE_KEY; without it, records hold no secrets
	// Checkout says that Dir is the user's own folder.
	Checkout bool
	// ReadOnly commands create no storage.
	ReadOnly    bool
	Parallelism int
	Notice      func(text string)
}

// Session is what one process remembers of a stack's records. The zero value is ready for use.
type Session struct {
	// Carried holds the secrets and outputs that came with a run file. It is zero if there is no run file.
	Carried recordfile.Carried

	claims  claims
	locks   memo.Map[string, *sync.Mutex] // one engine at a time for each location
	ensured memo.Map[string, bool]
	trimmed memo.Map[source.Hash, source.Hash]
	privacy memo.Map[*load.Source, privacy]
}

// Client reads and writes the records of one stack.
type Client struct {
	opts    Options
	store   *store.Stack
	runner  *runner.Runner
	loader  *load.Loader
	eval    *eval.Evaluator
	session *Session
}

// New returns a client. Call Sync before anything else, and Release at the end.
func New(k *store.Stack, o Options, rn *runner.Runner, ld *load.Loader, ev *eval.Evaluator, session *Session) *Client {
	return &Client{opts: o, store: k, runner: rn, loader: ld, eval: ev, session: session}
}

func (rc *Client) actor() run.Actor {
	return run.Actor{By: rc.opts.By, At: run.Now(), Link: rc.opts.Link}
}

// Has reports whether a deployment keeps a record outside the store.
func (rc *Client) Has(name string) bool {
	src := rc.loader.Current()
	return src != nil && src.Stack.Backends != nil || rc.session.claims.besideOf(name) != nil
}

// MarkChanged makes Release write a deployment's record.
func (rc *Client) MarkChanged(name string) {
	if rc.Has(name) {
		rc.session.claims.addPending(name, nil)
	}
}
