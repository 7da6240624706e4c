package auth

import (
	"fmt"
	"net/mail"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// lowerASCII trims text and lowercases only ASCII letters. Unicode lowercasing would turn the Kelvin sign into k,
// so that one person's name could match another's.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, strings.TrimSpace(text))
}

func isEmail(text string) bool {
	parsed, err := mail.ParseAddress(text)
	return err == nil && parsed.Address == text && isShortLine(text)
}

// userOrNew returns the user of that name, or a new one that is not yet stored.
func (a *Service) userOrNew(tx *store.Store, name string) (u *store.User, isNew bool, err error) {
	name = lowerASCII(name)
	if isShortLine(name) {
		u, err = tx.UserNamed(name)
		if u != nil || err != nil {
			return u, false, err
		}
	}
	u = &store.User{ID: newID(), Name: name, Created: a.now()}
	if isEmail(name) {
		u.Email = name
	} else if !addr.ValidName(name) {
		return nil, false, diag.Errorf("Invalid user name", "Give an e-mail address, or a name of letters, digits, hyphens and underscores.")
	}
	return u, true, nil
}

// findUser returns the user with an ID or a name.
func findUser(s *store.Store, user string) (*store.User, error) {
	if !isShortLine(user) {
		return nil, ErrNotFound
	}
	u, err := s.User(user)
	if u == nil && err == nil {
		u, err = s.UserNamed(lowerASCII(user))
	}
	if u == nil && err == nil {
		return nil, Refuse(ErrNotFound, "No such user", "There is no user %q.", user)
	}
	return u, err
}

// Users lists people and service accounts.
func (a *Service) Users(p *Principal) ([]store.User, error) {
	if err := needAdmin(p); err != nil {
		return nil, err
	}
	return a.store.Users()
}

// CreateServiceAccount adds a user for a program. It has tokens only, and cannot sign in to the web pages.
func (a *Service) CreateServiceAccount(p *Principal, name string, grants []store.Grant) (u *store.User, err error) {
	err = a.administer(p, func(tx *store.Store) error {
		var isNew bool
		u, isNew, err = a.userOrNew(tx, name)
		if err != nil {
			return err
		}
		if !isNew || u.Name == FirstAdmin {
			return diag.Errorf("That name is taken", "There is already a user named %q.", u.Name)
		}
		if u.Email != "" {
			return diag.Errorf("Invalid service account name", "E-mail addresses are for people. Give a name such as deploy-ci.")
		}
		u.Service = true
		u.Grants, err = checkGrants(grants)
		if err != nil {
			return err
		}
		if err := tx.PutUser(*u); err != nil {
			return err
		}
		return a.record(tx, p.Name, run.ActionUser, fmt.Sprintf("added service account %s with %s", u.Name, Describe(u.Grants...)))
	})
	if err != nil {
		return nil, err
	}
	return u, nil
}

// SetGrants replaces a user's own grants, at once. Here and below, a user is given by ID or by name.
func (a *Service) SetGrants(p *Principal, user string, grants []store.Grant) error {
	return a.EditGrants(p, user, func([]store.Grant) ([]store.Grant, error) { return grants, nil })
}

// EditGrants edits a user's current grants in one transaction, so that it cannot undo a concurrent change.
func (a *Service) EditGrants(p *Principal, user string, edit func([]store.Grant) ([]store.Grant, error)) error {
	return a.editUser(p, user, func(_ *store.Store, u *store.User) (detail string, err error) {
		was := Describe(u.Grants...)
		edited, err := edit(u.Grants)
		if err != nil {
			return "", err
		}
		u.Grants, err = checkGrants(edited)
		return fmt.Sprintf("set %s to %s (was %s)", u.Name, Describe(u.Grants...), was), err
	})
}

// Disable stops a user from signing in, and permanently ends their sessions, tokens and invitations.
func (a *Service) Disable(p *Principal, user string) error {
	return a.editUser(p, user, func(tx *store.Store, u *store.User) (string, error) {
		u.Disabled = true
		return "disabled " + u.Name, deletePasses(tx, u.ID, store.TokenPass, store.SessionPass, store.InvitePass, store.CodePass)
	})
}

// Enable lets a disabled user sign in again.
func (a *Service) Enable(p *Principal, user string) error {
	return a.editUser(p, user, func(_ *store.Store, u *store.User) (string, error) {
		u.Disabled = false
		return "enabled " + u.Name, nil
	})
}

func (a *Service) editUser(p *Principal, user string, edit func(*store.Store, *store.User) (detail string, err error)) error {
	return a.administer(p, func(tx *store.Store) error {
		u, err := findUser(tx, user)
		if err != nil {
			return err
		}
		detail, err := edit(tx, u)
		if err != nil {
			return err
		}
		// The next start would undo it.
		if u.Name == FirstAdmin && a.config.AdminToken != "" && (u.Disabled || !slices.ContainsFunc(u.Grants, store.Grant.ServerAdmin)) {
			return setByEnvironment()
		}
		if err := tx.PutUser(*u); err != nil {
			return err
		}
		return a.record(tx, p.Name, run.ActionUser, detail)
	})
}
