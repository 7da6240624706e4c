package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/stack"
)

// builtIn is the provider of terraform_data, which is neither installed nor configured.
const builtIn = "terraform"

func defaultSource(name string) string {
	if name == builtIn {
		return "terraform.io/builtin/terraform"
	}
	return "hashicorp/" + name
}

func requiredProvider(name string, expr hcl.Expression) stack.RequiredProvider {
	p := stack.RequiredProvider{Source: defaultSource(name), Declared: true}
	pairs, diags := hcl.ExprMap(expr)
	if diags.HasErrors() { // the older form is a bare constraint
		p.Version = literal(expr)
		return p
	}
	for _, pair := range pairs {
		switch literal(pair.Key) {
		case "source":
			if source := literal(pair.Value); source != "" {
				p.Source = source
			}
		case "version":
			p.Version = literal(pair.Value)
		case "configuration_aliases":
			refs, _ := hcl.ExprList(pair.Value)
			for _, ref := range refs {
				if _, alias := providerRef(ref); alias != "" {
					p.Aliases = append(p.Aliases, alias)
				}
			}
		}
	}
	return p
}

// providerRef reads aws, aws.west, the quoted "aws.west", or OpenTofu's aws.by_region[each.key].
func providerRef(expr hcl.Expression) (name, alias string) {
	if index, ok := expr.(*hclsyntax.IndexExpr); ok {
		expr = index.Collection
	}
	traversal, diags := hcl.AbsTraversalForExpr(expr)
	if diags.HasErrors() {
		text, _, _ := strings.Cut(literal(expr), "[")
		name, alias, _ = strings.Cut(text, ".")
		return name, alias
	}
	if len(traversal) > 1 {
		if step, ok := traversal[1].(hcl.TraverseAttr); ok {
			alias = step.Name
		}
	}
	return traversal.RootName(), alias
}

// providerName names a provider block: aws or aws.west.
func providerName(d *declaration) string {
	if attr := d.args["alias"]; attr != nil {
		return d.Labels[0] + "." + literal(attr.Expr)
	}
	return d.Labels[0]
}

// providerOf returns the local name of a resource's provider.
func providerOf(d *declaration) string {
	if attr := d.args["provider"]; attr != nil {
		if name, _ := providerRef(attr.Expr); name != "" {
			return name
		}
	}
	name, _, _ := strings.Cut(d.Labels[0], "_")
	return name
}

func imply(m *stack.Module, name string) {
	if _, known := m.RequiredProviders[name]; !known && name != builtIn {
		m.RequiredProviders[name] = stack.RequiredProvider{Source: defaultSource(name)}
	}
}
