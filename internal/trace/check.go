package trace

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// Check finds the problems in the values of some deployments. It has seen every source of values, so it reports as errors
// what CheckVariables can only warn about.
func (v *Variables) Check(ctx context.Context, names []string) diag.List {
	diags := slices.Clone(v.src.Warnings)
	for _, name := range names {
		scope := v.scope(name)
		dep := v.src.Stack.Deployment(name)
		_, problems := v.src.ExpandAll(dep, scope)
		_, unused := dep.Inputs(scope) // problems in the values that no component reads
		diags = append(diags, eval.RedactorOf(scope).Diagnostics(append(problems, unused...))...)
	}
	return append(vars.Strictly(diags), v.compare(ctx, names, diag.Error)...).Unique()
}

// CheckVariables compares the values of some deployments without a store. It only warns, because a missing value may
// still come from a secret or a flag.
func CheckVariables(ctx context.Context, src *load.Source, dir string, names []string, given []stack.Given) diag.List {
	return Offline(src, dir, given).compare(ctx, names, diag.Warning)
}

// compare looks for values that some deployments set and others lack, and for secrets that are committed to git.
func (v *Variables) compare(ctx context.Context, names []string, severity diag.Severity) diag.List {
	var (
		all   []vars.Values
		diags diag.List
	)
	for _, dep := range v.src.Stack.Deployments {
		values, _ := valuesIn(v.src, dep, v.scope(dep.Name))
		all = append(all, values)
	}
	for i, dep := range v.src.Stack.Deployments {
		if slices.Contains(names, dep.Name) {
			written, _ := valuesIn(v.src, dep, load.Offline(slices.DeleteFunc(slices.Clone(v.given), func(g stack.Given) bool { return g.Origin.File == "" })))
			diags = slices.Concat(diags, vars.Gaps(dep, all[i], all, severity), vars.Exposed(ctx, v.Dir, written, severity))
		}
	}
	return diags
}
