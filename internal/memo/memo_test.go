package memo

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

func TestEachKeyIsComputedOnce(t *testing.T) {
	var (
		squares Map[int, int]
		calls   atomic.Int32
		group   sync.WaitGroup
	)
	for i := range 30 {
		key := i % 3
		group.Go(func() {
			got, err := squares.Get(key, func() (int, error) {
				calls.Add(1)
				return key * key, nil
			})
			if got != key*key || err != nil {
				t.Errorf("key %d: got %d, %v", key, got, err)
			}
		})
	}
	group.Wait()
	if calls.Load() != 3 {
		t.Errorf("3 keys took %d calls", calls.Load())
	}
}

func TestAnErrorIsRemembered(t *testing.T) {
	var m Map[string, int]
	failure := errors.New("failed")
	_, _ = m.Get("a", func() (int, error) { return 0, failure })
	if _, err := m.Get("a", func() (int, error) { return 1, nil }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}
