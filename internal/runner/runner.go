// Package runner runs the engine on one unit.
//
// Plan and Apply take a job and return a result; Open gives a session for any other engine command. The package knows
// nothing of the store: all that it needs from outside comes with the job or through Host.
package runner

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/providerstore"
	"github.com/terrace/terrace/internal/engine/replay"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/memo"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/statefile"
)

// Options describe the machine and the stack that a runner works for.
type Options struct {
	StackID, StackName string

	Dir   string // the stack's own folder, absolute
	Cache string // holds engines, providers and the units' folders
	Work  string // if set, holds the units' folders in place of Cache
	Temp  string // removed when the process ends
	Env   []string

	// Confine says that the stack's code is not trusted, so it may not lead to any other files of this machine.
	Confine bool
	// Sandbox, if set, restricts what engines and providers can reach.
	Sandbox *sandbox.Policy
	// Providers has the patterns of the providers that may run, such as hashicorp/*. If empty, all may.
	Providers []string
	// Credentials serve only to download modules, providers and Git LFS files.
	Credentials []gitremote.Credential
	// Registries, if set, is asked before each download of modules. Their tokens serve nothing else.
	Registries func() ([]Registry, error)
	// Logins is set on a server.
	Logins Logins
	// OnOutput, if set, gets the lines of an apply as they come, with secrets hidden. It is called concurrently.
	OnOutput func(u addr.Unit, line string)
}

// Host is everything that a runner asks of the program around it. Its methods are called concurrently.
type Host interface {
	// Blobs must return no content and no error for the empty hash.
	source.Blobs
	// Batch is for storing many blobs at once.
	Batch() Batch

	// SpoolKey returns the public key to which a keeper seals state.
	SpoolKey() (string, error)
	// OpenSpool creates the spool of a step. It also returns the unit's current state version, which the step starts from.
	OpenSpool(spools.Ticket) (*spools.Spool, statefile.Version, error)
	// Collect waits for a spool's keeper and engine to end, and stores the state that they left.
	Collect(*spools.Spool) (*Collected, error)
	// KeepCopy adds a state that was read from a backend to the unit's history.
	KeepCopy(addr.Unit, statefile.Version, statefile.File) error
	// Recover collects the spools of processes that have died, which frees their folders.
	Recover(context.Context) error

	// Progress says what a unit is doing now.
	Progress(u addr.Unit, doing string)
	// Notice is something that the user should know at once.
	Notice(text string)
}

// Batch holds blobs that are safely stored only after Flush.
type Batch interface {
	source.Blobs
	Flush() error
}

// Collected is what Host.Collect found in a spool.
type Collected struct {
	// Orderly means that the engine ended by itself, and so has saved all that it knew.
	Orderly bool
	// Added means that some version was new to the store.
	Added bool
	// NotCurrent is a version that was saved but did not become the unit's state; zero if there is none.
	NotCurrent statefile.Version
	// Current is the unit's state afterwards. It is set only for a step that applies a plan.
	Current source.Hash
	// Output is what the engine printed, for a step that applies a plan. It is zero if the folder is no longer that step's.
	Output engine.Transcript
	// Journaled is set for a killed apply that has a journal.
	Journaled *Journaled
}

// Journaled is what a killed apply's journal tells.
type Journaled struct {
	// Outcomes has the changes whose results are safe: in the state, or stored until the engine can write them there.
	Outcomes map[replay.Key]change.Outcome
	// Unplaced are the new objects that cannot be put into the state.
	Unplaced []replay.Unplaced
}

// Pool is what the runners of one process share. The zero value is ready for use.
type Pool struct {
	// Keepers, if set, are used in place of its own. It does not close them.
	Keepers *keeper.Pool

	own      keeper.Pool
	engines  memo.Map[run.Engine, install.Binary]
	folders  sync.Map // by unit, where a plan from another machine must run
	narrowed memo.Map[narrowing, *source.Tree]
}

func (p *Pool) keepers() *keeper.Pool { return cmp.Or(p.Keepers, &p.own) }

// Warm starts a keeper ahead of its first use.
func (p *Pool) Warm() { p.keepers().Warm() }

// Close ends the idle keepers.
func (p *Pool) Close() { p.own.Close() }

// Runner runs the engine for the units of one stack.
type Runner struct {
	opts      Options
	host      Host
	pool      *Pool
	providers *providerstore.Store
	cliConfig func() (engine.CLIConfig, error)
}

// New returns a runner.
func New(o Options, host Host, pool *Pool) *Runner {
	rn := &Runner{opts: o, host: host, pool: pool}
	rn.providers = providerstore.Open(filepath.Join(o.Cache, "providers"), rn.providerAccess)
	rn.cliConfig = sync.OnceValues(func() (engine.CLIConfig, error) { return engine.ReadCLIConfig(o.Env) })
	return rn
}
