package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/stack"
)

// Check finds the faults in a stack's files that show with no engine, store or network.
func (s *Source) Check(ctx context.Context, names []string, given []stack.Given) diag.List {
	policies, err := s.policy(ctx)
	diags := slices.Concat(s.Warnings, s.Doubts(names, given), diag.From(err))
	if err == nil {
		diags = append(diags, policies.Warnings()...)
	}
	diags = append(diags, s.checkGenerated(ctx)...)
	for _, name := range names {
		dep := s.Stack.Deployment(name)
		config, err := s.scanConfig(dep)
		_, faults := s.expandAll(dep, offline(given))
		diags = slices.Concat(diags, config.warnings, diag.From(err), faults)
	}
	return diags.Unique()
}

func offline(given []stack.Given) stack.Scope {
	return stack.Scope{Phase: stack.Planning, PlanTime: now(), Given: given, Offline: true}
}

// Validate runs the engine's validate on each component's module, with no backend and no credentials.
func (p *Pipeline) Validate(ctx context.Context, src *Source, names []string) diag.List {
	bin, err := p.engineFor(ctx, src)
	if err != nil {
		return diag.From(err)
	}
	var units []*stack.Unit
	for _, name := range names {
		found, _ := src.expandAll(src.Stack.Deployment(name), offline(p.Given))
		units = append(units, found...)
	}
	results := make([]diag.List, len(src.Stack.Components))
	var group errgroup.Group
	group.SetLimit(max(p.Parallelism, 1))
	for i, c := range src.Stack.Components {
		group.Go(func() error {
			unit := stack.Unit{Component: src.Stack.ChildModules}
			if j := slices.IndexFunc(units, func(u *stack.Unit) bool { return u.Addr.Block() == c.Addr }); j >= 0 {
				unit = *units[j]
			} else {
				unit.Module, results[i] = module.Read(src.Tree, c.Dir)
				if results[i].HasErrors() {
					return nil
				}
			}
			unit.Addr, unit.Pos = c.Addr, c.Pos
			results[i] = p.validateUnit(ctx, src, bin, &unit)
			return nil
		})
	}
	_ = group.Wait() // the results say it all
	return slices.Concat(results...).Unique()
}

func (p *Pipeline) validateUnit(ctx context.Context, src *Source, bin install.Binary, unit *stack.Unit) diag.List {
	t := moduleTarget(src, unit, "validate")
	s, err := p.open(ctx, t, sessionOptions{bin: bin, note: "validate"})
	if err != nil {
		return diag.From(err)
	}
	var result engine.Result
	err = s.init(ctx, engine.InitOptions{NoBackend: true})
	if err == nil {
		s.host(stateFile{})
		result, err = s.Validate(ctx)
	}
	diags := s.diagnostics(s.withWarnings(result))
	return append(diags, diag.From(errors.Join(err, s.close()))...)
}

// moduleTarget readies a unit for a command that needs no state. The purpose stands in for its deployment's name.
func moduleTarget(src *Source, unit *stack.Unit, purpose string) *target {
	// Only OpenTofu's early evaluation reads values here, and it could not use unknown ones.
	unit.Inputs = cloned(unit.Inputs)
	maps.DeleteFunc(unit.Inputs, func(_ string, in stack.Input) bool { return !in.Value.IsWhollyKnown() })
	t := &target{Unit: unit, name: addr.Unit{Deployment: purpose, Component: unit.Addr}, src: src, hide: redact.New()}
	t.hideValues()
	return t
}
