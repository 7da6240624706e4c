package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// target is a stack to run, with the part of the command line that is for it.
type target struct {
	format.Found
	deployments []string
	variables   []vars.Flag
}

type foundStacks struct {
	targets []target
	left    []format.LeftOut
}

const correctIt = `To run or leave out a folder, list it in a terrace.hcl above it: stacks { include = ["DIR"] }, or exclude.`

func (a *app) findStacks(ctx context.Context) (foundStacks, error) {
	tree, ignored, err := source.Survey(ctx, a.dir, source.Options{Exclude: a.excluded()})
	if err != nil {
		return foundStacks{}, err
	}
	stacks, left, warnings := format.Discover(module.For(tree, stack.EngineName(a.engine)), ignored)
	found := foundStacks{left: left}
	a.warnings = append(a.warnings, warnings...)
	if len(stacks) == 0 {
		var reasons strings.Builder
		for _, l := range left {
			reasons.WriteString("Left out " + l.Dir + ": " + l.Reason + ".\n")
		}
		return found, diag.Errorf("No stacks at or below "+a.dir, "%s%s", reasons.String(), correctIt)
	}
	for i, s := range stacks {
		// Two stacks of one name could take each other's state for their own, and destroy what it holds.
		if j := slices.IndexFunc(stacks[:i], func(other format.Found) bool { return other.Name == s.Name }); j >= 0 && s.Name != "" {
			return found, diag.Errorf("Two stacks are named "+s.Name, "They are in %s and %s, and would share their state in any store or bucket that they both use. "+
				"Set name in the terrace.hcl of one of them, or in one above it.", stacks[j].Dir, s.Dir)
		}
		found.targets = append(found.targets, target{s, a.deployments, a.variables})
	}
	if len(a.deployments) > 0 || slices.ContainsFunc(a.variables, func(f vars.Flag) bool { return !f.File }) {
		err = a.narrow(ctx, &found)
	}
	return found, err
}

// narrow gives each -d and --var to the stacks that have such a deployment or variable. Some stack must.
func (a *app) narrow(ctx context.Context, found *foundStacks) error {
	var (
		kept                   []target
		deployments, variables []string
		unread                 bool
	)
	for _, t := range found.targets {
		var s *stack.Stack
		a.inStack(t, func() {
			if src, err := a.readFiles(ctx); err == nil && !src.Doubts(src.Stack.DeploymentNames(), nil).HasErrors() {
				s = src.Stack
			}
		})
		if s == nil { // running it will say why
			kept, unread = append(kept, t), true
			continue
		}
		deployments = append(deployments, s.DeploymentNames()...)
		t.deployments = slices.DeleteFunc(slices.Clone(t.deployments), func(name string) bool { return s.Deployment(name) == nil })
		if len(t.deployments) == 0 && len(a.deployments) > 0 {
			found.left = append(found.left, format.LeftOut{Dir: t.Dir, Reason: "has no deployment " + strings.Join(a.deployments, " or ")})
			continue
		}
		for name := range s.Variables {
			variables = append(variables, name)
		}
		t.variables = slices.DeleteFunc(slices.Clone(t.variables), func(f vars.Flag) bool {
			name, _, assigns := strings.Cut(f.Value, "=")
			_, declared := s.Variables[name]
			return !f.File && assigns && !declared
		})
		kept = append(kept, t)
	}
	found.targets = kept
	if unread {
		return nil
	}
	for _, name := range a.deployments {
		if !slices.Contains(deployments, name) {
			return pipeline.NoSuchDeployment(name, slices.Compact(slices.Sorted(slices.Values(deployments))))
		}
	}
	for _, f := range a.variables {
		if name, _, assigns := strings.Cut(f.Value, "="); !f.File && assigns && !slices.Contains(variables, name) {
			return diag.Errorf("No stack has a variable "+name, "Remove that --var.%s", diag.Suggest(name, variables))
		}
	}
	return nil
}

func (a *app) printFound(found foundStacks) {
	out := a.narrator()
	var rows [][]string
	for _, t := range found.targets {
		note := ""
		if len(t.After) > 0 {
			note = out.Dim("after " + report.Line(strings.Join(t.After, ", ")))
		}
		rows = append(rows, []string{report.Line(t.Dir), note})
	}
	out.Linef("%s", out.Bold("Found "+report.Count(len(rows), "stack")))
	out.Table("  ", rows)
	if len(found.left) > 0 {
		rows = nil
		for _, l := range found.left {
			rows = append(rows, []string{report.Line(l.Dir), out.Dim(report.Line(l.Reason))})
		}
		out.Linef("%s", out.Bold("Left out"))
		out.Table("  ", rows)
		out.Linef("%s", out.Dim(correctIt))
	}
	a.err.Diagnostics(a.warnings)
}
