package tfstacks

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/stack"
)

// A bundle is one block in the graph: its inputs are its params and connections, and its outputs its artifacts.
// Only the model sees its steps, each as a component of its own.

func (l *loader) bundle(dir string) *componentModule {
	return memo[string, *componentModule](l.modules).get(dir, func() *componentModule {
		if l.types == nil {
			l.types = bundle.NewTypes(l.tree)
		}
		b, diags := bundle.Load(l.types, dir)
		l.add(diags)
		if b == nil {
			return nil
		}
		for _, step := range b.Steps {
			l.read = append(l.read, step.Module)
		}
		return &componentModule{Module: &stack.Module{Dir: dir, Variables: b.Variables(), Outputs: b.Artifacts()}, bundle: b}
	})
}

// bundle returns the block's source, if that is one.
func (b *block) bundle() *bundle.Bundle {
	if b.module == nil {
		return nil
	}
	return b.module.bundle
}

// stepAddress is the instance's own address for the only step, and db.schema for one of several.
func stepAddress(instance addr.Component, b *bundle.Bundle, s *bundle.Step) addr.Component {
	if len(b.Steps) == 1 {
		return instance
	}
	return instance + "." + addr.Component(s.Name)
}

// splitBundles replaces each bundle's component with one component per step. Whatever needed the bundle needs its last step.
func (p *program) splitBundles() {
	var components []stack.Component
	last := map[addr.Component][]addr.Component{}
	for _, c := range p.components {
		needs := c.Needs
		c.Needs = nil
		for _, need := range needs {
			c.Needs = append(c.Needs, last[need]...)
		}
		producers := p.producers[c.Addr]
		delete(p.producers, c.Addr)
		add := func(part stack.Component, b *block) {
			if !slices.ContainsFunc(components, func(have stack.Component) bool { return have.Addr == part.Addr }) {
				components = append(components, part)
			}
			p.producers[part.Addr] = append(p.producers[part.Addr], b)
		}
		for _, b := range liveFirst(producers) {
			part := c
			if b.bundle() == nil {
				add(part, b)
			} else {
				for i, s := range b.bundle().Steps {
					if i > 0 {
						part.Needs = []addr.Component{part.Addr}
					}
					part.Addr, part.Dir, part.Guards = stepAddress(c.Addr, b.bundle(), s), s.Module.Dir, s.Guards
					add(part, b)
				}
			}
			if !slices.Contains(last[c.Addr], part.Addr) {
				last[c.Addr] = append(last[c.Addr], part.Addr)
			}
		}
	}
	p.components = components
}

func liveFirst(blocks []*block) []*block {
	leaves := func(b *block) bool { return b.leaving() != "" }
	return slices.Concat(slices.DeleteFunc(slices.Clone(blocks), leaves), slices.DeleteFunc(slices.Clone(blocks), func(b *block) bool { return !leaves(b) }))
}

// unitOf evaluates one instance of a block, as the model's component of that address.
func (in *instance) unitOf(address addr.Component, b *block, s slot) (*stack.Unit, string) {
	source := b.bundle()
	if source == nil {
		return in.unit(b, s)
	}
	i := slices.IndexFunc(source.Steps, func(step *bundle.Step) bool { return stepAddress(componentAddr(b.address()), source, step) == address })
	return in.stepUnit(b, s, in.instantiate(b, s), source.Steps[i])
}

func (in *instance) instantiate(b *block, s slot) *bundle.Instance {
	leaves := b.leaving() != ""
	r := bundle.Request{
		Place: bundle.Place{Stack: in.settings.Name, Component: string(componentAddr(s.address))},
		Scope: in.scope, Checkov: in.settings.Checkov, Values: map[string]bundle.Value{},
		Pos: b.inputs.pos, Remedy: "Add it to the inputs of " + b.address() + ".", OmitsParams: leaves, OmitsConnections: leaves,
		Address: func(step *bundle.Step) addr.Component { return stepAddress(componentAddr(s.address), b.bundle(), step) },
	}
	if in.deployment != nil {
		r.Deployment = in.deployment.name
	}
	if !leaves {
		values := memo[*expr, cty.Value]{}
		eval := func(x *expr) cty.Value { return values.get(x, func() cty.Value { return in.eval(x, s.each) }) }
		warnUndeclared(in.evaluation, b.inputs, "The bundle of "+b.address(), b.module.Variables, eval)
		for name, declared := range sorted(b.module.Variables) {
			v, set := in.input(b.inputs, name, eval)
			origin := b.inputs.origin(name)
			if set && !declared.Ephemeral && !in.storable(v, origin.Pos, "a bundle's input", "Pass a value that may be stored, or give the credential to a provider.") {
				v = cty.DynamicVal
			}
			if set {
				r.Values[name] = bundle.Value{Input: stack.Input{Value: v, Origin: origin}}
			}
		}
	}
	instance, diags := b.bundle().Instantiate(r)
	in.add(diags)
	return instance
}

