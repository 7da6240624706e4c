package origin

import (
	"context"
	"errors"
	"net/url"
	"slices"

	tfe "github.com/hashicorp/go-tfe"
)

// CurrentState returns a workspace's current state version, or nil if it has never had one.
func (c *Client) CurrentState(ctx context.Context, w *tfe.Workspace) (*tfe.StateVersion, error) {
	current, err := get[tfe.StateVersion](ctx, c, pathOf("workspaces", w.ID, "current-state-version"), nil)
	// A state that the token may not read gets the same answer as none.
	if errors.Is(err, ErrHidden) && w.CurrentStateVersion == nil && w.ResourceCount == 0 {
		return nil, nil
	}
	return current, c.unreadable("the state of "+w.Name, err)
}

// History lists the state versions up to the current one, oldest first. Deleted counts those whose content is no longer kept.
func (c *Client) History(ctx context.Context, w *tfe.Workspace, current *tfe.StateVersion) (versions []*tfe.StateVersion, deleted int, _ error) {
	all, err := list[tfe.StateVersion](ctx, c, "state-versions", url.Values{"filter[organization][name]": {c.Organization}, "filter[workspace][name]": {w.Name}})
	if err != nil {
		return nil, 0, c.unreadable("the state versions of "+w.Name, err)
	}
	// The newest comes first, which decides between versions of the same moment. A serial cannot: it starts again with each lineage.
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b *tfe.StateVersion) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, v := range all {
		switch {
		case v.ID == current.ID: // any later ones are the snapshots of an apply that is under way
			return append(versions, v), deleted, nil
		case v.Status == tfe.StateVersionFinalized || v.Status == "":
			versions = append(versions, v)
		case v.Status != tfe.StateVersionPending && v.Status != tfe.StateVersionDiscarded:
			deleted++
		}
	}
	return nil, 0, c.unreadable("the state versions of "+w.Name, errors.New("the current one is not among them"))
}

// State returns the content of a state version.
func (c *Client) State(ctx context.Context, v *tfe.StateVersion) ([]byte, error) {
	if v.DownloadURL == "" {
		return nil, c.unreadable("the state version "+v.ID, errors.New("it has no download"))
	}
	content, err := download(ctx, c, v.DownloadURL)
	return content, c.unreadable("the state version "+v.ID, err)
}
