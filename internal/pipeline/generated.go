package pipeline

import (
	"context"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/generate"
)

// checkGenerated refuses generated files that differ from what their inventories give, so that what was reviewed is what runs.
func (s *Source) checkGenerated(ctx context.Context) diag.List {
	cfg, _ := config.Read(s.Tree) // its faults were reported when the stack was read
	outputs, diags := generate.Render(ctx, s.Tree, cfg)
	for _, o := range outputs {
		if o.Stale() {
			diags = append(diags, o.Fault())
		}
	}
	return diags
}
