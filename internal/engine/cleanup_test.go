package engine

import (
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/redact"
)

// If Terrace dies while it pulls the state, only the apply's output tells which resources were changed.
func TestALaterCommandSparesTheOutputOfAnApply(t *testing.T) {
	s := &Session{Scratch: t.TempDir(), Hide: redact.New()}
	initialized, applied := s.command([]string{"init"}), s.command([]string{"apply"})
	cleanup := s.command([]string{"state", "pull"}).Cleanup
	for _, file := range []string{applied.Stdout, applied.Stderr} {
		if slices.Contains(cleanup.Remove, file) || !slices.Contains(cleanup.Redact, file) {
			t.Errorf("%s is not kept: %+v", file, cleanup)
		}
	}
	if !slices.Contains(cleanup.Remove, initialized.Stdout) {
		t.Errorf("the output of init is kept: %+v", cleanup)
	}
}
