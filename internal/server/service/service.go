// Package service is all that a server does, for its API and its pages alike. Each exported method
// authorises the caller in its context, opens a transaction, and makes a transition.
package service

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Config is what the operator of one process has chosen.
type Config struct {
	URL   string // as users and clouds reach the server, with no final slash
	Cache string
	Key   string   // TERRACE_KEY, for the records in a stack's backend
	Env   []string // for engines, already scrubbed
	Types []string // absolute folders of type definitions, for every stack's bundles
	// Sandbox is nil only if the operator has done without it.
	Sandbox     *sandbox.Policy
	Engine      stack.EngineName
	Parallelism int
	Poll        time.Duration
	Mailer      *notify.Mailer // nil sends no mail
	Jobs        jobs.Config
	Log         *slog.Logger
}

// Service is one process of a server.
type Service struct {
	Auth    *auth.Service
	Metrics *Metrics

	config Config
	store  *store.Store
	queue  *jobs.Queue
	log    *slog.Logger

	drain    chan struct{}
	sweeping sync.WaitGroup
	runs     cache[runVersion, *run.Run]
	hosts    cache[hostKey, forge.Host]
	diffs    cache[source.Hash, change.Diff]
}

// New readies a service. It works no job before Start.
func New(ctx context.Context, st *store.Store, people *auth.Service, c Config) (_ *Service, err error) {
	s := &Service{Auth: people, Metrics: newMetrics(st), config: c, store: st, log: c.Log, drain: make(chan struct{})}
	h := jobs.NewHandlers()
	jobs.Handle(h, s.drive)
	jobs.Handle(h, s.poll)
	jobs.Handle(h, s.look)
	jobs.Handle(h, s.follow)
	jobs.Handle(h, s.checkDrift)
	jobs.Handle(h, s.planPull)
	jobs.Handle(h, s.reportPull)
	jobs.Handle(h, s.announce)
	jobs.Handle(h, s.send)
	jobs.Handle(h, s.prune)
	s.queue, err = jobs.Open(ctx, st, c.Jobs, h)
	if err != nil {
		return nil, err
	}
	st.SetOutbox(s.outbox)
	people.OnRightsChanged(s.disownEverywhere)
	return s, nil
}

// Start begins to work jobs, and to take in what dead processes left.
func (s *Service) Start(ctx context.Context) error {
	if err := s.queue.Start(ctx); err != nil {
		return err
	}
	s.startSweeping()
	return nil
}

// Stop leaves plans to other workers and waits for applies. Once ctx ends, it stops their engines in good order.
func (s *Service) Stop(ctx context.Context) error {
	close(s.drain)
	err := s.queue.Stop(ctx)
	s.sweeping.Wait()
	return err
}

// Stopping is closed once Stop is called.
func (s *Service) Stopping() <-chan struct{} { return s.drain }

// URL is the server's address, with no final slash.
func (s *Service) URL() string { return s.config.URL }

// RunURL is the address of a run's page.
func (s *Service) RunURL(id string) string { return s.config.URL + "/runs/" + id }

// Healthy reports whether the store answers.
func (s *Service) Healthy(ctx context.Context) error { return s.store.Ping(ctx) }

// Issuer returns the public documents of the server's identity tokens, by path. Anyone may read them.
func (s *Service) Issuer() (map[string][]byte, error) {
	return pipeline.IssuerDocuments(s.store.Server(), stack.Identity{Issuer: s.config.URL})
}

// withPipeline lends a pipeline for a stack, set up for code that the operator did not write.
func (s *Service) withPipeline(k *Stack, by string, use func(*pipeline.Pipeline) error) (err error) {
	settings, err := s.settings()
	if err != nil {
		return err
	}
	p, err := pipeline.New(k.store, pipeline.Options{
		// Only a checkout gives it a folder. No other has this name, so git finds no history by accident.
		Dir: filepath.Join(s.config.Cache, "no-checkout"), Cache: s.config.Cache, Env: s.config.Env, Key: s.config.Key, By: by,
		Engine: s.config.Engine, Parallelism: s.config.Parallelism, Observer: quiet{s.log.With("stack", k.Name)},
		Confine: true, Sandbox: s.config.Sandbox, Providers: settings.Providers, Oversight: settings.Oversight,
		Issuer: s.config.URL, Types: s.config.Types, Varsets: append([]string{}, k.Varsets...),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	return use(p)
}

// quiet is the observer of work that nobody watches.
type quiet struct{ log *slog.Logger }

func (quiet) Changed(*run.Run)           {}
func (quiet) Progress(addr.Unit, string) {}
func (q quiet) Notice(text string)       { q.log.Info(text) }

func actor(p *auth.Principal) run.Actor {
	return run.Actor{By: p.Name, Email: p.Email, At: time.Now().UTC()}
}

// record adds what a person did to the audit record.
func record(tx *store.Stack, p *auth.Principal, action run.Action, detail string) error {
	return tx.Record(run.Event{At: time.Now().UTC(), By: p.Name, Action: action, Detail: detail})
}
