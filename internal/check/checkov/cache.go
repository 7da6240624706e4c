package checkov

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxCached bounds the reports that a long-lived scanner keeps in memory.
const maxCached = 256

// cache shares one scan among all callers who ask for the same one, while it runs and afterwards. Failed scans are not kept.
type cache struct {
	scans *lru.Cache[string, *sharedScan]
}

// sharedScan is a scan that is running or has finished. Its other fields are set before done is closed.
type sharedScan struct {
	done      chan struct{}
	report    *report
	err       error
	abandoned bool // the caller who started it was cancelled, so the others must scan again
}

func newCache() cache {
	scans, _ := lru.New[string, *sharedScan](maxCached) // it fails only for a size below 1
	return cache{scans}
}

// once returns the report for a key. It calls scan only if no other caller has.
func (c cache) once(ctx context.Context, key string, scan func() (*report, error)) (*report, error) {
	for {
		own := &sharedScan{done: make(chan struct{})}
		other, found, _ := c.scans.PeekOrAdd(key, own)
		if !found {
			own.report, own.err = scan()
			if own.err != nil {
				own.abandoned = ctx.Err() != nil
				c.scans.Remove(key)
			}
			close(own.done)
			return own.report, own.err
		}
		c.scans.Get(key) // marks it as recently used
		select {
		case <-ctx.Done():
			return nil, stopped(ctx)
		case <-other.done:
			if !other.abandoned {
				return other.report, other.err
			}
		}
	}
}
