package eval

import (
	"slices"

	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// SecretsOf returns the secrets that a deployment may read. A later one overrides an earlier one.
func (ev *Evaluator) SecretsOf(src *load.Source, deployment string) ([]stack.Secret, error) {
	secrets := slices.Clone(ev.carried.Secrets[deployment])
	stored, err := ev.GrantedSecrets(src)
	for _, s := range stored {
		if s.Deployment == "" || s.Deployment == deployment {
			secrets = append(secrets, stack.Secret{Name: s.Name, Value: s.Value, Env: s.Env, Varset: s.Varset})
		}
	}
	return secrets, err
}

// GrantedSecrets returns the stored secrets that the stack may read. A later one overrides an earlier one.
// A root module or a bundle has no store block in which to name a variable set. So the secrets in the sets that it is
// granted are also listed as its own.
func (ev *Evaluator) GrantedSecrets(src *load.Source) ([]store.Secret, error) {
	stored, err := ev.store.Secrets()
	if ev.opts.Varsets == nil {
		return stored, err
	}
	var asOwn []store.Secret
	if !src.Stack.NamesVarsets {
		for _, set := range slices.Backward(ev.opts.Varsets) {
			for _, s := range stored {
				if s.Varset == set {
					s.Varset = ""
					asOwn = append(asOwn, s)
				}
			}
		}
	}
	return append(asOwn, slices.DeleteFunc(stored, ev.notGranted)...), err
}

// StoredValues returns the values of the secrets that the stack may read.
func (ev *Evaluator) StoredValues() ([]filedeps.Given, error) {
	secrets, err := ev.store.Secrets()
	secrets = slices.DeleteFunc(secrets, ev.notGranted)
	for _, carried := range ev.carried.Secrets {
		for _, s := range carried {
			secrets = append(secrets, store.Secret{SecretName: store.SecretName{Name: s.Name, Env: s.Env}, Value: s.Value})
		}
	}
	return load.SecretValues(secrets), err
}

// notGranted reports whether a secret is in a variable set that the stack may not read.
func (ev *Evaluator) notGranted(s store.Secret) bool {
	return s.Varset != "" && ev.opts.Varsets != nil && !slices.Contains(ev.opts.Varsets, s.Varset)
}
