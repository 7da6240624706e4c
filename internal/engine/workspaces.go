package engine

import (
	"context"
	"strings"
)

// Workspaces lists those of the module's backend.
func (s *Session) Workspaces(ctx context.Context) (names []string, r Result, err error) {
	out, r, err := s.capture(ctx, "workspace", "list", "-no-color")
	for line := range strings.Lines(string(out)) {
		// Each name is indented or starred; a note below them is neither.
		if strings.HasPrefix(line, "  ") || strings.HasPrefix(line, "* ") {
			names = append(names, strings.TrimSpace(line[2:]))
		}
	}
	return names, r, err
}
