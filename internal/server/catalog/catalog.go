// Package catalog holds the records that a server keeps in the store about the stacks that it serves.
// It authorises nobody: the service does that for users, and the worker acts for the server itself.
package catalog

import (
	"cmp"
	"time"

	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/store"
)

// The records of the server as a whole. Their names are stored.
const (
	// Credentials are kept by name.
	Credentials store.Collection[Credential] = "credential"
	// Webhooks, kept by name, are where notifications are posted.
	Webhooks store.Collection[notify.Webhook] = "webhook"
	// ServerSettings has one record, under the key "".
	ServerSettings store.Collection[Settings] = "settings"
)

// The records of each stack. Their names are stored. Unless noted, a stack has one of each, under the key "".
const (
	// Connections has the connection of each stack that the server runs.
	Connections store.Collection[Connection] = "connection"
	// Disconnected has the last connection of each stack that was deleted while it had resources, or has left its repository to be CLI-driven.
	Disconnected store.Collection[Connection] = "disconnected"
	// Cursors has the last commit that the server saw on each stack's branch.
	Cursors store.Collection[Cursor] = "cursor"
	// Drifts has the drift that is not yet corrected, by deployment.
	Drifts store.Collection[Drift] = "drift"
	// LabelsChecked has the deployments that a stack had when its labels were last set, if no label was stray then.
	// A label that becomes stray later cannot have been meant for one of these.
	LabelsChecked store.Collection[[]string] = "labels-checked"
)

// Catalog reads a server's records. It is safe for concurrent use.
type Catalog struct {
	store *store.Store
	runs  Cache[runVersion, *run.Run]
	hosts *forge.Pool
}

// New returns the catalog of a store.
func New(s *store.Store) *Catalog {
	return &Catalog{store: s, runs: NewCache[runVersion, *run.Run](), hosts: forge.NewPool(time.Now, storedPauses{s})}
}

// NotFound is the error for something that does not exist, or that the caller may not see. It does not tell which.
func NotFound(what, name string) error {
	return auth.Refuse(auth.ErrNotFound, "No such "+what, "There is no %s %q that you may see.", what, name)
}

// RunURL returns the address of a run's page.
func RunURL(serverURL, id string) string { return serverURL + "/runs/" + id }

type runVersion struct {
	id      string
	version int64
}

// Run returns a run and its stack. The run is cached and shared, so the caller must not change it.
func (c *Catalog) Run(id string) (*Stack, *run.Run, error) {
	found, version, err := c.store.RunVersion(id)
	if found == nil {
		return nil, nil, cmp.Or(err, NotFound("run", id))
	}
	k, err := StackOf(found)
	if err != nil {
		return nil, nil, err
	}
	r, err := c.runs.Get(runVersion{id, version}, func() (*run.Run, error) { return found.Run(id) })
	return k, r, err
}

// ExpireOverdue ends those deployments of a run that have waited too long for approval.
func (c *Catalog) ExpireOverdue(runID string) error {
	k, r, err := c.Run(runID)
	if err != nil || r.Expires().IsZero() || time.Now().Before(r.Expires()) {
		return err
	}
	_, err = k.Store.UpdateRun(runID, func(_ *store.Stack, r *run.Run) error {
		r.Expire(run.Actor{At: time.Now().UTC()})
		return nil
	})
	return err
}
