package server

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// pollGap is longer than the stock CLIs wait between two requests.
const pollGap = 4 * time.Second

// pollers notes when a stock CLI was last heard from. One that follows a run fails if the server stops between two of its
// requests, even though the run has succeeded.
type pollers struct{ last atomic.Int64 }

func (p *pollers) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.last.Store(time.Now().UnixNano())
		next.ServeHTTP(w, r)
	})
}

// linger returns once they have all gone, or ctx ends.
func (p *pollers) linger(ctx context.Context) {
	for {
		left := time.Until(time.Unix(0, p.last.Load()).Add(pollGap))
		if left <= 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(left):
		}
	}
}
