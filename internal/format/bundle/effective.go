package bundle

import (
	"maps"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

// effective returns the params, connections and secrets that were given, and the defaults that the steps use for the rest.
func (d *deployment) effective(scope stack.Scope) (map[string]stack.Input, diag.List) {
	b := d.bundle
	values, diags := d.gather(scope)
	if unparsed(diags) || diags.HasErrors() && !vars.Readable(b.tree, d.varFiles) {
		return nil, diags
	}
	in, invalid := b.Instantiate(Request{
		Place: Place{d.stack.Name, d.Name, b.Name}, Values: values, Scope: scope, Checkov: d.stack.Checkov,
		OmitsParams: scope.Offline, OmitsConnections: scope.Offline,
	})
	inputs := map[string]stack.Input{}
	for _, s := range b.Steps {
		own, _ := in.inputsOf(s)
		maps.Copy(inputs, vars.Effective(s.Module.Variables, own))
	}
	for name, given := range in.inputs {
		// It may be declared sensitive only in a step's module.
		inputs[name] = vars.Marked(given, stack.Variable{Sensitive: inputs[name].Value.HasMark(stack.Sensitive)})
	}
	for name, declared := range b.secrets {
		_, given := in.inputs[name]
		switch v, set := in.secrets[name]; {
		case given:
			inputs[name] = vars.Marked(inputs[name], stack.Variable{Sensitive: true})
		case set && v.IsKnown():
			inputs[name] = stack.Input{Value: v, Origin: stack.Origin{Kind: stack.FromSecret}}
		case !declared.get("required").isTrue():
			inputs[name] = stack.Input{Value: null, Origin: stack.Origin{Kind: stack.FromDefault, Pos: declared.pos}}
		}
	}
	return inputs, append(diags, invalid...)
}
