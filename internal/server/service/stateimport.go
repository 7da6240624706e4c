package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// StateImport describes one version of a history that another service has kept.
type StateImport struct {
	Deployment string
	// ID is the version's ID in that service. After is that of the version which was imported last, or "" for the first.
	ID, After string
	SHA256    string // in hex
	Created   time.Time
}

// ImportState appends a file, unchanged, to the history of a root module's state. Unlike a push it takes any lineage and
// serial, since a history may have those in any order. So it only continues a history that consists of imports alone.
// A version that has been imported already is returned again.
func (s *Service) ImportState(ctx context.Context, stackName string, q StateImport, file io.Reader) (StateVersion, error) {
	k, p, err := s.open(ctx, stackName)
	if err != nil {
		return StateVersion{}, err
	}
	if err := cmp.Or(needAll(p, ChangingState(), k, q.Deployment), needConnected(k), q.check()); err != nil {
		return StateVersion{}, err
	}
	content, err := readState(file)
	if err != nil {
		return StateVersion{}, err
	}
	v, err := q.describe(content, p.Name)
	if err != nil {
		return StateVersion{}, err
	}
	u := addr.Unit{Deployment: q.Deployment, Component: addr.Main}
	var stored store.StateVersion
	err = k.Store.Update(func(tx *store.Stack) (err error) {
		stored, err = findImported(tx, u, v, q.After)
		if err != nil || stored.Version != 0 {
			return err
		}
		if err := mayImport(tx, u.Deployment); err != nil {
			return err
		}
		stored, err = tx.AddState(u, v, content)
		if err != nil {
			return err
		}
		return history.StateEdited(tx, u, fmt.Sprintf("%s, as version %d", v.Note, stored.Version), actor(p))
	})
	return versionOf(stored), err
}

func (q StateImport) check() error {
	switch {
	case !addr.ValidName(q.Deployment):
		return diag.Errorf("Invalid deployment name", "%s", config.NameRule)
	case !validCommandID(q.ID):
		return diag.Errorf("Invalid version ID", "Give up to 64 letters, digits, dashes and underscores.")
	case q.Created.IsZero():
		return diag.Errorf("The version has no time", "Give the time at which it was written.")
	}
	return nil
}

// readState reads a request's body that holds a state file.
func readState(file io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(file, MaxStateSize+1))
	switch {
	case len(content) > MaxStateSize, errors.As(err, new(*http.MaxBytesError)):
		return nil, &http.MaxBytesError{Limit: MaxStateSize}
	case err != nil:
		return nil, diag.Errorf("The file did not arrive whole", "Nothing was changed. Send it again.")
	}
	return content, nil
}

// describe checks that a file is whole and is a state, and returns the version to store for it.
func (q StateImport) describe(content []byte, by string) (store.StateVersion, error) {
	v := store.StateVersion{By: by, Note: "import " + q.ID, Imported: q.ID, From: source.HashOf(content)}
	if !strings.EqualFold(string(v.From), q.SHA256) {
		return v, diag.Errorf("The file did not arrive whole", "Its SHA-256 checksum is not the one that was given. Nothing was changed. Send it again.")
	}
	outline, err := statefile.ReadOutline(content)
	if old, is := errors.AsType[statefile.OldFormatError](err); is { // it is kept to be read, but no plan may start from it
		v.Aside, v.Note, err = true, fmt.Sprintf("%s, in the old format %d", v.Note, old.Version), nil
	}
	if err != nil {
		return v, diag.Errorf("Not a state file", "Version %s cannot be read: %v. Nothing was changed.", q.ID, err)
	}
	v = outline.Describe(v)
	v.At = q.Created.UTC()
	return v, nil
}

// findImported returns the version that an earlier request has stored for v. If there is none, it checks that v may come next.
func findImported(tx *store.Stack, u addr.Unit, v store.StateVersion, after string) (none store.StateVersion, _ error) {
	versions, err := tx.StateHistory(u, 1)
	if err != nil {
		return none, err
	}
	newest := only(versions)
	ownState := newest.Version != 0 && newest.Imported == ""
	follows := !ownState && newest.Imported == after && after != v.Imported
	if follows && v.At.Before(newest.At) {
		return none, conflict("Version "+v.Imported+" is older than the state of "+u.String(), "Send a history from its oldest version to its newest.")
	}
	if follows {
		return none, nil
	}
	versions, err = tx.StateHistory(u, -1)
	i := slices.IndexFunc(versions, func(stored store.StateVersion) bool { return stored.Imported == v.Imported })
	switch {
	case err != nil:
		return none, err
	case i >= 0 && versions[i].From == v.From:
		return versions[i], nil
	case i >= 0:
		return none, conflict("Version "+v.Imported+" was imported with other content", "It is version %d of %s. Nothing was changed.", versions[i].Version, u)
	case ownState:
		return none, conflict(u.String()+" has a state that was not imported",
			"Version %d was written on this server, and an import would undo it. Nothing was changed. To replace it anyway, use terrace state push.", newest.Version)
	}
	return none, conflict("Version "+v.Imported+" does not come next", "The last version that was imported into %s is %s. Nothing was changed.", u, cmp.Or(newest.Imported, "none"))
}

// mayImport refuses a deployment that the stack does not run, or whose state someone may be about to write.
func mayImport(tx *store.Stack, deployment string) error {
	c, connected, err := catalog.Connections.Get(tx, "")
	if !connected {
		return cmp.Or(err, notFound("stack", tx.Name))
	}
	if !c.Runs(deployment) {
		return notFound("deployment", deployment)
	}
	err = tx.CheckUnlocked(deployment)
	if locked, is := errors.AsType[*store.LockedError](err); is {
		return conflict(locked.Error(), "Nothing was changed. Try again once it is free.")
	}
	return err
}
