package server

import (
	"io"
	"net/http"
	"strings"

	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/identity"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/cloud"
	"github.com/terrace/terrace/internal/server/registry"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/server/web"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// The most bytes that a request's body may have.
const (
	maxBody      = 4 << 20
	maxLoginForm = 8 << 10
	maxDelivery  = 25 << 20 // GitHub's own limit for a webhook
)

// routes returns the handler for all of a process's routes.
func (p *process) routes(workerOnly bool) http.Handler {
	mux := http.NewServeMux()
	signedIn := func(pattern string, limit int64, h http.Handler) {
		mux.Handle(pattern, http.MaxBytesHandler(p.auth.Authenticate(noteCaller(h)), limit))
	}
	mux.HandleFunc("GET /healthz", p.serveHealth)
	mux.Handle("GET /metrics", p.metricsHandler())
	if !workerOnly {
		mux.HandleFunc("GET "+discoveryPath, serveDiscovery)
		mux.Handle("POST "+auth.LoginTokenPath, http.MaxBytesHandler(http.HandlerFunc(p.serveLoginToken), maxLoginForm))
		mux.HandleFunc("GET /"+identity.DiscoveryPath, p.serveIssuer)
		mux.HandleFunc("GET /"+identity.KeysPath, p.serveIssuer)
		mux.Handle("POST "+catalog.WebhookPath+"{credential}", http.MaxBytesHandler(http.HandlerFunc(p.serveDelivery), maxDelivery))
		registry.Register(mux, p.service, func(h http.Handler) http.Handler { return p.auth.Authenticate(noteCaller(h)) })
		calls := api.New(p.service)
		signedIn("/api/", maxBody, calls)
		signedIn("POST /api/v1/stacks/{name}/uploads", source.MaxArchiveSize, calls)
		signedIn("PUT /api/v1/stacks/{name}/states/pushes/{id}", service.MaxStateSize, calls)
		signedIn("PUT /api/v1/stacks/{name}/states/imports/{id}", service.MaxStateSize, calls)
		for _, route := range cloud.Routes() {
			handler := route.Handler(p.service)
			if route.FollowsRun() {
				handler = p.pollers.watch(handler)
			}
			switch {
			case route.TakesRunToken():
				mux.Handle(route.Pattern, http.MaxBytesHandler(p.service.AuthenticateRuns(noteCaller(handler)), route.MaxBody))
			case route.TakesToken():
				signedIn(route.Pattern, route.MaxBody, handler)
			default:
				mux.Handle(route.Pattern, http.MaxBytesHandler(handler, route.MaxBody))
			}
		}
		signedIn("/", maxBody, web.New(p.service))
	}
	return p.observe(withSecurityHeaders(strings.HasPrefix(p.url, "https://"), mux))
}

func (p *process) writeError(w http.ResponseWriter, err error) {
	status, diags := p.service.Explain(err)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = report.WriteJSON(w, report.Head(diags))
}

func (p *process) serveHealth(w http.ResponseWriter, r *http.Request) {
	select {
	case <-p.worker.Stopping():
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	default:
	}
	if p.store.Ping(r.Context()) != nil {
		http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok\n")
}

// metricsHandler serves the metrics to anyone who is signed in.
// While the store is down no token can be checked, so it tells anyone just that, as /healthz does.
func (p *process) metricsHandler() http.HandlerFunc {
	all := p.metrics.Handler()
	signedIn := p.auth.Authenticate(noteCaller(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if auth.From(r.Context()) == nil {
			p.writeError(w, auth.ErrUnauthenticated)
			return
		}
		all.ServeHTTP(w, r)
	})))
	return func(w http.ResponseWriter, r *http.Request) {
		if p.store.Ping(r.Context()) == nil {
			signedIn.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, "terrace_store_up 0\n")
	}
}

// serveIssuer serves the public documents with which clouds verify the server's identity tokens. Anyone may read them.
func (p *process) serveIssuer(w http.ResponseWriter, r *http.Request) {
	documents, err := eval.IssuerDocuments(p.store.Server(), stack.Identity{Issuer: p.url})
	if err != nil {
		p.writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "public, max-age=300")
	_, _ = w.Write(documents[strings.TrimPrefix(r.URL.Path, "/")])
}

// serveDelivery receives a git host's webhook.
func (p *process) serveDelivery(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = p.worker.Deliver(r.PathValue("credential"), r.Header, body)
	}
	if err != nil {
		p.writeError(w, err)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}
