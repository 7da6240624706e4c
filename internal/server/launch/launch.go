// Package launch turns a connected stack's code into a queued run.
// The service uses it for the runs that people start, and the worker for those that commits and schedules start.
package launch

import (
	"cmp"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/links"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/policy"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Config is what every pipeline of one server process has in common.
type Config struct {
	URL   string // as users and clouds reach the server, with no final slash
	Cache string
	Key   string   // TERRACE_KEY, for the records in a stack's backend
	Env   []string // for engines, without the server's own secrets
	Types []string // absolute folders of type definitions, for every stack's bundles
	// Sandbox is nil only if the operator has turned it off.
	Sandbox     *sandbox.Policy
	Engine      stack.EngineName
	Parallelism int
	Log         *slog.Logger
	// Auth signs the tokens that runs are lent.
	Auth *auth.Service
}

// Launcher checks out stacks and makes pipelines for them.
type Launcher struct {
	catalog *catalog.Catalog
	config  Config

	graphs      catalog.Cache[string, *links.Graph]             // by commit and stacks
	stateReads  catalog.Cache[source.Hash, []change.RemoteRead] // by state
	examined    *lru.Cache[string, examined]                    // by stack ID
	deployments catalog.Cache[branchReading, []string]
}

// New returns a launcher for the stacks of a catalog.
func New(records *catalog.Catalog, c Config) *Launcher {
	seen, _ := lru.New[string, examined](manyStacks) // it fails only for a size below 1
	return &Launcher{records, c, catalog.NewCache[string, *links.Graph](), catalog.NewCacheOf[source.Hash, []change.RemoteRead](manyStates), seen,
		catalog.NewCache[branchReading, []string]()}
}

// manyStates is how many states' reads are cached. Each apply looks at those of all the stacks of its branch.
const manyStates = 4096

// Options returns the options of a pipeline that runs a stack's code as untrusted. By names whom it works for.
func (l *Launcher) Options(k *catalog.Stack, by string) (pipeline.Options, error) {
	settings, err := l.catalog.Settings()
	if err != nil {
		return pipeline.Options{}, err
	}
	c := l.config
	return pipeline.Options{
		// Only a Checkout has a real folder. This one does not exist, so git finds no history by accident.
		Dir: filepath.Join(c.Cache, "no-checkout"), Cache: c.Cache, Env: c.Env, Key: c.Key, By: by,
		Engine: c.Engine, Parallelism: c.Parallelism, Observer: logObserver{c.Log.With("stack", k.Name)},
		Confine: true, Sandbox: c.Sandbox, Providers: settings.Providers, Oversight: settings.Oversight,
		Connection: policy.Connection{Repo: k.Repo, Branch: k.Branch},
		Issuer:     c.URL, Types: c.Types, Varsets: append([]string{}, k.Varsets...),
		Workspaces: k.Workspaces, Only: k.Only, CLIDriven: k.CLIDriven, Imports: k.Imports,
		Registries: l.ownRegistry(k),
		Neighbours: catalog.Neighbours{Catalog: l.catalog, Of: k}, UpstreamNamed: k.UpstreamNamed, Stateless: k.IsRepository(),
	}, nil
}

// WithPipeline calls use with a pipeline that works from what is stored, without a checkout.
func (l *Launcher) WithPipeline(k *catalog.Stack, by string, use func(*pipeline.Pipeline) error) error {
	o, err := l.Options(k, by)
	if err != nil {
		return err
	}
	return WithOptions(k, o, use)
}

// WithOptions calls use with a new pipeline, and closes it afterwards.
func WithOptions(k *catalog.Stack, o pipeline.Options, use func(*pipeline.Pipeline) error) (err error) {
	p, err := pipeline.New(k.Store, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	return use(p)
}

// logObserver observes work that nobody watches. It only logs notices.
type logObserver struct{ log *slog.Logger }

func (logObserver) Changed(*run.Run)           {}
func (logObserver) Progress(addr.Unit, string) {}
func (o logObserver) Notice(text string)       { o.log.Info(text) }

// ForUser reports whether an error was written for users to read. Any other may name the server's files, and is only logged.
func ForUser(err error) bool {
	return errors.As(err, &diag.Diagnostic{}) || errors.As(err, &diag.List{})
}

// Enqueue stores a new run, unless its stack has been deleted in the meantime.
// Whole means that the run applies all of its commit, to every deployment.
func Enqueue(tx *store.Stack, r *run.Run, whole bool) error {
	_, connected, err := catalog.Connections.Get(tx, "")
	if !connected {
		return cmp.Or(err, catalog.NotFound("stack", tx.Name))
	}
	detail := strings.TrimSuffix(r.Label()+": "+r.Trigger.Comment, ": ")
	started := run.Event{At: r.Created, By: r.By, Link: r.Trigger.URL, Action: run.ActionStarted, Run: r.ID, Commit: r.Commit.ID, Detail: detail}
	if err := tx.Record(started); err != nil {
		return err
	}
	return history.Enqueue(tx, r, whole)
}
