package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/store"
)

// Where a request carries its session's CSRF token.
const (
	CSRFField  = "csrf"
	CSRFHeader = "X-CSRF-Token"
)

type (
	csrfTokenKey  struct{}
	csrfFailedKey struct{}
)

// CSRFToken returns what the session's forms must send back; "" without a session.
func CSRFToken(ctx context.Context) string {
	token, _ := ctx.Value(csrfTokenKey{}).(string)
	return token
}

// CSRFFailed reports whether the request acts as nobody because it had a valid session but failed the CSRF checks.
func CSRFFailed(ctx context.Context) bool { return ctx.Value(csrfFailedKey{}) != nil }

// Authenticate puts the principal of a Bearer token or a session cookie into the request's context. It answers
// by itself only for a bad token, the rate limit or a failing store. A cookie counts for an unsafe method only if the
// request passes the CSRF checks, which may read its form: limit the body's size before this.
func (a *Service) Authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var (
			ctx context.Context
			err error
		)
		if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			ctx, err = a.byToken(r, strings.TrimSpace(token))
		} else {
			ctx, err = a.bySession(r)
		}
		if r.MultipartForm != nil { // net/http removes temporary files only for its own copy of the request
			defer func() { _ = r.MultipartForm.RemoveAll() }()
		}
		if err != nil {
			reject(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (a *Service) byToken(r *http.Request, token string) (context.Context, error) {
	pass, u, err := a.lookUp(a.store, store.TokenPass, token)
	if err != nil {
		return nil, err
	}
	// The rate limit covers invalid tokens and TERRACE_ADMIN_TOKEN, the only token that a person chooses and so may
	// be guessable. Other valid tokens are exempt, so that one job with an expired token does not lock out
	// everyone who shares its IP address.
	if u == nil || pass.ID == adminTokenID {
		client := a.Client(r)
		if a.failures.blocked(client, a.now()) {
			return nil, ErrRateLimited
		}
		if u == nil {
			a.failures.fail(client, a.now())
			return nil, badToken()
		}
	}
	p, err := a.recordUse(u, *pass)
	return With(r.Context(), p), err
}

func (a *Service) bySession(r *http.Request) (context.Context, error) {
	ctx, secret := r.Context(), cookieValue(r, a.cookie)
	if secret == "" {
		return ctx, nil
	}
	pass, u, err := a.lookUp(a.store, store.SessionPass, secret)
	if u == nil {
		return ctx, err
	}
	sum := sha256.Sum256([]byte("csrf " + secret))
	token := hex.EncodeToString(sum[:])
	if !a.passesCSRFChecks(r, token) {
		return context.WithValue(ctx, csrfFailedKey{}, true), nil
	}
	p, err := a.recordUse(u, *pass)
	return context.WithValue(With(ctx, p), csrfTokenKey{}, token), err
}

// passesCSRFChecks reports whether a request is safe, or came from one of the session's own pages.
func (a *Service) passesCSRFChecks(r *http.Request, token string) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
		return true
	}
	if a.origins.Check(r) != nil {
		return false
	}
	sent := r.Header.Get(CSRFHeader)
	if sent == "" {
		sent = r.PostFormValue(CSRFField)
	}
	return subtle.ConstantTimeCompare([]byte(sent), []byte(token)) == 1
}

func reject(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusUnauthorized
	switch {
	case errors.Is(err, ErrRateLimited):
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "60")
	case errors.Is(err, ErrUnauthenticated):
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	default:
		slog.ErrorContext(r.Context(), "cannot check a sign-in", "error", err)
		status, err = http.StatusServiceUnavailable, diag.Errorf("The server cannot read its store", "Its log says why.")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		FormatVersion string    `json:"format_version"`
		Diagnostics   diag.List `json:"diagnostics"`
	}{"1.0", diag.From(err)})
}
