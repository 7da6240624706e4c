package tfstacks

import (
	"fmt"
	"path"
	"reflect"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// providerInstance is the value of provider.TYPE.NAME. Its configuration is evaluated only when a unit receives it.
type providerInstance struct {
	stack.Provider // from required_providers
	config         func() (body stack.Body, complete bool)
}

var providerType = cty.Capsule("provider configuration", reflect.TypeFor[providerInstance]())

func holdsProvider(ty cty.Type) bool {
	switch {
	case ty.IsCollectionType():
		return holdsProvider(ty.ElementType())
	case ty.IsTupleType():
		return slices.ContainsFunc(ty.TupleElementTypes(), holdsProvider)
	case ty.IsObjectType():
		for _, attr := range ty.AttributeTypes() {
			if holdsProvider(attr) {
				return true
			}
		}
	}
	return ty.IsCapsuleType()
}

func (in *instance) provider(name string) cty.Value {
	return in.values.get("provider."+name, func() cty.Value {
		p := in.config.providers[name]
		required, ok := in.config.required[p.name]
		if !ok {
			required.Source = builtInSource
		}
		required.Pos = p.pos
		return in.repeat(p.forEach).gather(func(_ int, s slot) cty.Value {
			var (
				body           stack.Body
				complete, done bool
			)
			return cty.CapsuleVal(providerType, &providerInstance{required, func() (stack.Body, bool) {
				if !done {
					body, complete = in.body(p.config, s.each, func(v cty.Value) cty.Value { return v })
					done = true
				}
				return body, complete
			}})
		})
	})
}

// unitProviders evaluates a providers argument, under the module's names.
func (in *instance) unitProviders(b *block, s slot) (providers []stack.Provider, deferred string) {
	var surplus []stack.Provider
	for _, passed := range b.providers {
		v, _ := in.eval(passed.value, s.each).Unmark()
		if !v.IsKnown() {
			deferred = fmt.Sprintf("the choice of provider %s for %s (%s) is not known yet", passed, b, passed.value.pos)
			continue
		}
		if v.Type() != providerType || v.IsNull() {
			in.errorf(passed.value.pos, "Invalid provider", "%s must be one provider configuration: provider.TYPE.NAME, with a [key] if that block has for_each.", passed)
			continue
		}
		from, _ := v.EncapsulatedValue().(*providerInstance)
		if b.module == nil || sameProvider(from.Source, builtInSource) {
			continue
		}
		p := from.Provider
		p.Name, p.Alias = passed.name, passed.alias
		wanted, used := b.module.RequiredProviders[p.Name]
		if wanted.Declared && !sameProvider(wanted.Source, p.Source) {
			in.errorf(passed.value.pos, "Wrong kind of provider", "In the module of %s, %q is %s, but this configures %s. Use the same source in both required_providers blocks.",
				b, p.Name, wanted.Source, p.Source)
		}
		var complete bool
		p.Config, complete = from.config()
		if !complete {
			deferred = fmt.Sprintf("the dynamic blocks of provider %s (%s) are not known yet", passed, p.Pos)
		}
		if used {
			providers = append(providers, p)
		} else {
			surplus = append(surplus, p)
		}
	}
	// Resources that are only in state may need a provider that the module no longer names.
	for _, p := range surplus {
		if !b.module.configures(p, providers) {
			providers = append(providers, p)
		}
	}
	return providers, deferred
}

// configures reports whether the module would already have a configuration of p's provider and alias.
func (m *componentModule) configures(p stack.Provider, passed []stack.Provider) bool {
	for name, r := range m.RequiredProviders {
		if sameProvider(r.Source, p.Source) && slices.Contains(m.ProviderBlocks, passedProvider{name: name, alias: p.Alias}.String()) {
			return true
		}
	}
	return slices.ContainsFunc(passed, func(q stack.Provider) bool { return q.Alias == p.Alias && sameProvider(q.Source, p.Source) })
}

// checkWiring compares the keys of a providers argument with what the module needs.
func (r *reporter) checkWiring(b *block) {
	m, given := b.module, map[string]bool{}
	for _, p := range b.providers {
		given[p.String()] = true
		if slices.Contains(m.ProviderBlocks, p.String()) {
			r.errorf(p.value.pos, "Provider is configured twice", "The module of %s has its own provider block for %s. Delete that block or this entry.", b, p)
		}
	}
	missing := func(report func(diag.Pos, string, string, ...any), verb, key, source string) {
		if !given[key] && !slices.Contains(m.ProviderBlocks, key) {
			name, _ := b.owner.localName(source)
			report(b.pos, "Missing provider", "The module of %s %s provider %s (%s). Add %s = %s to providers.", b, verb, key, source, key, b.owner.exampleOf(name))
		}
	}
	defaults := map[string]string{} // the module's name for each provider
	for source := range m.uses.defaults {
		defaults[source], _ = b.owner.localName(source)
	}
	for name, required := range sorted(m.RequiredProviders) {
		defaults[canonical(required.Source)] = name
		for _, alias := range required.Aliases {
			missing(r.errorf, "needs", name+"."+alias, required.Source)
		}
	}
	if m.standsAlone() { // it has always run with empty configurations for the rest
		return
	}
	for source, name := range sorted(defaults) {
		_, declared := b.owner.localName(source)
		switch used := m.uses.defaults[source]; {
		case source == builtInSource || given[name]:
		case used && declared:
			missing(r.errorf, "needs", name, source)
		case m.uses.partial && declared:
			missing(r.warnf, "calls a remote module that may need", name, source)
		case used && len(b.owner.required) > 0:
			r.warnf(b.pos, "Provider is not configured", "The module of %s uses %s, which the stack does not declare, so it runs with its defaults. Add it to required_providers and pass it in providers.", b, source)
		}
	}
}

// localName returns what the stack calls a provider, and whether it or a stack around it declares that.
func (c *configuration) localName(source string) (string, bool) {
	for ; c != nil; c = c.parent() {
		for name, r := range sorted(c.required) {
			if sameProvider(r.Source, source) {
				return name, true
			}
		}
	}
	return path.Base(source), false
}

func (c *configuration) exampleOf(name string) string {
	for id, p := range sorted(c.providers) {
		if p.name == name && p.forEach != nil {
			return "provider." + id + "[KEY]"
		} else if p.name == name {
			return "provider." + id
		}
	}
	return "provider." + name + ".NAME"
}
