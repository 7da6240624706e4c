package service

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// AuditFilter chooses a page of the audit record. A field that is zero does not filter.
type AuditFilter struct {
	Stack        string
	Since, Until time.Time
	Before       int64 // the value of next that came with the previous page
	Limit        int
}

// Audit returns the events of the deployments that the caller may see, newest first.
// An administrator also gets the events about people and settings. Next is 0 on the last page.
func (s *Service) Audit(ctx context.Context, f AuditFilter) (page []store.Entry, next int64, err error) {
	ids, err := s.visibleStacks(ctx, f.Stack, auth.View)
	if err != nil {
		return nil, 0, err
	}
	p, limit := auth.From(ctx), pageLimit(f.Limit)
	page, err = s.store.ListEvents(store.EventQuery{Stacks: ids, Since: f.Since, Until: f.Until, Before: f.Before, Limit: limit + 1})
	if len(page) > limit {
		page, next = page[:limit], page[limit-1].Seq
	}
	for i, e := range page {
		if e.StackID != "" {
			page[i].Stack = catalog.StackName(e.StackID, e.Stack)
		}
	}
	return slices.DeleteFunc(page, func(e store.Entry) bool {
		return !p.Admin() && (e.Stack == "" || !p.Can(auth.View, e.Stack, e.Deployment))
	}), next, err
}

// AuditAll yields the events of all of Audit's pages, for an export.
func (s *Service) AuditAll(ctx context.Context, f AuditFilter) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for f.Limit = maxPage; ctx.Err() == nil; {
			page, next, err := s.Audit(ctx, f)
			if err != nil {
				yield(store.Entry{}, err)
				return
			}
			for _, e := range page {
				if !yield(e, nil) {
					return
				}
			}
			f.Before = next
			if next == 0 {
				return
			}
		}
	}
}
