package records

import (
	"context"
	"errors"
	"testing"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T) *Client {
	t.Helper()
	s, err := store.Open(t.TempDir(), "")
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	k, err := s.Stack("shop", t.TempDir())
	must(t, err)
	return New(k, Options{}, nil, nil, nil, &Session{})
}

func TestImportTakesOnlyNewerRecords(t *testing.T) {
	rc := newClient(t)
	for _, step := range []struct {
		name     string
		location string
		remote   store.DeploymentRecord
		claim    *recordfile.Claim
		want     string
	}{
		{"the first record", "a", store.DeploymentRecord{Revision: 2, Settings: "first"}, nil, "first"},
		{"the same revision", "a", store.DeploymentRecord{Revision: 2, Settings: "same"}, nil, "first"},
		{"an older revision", "a", store.DeploymentRecord{Revision: 1, Settings: "older"}, nil, "first"},
		{"under this store's claim", "a", store.DeploymentRecord{Revision: 3, Settings: "ours"}, &recordfile.Claim{Holder: rc.store.ID}, "first"},
		{"under another's claim", "a", store.DeploymentRecord{Revision: 3, Settings: "theirs"}, &recordfile.Claim{Holder: "other"}, "theirs"},
		{"no revision", "b", store.DeploymentRecord{Settings: "markers"}, nil, "theirs"},
		{"another location", "b", store.DeploymentRecord{Revision: 1, Settings: "moved"}, nil, "moved"},
	} {
		must(t, rc.Import("dev", step.location, &recordfile.Record{Deployment: step.remote, Claim: step.claim}))
		got, err := rc.store.Deployment("dev")
		must(t, err)
		if got.Settings != step.want {
			t.Errorf("%s: the store has %q, want %q", step.name, got.Settings, step.want)
		}
	}
}

func TestMarkingARecordChangedKeepsItsClaim(t *testing.T) {
	var c claims
	c.addPending("dev", nil)
	if c.holds("dev") {
		t.Error("a changed record counts as claimed")
	}
	c.addPending("dev", &recordfile.Claim{})
	c.addPending("dev", nil)
	if !c.holds("dev") {
		t.Error("the claim was forgotten")
	}
}

func TestOnlyARefusedOptionalRecordIsSkipped(t *testing.T) {
	rc := newClient(t)
	rc.session.claims.setBeside("optional", &stack.Backend{})
	refused := writeRefusedError{diag.Errorf("Cannot write", "No access.")}
	if !rc.isOptionalWriteError("optional", refused) {
		t.Error("an optional record is required")
	}
	if rc.isOptionalWriteError("configured", refused) || rc.isOptionalWriteError("optional", errors.New("locked")) {
		t.Error("an error that must stop the run is skipped")
	}
}

func TestWritesAreTriedThreeTimesEvenAfterACancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	conflict := errors.New("conflict")
	for _, c := range []struct {
		failures, tries int
		want            error
	}{{0, 1, nil}, {2, 3, nil}, {9, 3, conflict}} {
		tries := 0
		err := retryWrite(ctx, func() error {
			tries++
			if tries <= c.failures {
				return conflict
			}
			return nil
		})
		if tries != c.tries || !errors.Is(err, c.want) {
			t.Errorf("with %d failures: %d tries, and %v", c.failures, tries, err)
		}
	}
}

func TestHoldsContentNeedsTheWholeValue(t *testing.T) {
	state := []byte(`{"content": "a\nb", "content_base64": "c2VjcmV0"}`)
	for content, want := range map[string]bool{"a\nb": true, "secret": true, "a": false, "sec": false} {
		if got := holdsContent(state, []byte(content)); got != want {
			t.Errorf("%q: got %v", content, got)
		}
	}
}
