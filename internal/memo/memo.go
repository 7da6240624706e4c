// Package memo computes a value once for each key.
package memo

import "sync"

// Map computes a value once per key, however many ask at once.
type Map[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

func (m *Map[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.values == nil {
		m.values = map[K]func() (V, error){}
	}
	if m.values[key] == nil {
		m.values[key] = sync.OnceValues(compute)
	}
	once := m.values[key]
	m.mu.Unlock()
	return once()
}