func (in *instance) stepUnit(b *block, s slot, instance *bundle.Instance, step *bundle.Step) (u *stack.Unit, deferred string) {
	u, diags := instance.Unit(step)
	in.add(diags)
	u.Addr, u.Pos, u.Removal = stepAddress(componentAddr(s.address), b.bundle(), step), b.pos, b.leaving()
	if u.Removal != "" {
		u.Inputs, u.Adopts = nil, false
	}
	if u.Removal != "" && step.Guards.Retain {
		u.Removal = stack.RemoveForget // it is leaving the configuration, but its resources must stay
	}
	u.Workspace = in.workspace()
	// A step takes the providers that it uses and does not configure itself.
	own := *b
	own.module = &componentModule{Module: step.Module}
	own.providers = slices.DeleteFunc(slices.Clone(b.providers), func(p passedProvider) bool { return !takes(step, p) })
	u.Providers, deferred = in.unitProviders(&own, s)
	return u, deferred
}

func takes(step *bundle.Step, p passedProvider) bool {
	_, uses := step.Module.RequiredProviders[p.name]
	return (uses || len(step.Module.Calls) > 0) && !slices.Contains(step.Module.ProviderBlocks, p.String())
}

// artifacts returns the object that component.NAME stands for.
func (in *instance) artifacts(b *block, s slot) cty.Value {
	return cty.ObjectVal(b.bundle().Published(in.scope, func(step *bundle.Step) addr.Component {
		return stepAddress(componentAddr(s.address), b.bundle(), step)
	}))
}

// checkBundle finds the errors in a bundle's block that would occur in every deployment.
func (in *instance) checkBundle(b *block, s slot) {
	source, instance := b.bundle(), in.instantiate(b, s)
	for _, step := range source.Steps {
		in.stepUnit(b, s, instance, step)
	}
	for _, p := range b.providers {
		configures := func(step *bundle.Step) bool { return slices.Contains(step.Module.ProviderBlocks, p.String()) }
		if slices.ContainsFunc(source.Steps, configures) {
			in.errorf(p.value.pos, "Provider is configured twice", "The bundle of %s has its own provider block for %s. Delete that block or this entry.", b, p)
		}
	}
	for name, x := range sorted(b.inputs.byKey) {
		want := source.ConnectionType(name)
		for _, from := range artifactsBehind(b.owner, x.syntax) {
			if have := from.block.bundle().ArtifactType(from.name); want != "" && have != "" && have != want {
				in.errorf(b.inputs.origin(name).Pos, "Connection of the wrong type",
					"Connection %s of %s takes the type %s, but artifact %s of %s has the type %s. Connect an artifact of type %s.", name, b, want, from.name, from.block, have, want)
			}
		}
	}
}

type artifactRef struct {
	block *block
	name  string
}

// artifactsBehind returns the artifacts that an expression may pass on unchanged, through local values, conditionals, and
// the variables and outputs of nested stacks. Linking has ruled out cycles.
func artifactsBehind(c *configuration, e hcl.Expression) []artifactRef {
	switch e := e.(type) {
	case *hclsyntax.ParenthesesExpr:
		return artifactsBehind(c, e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return artifactsBehind(c, e.Wrapped)
	case *hclsyntax.ConditionalExpr:
		return append(artifactsBehind(c, e.TrueResult), artifactsBehind(c, e.FalseResult)...)
	}
	native, ok := e.(hclsyntax.Expression)
	if !ok {
		return nil
	}
	parts := flatten(native)
	if len(parts) < 2 {
		return nil
	}
	kind, name := parts[0].name, parts[1].name
	switch {
	case len(parts) > 2:
	case kind == "local" && c.locals[name] != nil:
		return artifactsBehind(c, c.locals[name].syntax)
	case kind == "var" && c.call != nil && c.call.inputs.byKey[name] != nil:
		return artifactsBehind(c.parent(), c.call.inputs.byKey[name].syntax)
	}
	b, length := c.named[kind+"."+name], 3
	if b != nil && b.forEach != nil {
		length++
	}
	switch output := parts[len(parts)-1].name; {
	case b == nil || len(parts) != length:
	case b.bundle() != nil:
		return []artifactRef{{b, output}}
	case b.child != nil:
		if o, declared := b.child.outputs[output]; declared {
			return artifactsBehind(b.child, o.value.syntax)
		}
	}
	return nil
}
