// Package server puts a team's server together: sign-in, the service and its workers, the API and the pages.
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
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

// Config is what the operator of one process has chosen.
type Config struct {
	Service service.Config // with no URL, that follows from Listen
	Auth    auth.Config
	// Listen may be empty for a worker.
	Listen          string
	TLSCert, TLSKey string
	// WorkerOnly serves nothing but health and metrics.
	WorkerOnly bool
	// ShutdownTimeout is how long applies may take to finish; 0 sets no limit.
	ShutdownTimeout time.Duration
	// Ready hears the server's URL once it answers, and a one-time link if nobody can sign in yet.
	Ready func(url, link string)
}

// Run serves until ctx ends, and then lets the applies in hand finish.
func Run(ctx context.Context, st *store.Store, c Config) error {
	listener, err := listen(&c)
	if err != nil {
		return err
	}
	if listener != nil {
		defer func() { _ = listener.Close() }()
	}
	c.Auth.URL = c.Service.URL
	people, err := auth.New(st, c.Auth)
	if err != nil {
		return err
	}
	s, err := service.New(ctx, st, people, c.Service)
	if err != nil {
		return err
	}
	link := ""
	if !c.WorkerOnly {
		link, err = people.Bootstrap()
		if err != nil {
			return err
		}
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	log := c.Service.Log
	web := &http.Server{
		Handler: Handler(s, c.WorkerOnly, log), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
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
	log.Info("stopping; applies in hand finish first")
	return errors.Join(err, stop(context.WithoutCancel(ctx), s, web, c.ShutdownTimeout))
}

// stop closes the listener last, since a cloud may ask for the issuer's keys during an apply.
func stop(ctx context.Context, s *service.Service, web *http.Server, limit time.Duration) error {
	applying, cancel := ctx, func() {}
	if limit > 0 {
		applying, cancel = context.WithTimeout(ctx, limit)
	}
	defer cancel()
	err := s.Stop(applying)
	answering, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if web.Shutdown(answering) != nil {
		_ = web.Close()
	}
	return err
}

// listen also settles the server's URL.
func listen(c *Config) (net.Listener, error) {
	c.Service.URL = strings.TrimRight(c.Service.URL, "/")
	if c.WorkerOnly && c.Service.URL == "" {
		return nil, diag.Errorf("A worker needs --url", "It is the issuer of the identity tokens that the worker signs. Give the server's.")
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
			"Give the https address that browsers use, and either --tls-cert and --tls-key, or put a proxy in front and name it with --trusted-proxy.")
	}
	scheme := "http://"
	if secure != nil {
		scheme, listener = "https://", tls.NewListener(listener, secure)
	}
	c.Service.URL = cmp.Or(c.Service.URL, scheme+at.String())
	if !at.IP.IsLoopback() && !strings.HasPrefix(c.Service.URL, "https://") {
		c.Service.Log.Warn("the server's URL is not https, so tokens and sessions cross the network in clear")
	}
	return listener, nil
}
