package compose

import (
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// newlyImported reports whether an import has made a deployment, and no apply of it is on record.
func (cp *Composer) newlyImported(deployment string, rec store.DeploymentRecord) bool {
	_, found := cp.opts.Imports[deployment]
	return found && rec.Last.Snapshot == ""
}

// checkImport refuses an imported deployment that still lacks its newest state, or a value that its workspace had.
// After the first apply the deployment's own record says what it had, and its values may change as any others do.
func (cp *Composer) checkImport(src *load.Source, dep *stack.Deployment, rec store.DeploymentRecord) diag.List {
	if !cp.newlyImported(dep.Name, rec) {
		return nil
	}
	imported := cp.opts.Imports[dep.Name]
	return slices.Concat(cp.checkImportedState(dep.Name, imported), cp.checkImportedValues(src, dep, imported))
}

func (cp *Composer) checkImportedState(deployment string, imported run.Import) diag.List {
	current, err := cp.store.CurrentState(addr.Unit{Deployment: deployment, Component: addr.Main})
	pushed := current.Version != 0 && current.Imported == ""
	if err != nil || imported.State == "" || current.Imported == imported.State || pushed {
		return diag.From(err)
	}
	return diag.List{diag.Errorf("The newest state of "+deployment+" has not been imported",
		"A plan would not know all of its resources. Run terrace hcp import again, which goes on where it stopped.")}
}

func (cp *Composer) checkImportedValues(src *load.Source, dep *stack.Deployment, imported run.Import) (diags diag.List) {
	secrets, err := cp.eval.GrantedSecrets(src)
	if err != nil {
		return diag.From(err)
	}
	own, err := cp.store.Secrets() // GrantedSecrets also lists those of variable sets as the stack's own
	if err != nil {
		return diag.From(err)
	}
	scope := load.Offline(cp.opts.Given)
	inputs, _ := dep.Inputs(scope) // the run reports the errors of both
	env, _ := dep.Env(scope)
	var uncommitted, unentered []string
	for _, v := range imported.Values {
		_, declared := src.Stack.Variables[v.Name]
		_, inEnv := env[v.Name]
		origin := inputs[v.Name].Origin
		entered := slices.ContainsFunc(own, func(s store.Secret) bool {
			return s.Name == v.Name && s.Env == v.Env && s.Varset == "" && (s.Deployment == "" || s.Deployment == dep.Name)
		})
		inSet := v.Varset != "" && slices.ContainsFunc(secrets, func(s store.Secret) bool {
			return s.SecretName == store.SecretName{Name: v.Name, Env: v.Env, Varset: v.Varset}
		})
		switch {
		case entered || inSet || slices.Contains(imported.Skipped, v.Name):
		case !v.Env && (!declared || origin.Kind == stack.FromFlag):
		case v.Secret:
			unentered = append(unentered, v.Name)
		case v.Env && !inEnv, !v.Env && (origin.Kind != stack.FromFile || !slices.Contains(dep.VarFiles, origin.File)):
			uncommitted = append(uncommitted, v.Name)
		}
	}
	const without = "To do without one, run terrace hcp import again with --skip-variable NAME."
	if len(uncommitted) > 0 {
		diags = append(diags, diag.Errorf(dep.Name+" lacks values that its workspace had",
			"Its own variable files and env do not set: %s. Commit the files that terrace hcp import wrote. %s", diag.Names(uncommitted), without).At(dep.Pos))
	}
	if len(unentered) > 0 {
		diags = append(diags, diag.Errorf(dep.Name+" lacks secrets that its workspace had",
			"Enter these again with terrace secret set: %s. %s", diag.Names(unentered), without))
	}
	return diags
}
