package pipeline

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// target is a unit, evaluated for one step.
type target struct {
	*stack.Unit
	name   addr.Unit
	basis  basis
	src    *Source
	env    map[string]string
	tokens map[string]string // by the file that each belongs in
	hide   *redact.Redactor
}

// evaluate evaluates the unit that is now called name.
func (p *Pipeline) evaluate(name addr.Unit, b basis, runID string, phase stack.Phase) (*target, error) {
	src, err := p.source(b.Snapshot)
	if err != nil {
		return nil, err
	}
	dep, err := src.Deployment(b.Name.Deployment)
	if err != nil {
		return nil, err
	}
	scope, err := p.scope(src, name.Deployment, b, phase)
	if err != nil {
		return nil, err
	}
	scope.Final = !b.preview
	t := &target{name: name, basis: b, src: src, hide: redactorOf(scope)}
	issuer, err := p.source(cmp.Or(b.issuer, b.Snapshot))
	if err != nil {
		return nil, err
	}
	mint := p.minter(issuer, t, runID, phase)
	scope.Token, t.tokens = mint.token, mint.files
	scope.Upstream, scope.Only = p.pinPublished(&t.basis), b.Name.Component

	expansion, diags := dep.Expand(b.Name.Component.Block(), scope)
	env, more := dep.Env(scope)
	t.env = env
	t.hide.Add(slices.Collect(maps.Values(t.tokens))...)
	if err := t.hide.Diagnostics(append(diags, more...)).Only(diag.Error).Err(); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(expansion.Units, func(u *stack.Unit) bool { return u.Addr == b.Name.Component })
	if i < 0 {
		var known []string
		scope.Only = ""
		expansion, _ = dep.Expand(b.Name.Component.Block(), scope)
		for _, u := range expansion.Units {
			known = append(known, string(u.Addr))
		}
		return nil, diag.Errorf("No component "+string(b.Name.Component), "In %s, that block has these instances: %s.", name.Deployment, list(known))
	}
	unit := *expansion.Units[i]
	unit.Inputs, unit.Files = cloned(unit.Inputs), cloned(unit.Files)
	if err := p.followMove(&unit, b.Moved); err != nil {
		return nil, err
	}
	t.Unit = &unit
	t.hideValues()
	return t, t.keepTokensOut()
}

func cloned[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}

func redactorOf(scope stack.Scope) *redact.Redactor {
	hide := redact.New()
	for _, s := range scope.Secrets {
		hide.Add(s.Value)
	}
	for _, outputs := range scope.Outputs {
		hide.Add(secretsIn(outputs, false)...)
	}
	return hide
}

func (t *target) hideValues() {
	for name, in := range t.Inputs {
		v := t.Module.Variables[name]
		t.hide.Add(secretsIn(in.Value, v.Sensitive || v.Ephemeral)...)
	}
	for _, provider := range t.Providers {
		t.hide.Add(secretsIn(bodyValue(provider.Config), false)...)
	}
}

// secretKeys returns the keys of the sensitive maps among the inputs.
func (t *target) secretKeys() (keys []string) {
	for name, in := range t.Inputs {
		v := t.Module.Variables[name]
		keys = append(keys, secretKeysIn(in.Value, v.Type, v.Sensitive || v.Ephemeral)...)
	}
	return keys
}

// restore gives the target stored inputs in place of its own. Ephemeral ones stay, and so do those
// that keep accepts.
func (t *target) restore(blobs source.Blobs, h source.Hash, keep func(stack.Input) bool) error {
	values, err := source.JSON[unitValues](blobs, h)
	if err != nil {
		return err
	}
	maps.DeleteFunc(t.Inputs, func(name string, in stack.Input) bool { return !isEphemeral(t.Unit, name) && !keep(in) })
	for name, stored := range values.Inputs {
		_, declared := t.Module.Variables[name]
		if _, kept := t.Inputs[name]; kept || !declared {
			continue
		}
		v, err := stored.unpack()
		if err != nil {
			return err
		}
		t.Inputs[name] = stack.Input{Value: v, Origin: stored.Origin}
	}
	t.hideValues()
	return nil
}

// pinProviders makes the unit use a stored lock file.
func (t *target) pinProviders(blobs source.Blobs, lockFile source.Hash) (err error) {
	if lockFile != "" {
		t.Files[path.Join(t.Module.Dir, ".terraform.lock.hcl")], err = blobs.Blob(lockFile)
	}
	return err
}

// missingInputs reports the required variables that have no value.
func (p *Pipeline) missingInputs(deployment string, u *stack.Unit) diag.List {
	var diags diag.List
	for _, name := range slices.Sorted(maps.Keys(u.Module.Variables)) {
		v := u.Module.Variables[name]
		if _, set := u.Inputs[name]; v.Required && !set {
			remedy := "Set it in a variable file, with --var " + name + "=VALUE, or as TF_VAR_" + name + "."
			switch secret := v.Sensitive || v.Ephemeral; {
			case p.Confine && secret: // a server's runs have neither flags nor a user's environment
				remedy = "Store it in the stack's secrets."
			case p.Confine:
				remedy = "Commit it in a variable file, or store it in the stack's secrets."
			case secret:
				remedy = "Store it with terrace secret set " + name + ", or set TF_VAR_" + name + "."
			}
			diags = append(diags, diag.Errorf("No value for variable "+name, "Deployment %s needs one. %s", deployment, remedy).At(v.Pos))
		}
	}
	return diags
}

func (t *target) location() string { return locationOf(t.Unit) }

func locationOf(u *stack.Unit) string {
	if u.Backend == nil {
		return ""
	}
	return u.Backend.Location
}

// basisOf says what a run's unit is evaluated from. A destroy goes by the last apply.
func (p *Pipeline) basisOf(r *run.Run, d *run.Deployment, c addr.Component, rec store.UnitRecord) (b basis, err error) {
	b.Origin, b.issuer = appliedFrom(r, d, c), r.Request.Base
	switch {
	case d.Mode != stack.Destroy:
		b.upstream = map[addr.Component]source.Hash{}
		if d.From != nil { // what another stack has published since is no drift of this one
			maps.Copy(b.upstream, rec.Upstream)
			maps.DeleteFunc(b.upstream, func(c addr.Component, _ source.Hash) bool { return !isOtherStack(c) })
			b.Moved = rec.Moved
		}
		needed := d.Upstream(c.Block())
		for _, u := range d.Units {
			if u.Outputs != "" && u.Removal == "" && slices.Contains(needed, u.Addr.Block()) {
				b.upstream[u.Addr] = u.Outputs
				if u.Partial {
					b.partial = append(b.partial, u.Addr)
				}
			}
		}
	case rec.Snapshot != "" && !r.Request.FromFiles:
		b.Name, b.Snapshot, b.Given, b.upstream = rec.Name, rec.Snapshot, slices.Concat(rec.Given, b.Given), rec.Upstream
		b.Moved = rec.Moved
	default:
		b.upstream, err = p.appliedOutputs(d.Name)
	}
	return b, err
}

func list(names []string) string {
	if len(names) == 0 {
		return "(none)"
	}
	return strings.Join(names, ", ")
}
