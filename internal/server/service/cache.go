package service

import "sync"

const cacheSize = 32

// cache keeps the values last used, which nobody may change. A page asks for the same large run again and again.
type cache[K comparable, V any] struct {
	mu            sync.Mutex
	recent, older map[K]V
}

func (c *cache[K, V]) get(key K, load func() (V, error)) (V, error) {
	c.mu.Lock()
	v, found := c.recent[key]
	if !found {
		v, found = c.older[key]
	}
	c.mu.Unlock()
	if !found {
		var err error
		v, err = load()
		if err != nil {
			return v, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.recent == nil || len(c.recent) >= cacheSize {
		c.older, c.recent = c.recent, map[K]V{}
	}
	c.recent[key] = v
	return v, nil
}
