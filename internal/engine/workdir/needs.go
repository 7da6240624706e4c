package workdir

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// Needs has the version constraints on each provider, by its full address.
type Needs map[string][]string

type requirement struct{ source, version string }

// providerUsers are the types of block that need a provider, whether or not the module declares it.
var providerUsers = []string{"resource", "data", "ephemeral", "action"}

// literal reports false for an expression that is not a plain string. A missing one is "".
func literal(expr hcl.Expression) (string, bool) {
	if expr == nil {
		return "", true
	}
	v, diags := expr.Value(nil)
	if diags.HasErrors() || v.IsNull() || !v.IsKnown() || v.Type() != cty.String || len(expr.Variables()) > 0 {
		return "", false
	}
	return v.AsString(), true
}

// add takes one module's needs, from files in the order that the engine merges them.
// It reports false if only the engine can tell what they are.
func (n Needs) add(files []*config, engine stack.EngineName) bool {
	required, sure := requirements(files)
	users := map[string]string{} // the local name of each block's provider
	pins := map[string][]string{}
	for _, f := range files {
		blocks := module.Blocks(f.body, providerUsers...)
		for _, check := range module.Blocks(f.body, "check") {
			blocks = append(blocks, module.Blocks(check.Body, providerUsers...)...)
		}
		for _, b := range blocks {
			id := b.Type + " " + strings.Join(b.Labels, " ")
			implied, _, _ := strings.Cut(b.Labels[0], "_")
			users[id] = cmp.Or(rootName(b.Argument("provider")), users[id], implied)
		}
		for _, b := range module.Blocks(f.body, "provider") {
			pin, ok := literal(b.Argument("version"))
			pins[b.Labels[0]], sure = append(pins[b.Labels[0]], pin), sure && ok
		}
	}
	for _, name := range users {
		pins[name] = append(pins[name], "")
	}
	for name, r := range required {
		pins[name] = append(pins[name], r.version)
	}
	for name, versions := range pins {
		source := required[name].source
		if source == "" && name == "terraform" {
			continue
		}
		sure = n.want(cmp.Or(source, name), engine, versions...) && sure
	}
	return sure
}

// rootName returns the first name in a reference such as aws.west[each.key], or "".
func rootName(expr hcl.Expression) string {
	if expr == nil {
		return ""
	}
	if text, ok := literal(expr); ok { // JSON, or the old quoted form
		name, _, _ := strings.Cut(strings.TrimPrefix(text, "${"), ".")
		return strings.TrimSuffix(name, "}")
	}
	if references := expr.Variables(); len(references) > 0 {
		return references[0].RootName()
	}
	return ""
}

func requirements(files []*config) (map[string]requirement, bool) {
	required := map[string]requirement{}
	for _, f := range files {
		for _, settings := range module.Blocks(f.body, "terraform") {
			for _, b := range module.Blocks(settings.Body, "required_providers") {
				attrs, diags := b.Body.JustAttributes()
				if diags.HasErrors() {
					return required, false
				}
				for name, attr := range attrs {
					r, ok := requirementOf(attr.Expr)
					if !ok {
						return required, false
					}
					required[name] = r
				}
			}
		}
	}
	return required, true
}

func requirementOf(expr hcl.Expression) (r requirement, ok bool) {
	pairs, diags := hcl.ExprMap(expr)
	if diags.HasErrors() {
		r.version, ok = literal(expr)
		return r, ok
	}
	for _, pair := range pairs {
		key, ok := literal(pair.Key)
		switch key {
		case "source":
			r.source, ok = literal(pair.Value)
		case "version":
			r.version, ok = literal(pair.Value)
		}
		if !ok {
			return r, false
		}
	}
	return r, true
}

func (n Needs) want(source string, engine stack.EngineName, versions ...string) bool {
	provider, err := provideraddr.Parse(source, engine)
	if err != nil {
		return false
	}
	if !provider.IsBuiltIn() {
		n[provider.String()] = append(n[provider.String()], slices.DeleteFunc(versions, func(v string) bool { return v == "" })...)
	}
	return true
}

// AddState adds the providers of the resources in a state file. It reports false if it cannot read them all.
func (n Needs) AddState(state []byte, engine stack.EngineName) bool {
	file, err := change.DecodeState(state)
	if err != nil || file.Encrypted() {
		return false
	}
	for _, address := range file.Providers() {
		// OpenTofu reads Terraform's registry as its own, unless the configuration names it.
		if _, named := n[address]; !named && engine == stack.Tofu {
			address = strings.TrimPrefix(address, stack.Terraform.Registry()+"/")
		}
		if !n.want(address, engine) {
			return false
		}
	}
	return true
}
