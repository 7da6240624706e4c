package checkov

import (
	"context"
	"sync"
)

// maxCached bounds what a long-lived scanner remembers.
const maxCached = 256

// cache shares the report of a scan among all who ask for the same one. Failures are not kept.
type cache struct {
	mu      sync.Mutex
	flights map[string]*flight
}

type flight struct {
	done      chan struct{}
	report    *report
	err       error
	abandoned bool // whoever started it gave up, which says nothing about the scan
}

func (c *cache) once(ctx context.Context, key string, scan func() (*report, error)) (*report, error) {
	for {
		f, mine := c.join(key)
		if mine {
			f.report, f.err = scan()
			if f.err != nil {
				f.abandoned = ctx.Err() != nil
				c.mu.Lock()
				delete(c.flights, key)
				c.mu.Unlock()
			}
			close(f.done)
			return f.report, f.err
		}
		select {
		case <-ctx.Done():
			return nil, stopped(ctx)
		case <-f.done:
			if !f.abandoned {
				return f.report, f.err
			}
		}
	}
}

func (c *cache) join(key string) (f *flight, mine bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f, ok := c.flights[key]; ok {
		return f, false
	}
	if c.flights == nil || len(c.flights) >= maxCached {
		c.flights = map[string]*flight{}
	}
	c.flights[key] = &flight{done: make(chan struct{})}
	return c.flights[key], true
}
