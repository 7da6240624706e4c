package auth

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// setCookie sets a cookie, or with no value removes it.
func (a *Service) setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	c := &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: -1, HttpOnly: true, Secure: a.secure, SameSite: http.SameSiteLaxMode}
	if value != "" {
		c.MaxAge = int(lifetime/time.Second) + 1
	}
	http.SetCookie(w, c)
	w.Header().Set("Cache-Control", "no-store")
}

func cookieValue(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

// sameOrigin keeps another site from signing a browser in as someone else.
func (a *Service) sameOrigin(r *http.Request) error {
	if a.origins.Check(r) != nil {
		return Refuse(ErrForbidden, "The request came from another site", "Open %s and try again.", a.config.URL)
	}
	return nil
}

// signIn starts a session for the user that identify finds, in place of any that the browser has.
// identify also returns the pass that the session comes from, if any.
func (a *Service) signIn(w http.ResponseWriter, r *http.Request, how string, identify func(*store.Store) (*store.User, store.Pass, error)) error {
	client := a.Client(r)
	if a.failures.blocked(client, a.now()) {
		return ErrRateLimited
	}
	var (
		session store.Pass
		secret  string
	)
	err := a.store.UpdatePeople(func(tx *store.Store) error {
		u, from, err := identify(tx)
		if err != nil {
			return err
		}
		old, err := tx.PassFor(cookieValue(r, a.cookie))
		if err != nil {
			return err
		}
		if old != nil && old.Kind == store.SessionPass {
			if err := tx.DeletePass(old.ID); err != nil {
				return err
			}
		}
		u.SignedIn = a.now()
		if err := tx.PutUser(*u); err != nil {
			return err
		}
		session, secret, err = a.issuePass(tx, store.Pass{Kind: store.SessionPass, User: u.ID}, a.config.SessionLifetime, from)
		if err != nil {
			return err
		}
		return a.record(tx, u.Name, run.ActionSignIn, "with "+how+" from "+client.String())
	})
	if errors.Is(err, ErrUnauthenticated) || errors.Is(err, ErrNotFound) || errors.Is(err, ErrForbidden) {
		a.failures.fail(client, a.now())
	}
	if err == nil {
		a.setCookie(w, a.cookie, secret, session.Expires.Sub(session.Created))
	}
	return err
}

func badToken() error {
	return Refuse(ErrUnauthenticated, "The token does not work", "It is mistyped, expired or revoked.")
}

// SignInWithToken starts a session that ends no later than the token does. Call it for a POST only.
func (a *Service) SignInWithToken(w http.ResponseWriter, r *http.Request, token string) error {
	if err := a.sameOrigin(r); err != nil {
		return err
	}
	return a.signIn(w, r, "a token", func(tx *store.Store) (*store.User, store.Pass, error) {
		pass, u, err := a.lookUp(tx, store.TokenPass, strings.TrimSpace(token))
		switch {
		case err != nil:
			return nil, store.Pass{}, err
		case u == nil:
			return nil, store.Pass{}, badToken()
		case u.Service:
			return nil, store.Pass{}, Refuse(ErrForbidden, "A service account cannot sign in here", "Its tokens work with the API and the command line.")
		}
		return u, *pass, nil
	})
}

// SignOut ends the session that Authenticate found for a POST.
func (a *Service) SignOut(w http.ResponseWriter, r *http.Request) error {
	if CSRFFailed(r.Context()) {
		return Refuse(ErrForbidden, "The page is out of date", "Reload it and sign out again.")
	}
	p := From(r.Context())
	if p == nil || p.pass.Kind != store.SessionPass {
		return nil
	}
	err := a.store.UpdatePeople(func(tx *store.Store) error {
		if err := tx.DeletePass(p.pass.ID); err != nil {
			return err
		}
		return a.record(tx, p.Name, run.ActionSignOut, "")
	})
	if err == nil {
		a.setCookie(w, a.cookie, "", 0)
	}
	return err
}
