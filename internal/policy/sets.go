package policy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// CheckSets compiles those of a server's policy sets whose files differ from the stored ones.
func CheckSets(ctx context.Context, sets, stored map[string]run.PolicySet) (err error) {
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		if !addr.ValidName(name) {
			return diag.Errorf("Invalid name for a policy set", "%q cannot be used. Use letters, digits, dots, dashes and underscores.", name)
		}
		if was, known := stored[name]; !known || !maps.Equal(was.Files, sets[name].Files) {
			_, problem := compileSet(ctx, sets[name])
			err = errors.Join(err, problem)
		}
	}
	return err
}

// compileSet compiles one of a server's policy sets, apart from all other policies.
func compileSet(ctx context.Context, set run.PolicySet) (*rego.Policies, error) {
	for name := range set.Files {
		if !fs.ValidPath(name) {
			return nil, diag.Errorf("Invalid name for a file of a policy set", "%q is not a path below the set's folder. Name it like policies/tags.rego.", name)
		}
	}
	tree := source.FromMap(".", set.Files)
	for _, list := range []string{filenames.PolicySet, filenames.PolicySetJSON} {
		if _, exists := set.Files[list]; exists && rego.ListsPolicies(tree, list) {
			policies, diags := rego.Load(ctx, tree, stack.Policy{Paths: []string{list}, Pos: diag.Pos{File: list}})
			return policies, diags.Err()
		}
	}
	return nil, diag.Errorf("The policy set lists no policies", "It needs a policies.hcl or policies.json at its top, with a policy block that has a query. Give the folder that has that file.")
}

// setNames lists the server's policy sets that cover the stack.
func (ck *Checker) setNames() (names []string) {
	for name, set := range ck.opts.Oversight.PolicySets {
		if set.Covers(ck.store.Name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// serverSet returns one of the server's policy sets. It is compiled once for each Cache.
func (ck *Checker) serverSet(ctx context.Context, name string) (*rego.Policies, error) {
	return ck.cache.sets.Get(name, func() (*rego.Policies, error) {
		policies, err := compileSet(context.WithoutCancel(ctx), ck.opts.Oversight.PolicySets[name])
		return policies, setError(name, err)
	})
}

// setsFingerprint identifies the sets that cover the stack. It is "" if none does.
func (ck *Checker) setsFingerprint(ctx context.Context) (string, error) {
	var text []byte
	for _, name := range ck.setNames() {
		policies, err := ck.serverSet(ctx, name)
		if err != nil {
			return "", err
		}
		text = fmt.Appendln(text, name, policies.Fingerprint(), ck.opts.Oversight.PolicySets[name].Overridable)
	}
	if text == nil {
		return "", nil
	}
	return string(source.HashOf(text)), nil
}

// policySetChecker runs the server's policy sets. The findings have no position, since the files are not in the repository.
func policySetChecker(ctx context.Context, ck *Checker, auth authority, p Plan) (all change.Checks, _ error) {
	for _, name := range ck.setNames() {
		policies, err := ck.serverSet(ctx, name)
		if err != nil {
			return all, err
		}
		checks, err := policies.Check(ctx, p.JSON, p.about)
		if err != nil {
			return all, setError(name, err)
		}
		for _, findings := range [][]change.Finding{checks.Findings, checks.Passed, checks.Skipped} {
			for i := range findings {
				f := &findings[i]
				f.Source, f.ID, f.Pos = change.Server, "server/"+name+"/"+f.ID, diag.Pos{}
				if f.Level == change.Deny && ck.opts.Oversight.PolicySets[name].Overridable {
					f.Level = change.Warn
				}
			}
		}
		all = joinChecks(all, checks)
	}
	return auth.withoutPassedIfQuiet(all), nil
}

// setError rewords errors in a server's policy set for a user, who cannot fix them.
func setError(name string, err error) error {
	var diags diag.List
	for _, d := range diag.From(err).Only(diag.Error) {
		diags = append(diags, diag.Errorf("The server's policy set "+name+" has an error", "An administrator must fix it. %s", d.Error()))
	}
	return diags.Err()
}
