package compose

import (
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
)

// A server's stack may list the only deployments that it runs. Another stack may run the others of its folder.

func (cp *Composer) runs(deployment string) bool {
	return len(cp.opts.Only) == 0 || slices.Contains(cp.opts.Only, deployment)
}

// Listed leaves out the deployments that the stack does not run.
func (cp *Composer) Listed(deployments []string) []string {
	return slices.DeleteFunc(slices.Clone(deployments), func(name string) bool { return !cp.runs(name) })
}

// withoutSpareFiles drops the question whether a spare file is a deployment, if the stack's list has answered it.
func (cp *Composer) withoutSpareFiles(diags diag.List) diag.List {
	return slices.DeleteFunc(slices.Clone(diags), func(d diag.Diagnostic) bool { return len(cp.opts.Only) > 0 && d.Code == envvars.SpareFile })
}

// NotListed is the error for a deployment that is not among the only ones that a stack runs.
func NotListed(stackName, deployment string, only []string) diag.Diagnostic {
	return diag.Errorf(stackName+" does not run the deployment "+deployment,
		"It runs only: %s. An administrator can change that with: terrace stack set %s --only-deployment NAME", diag.Names(only), stackName)
}

// CheckListed refuses a request that names a deployment which the stack does not run, and a source that lacks one which it does.
func (cp *Composer) CheckListed(src *load.Source, names []string, q run.Request) error {
	var diags diag.List
	for _, name := range names {
		if !cp.runs(name) {
			diags = append(diags, NotListed(cp.store.Name, name, cp.opts.Only))
		}
	}
	defined := src.Stack.DeploymentNames()
	// A rollback leaves a deployment that was added after its commit as it is.
	if !plansCurrentConfiguration(q) || cp.opts.Head != nil && len(cp.Listed(defined)) > 0 {
		return diags.Err()
	}
	for _, name := range cp.opts.Only {
		if !slices.Contains(defined, name) {
			diags = append(diags, diag.Errorf("The configuration has no deployment "+name,
				"The stack is set to run it, but the configuration has only: %[1]s.%[2]s Add env_vars/%[3]s.tfvars or a deployment %[3]q block. "+
					"Or an administrator can correct the list with: terrace stack set %[4]s --only-deployment NAME",
				diag.Names(defined), diag.Suggest(name, defined), name, cp.store.Name))
		}
	}
	return diags.Err()
}

// checkAfterListed refuses a deployment that would wait for ever, since it comes after one that the stack does not run.
func (cp *Composer) checkAfterListed(q run.Request, d *run.Deployment, at diag.Pos) (diags diag.List) {
	for _, earlier := range d.After {
		if !cp.runs(earlier) && q.Kind.CanApply() && !q.IgnoreAfter {
			diags = append(diags, diag.Errorf(d.Name+" comes after "+earlier+", which this stack does not run",
				"It would wait for ever. Remove %s from after. Or an administrator can add it to the stack with: terrace stack set %s --only-deployment NAME",
				earlier, cp.store.Name).At(at))
		}
	}
	return diags
}
