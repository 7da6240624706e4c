package policy

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// CheckPolicies compiles a server's policies, given as Rego by file name. Its errors have a file and a line. It leaves
// out errors that the stored policies already have in unchanged files, so that these can be fixed one file at a time.
func CheckPolicies(ctx context.Context, files, stored map[string]string) error {
	_, err := compilePolicies(ctx, files)
	if err == nil {
		return nil
	}
	_, before := compilePolicies(ctx, stored)
	known := diag.From(before)
	return slices.DeleteFunc(diag.From(err), func(d diag.Diagnostic) bool {
		_, kept := stored[d.File]
		return kept && files[d.File] == stored[d.File] && slices.Contains(known, d)
	}).Err()
}

// compilePolicies compiles a server's policies separately from any repository, so that a repository's rules, exceptions
// and data cannot affect them.
func compilePolicies(ctx context.Context, files map[string]string) (*rego.Policies, error) {
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if !fs.ValidPath(name) || path.Ext(name) != ".rego" {
			return nil, diag.Errorf("Invalid name for a policy", "%q is not a relative name that ends in .rego. Name it like tags.rego.", name)
		}
	}
	policies, diags := rego.Load(ctx, source.FromMap(".", files), stack.Policy{Paths: names})
	return policies, diags.Err()
}

// OversightFingerprint identifies all that a server adds to the checks of a deployment's plans: its policies, the sets that
// cover the stack, the required hooks, and what it says about the workspace. The error is for policies that do not compile.
func (ck *Checker) OversightFingerprint(ctx context.Context, d *run.Deployment) (string, error) {
	policies, err := ck.serverPolicies(ctx)
	if err != nil {
		return "", err
	}
	sets, err := ck.setsFingerprint(ctx)
	return policies.Fingerprint() + ck.opts.Oversight.HooksFingerprint() + sets + workspaceFingerprint(d.Workspace), err
}

// serverPolicies returns the compiled policies of the server's administrators. They are compiled once for each Cache.
func (ck *Checker) serverPolicies(ctx context.Context) (*rego.Policies, error) {
	return ck.cache.server.Get(struct{}{}, func() (*rego.Policies, error) {
		policies, err := compilePolicies(context.WithoutCancel(ctx), ck.opts.Oversight.Policies)
		return policies, serverPolicyError(err)
	})
}

// checkServerPolicies runs the server's policies on a plan. The findings have no position, since the policy files are
// not in the repository.
func (ck *Checker) checkServerPolicies(ctx context.Context, planJSON []byte) (change.Checks, error) {
	policies, err := ck.serverPolicies(ctx)
	if err != nil {
		return change.Checks{}, err
	}
	checks, err := policies.Check(ctx, planJSON, rego.Run{})
	for _, findings := range [][]change.Finding{checks.Findings, checks.Passed, checks.Skipped} {
		for i := range findings {
			f := &findings[i]
			f.Source, f.ID, f.Message, f.Pos = change.Server, "server/"+f.ID, f.Message+" (the server's policy "+f.File+")", diag.Pos{}
		}
	}
	return checks, serverPolicyError(err)
}

// serverPolicyError rewords errors in a server's policies for a user, who cannot fix them.
func serverPolicyError(err error) error {
	var diags diag.List
	for _, d := range diag.From(err).Only(diag.Error) {
		diags = append(diags, diag.Errorf("A server policy has an error", "An administrator must fix it. %s", d.Error()))
	}
	return diags.Err()
}
