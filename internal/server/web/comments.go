package web

import (
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

// unlock frees a deployment that a pull request or a person has locked.
func unlock(v *visit) error {
	name := v.r.PathValue("name")
	pull, err := v.integer("pull", "the pull request")
	if err != nil {
		return err
	}
	return v.doneOrError(v.s.Unlock(v.ctx(), name, service.Unlocking{Deployment: v.trimmed("deployment"), Pull: pull}), stackPath(name), "unlocked")
}

// changeUserAccounts links a user to an account on a git host, or removes such a link.
func changeUserAccounts(v *visit) error {
	user, change := v.r.PathValue("user"), v.s.Auth.LinkAccount
	if v.ticked("remove") {
		change = v.s.Auth.UnlinkAccount
	}
	return v.doneOrError(change(v.who, user, store.HostAccount{Host: v.trimmed("host"), ID: v.trimmed("account")}), userPath(user), "saved")
}
