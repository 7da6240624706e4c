package auth

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// How long a token lasts.
const (
	DefaultTokenLifetime = 30 * day
	MaxTokenLifetime     = 366 * day
)

// Token is an API token, without its secret.
type Token struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	User    string    `json:"user"` // by name
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"` // zero only for TERRACE_ADMIN_TOKEN
	Used    time.Time `json:"used,omitzero"`
}

func tokenOf(pass store.Pass, u *store.User) Token {
	return Token{ID: pass.ID, Name: pass.Name, User: u.Name, Created: pass.Created, Expires: pass.Expires, Used: pass.Used}
}

// owner returns the user whose tokens p asks about: p's own, or for an administrator, anyone's.
func owner(s *store.Store, p *Principal, user string) (*store.User, error) {
	switch {
	case p == nil:
		return nil, ErrUnauthenticated
	case user == "" || user == p.ID || lowerASCII(user) == p.Name:
		return findUser(s, p.ID)
	case !p.Admin():
		return nil, ErrForbidden
	}
	return findUser(s, user)
}

// Tokens lists a user's tokens that have not expired; with no user, p's own.
func (a *Service) Tokens(p *Principal, user string) ([]Token, error) {
	u, err := owner(a.store, p, user)
	if err != nil {
		return nil, err
	}
	passes, err := a.store.Passes(u.ID)
	tokens := []Token{}
	for _, pass := range passes {
		if pass.Kind == store.TokenPass && !a.expired(pass) {
			tokens = append(tokens, tokenOf(pass, u))
		}
	}
	return tokens, err
}

// CreateToken makes a token for p, or as an administrator for a service account, and returns its secret this once.
// A lifetime of zero is the default. The token expires no later than the one that p acts with.
func (a *Service) CreateToken(p *Principal, user, name string, lifetime time.Duration) (token Token, secret string, err error) {
	err = a.store.UpdatePeople(func(tx *store.Store) error {
		u, err := owner(tx, p, user)
		name = strings.TrimSpace(name)
		switch {
		case err != nil:
			return err
		case u.ID != p.ID && !u.Service:
			return Refuse(ErrForbidden, "People make their own tokens", "A token acts as its user. For a program, add a service account.")
		case u.Disabled:
			return disabled(u)
		case !isShortLine(name):
			return diag.Errorf("Invalid token name", "Say what the token is for, on one line of at most %d characters.", maxLineLength)
		case lifetime < 0 || lifetime > MaxTokenLifetime:
			return diag.Errorf("Invalid token lifetime", "It must be positive, and at most %d days.", MaxTokenLifetime/day)
		}
		token, secret, err = a.issueToken(tx, p.Name, u, name, cmp.Or(lifetime, DefaultTokenLifetime), p.pass)
		return err
	})
	if err != nil {
		return Token{}, "", err
	}
	return token, secret, nil
}

// issueToken is issuePass for a token, which goes into the audit record.
func (a *Service) issueToken(tx *store.Store, by string, u *store.User, name string, lifetime time.Duration, from store.Pass) (Token, string, error) {
	pass, secret, err := a.issuePass(tx, store.Pass{Kind: store.TokenPass, User: u.ID, Name: name}, lifetime, from)
	if err != nil {
		return Token{}, "", err
	}
	return tokenOf(pass, u), secret, a.record(tx, by, run.ActionToken,
		fmt.Sprintf("created token %q (%s) for %s, until %s", name, pass.ID, u.Name, pass.Expires.UTC().Format(time.RFC3339)))
}

// RevokeToken ends one of p's tokens, or for an administrator anyone's, with the tokens and sessions made from it.
func (a *Service) RevokeToken(p *Principal, id string) error {
	if p == nil {
		return ErrUnauthenticated
	}
	missing := Refuse(ErrNotFound, "No such token", "It may have expired or been revoked.")
	if !isShortLine(id) {
		return missing
	}
	return a.store.UpdatePeople(func(tx *store.Store) error {
		pass, err := tx.Pass(id)
		if err != nil {
			return err
		}
		if pass == nil || pass.Kind != store.TokenPass {
			return missing
		}
		u, err := owner(tx, p, pass.User)
		switch {
		case errors.Is(err, ErrForbidden):
			return missing
		case err != nil:
			return err
		case id == adminTokenID:
			return setByEnvironment()
		}
		if err := tx.DeletePass(id); err != nil {
			return err
		}
		return a.record(tx, p.Name, run.ActionToken, fmt.Sprintf("revoked token %q (%s) of %s", pass.Name, id, u.Name))
	})
}

func disabled(u *store.User) error {
	return diag.Errorf("That user is disabled", "Enable %s first.", u.Name)
}
