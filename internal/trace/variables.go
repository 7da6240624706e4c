// Package trace follows a stack's variables back to the files, secrets and commits that set them.
package trace

import (
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
	"github.com/terrace/terrace/internal/vars"
)

// Variables answers questions about a stack's values. It needs no engine, and a store only for its secrets.
type Variables struct {
	vars.Tracer
	src     *load.Source
	given   []stack.Given
	secrets []store.Secret
	// store and published are nil if there is no store.
	store     *store.Stack
	published func(stackName string) (map[string]cty.Value, error)
}

// New returns the variables of the stack in dir, with the store's secrets.
func New(src *load.Source, dir string, given []stack.Given, k *store.Stack, ev *eval.Evaluator) (v *Variables, err error) {
	v = Offline(src, dir, given)
	v.store, v.published = k, ev.Published
	v.secrets, err = ev.GrantedSecrets(src)
	return v, err
}

// Offline returns the variables of the stack in dir, without a store.
func Offline(src *load.Source, dir string, given []stack.Given) *Variables {
	v := &Variables{src: src, given: given}
	v.Tracer = vars.Tracer{Dir: dir, Tree: src.Tree, SetBy: v.setBy}
	return v
}

func (v *Variables) scope(deployment string) stack.Scope {
	scope := load.Offline(v.given)
	for _, s := range v.secrets {
		if s.Deployment == "" || s.Deployment == deployment {
			scope.Secrets = append(scope.Secrets, stack.Secret{Name: s.Name, Value: s.Value, Env: s.Env, Varset: s.Varset})
		}
	}
	return scope
}

// Of returns a deployment's effective values. Their Inputs are nil if a file of values cannot be read.
func (v *Variables) Of(deployment string) (vars.Values, diag.List) {
	dep, scope := v.src.Stack.Deployment(deployment), v.scope(deployment)
	scope.Upstream = v.published
	values, diags := valuesIn(v.src, dep, scope)
	// A module may declare a variable sensitive although the stack does not.
	values.Secrets = eval.RedactorOf(scope)
	units, _ := v.src.ExpandAll(dep, scope)
	for _, u := range units {
		value.HideIn(u, values.Secrets)
	}
	return values, values.Secrets.Diagnostics(diags)
}

func valuesIn(src *load.Source, dep *stack.Deployment, scope stack.Scope) (vars.Values, diag.List) {
	inputs, diags := dep.Inputs(scope)
	return vars.Values{Deployment: dep.Name, Declared: src.Stack.Variables, Inputs: inputs}, diags
}

// setBy returns who stored the secret that gives a variable its value. If several could, it takes the one with the highest precedence.
func (v *Variables) setBy(deployment, varset, name string) run.Authorship {
	for _, want := range []store.SecretName{{Name: name}, {Name: "TF_VAR_" + name, Env: true}, {Name: name, Env: true}} {
		for _, s := range slices.Backward(v.secrets) {
			if s.Name == want.Name && s.Env == want.Env && s.Varset == varset && (s.Deployment == "" || s.Deployment == deployment) {
				return run.Authorship{Author: s.By, Date: s.At.Format(time.RFC3339)}
			}
		}
	}
	return run.Authorship{Note: run.NoteNoStoredSecret}
}
