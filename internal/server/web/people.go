package web

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/store"
)

func adminPage(name, title string) page {
	return page{File: name, Title: title, Section: "admin", Tab: name}
}

func usersPage(v *visit) error {
	users, err := v.s.Auth.Users(v.who)
	if err != nil {
		return err
	}
	return show(v, adminPage("users", "Users"), users)
}

func (v *visit) grant() store.Grant {
	return store.Grant{Role: store.Role(v.trimmed("role")), Stack: v.trimmed("stack"), Deployment: v.trimmed("deployment"), State: v.ticked("state")}
}

// initialGrants returns the role that was chosen for a user, if any.
func (v *visit) initialGrants() ([]store.Grant, error) {
	switch g := v.grant(); {
	case g.Role != "":
		return []store.Grant{g}, nil
	case g != store.Grant{}:
		return nil, diag.Errorf("Choose a role", "A stack, a deployment or the right to read state can only be given together with a role.")
	}
	return nil, nil
}

// editGrants adds the form's grant to a list of grants, or removes it.
func (v *visit) editGrants(grants []store.Grant) []store.Grant {
	if v.ticked("remove") {
		return slices.DeleteFunc(grants, func(g store.Grant) bool { return g == v.grant() })
	}
	return append(grants, v.grant())
}

func invite(v *visit) error {
	grants, err := v.initialGrants()
	if err != nil {
		return err
	}
	invitation, mailed, err := v.s.Invite(v.ctx(), v.trimmed("name"), grants)
	if err != nil {
		return err
	}
	note := "Send it to them yourself. It works once, for three days."
	if mailed {
		note = "It has been mailed to them too. It works once, for three days."
	}
	v.oneTimeSecret = &oneTimeSecret{"The sign-in link for " + invitation.Name, note, invitation.Link}
	return nil
}

func addServiceAccount(v *visit) error {
	grants, err := v.initialGrants()
	if err != nil {
		return err
	}
	u, err := v.s.Auth.CreateServiceAccount(v.who, v.trimmed("name"), grants)
	if err != nil {
		return err
	}
	return v.done(userPath(u.ID), "saved")
}

// user returns the user that the URL names, by ID or by name.
func (v *visit) user() (store.User, error) {
	users, err := v.s.Auth.Users(v.who)
	named := v.r.PathValue("user")
	if i := slices.IndexFunc(users, func(u store.User) bool { return u.ID == named || u.Name == named }); i >= 0 {
		return users[i], nil
	}
	return store.User{}, cmp.Or(err, auth.ErrNotFound)
}

type userView struct {
	store.User
	tokensView
}

func userPage(v *visit) error {
	u, err := v.user()
	if err != nil {
		return err
	}
	tokens, err := v.s.Auth.Tokens(v.who, u.ID)
	if err != nil {
		return err
	}
	p := adminPage("users", u.Name)
	p.File = "user"
	return show(v, p, userView{u, tokensView{userPath(u.ID) + "/tokens", tokens, u.Service && !u.Disabled}})
}

func changeUserRoles(v *visit) error {
	u, err := v.user()
	if err == nil {
		err = v.s.Auth.EditGrants(v.who, u.ID, v.editGrants)
	}
	if err != nil {
		return err
	}
	return v.done(userPath(u.ID), "saved")
}

func changeAccess(v *visit) error {
	user := v.r.PathValue("user")
	if v.ticked("disable") {
		return v.doneOrError(v.s.Auth.Disable(v.who, user), userPath(user), "saved")
	}
	return v.doneOrError(v.s.Auth.Enable(v.who, user), userPath(user), "saved")
}

type groupsView struct {
	Groups []store.Group
	SSO    bool
}

func groupsPage(v *visit) error {
	groups, err := v.s.Auth.Groups(v.who)
	if err != nil {
		return err
	}
	return show(v, adminPage("groups", "Groups"), groupsView{groups, v.s.Auth.SSO()})
}

func changeGroupRoles(v *visit) error {
	return v.doneOrError(v.s.Auth.EditGroup(v.who, v.trimmed("name"), v.editGrants), "/admin/groups", "saved")
}
