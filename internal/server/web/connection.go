package web

import (
	"maps"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
)

// connectionForm is a connection as it is edited.
type connectionForm struct {
	form
	service.Connection
	// OfRepository means that it is the connection of a whole repository.
	OfRepository bool
}

// Connection returns the form that edits a connection.
func (f form) Connection(c service.Connection) connectionForm { return connectionForm{f, c, false} }

// RepositoryConnection is Connection for a whole repository.
func (f form) RepositoryConnection(c service.Connection) connectionForm {
	return connectionForm{f, c, true}
}

// LabelList returns the labels as they are typed.
func (c connectionForm) LabelList() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(c.Labels)) {
		pairs = append(pairs, name+"="+c.Labels[name])
	}
	return strings.Join(pairs, ", ")
}

func (v *visit) connection() (service.StackChange, error) {
	ch := service.StackChange{
		Repo: new(v.trimmed("repo")), Branch: new(v.trimmed("branch")), Path: new(v.trimmed("path")), DriftEvery: new(v.trimmed("drift_every")),
		Paused: new(v.ticked("paused")), NoPulls: new(!v.ticked("pulls")), Forks: new(v.ticked("forks")),
		ApplyBeforeMerge: new(v.ticked("apply_before_merge")), Automerge: new(v.ticked("automerge")),
		CommentDiff: new(v.ticked("comment_diff")), CommandWord: new(v.trimmed("command_word")), StatusPrefix: new(v.trimmed("status_prefix")),
		Varsets: v.list("varsets"), Notify: v.list("notify"), Labels: map[string]string{}, Version: v.trimmed("version"),
		SharedWith: v.list("shared_with"), RunAfter: v.list("run_after"),
		CLIDriven: new(v.ticked("cli_driven")), Only: v.list("only_deployments"), ChangeWorkspaces: v.workspaceChanges(),
	}
	for _, pair := range v.list("labels") {
		deployment, label, found := strings.Cut(pair, "=")
		if !found || deployment == "" {
			return ch, diag.Errorf("Invalid worker label", "%q names no deployment. Write production=secure, or *=secure for all.", pair)
		}
		if other, twice := ch.Labels[deployment]; twice && other != label {
			return ch, diag.Errorf("Invalid worker label", "%s has both %s and %s. Give one or the other.", deployment, other, label)
		}
		ch.Labels[deployment] = label
	}
	return ch, nil
}

func connectPage(v *visit) error {
	return show(v, page{File: "connect", Title: "Connect a stack", Section: "stacks"}, service.Connection{})
}

func connect(v *visit) error {
	c, err := v.connection()
	if err != nil {
		return err
	}
	if v.ticked("recursive") {
		return connectRepository(v, c.Onto(service.Connection{}))
	}
	k, err := v.s.Connect(v.ctx(), v.trimmed("name"), c.Onto(service.Connection{}))
	if err != nil {
		return err
	}
	return v.redirect(stackPath(k.Name))
}

type settingsView struct {
	Resources  int
	Workspaces []workspaceFields
	// Unknown warns an administrator of the names in the connection that stand for nothing.
	Unknown diag.List
}

func settingsPage(v *visit) error {
	k, p, err := v.stack("settings")
	if err != nil {
		return err
	}
	if !k.MayManage {
		return auth.ErrForbidden
	}
	states, err := v.s.States(v.ctx(), k.Name)
	if err != nil {
		return err
	}
	view := settingsView{Workspaces: workspaceFieldsOf(k.StackDetail)}
	if auth.From(v.ctx()).Admin() {
		view.Unknown, err = v.s.UnknownInSharing(v.ctx(), k.Connection)
		if err != nil {
			return err
		}
	}
	for _, s := range states {
		view.Resources += s.Current.Resources
	}
	return show(v, p, view)
}

func reconnect(v *visit) error {
	c, err := v.connection()
	if err != nil {
		return err
	}
	k, err := v.s.Reconnect(v.ctx(), v.r.PathValue("name"), c)
	if err != nil {
		return err
	}
	return v.done(stackPath(k.Name)+"/settings", "saved")
}

func deleteStack(v *visit) error {
	name := v.r.PathValue("name")
	if v.trimmed("confirm") != name {
		return diag.Errorf("The stack was not deleted", "Type its name, %s, to confirm.", name)
	}
	if err := v.s.DeleteStack(v.ctx(), name, v.ticked("force")); err != nil {
		return err
	}
	return v.done("/", "deleted")
}
