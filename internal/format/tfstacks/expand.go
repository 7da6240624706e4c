package tfstacks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// expand lists the units of a component block. After an error, or when it is deferred, there are none.
func (e *evaluation) expand(address addr.Component) stack.Expansion {
	producers := e.producers[address]
	if len(producers) == 0 {
		e.errorf(diag.Pos{}, "Unknown component", "This stack has no component %q.", address)
	}
	if e.scope.Offline { // validation should also reach the variables that no component reads
		for name := range sorted(e.root.variables) {
			e.top.variable(name)
		}
	}
	e.checkGiven()
	var x stack.Expansion
	for _, b := range producers {
		stacks, deferred := e.instancesOf(b.owner)
		x.Deferred = cmp.Or(x.Deferred, deferred)
		for _, in := range stacks {
			slots := in.slotsOf(b)
			if slots.unknown {
				x.Deferred = cmp.Or(x.Deferred, unknownInstances(b))
			}
			for _, s := range slots.list {
				if c := componentAddr(s.address); e.scope.Only != "" && c != e.scope.Only && c.Block() == address {
					continue
				}
				unit, deferred := in.unitOf(address, b, s)
				x.Units, x.Deferred = append(x.Units, unit), cmp.Or(x.Deferred, deferred)
			}
		}
	}
	slices.SortStableFunc(x.Units, func(a, b *stack.Unit) int { return cmp.Compare(a.Addr, b.Addr) })
	for i := 1; i < len(x.Units); i++ {
		if a, b := x.Units[i-1], x.Units[i]; a.Addr == b.Addr {
			e.errorf(b.Pos, "Instance is claimed twice", "In deployment %q, both this block and the one at %s name %s. An instance is either declared or removed, once.",
				e.deployment.name, a.Pos, a.Addr)
		}
	}
	if e.diags.HasErrors() {
		return stack.Expansion{}
	}
	if x.Deferred != "" {
		x.Units = nil
	}
	return x
}

func unknownInstances(b *block) string {
	if b.forEach == nil {
		return fmt.Sprintf("the key in %s (%s) is not known yet", b, b.pos)
	}
	return fmt.Sprintf("the for_each of %s (%s) is not known yet", b, b.forEach.pos)
}

// instancesOf lists the stack instances that use a configuration, and says why if some cannot be listed.
func (e *evaluation) instancesOf(c *configuration) (list []*instance, deferred string) {
	if c.call == nil {
		return []*instance{e.top}, ""
	}
	parents, deferred := e.instancesOf(c.parent())
	for _, parent := range parents {
		if parent.slotsOf(c.call).unknown {
			deferred = unknownInstances(c.call)
		}
		list = append(list, parent.childrenOf(c.call)...)
	}
	return list, deferred
}

// unit evaluates one instance of a component or removed block.
func (in *instance) unit(b *block, s slot) (u *stack.Unit, deferred string) {
	u = &stack.Unit{Addr: componentAddr(s.address), Pos: b.pos, Component: true, Removal: b.leaving()}
	if u.Removal == "" {
		u.Inputs = in.unitInputs(b, s)
	}
	u.Providers, deferred = in.unitProviders(b, s)
	if b.module == nil {
		return u, fmt.Sprintf("the module of %s has not been fetched", b)
	}
	u.Workspace = in.workspace()
	u.Module, u.LockFile = b.module.Module, b.module.lockFile
	if in.fixedLock != nil {
		u.Files = map[string][]byte{lockFile: in.fixedLock}
	}
	u.Strays, u.Adopts = b.module.strays(u.Workspace), b.module.hasRemoteState() && u.Removal == ""
	return u, deferred
}

// workspace is "" if the evaluation is not about a particular deployment.
func (e *evaluation) workspace() string {
	if e.deployment == nil {
		return ""
	}
	return cmp.Or(e.settings.Deployment(e.deployment.name).Workspace, e.deployment.name)
}

func (in *instance) unitInputs(b *block, s slot) map[string]stack.Input {
	values := memo[*expr, cty.Value]{}
	eval := func(x *expr) cty.Value { return values.get(x, func() cty.Value { return in.eval(x, s.each) }) }
	if b.module == nil {
		for _, x := range b.inputs.exprs() {
			if x != nil {
				eval(x)
			}
		}
		return nil
	}
	warnUndeclared(in.evaluation, b.inputs, "The module of "+b.address(), b.module.Variables, eval)
	inputs := map[string]stack.Input{}
	for name, declared := range sorted(b.module.Variables) {
		v, ok := in.input(b.inputs, name, eval)
		if !ok && declared.Required {
			in.errorf(b.inputs.pos, "Missing input", "%s needs a value for variable %q, declared at %s. Add it to inputs.", b, name, declared.Pos)
		}
		if !ok || !setsValue(v, declared) {
			continue
		}
		origin := b.inputs.origin(name)
		v = in.convertTo(declared, v, origin.Pos, func() string { return fmt.Sprintf("variable %s of %s", name, b) })
		if !declared.Ephemeral || holdsProvider(v.Type()) {
			in.storable(v, origin.Pos, "the module's variable "+name, "Set ephemeral = true on it at "+declared.Pos.String()+
				", or pass a value that may be stored, such as store.varset.NAME.stable.KEY through a variable that is not ephemeral.")
		}
		inputs[name] = stack.Input{Value: v, Origin: origin}
	}
	return inputs
}
