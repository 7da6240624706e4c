package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/server/auth"
)

// contentPolicy allows no inline script or style, and nothing from another origin.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// withSecurityHeaders sets the headers that every response has.
func withSecurityHeaders(https bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if https {
			h.Set("Strict-Transport-Security", "max-age=31536000")
		}
		next.ServeHTTP(w, r)
	})
}

// exchange records a response's status and the caller's name, for the request log.
type exchange struct {
	http.ResponseWriter
	status int
	user   string
}

type exchangeKey struct{}

func (e *exchange) WriteHeader(status int) {
	e.status = cmp.Or(e.status, status)
	e.ResponseWriter.WriteHeader(status)
}

// Unwrap lets an event stream flush.
func (e *exchange) Unwrap() http.ResponseWriter { return e.ResponseWriter }

func noteCaller(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e, ok := r.Context().Value(exchangeKey{}).(*exchange); ok && auth.From(r.Context()) != nil {
			e.user = auth.From(r.Context()).Name
		}
		next.ServeHTTP(w, r)
	})
}

// observe logs and measures requests. It leaves out queries and what follows /invite or /signed, which may be secrets.
func (p *process) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e, began := &exchange{ResponseWriter: w}, time.Now()
		next.ServeHTTP(e, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e)))
		status, took, path := cmp.Or(e.status, http.StatusOK), time.Since(began), r.URL.Path
		if !strings.HasPrefix(w.Header().Get("Content-Type"), "text/event-stream") {
			p.metrics.Requests.WithLabelValues(strconv.Itoa(status)).Observe(took.Seconds())
		}
		for _, secretive := range []string{auth.InvitePath, auth.SignedPath} {
			if strings.Contains(path, secretive) {
				path = secretive
			}
		}
		level := slog.LevelInfo
		if r.Method == http.MethodGet && status < http.StatusBadRequest {
			level = slog.LevelDebug
		}
		p.log.Log(r.Context(), level, "request", "method", r.Method, "path", path, "status", status, "user", e.user,
			"client", p.auth.Client(r).String(), "seconds", took.Seconds())
	})
}
