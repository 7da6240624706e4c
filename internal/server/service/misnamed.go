package service

import (
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// warnOfMisnamed tells of names in a stack's connection that stand for nothing, such as a variable set that is yet to come.
func (k *Stack) warnOfMisnamed(r *run.Run, src *pipeline.Source) error {
	if r.Request.Mode == stack.Destroy {
		return nil
	}
	for _, name := range k.strayLabels(src.Stack.DeploymentNames()) {
		r.Diagnostics = append(r.Diagnostics, diag.Warnf("The worker label "+k.Labels[name]+" is for no deployment",
			"The stack has none named %s. An administrator can correct it with: terrace stack set %s --label DEPLOYMENT=LABEL", name, k.Name))
	}
	if len(k.Varsets) == 0 {
		return nil
	}
	secrets, err := k.store.Secrets()
	for _, set := range k.Varsets {
		if !slices.ContainsFunc(secrets, func(s store.Secret) bool { return s.Varset == set }) {
			r.Diagnostics = append(r.Diagnostics, diag.Warnf("The variable set "+set+" has no values",
				"An administrator can add them, or correct its name with: terrace stack set %s --varset SET", k.Name))
		}
	}
	return err
}
