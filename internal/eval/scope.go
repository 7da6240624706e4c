package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

// Scope gathers what a deployment's files may read. It mints no tokens.
func (ev *Evaluator) Scope(src *load.Source, deployment string, b Basis, phase stack.Phase) (stack.Scope, error) {
	scope := stack.Scope{
		Phase: phase, PlanTime: b.At, Given: slices.Clone(b.Given),
		Outputs: map[addr.Component]cty.Value{}, Partial: b.Partial, Upstream: ev.Published,
	}
	for _, g := range ev.opts.Given {
		if src.Stack.Variables[g.Name].Ephemeral {
			scope.Given = append(scope.Given, g)
		}
	}
	var err error
	scope.Secrets, err = ev.SecretsOf(src, deployment)
	if err != nil {
		return scope, err
	}
	for c, h := range b.Upstream {
		if isOtherStack(c) {
			continue
		}
		outputs, err := value.Get(ev.store, h)
		if err != nil {
			return scope, err
		}
		scope.Outputs[c] = cty.ObjectVal(outputs)
	}
	return scope, nil
}

// SecretsOf returns the secrets that a deployment may read, the weakest first.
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

// GrantedSecrets returns the stored secrets that the stack may read, the weakest first. A root module or bundle has
// no store block to name a variable set with, so the sets that it is granted serve it as secrets of its own.
func (ev *Evaluator) GrantedSecrets(src *load.Source) ([]store.Secret, error) {
	stored, err := ev.store.Secrets()
	if ev.opts.Varsets == nil {
		return stored, err
	}
	var lent []store.Secret
	if !src.Stack.NamesVarsets {
		for _, set := range slices.Backward(ev.opts.Varsets) {
			for _, s := range stored {
				if s.Varset == set {
					s.Varset = ""
					lent = append(lent, s)
				}
			}
		}
	}
	withheld := func(s store.Secret) bool { return s.Varset != "" && !slices.Contains(ev.opts.Varsets, s.Varset) }
	return append(lent, slices.DeleteFunc(stored, withheld)...), err
}

func (ev *Evaluator) Published(name string) (map[string]cty.Value, error) {
	h, err := ev.store.Published(name)
	h = cmp.Or(h, ev.carried.Published[name])
	if err == nil && h == "" {
		err = fmt.Errorf("no stack named %q has published outputs to the store in %s; give that stack this name in its terrace.hcl, and apply it with the same --store",
			name, ev.store.Location())
	}
	if err != nil {
		return nil, err
	}
	return value.Get(ev.store, h)
}

// SplitGiven splits this command's values into those that a run may keep and the names of those that it may not.
func (ev *Evaluator) SplitGiven(src *load.Source) (kept []stack.Given, ephemeral []string) {
	for _, g := range ev.opts.Given {
		v, declared := src.Stack.Variables[g.Name]
		switch {
		case v.Ephemeral:
			ephemeral = append(ephemeral, g.Name)
		case declared || g.Document != "":
			kept = append(kept, g)
		}
	}
	return kept, ephemeral
}

// StoredValues returns the values of the secrets that the stack may read.
func (ev *Evaluator) StoredValues() ([]filedeps.Given, error) {
	secrets, err := ev.store.Secrets()
	secrets = slices.DeleteFunc(secrets, func(s store.Secret) bool {
		return s.Varset != "" && ev.opts.Varsets != nil && !slices.Contains(ev.opts.Varsets, s.Varset)
	})
	for _, carried := range ev.carried.Secrets {
		for _, s := range carried {
			secrets = append(secrets, store.Secret{SecretName: store.SecretName{Name: s.Name, Env: s.Env}, Value: s.Value})
		}
	}
	return load.SecretValues(secrets), err
}
