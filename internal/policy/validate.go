package policy

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/stack"
)

// Check finds the problems in a stack's configuration that can be found without an engine, a store or the network.
func (s *Settings) Check(ctx context.Context, names []string, given []stack.Given) diag.List {
	policies, err := s.rego(ctx)
	diags := slices.Concat(s.Warnings, s.Unsupported(names, given), diag.From(err))
	if err == nil {
		diags = append(diags, policies.Warnings()...)
	}
	diags = append(diags, s.CheckGenerated(ctx)...)
	for _, name := range names {
		dep := s.Stack.Deployment(name)
		config, err := s.scanConfig(dep)
		_, problems := s.ExpandAll(dep, load.Offline(given))
		diags = slices.Concat(diags, config.warnings, diag.From(err), problems)
	}
	return diags.Unique()
}
