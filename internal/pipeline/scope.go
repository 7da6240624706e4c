package pipeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// basis is what a unit is evaluated from.
type basis struct {
	store.Origin
	upstream map[addr.Component]source.Hash
	partial  []addr.Component // those of upstream that may lack outputs
	preview  bool             // some of upstream is only planned
	issuer   source.Hash      // the snapshot that says who its tokens are for, if that is another
}

// scope gathers what a deployment's files may read. It mints no tokens.
func (p *Pipeline) scope(src *Source, deployment string, b basis, phase stack.Phase) (stack.Scope, error) {
	scope := stack.Scope{
		Phase: phase, PlanTime: b.At, Given: slices.Clone(b.Given),
		Outputs: map[addr.Component]cty.Value{}, Partial: b.partial, Upstream: p.published,
	}
	for _, g := range p.Given {
		if src.Stack.Variables[g.Name].Ephemeral {
			scope.Given = append(scope.Given, g)
		}
	}
	var err error
	scope.Secrets, err = p.secretsOf(src, deployment)
	if err != nil {
		return scope, err
	}
	for c, h := range b.upstream {
		if isOtherStack(c) {
			continue
		}
		outputs, err := getValues(p.Store, h)
		if err != nil {
			return scope, err
		}
		scope.Outputs[c] = cty.ObjectVal(outputs)
	}
	return scope, nil
}

// secretsOf returns the secrets that a deployment may read, the weakest first.
func (p *Pipeline) secretsOf(src *Source, deployment string) ([]stack.Secret, error) {
	secrets := slices.Clone(p.carried.Secrets[deployment])
	stored, err := p.grantedSecrets(src)
	for _, s := range stored {
		if s.Deployment == "" || s.Deployment == deployment {
			secrets = append(secrets, stack.Secret{Name: s.Name, Value: s.Value, Env: s.Env, Varset: s.Varset})
		}
	}
	return secrets, err
}

// grantedSecrets returns the stored secrets that the stack may read, the weakest first. A root module or bundle has
// no store block to name a variable set with, so the sets that it is granted serve it as secrets of its own.
func (p *Pipeline) grantedSecrets(src *Source) ([]store.Secret, error) {
	stored, err := p.Store.Secrets()
	if p.Varsets == nil {
		return stored, err
	}
	var lent []store.Secret
	if !src.Stack.NamesVarsets {
		for _, set := range slices.Backward(p.Varsets) {
			for _, s := range stored {
				if s.Varset == set {
					s.Varset = ""
					lent = append(lent, s)
				}
			}
		}
	}
	withheld := func(s store.Secret) bool { return s.Varset != "" && !slices.Contains(p.Varsets, s.Varset) }
	return append(lent, slices.DeleteFunc(stored, withheld)...), err
}

func (p *Pipeline) published(name string) (map[string]cty.Value, error) {
	h, err := p.Store.Published(name)
	h = cmp.Or(h, p.carried.Published[name])
	if err == nil && h == "" {
		err = fmt.Errorf("no stack named %q has published outputs to the store in %s; give that stack this name in its terrace.hcl, and apply it with the same --store",
			name, p.Store.Location())
	}
	if err != nil {
		return nil, err
	}
	return getValues(p.Store, h)
}

// storable splits this command's values into those that a run may keep and the names of those that it may not.
func (p *Pipeline) storable(src *Source) (kept []stack.Given, ephemeral []string) {
	for _, g := range p.Given {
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
