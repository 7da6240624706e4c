package auth

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/store"
)

// TokenPrefix starts every token that a server makes, for secret scanners to find.
const TokenPrefix = "terrace_"

// touchEvery is how often a pass's time of last use is stored, to avoid a write for every request.
const touchEvery = time.Minute

// issuePass stores a pass and returns its secret. from is the pass that the caller used. If that is a token, or was
// made with one, the new pass expires no later than that token. If both are for the same user, revoking the token
// also revokes the new pass.
func (a *Service) issuePass(tx *store.Store, pass store.Pass, lifetime time.Duration, from store.Pass) (store.Pass, string, error) {
	secret := strings.ToLower(rand.Text() + rand.Text())
	if pass.Kind == store.TokenPass {
		secret = TokenPrefix + secret
	}
	pass.ID, pass.Hash, pass.Created = newID(), tx.PassHash(secret), a.now()
	pass.Expires = pass.Created.Add(lifetime)
	parent, limit := from.Parent, from.Limit
	if from.Kind == store.TokenPass {
		parent, limit = from.ID, from.Expires
	}
	if parent != "" {
		stored, err := tx.Pass(parent)
		if err != nil {
			return pass, "", err
		}
		if stored == nil { // revoked since the request began
			return pass, "", ErrUnauthenticated
		}
	}
	if from.User == pass.User {
		pass.Parent, pass.Limit = parent, limit
	}
	if !limit.IsZero() && limit.Before(pass.Expires) {
		pass.Expires = limit
	}
	return pass, secret, tx.AddPass(pass)
}

func lastUse(pass store.Pass) time.Time {
	if pass.Used.IsZero() {
		return pass.Created
	}
	return pass.Used
}

func (a *Service) expired(pass store.Pass) bool {
	now := a.now()
	return !pass.Expires.IsZero() && !now.Before(pass.Expires) ||
		pass.Kind == store.SessionPass && now.Sub(lastUse(pass)) > a.config.SessionLifetime/3
}

// validUser returns a pass's user, or nil if the pass has expired or the user is disabled.
func (a *Service) validUser(s *store.Store, pass *store.Pass) (*store.User, error) {
	if pass == nil || a.expired(*pass) {
		return nil, nil
	}
	u, err := s.User(pass.User)
	if u == nil || u.Disabled {
		return nil, err
	}
	return u, nil
}

// lookUp finds a pass by its kind and secret, and returns it with its user. The user is nil if there is no valid pass.
func (a *Service) lookUp(s *store.Store, kind store.PassKind, secret string) (*store.Pass, *store.User, error) {
	pass, err := s.PassFor(secret)
	if pass == nil || pass.Kind != kind {
		return nil, nil, err
	}
	u, err := a.validUser(s, pass)
	return pass, u, err
}

func (a *Service) principal(u *store.User, pass store.Pass) (*Principal, error) {
	var groups []store.Group
	if len(u.Groups) > 0 {
		var err error
		groups, err = a.store.Groups()
		if err != nil {
			return nil, err
		}
	}
	return &Principal{
		ID: u.ID, Name: u.Name, Email: u.Email, Display: u.Display, Service: u.Service, Grants: u.AllGrants(groups), pass: pass,
	}, nil
}

// recordUse stores when a pass was last used, and returns who it acts as.
func (a *Service) recordUse(u *store.User, pass store.Pass) (*Principal, error) {
	now := a.now()
	if u.SignedIn.IsZero() || now.Sub(pass.Used) >= min(touchEvery, a.config.SessionLifetime/10) {
		// A store that cannot be written, such as on a full disk, must not keep people from reading.
		_ = a.store.UpdatePeople(func(tx *store.Store) error {
			fresh, err := tx.User(u.ID)
			if fresh != nil && fresh.SignedIn.IsZero() {
				fresh.SignedIn = now
				err = tx.PutUser(*fresh)
			}
			if err != nil {
				return err
			}
			return tx.TouchPass(pass, now)
		})
	}
	return a.principal(u, pass)
}

// Refresh returns p with the grants that it has now, or ErrUnauthenticated if its token or session has ended.
// A response that stays open, such as an event stream, calls it from time to time.
func (a *Service) Refresh(p *Principal) (*Principal, error) {
	if p == nil {
		return nil, ErrUnauthenticated
	}
	pass, err := a.store.Pass(p.pass.ID)
	if err != nil {
		return nil, err
	}
	u, err := a.validUser(a.store, pass)
	if err != nil {
		return nil, err
	}
	if u == nil || pass.Hash != p.pass.Hash {
		return nil, ErrUnauthenticated
	}
	return a.principal(u, *pass)
}

func deletePasses(tx *store.Store, user string, kinds ...store.PassKind) error {
	passes, err := tx.Passes(user)
	for _, pass := range passes {
		if err == nil && slices.Contains(kinds, pass.Kind) {
			err = tx.DeletePass(pass.ID)
		}
	}
	return err
}
