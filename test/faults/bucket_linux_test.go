package faults

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"

	"github.com/terrace/terrace/test/rig"
)

// place is where a world keeps its state.
type place string

const (
	inStore   place = "the store"
	inBackend place = "a backend"
)

// bucket is an http backend. Like a cloud's, it takes a state whole or not at all.
type bucket struct {
	mu     sync.Mutex
	states map[string][]byte
	closed string // the path that takes no state, if any
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		_, _ = w.Write(b.get(r.URL.Path))
		return
	}
	state, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.URL.Path == b.closed {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	b.states[r.URL.Path] = state
}

func (b *bucket) refuse(path string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = path
}

func (b *bucket) get(path string) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.states[path]
}

// useBackend gives the stack a backend block.
func (w *world) useBackend() {
	w.bucket = &bucket{states: map[string][]byte{}}
	server := httptest.NewServer(w.bucket)
	w.t.Cleanup(server.Close)
	settings, err := os.ReadFile(w.path("stack/terrace.hcl"))
	rig.Must(w.t, err)
	settings = fmt.Appendf(settings, `
name = "faults"
backend "http" {
  config = { address = "%s/${deployment}/${component}" }
}
`, server.URL)
	rig.Must(w.t, os.WriteFile(w.path("stack/terrace.hcl"), settings, 0o644))
}

// state returns a unit's state. It may have none; what that loses shows against the ledger.
func (w *world) state(unit string) []byte {
	if w.bucket != nil {
		return w.bucket.get("/dev/" + unit)
	}
	c := w.start("state", "pull", "-c", unit)
	if w.finish(c) != 0 {
		return nil
	}
	return c.stdout.Bytes()
}
