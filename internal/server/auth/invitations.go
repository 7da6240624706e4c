package auth

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// InvitationLifetime is how long a one-time link lasts.
const InvitationLifetime = 3 * day

// Invitation is a one-time link that signs a person in.
type Invitation struct {
	ID      string    `json:"id"` // the user's
	Name    string    `json:"name"`
	Email   string    `json:"email,omitempty"`
	Link    string    `json:"link,omitempty"` // only when it is made
	Expires time.Time `json:"expires"`
}

// Invite adds a person, by e-mail address or name, and returns a link that signs them in.
// An existing user keeps their grants, gains these, and gets a link in place of any earlier one.
func (a *Service) Invite(p *Principal, name string, grants []store.Grant) (inv Invitation, err error) {
	err = a.administer(p, func(tx *store.Store) error {
		u, isNew, err := a.personOrNew(tx, name)
		if err != nil {
			return err
		}
		if u.Disabled {
			return disabled(u)
		}
		u.Grants, err = checkGrants(slices.Concat(u.Grants, grants))
		if err != nil {
			return err
		}
		if err := deletePasses(tx, u.ID, store.InvitePass); err != nil {
			return err
		}
		inv, err = a.invite(tx, u, p.pass)
		if err != nil {
			return err
		}
		did := "made a new sign-in link for"
		if isNew {
			did = "invited"
		}
		return a.record(tx, p.Name, run.ActionUser, fmt.Sprintf("%s %s with %s", did, u.Name, Describe(u.Grants...)))
	})
	if err != nil {
		return Invitation{}, err
	}
	return inv, nil
}

// personOrNew is userOrNew, but refuses a service account.
func (a *Service) personOrNew(tx *store.Store, name string) (u *store.User, isNew bool, err error) {
	u, isNew, err = a.userOrNew(tx, name)
	if err == nil && u.Service {
		err = diag.Errorf("That is a service account", "%s cannot sign in. Create a token for it, or choose another name.", u.Name)
	}
	return u, isNew, err
}

// invite saves a user and makes them a link.
func (a *Service) invite(tx *store.Store, u *store.User, from store.Pass) (Invitation, error) {
	if err := tx.PutUser(*u); err != nil {
		return Invitation{}, err
	}
	pass, secret, err := a.issuePass(tx, store.Pass{Kind: store.InvitePass, User: u.ID}, InvitationLifetime, from)
	return Invitation{ID: u.ID, Name: u.Name, Email: u.Email, Link: a.config.URL + InvitePath + secret, Expires: pass.Expires}, err
}

func invalidLink() error {
	return Refuse(ErrNotFound, "This link does not work", "It has expired, been used or been replaced. Ask an administrator for a new one.")
}

// Invitation says whom a link is for. It does not use the link up, since mail scanners open links with GET.
func (a *Service) Invitation(secret string) (Invitation, error) {
	pass, u, err := a.lookUp(a.store, store.InvitePass, secret)
	if err != nil {
		return Invitation{}, err
	}
	if u == nil {
		return Invitation{}, invalidLink()
	}
	return Invitation{ID: u.ID, Name: u.Name, Email: u.Email, Expires: pass.Expires}, nil
}

// Redeem uses up a link and starts a session. Call it for a POST only.
func (a *Service) Redeem(w http.ResponseWriter, r *http.Request, secret string) error {
	if err := a.sameOrigin(r); err != nil {
		return err
	}
	return a.signIn(w, r, "a link", func(tx *store.Store) (*store.User, store.Pass, error) {
		pass, u, err := a.lookUp(tx, store.InvitePass, secret)
		if err != nil {
			return nil, store.Pass{}, err
		}
		if u == nil {
			return nil, store.Pass{}, invalidLink()
		}
		return u, *pass, deletePasses(tx, u.ID, store.InvitePass)
	})
}
