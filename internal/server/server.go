// Package server puts one server process together from the packages below it.
// Any number of its processes may share a PostgreSQL store.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/server/metrics"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/server/worker"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Options say how a process runs stacks.
type Options struct {
	// URL is how users and clouds reach the server. If it is empty, it is made from the address that the server listens on.
	URL   string
	Cache string
	Key   string   // TERRACE_KEY, for the records in a stack's backend
	Env   []string // for engines, without the server's own secrets
	Types []string // absolute folders of type definitions, for every stack's bundles
	// Sandbox is nil only if the operator has turned it off.
	Sandbox     *sandbox.Policy
	Engine      stack.EngineName
	Parallelism int
	Poll        time.Duration  // how often to ask repositories for new commits
	Mailer      *notify.Mailer // nil sends no mail
	Jobs        jobs.Config
	Log         *slog.Logger
}

// Config is what the operator of one process has chosen.
type Config struct {
	Service Options
	Auth    auth.Config
	// Listen may be empty for a worker.
	Listen          string
	TLSCert, TLSKey string
	// WorkerOnly serves nothing but health and metrics.
	WorkerOnly bool
	// ShutdownTimeout is how long running applies may take to finish when the server stops; 0 sets no limit.
	ShutdownTimeout time.Duration
	// Ready is called once the server answers, with its URL, and with a one-time link if nobody can sign in yet.
	Ready func(url, link string)
}

// process holds the parts of one server process.
type process struct {
	url     string
	store   *store.Store
	auth    *auth.Service
	service *service.Service
	worker  *worker.Worker
	metrics *metrics.Metrics
	log     *slog.Logger
	pollers pollers
}

func assemble(ctx context.Context, st *store.Store, c Config) (*process, error) {
	o := c.Service
	c.Auth.URL = o.URL
	people, err := auth.New(st, c.Auth)
	if err != nil {
		return nil, err
	}
	records, measured := catalog.New(st), metrics.New(st)
	launcher := launch.New(records, launch.Config{
		URL: o.URL, Cache: o.Cache, Key: o.Key, Env: o.Env, Types: o.Types,
		Sandbox: o.Sandbox, Engine: o.Engine, Parallelism: o.Parallelism, Log: o.Log, Auth: people,
	})
	w, err := worker.New(ctx, worker.Config{
		Store: st, Catalog: records, Launcher: launcher, Auth: people, Metrics: measured, Mailer: o.Mailer, Log: o.Log,
		URL: o.URL, Cache: o.Cache, Poll: o.Poll, Jobs: o.Jobs,
	})
	if err != nil {
		return nil, err
	}
	s := service.New(service.Config{
		Store: st, Catalog: records, Launcher: launcher, Queue: w.Queue(), Auth: people, Mailer: o.Mailer, Log: o.Log,
		URL: o.URL, Cache: o.Cache, Stopping: w.Stopping(),
	})
	return &process{url: o.URL, store: st, auth: people, service: s, worker: w, metrics: measured, log: o.Log}, nil
}

// Run serves until ctx ends, and then lets running applies finish.
func Run(ctx context.Context, st *store.Store, c Config) error {
	listener, err := listen(&c)
	if err != nil {
		return err
	}
	if listener != nil {
		defer func() { _ = listener.Close() }()
	}
	p, err := assemble(ctx, st, c)
	if err != nil {
		return err
	}
	link := ""
	if !c.WorkerOnly {
		link, err = p.auth.Bootstrap()
		if err != nil {
			return err
		}
	}
	if err := p.worker.Start(ctx); err != nil {
		return err
	}
	log := c.Service.Log
	web := &http.Server{
		Handler: p.routes(c.WorkerOnly), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	failed := make(chan error, 1)
	if listener != nil {
		go func() { failed <- web.Serve(listener) }()
		log = log.With("listen", listener.Addr().String())
	}
	log.Info("started", "url", c.Service.URL, "store", st.Location(), "labels", c.Service.Jobs.Labels, "sandbox", c.Service.Sandbox != nil)
	c.Ready(c.Service.URL, link)
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	log.Info("stopping; running applies finish first")
	return errors.Join(err, p.stop(context.WithoutCancel(ctx), web, c.ShutdownTimeout))
}

// stop closes the listener last, since a cloud may ask for the issuer's keys during an apply.
func (p *process) stop(ctx context.Context, web *http.Server, limit time.Duration) error {
	applying, cancel := ctx, func() {}
	if limit > 0 {
		applying, cancel = context.WithTimeout(ctx, limit)
	}
	defer cancel()
	err := p.worker.Stop(applying)
	answering, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	p.pollers.linger(answering)
	if web.Shutdown(answering) != nil {
		_ = web.Close()
	}
	return err
}

// listen opens the listener, if there is an address. It also fills in the server's URL, if none was given.
func listen(c *Config) (net.Listener, error) {
	c.Service.URL = strings.TrimRight(c.Service.URL, "/")
	if c.WorkerOnly && c.Service.URL == "" {
		return nil, diag.Errorf("A worker needs --url", "The worker signs identity tokens with that URL as their issuer. Give the server's URL.")
	}
	if c.Listen == "" {
		return nil, nil
	}
	secure, err := tlsConfig(c.TLSCert, c.TLSKey)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return nil, diag.Errorf("Cannot listen on "+c.Listen, "%v. Give --listen a free address, such as 127.0.0.1:8080.", err)
	}
	at, _ := listener.Addr().(*net.TCPAddr)
	if c.Service.URL == "" && !at.IP.IsLoopback() {
		_ = listener.Close()
		return nil, diag.Errorf("Other machines need --url to reach the server",
			"Give the https address that browsers use. Also give --tls-cert and --tls-key, or put a proxy in front and name it with --trusted-proxy.")
	}
	scheme := "http://"
	if secure != nil {
		scheme, listener = "https://", tls.NewListener(listener, secure)
	}
	c.Service.URL = cmp.Or(c.Service.URL, scheme+at.String())
	if !at.IP.IsLoopback() && !strings.HasPrefix(c.Service.URL, "https://") {
		c.Service.Log.Warn("the server's URL is not https, so tokens and sessions cross the network unencrypted")
	}
	return listener, nil
}
