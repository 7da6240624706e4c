// Package service does what users ask of a server, for its API and its pages alike.
// Each exported method authorises the caller in its context, and then reads the store or changes it in a transaction.
package service

import (
	"log/slog"
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/server/releases"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// These records are stored by the catalog, and the service's methods take and return them as they are.
type (
	Stack          = catalog.Stack
	Connection     = catalog.Connection
	CredentialInfo = catalog.CredentialInfo
	Delivery       = catalog.Delivery
	Drift          = catalog.Drift
	Settings       = catalog.Settings
)

// Config is what a service needs.
type Config struct {
	Store    *store.Store
	Catalog  *catalog.Catalog
	Launcher *launch.Launcher
	Queue    *jobs.Queue
	Auth     *auth.Service
	Mailer   *notify.Mailer // nil sends no mail
	Log      *slog.Logger

	URL   string // of the server, with no final slash
	Cache string // holds the clones of published modules
	// Stopping is closed when the server begins to stop. That ends every Watch.
	Stopping <-chan struct{}
}

// Service answers the users of one server process.
type Service struct {
	Auth *auth.Service

	config   Config
	store    *store.Store
	catalog  *catalog.Catalog
	launcher *launch.Launcher
	releases *releases.Shelf
	queue    *jobs.Queue
	log      *slog.Logger
	diffs    catalog.Cache[source.Hash, change.Diff]
	outlines catalog.Cache[source.Hash, statefile.Outline]
}

// fewOutlines is small, since an output can be as large as a state.
const fewOutlines = 4

// New returns a service. From then on, whoever loses the right to approve also loses their votes on open runs.
func New(c Config) *Service {
	s := &Service{
		Auth: c.Auth, config: c, store: c.Store, catalog: c.Catalog, launcher: c.Launcher, queue: c.Queue, log: c.Log,
		diffs: catalog.NewCache[source.Hash, change.Diff](), outlines: catalog.NewCacheOf[source.Hash, statefile.Outline](fewOutlines),
		releases: releases.New(c.Store, c.Catalog, c.Cache, c.Log),
	}
	c.Auth.OnRightsChanged(s.withdrawAllVotes)
	return s
}

// URL is the server's address, with no final slash.
func (s *Service) URL() string { return s.config.URL }

// RunURL is the address of a run's page.
func (s *Service) RunURL(id string) string { return catalog.RunURL(s.config.URL, id) }

func actor(p *auth.Principal) run.Actor {
	return run.Actor{By: p.Name, Email: p.Email, At: time.Now().UTC()}
}

// record adds what a person did to the audit record.
func record(tx *store.Stack, p *auth.Principal, action run.Action, detail string) error {
	return tx.Record(run.Event{At: time.Now().UTC(), By: p.Name, Action: action, Detail: detail})
}
