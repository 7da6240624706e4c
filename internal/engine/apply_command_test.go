package engine

import (
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/stack"
)

func TestOnlyEnginesThatKnowItGetTheOptionForForgottenResources(t *testing.T) {
	for _, c := range []struct {
		name    stack.EngineName
		version string
		want    bool
	}{
		{stack.Tofu, "1.11.14", false},
		{stack.Tofu, "1.12.0-beta1", true},
		{stack.Tofu, "1.13.2", true},
		{stack.Terraform, "1.15.5", false},
	} {
		s := &Session{Binary: install.Binary{Name: c.name, Version: c.version}}
		if got := s.applyCommand(); slices.Contains(got, "-suppress-forget-errors") != c.want {
			t.Errorf("%s %s is run as %v", c.name, c.version, got)
		}
	}
}
