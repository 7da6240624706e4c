package hcp

import (
	"context"
	"net/url"
	"slices"
	"time"

	tfe "github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/statefile"
)

// listStates finds the state versions that the server lacks. If asked to, it first locks the workspace, so that no more can come.
func (im *importer) listStates(ctx context.Context, w *workspace) {
	if im.Lock && !im.DryRun {
		if err := im.from.Lock(ctx, w.Workspace); err != nil {
			w.fail(err)
			return
		}
		w.result.Locked = true
	}
	w.fail(im.findVersions(ctx, w))
}

func (im *importer) findVersions(ctx context.Context, w *workspace) error {
	current, err := im.from.CurrentState(ctx, w.Workspace)
	if err != nil {
		return err
	}
	stored, err := im.storedVersions(ctx, w)
	if err != nil || current == nil && len(stored) > 0 {
		return err
	}
	if current == nil {
		return im.sendEmptyState(ctx, w)
	}
	var newest service.StateVersion
	if len(stored) > 0 {
		newest = stored[0]
	}
	w.current, w.last = current, newest.Imported
	switch {
	case newest.Imported == current.ID:
		w.upToDate = true
		return checkFormat(w, newest)
	case slices.ContainsFunc(stored, func(v service.StateVersion) bool { return v.Imported == current.ID }):
		return nil // the server has gone on from it
	case newest.Version != 0 && newest.Imported == "":
		return diag.Errorf("The state of "+w.Name+" has changed on both sides",
			"The server has written version %d, and %s has %s, which was not imported. Neither was changed. Stop the runs on one side, and compare the two. "+
				"To use the source's state, pull it, and give it to terrace state push --force.", newest.Version, im.from.Host, current.ID)
	}
	versions, deleted, err := im.from.History(ctx, w.Workspace, current)
	if err != nil {
		return err
	}
	if deleted > 0 {
		im.note(w, kindHistory, "%s whose content %s has deleted", report.Count(deleted, "version"), im.from.Host)
	}
	if i := slices.IndexFunc(versions, func(v *tfe.StateVersion) bool { return v.ID == w.last }); i >= 0 {
		versions = versions[i+1:]
	} else { // there is no last one, or the source no longer lists it
		versions = slices.DeleteFunc(versions, func(v *tfe.StateVersion) bool { return v.ID != current.ID && !v.CreatedAt.After(newest.At) })
	}
	if left := len(versions) - im.History; im.History > 0 && left > 0 {
		im.note(w, kindHistory, "%s, because of --history", report.Count(left, "older version"))
		versions = versions[left:]
	}
	w.versions = versions
	return nil
}

// sendEmptyState tells the server that a workspace has never been applied. It would otherwise take a cloud block to mean that
// the state is still to come.
func (im *importer) sendEmptyState(ctx context.Context, w *workspace) error {
	if im.DryRun || w.stack.repo == "" {
		return nil
	}
	empty, err := statefile.NewEmpty()
	if err == nil {
		_, err = im.sendState(ctx, w, w.ID, w.CreatedAt, empty.Raw)
	}
	return err
}

func (im *importer) sendState(ctx context.Context, w *workspace, id string, created time.Time, content []byte) (api.ImportedState, error) {
	query := url.Values{"deployment": {w.deployment}, "after": {w.last}, "sha256": {string(source.HashOf(content))}, "created_at": {created.Format(time.RFC3339Nano)}}
	return client.Put[api.ImportedState](ctx, im.server, client.Path("stacks", w.stack.name, "states", "imports", id)+"?"+query.Encode(), content)
}

// storedVersions returns the newest versions that the server has of a workspace's state, newest first.
func (im *importer) storedVersions(ctx context.Context, w *workspace) ([]service.StateVersion, error) {
	if w.stack.stored == nil {
		return nil, nil
	}
	units, err := w.stack.units.Get(struct{}{}, func() (api.States, error) {
		return client.Get[api.States](ctx, im.server, client.Path("stacks", w.stack.name, "states"))
	})
	unit := addr.Unit{Deployment: w.deployment, Component: addr.Main}
	if !slices.ContainsFunc(units.States, func(s service.UnitState) bool { return s.Unit == unit }) {
		return nil, err
	}
	history, err := client.Get[api.History](ctx, im.server, client.Path("stacks", w.stack.name, "states", "history")+"?deployment="+url.QueryEscape(w.deployment))
	return history.Versions, err
}

func (im *importer) versionsToCopy() (n int) {
	for _, w := range im.selected() {
		n += len(w.versions)
	}
	return n
}

// copyStates sends a workspace's versions, oldest first. It stops at the first that fails, so the server's history has no gap.
func (im *importer) copyStates(ctx context.Context, w *workspace) {
	if im.DryRun || len(w.versions) == 0 {
		w.result.StateVersions = len(w.versions)
		return
	}
	var stored api.ImportedState
	for _, v := range w.versions {
		content, err := im.from.State(ctx, v)
		if err == nil {
			stored, err = im.sendState(ctx, w, v.ID, v.CreatedAt, content)
		}
		if err != nil {
			remedy := "Import again."
			if v.ID != w.current.ID {
				remedy += " If it still fails, do without it: --history N takes only the N newest."
			}
			w.fail(diag.Errorf("Cannot copy the state of "+w.Name, "Version %s failed. %s. %s", v.ID, reasonOf(diag.From(err)), remedy))
			return
		}
		w.last = v.ID
		w.result.StateVersions++
	}
	im.say("%s: copied %s.", w.Name, report.Count(len(w.versions), "state version"))
	w.fail(checkFormat(w, stored.StateVersion))
}

// checkFormat fails if the server could not make the newest version the current state.
func checkFormat(w *workspace, newest service.StateVersion) error {
	if !newest.Aside {
		return nil
	}
	return diag.Errorf("The state of "+w.Name+" is from before Terraform 0.12", "It was copied, but no plan can start from it. Apply once with Terraform 0.13, and import again.")
}
