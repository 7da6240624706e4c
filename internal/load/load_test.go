package load

import (
	"testing"

	"github.com/terrace/terrace/internal/checkout"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/store"
)

// noticeOnly is the host of a runner that starts no engine.
type noticeOnly struct{ runner.Host }

func (noticeOnly) Notice(string) {}

// newLoader returns a loader for an empty folder, with a store of its own. It can fetch no remote module.
func newLoader(t *testing.T, o Options) *Loader {
	t.Helper()
	s, err := store.Open(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	o.Dir, o.Cache = t.TempDir(), t.TempDir()
	o.StoredValues = func() ([]filedeps.Given, error) { return nil, nil }
	k, err := s.Stack("shop", o.Dir)
	if err != nil {
		t.Fatal(err)
	}
	rn := runner.New(runner.Options{Cache: o.Cache}, noticeOnly{}, &runner.Pool{})
	return New(k, o, rn, checkout.New(k, checkout.Options{Dir: o.Dir}, &checkout.Cache{}), &Cache{})
}
