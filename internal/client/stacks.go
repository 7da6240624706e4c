package client

import (
	"context"
	"net/url"

	"github.com/terrace/terrace/internal/server/api"
)

// Stacks lists all the stacks that the user may see.
func (c *Client) Stacks(ctx context.Context) (all []api.ListedStack, _ error) {
	for after := ""; ; {
		page, err := Get[api.Stacks](ctx, c, "/stacks?limit=500&after="+url.QueryEscape(after))
		all = append(all, page.Stacks...)
		after = page.Next
		if err != nil || after == "" {
			return all, err
		}
	}
}
