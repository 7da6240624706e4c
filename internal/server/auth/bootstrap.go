package auth

import (
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// FirstAdmin is the user that TERRACE_ADMIN_TOKEN and the first start's link act as.
const FirstAdmin = "admin"

const adminTokenID = "environment"

func setByEnvironment() error {
	return diag.Errorf("TERRACE_ADMIN_TOKEN is set", "While it is set, %s stays an administrator and that token stays valid. Restart the server without it first.", FirstAdmin)
}

// Bootstrap makes the store agree with Config.AdminToken; call it at every start. With no such token, and no
// administrator who has ever signed in, it returns a one-time link. Otherwise the link is "".
func (a *Service) Bootstrap() (link string, err error) {
	err = a.store.UpdatePeople(func(tx *store.Store) error {
		if err := a.syncAdminToken(tx); err != nil || a.config.AdminToken != "" {
			return err
		}
		has, err := hasAdmin(tx)
		if has || err != nil {
			return err
		}
		// Earlier links stay valid until one is used: several processes may each have printed one.
		link, err = a.adminLink(tx, FirstAdmin, "at start")
		return err
	})
	if err != nil {
		return "", err
	}
	return link, nil
}

// InviteAdmin makes a person an enabled administrator, adding them if need be, and returns a one-time link.
// It checks no permission: it is for an operator who has the store and its key.
func (a *Service) InviteAdmin(name string) (link string, err error) {
	err = a.store.UpdatePeople(func(tx *store.Store) error {
		link, err = a.adminLink(tx, name, "from the command line")
		return err
	})
	if err != nil {
		return "", err
	}
	return link, nil
}

func (a *Service) adminLink(tx *store.Store, name, how string) (string, error) {
	u, err := a.promote(tx, name)
	if err != nil {
		return "", err
	}
	inv, err := a.invite(tx, u, store.Pass{})
	if err != nil {
		return "", err
	}
	return inv.Link, a.record(tx, "", run.ActionUser, "made an administrator's sign-in link for "+u.Name+" "+how)
}

func (a *Service) promote(tx *store.Store, name string) (*store.User, error) {
	u, _, err := a.personOrNew(tx, name)
	if err != nil {
		return nil, err
	}
	u.Disabled = false
	if !slices.ContainsFunc(u.Grants, store.Grant.ServerAdmin) {
		u.Grants = append(u.Grants, store.Grant{Role: store.Admin})
	}
	return u, tx.PutUser(*u)
}

func (a *Service) syncAdminToken(tx *store.Store) error {
	token := a.config.AdminToken
	old, err := tx.Pass(adminTokenID)
	if err != nil || old == nil && token == "" || old != nil && old.Hash == tx.PassHash(token) {
		return err
	}
	if err := tx.DeletePass(adminTokenID); err != nil {
		return err
	}
	if token == "" {
		return a.record(tx, "", run.ActionToken, "TERRACE_ADMIN_TOKEN is no longer set")
	}
	taken, err := tx.PassFor(token)
	if err != nil {
		return err
	}
	if taken != nil {
		return diag.Errorf("TERRACE_ADMIN_TOKEN is a token that the server gave out", "Set a new random value, such as from: openssl rand -hex 32")
	}
	u, err := a.promote(tx, FirstAdmin)
	if err != nil {
		return err
	}
	if err := deletePasses(tx, u.ID, store.InvitePass); err != nil { // a link from an earlier start is still in the server's log
		return err
	}
	err = tx.AddPass(store.Pass{
		ID: adminTokenID, Kind: store.TokenPass, Hash: tx.PassHash(token), User: u.ID, Name: "TERRACE_ADMIN_TOKEN", Created: a.now(),
	})
	if err != nil {
		return err
	}
	return a.record(tx, "", run.ActionToken, "TERRACE_ADMIN_TOKEN has a new value")
}
