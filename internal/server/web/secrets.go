package web

import (
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

type secretsView struct {
	Path    string
	Secrets []secretRow
	// Scopes are the deployments that the caller may set a secret for; "" stands for all.
	Scopes []string
}

type secretRow struct {
	service.SecretInfo
	MayDelete bool
}

func secretsPage(v *visit) error {
	k, p, err := v.stack("secrets")
	if err != nil {
		return err
	}
	secrets, err := v.s.Secrets(v.ctx(), k.Name)
	if err != nil {
		return err
	}
	readOnly := func(deployment string) bool { return k.Local || !v.who.Can(auth.Manage, k.Name, deployment) }
	view := secretsView{Path: k.URL + "/secrets", Scopes: slices.DeleteFunc(append([]string{""}, k.Deployments...), readOnly)}
	for _, s := range secrets {
		view.Secrets = append(view.Secrets, secretRow{s, s.Varset == "" && !readOnly(s.Deployment)})
	}
	return show(v, p, view)
}

const varsetsPath = "/admin/varsets"

func varsetsPage(v *visit) error {
	secrets, err := v.s.Secrets(v.ctx(), "")
	if err != nil {
		return err
	}
	view := secretsView{Path: varsetsPath}
	for _, s := range secrets {
		view.Secrets = append(view.Secrets, secretRow{s, true})
	}
	return show(v, adminPage("varsets", "Variable sets"), view)
}

// secret returns the secret that a form names, its stack if it has one, and the page that lists it.
func (v *visit) secret() (n store.SecretName, stackName, list string) {
	n = store.SecretName{Name: v.trimmed("name"), Deployment: v.trimmed("deployment"), Varset: v.trimmed("varset"), Env: v.ticked("env")}
	stackName = v.r.PathValue("name")
	if stackName == "" {
		return n, "", varsetsPath
	}
	return n, stackName, stackPath(stackName) + "/secrets"
}

func setSecret(v *visit) error {
	n, stackName, list := v.secret()
	value := v.text("value")
	if strings.Count(value, "\n") == 1 { // a pasted single line often ends with a line break
		value = strings.TrimSuffix(value, "\n")
	}
	if err := v.s.SetSecret(v.ctx(), stackName, n, value); err != nil {
		return err
	}
	return v.done(list, "saved")
}

func deleteSecret(v *visit) error {
	n, stackName, list := v.secret()
	if err := v.s.DeleteSecret(v.ctx(), stackName, n); err != nil {
		return err
	}
	return v.done(list, "removed")
}
