// Package storetest gives tests an empty store. It is for test files only.
package storetest

import (
	"path/filepath"
	"testing"

	"github.com/terrace/terrace/internal/store"
)

// Stack returns the stack shop, in a new store that is closed with the test.
func Stack(t testing.TB) *store.Stack {
	t.Helper()
	s, err := store.Open(filepath.Join(t.TempDir(), "store"), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	k, err := s.Stack("shop", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return k
}
