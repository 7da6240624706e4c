package tfstacks

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// check evaluates every expression once with the variables unknown. That finds the errors that would occur in every
// deployment, even in a block that has no instances yet. It also evaluates each deployment's destroy, import and migrate
// flags.
func (p *program) check() diag.List {
	_, diags := evaluate(p, nil, stack.Scope{Offline: true}, func(e *evaluation) struct{} {
		e.checking = true
		e.top.check()
		for _, d := range p.deploy.deployments {
			e.checkDeployment(d)
		}
		for _, t := range sorted(p.deploy.tokens) {
			e.outside.audience(t)
		}
		e.published(nil)
		e.checkRules()
		return struct{}{}
	})
	return diags
}

func (in *instance) check() {
	c := in.config
	// A removed stack needs only the inputs that its providers and for_each arguments read.
	if c.call == nil || c.call.leaving() == "" {
		for name := range sorted(c.variables) {
			in.variable(name)
		}
		for name := range sorted(c.locals) {
			in.local(name)
		}
		for name := range sorted(c.outputs) {
			in.output(name)
		}
		for name, p := range sorted(c.providers) {
			in.provider(name)
			in.body(p.config, anySlot(p.forEach).each, func(v cty.Value) cty.Value { return v })
		}
	}
	for _, b := range c.blocks {
		in.slotsOf(b)
		s := anySlot(b.forEach)
		s.address = b.address()
		if b.bundle() != nil {
			in.checkBundle(b, s)
			continue
		}
		if b.module != nil {
			in.checkWiring(b)
		}
		if b.child == nil {
			in.unit(b, s)
			continue
		}
		child := newInstance(in.evaluation, b.child, in, s)
		warnUndeclared(in.evaluation, b.inputs, b.address(), b.child.variables, child.argument)
		child.check()
	}
}

func (e *evaluation) checkDeployment(d *deployment) {
	warnUndeclared(e, d.inputs, "The stack", e.root.variables, e.outside.cached)
	for name, v := range sorted(e.root.variables) {
		if value, ok := e.outside.deploymentInput(d.inputs, name, v.Type); ok {
			e.convertTo(v.Variable, value, d.inputs.origin(name).Pos, func() string { return "variable " + name })
		}
	}
	flag := func(name string) bool {
		x := d.flags[name]
		if x == nil {
			return false
		}
		before := len(e.diags)
		v := e.toBool(e.outside.cached(x), x.pos)
		if !v.IsKnown() && len(e.diags) == before {
			e.errorf(x.pos, "Invalid "+name, "%s must be computed from the configuration alone, not from a variable set or another stack.", name)
		}
		return v.RawEquals(cty.True)
	}
	d.destroy, d.adopts = flag("destroy"), flag("import") || flag("migrate")

	settings := e.settings.Deployment(d.name)
	for _, item := range slices.Concat(settings.VarFiles, settings.BackendConfig) {
		e.errorf(item.Pos, "Setting does not apply to a Stacks configuration",
			"var_files and backend_config are for root modules. This deployment takes its values from the inputs at %s.", d.inputs.pos)
	}
}
