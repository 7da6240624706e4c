// Package memo computes a value once for each key.
package memo

import "sync"

// Map computes a value once per key, however many goroutines ask at once. It never evicts. The zero value is ready for use.
type Map[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() (V, error)
}

// Get returns the result of the first compute that was given for the key, even if that is an error.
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
