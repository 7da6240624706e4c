package workdir

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/provideraddr"
	"github.com/terrace/terrace/internal/stack"
)

const providerCarrier = "terrace_provider_"

// firstWithEphemeral is the version from which each engine has ephemeral variables.
var firstWithEphemeral = map[stack.EngineName]string{stack.Tofu: "1.11", stack.Terraform: "1.10"}

func (g *generator) addProviders() error {
	providers := slices.SortedFunc(slices.Values(g.Unit.Providers), func(a, b stack.Provider) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Alias, b.Alias))
	})
	for i, p := range providers {
		if i == 0 || providers[i-1].Name != p.Name {
			g.require(p)
		}
		g.removeOwn(p)
		g.additions.linef(p.Pos, "provider %s {", quote(p.Name))
		if p.Alias != "" {
			g.additions.linef(p.Pos, "  alias = %s", quote(p.Alias))
		}
		finish := g.carryProvider
		if g.ejected != nil {
			finish = g.ejectProvider
		}
		if err := finish(p, i); err != nil {
			return err
		}
	}
	return nil
}

// carryProvider finishes the block of the i-th provider, with all of its values in one variable.
func (g *generator) carryProvider(p stack.Provider, i int) error {
	values := &carrier{name: fmt.Sprint(providerCarrier, i), sensitive: true, ephemeral: g.hasEphemeral()}
	err := g.writeBody(p.Config, p.Pos, "  ", func(name string, v cty.Value) (string, error) {
		if !values.ephemeral && hasMark(v, stack.Ephemeral) {
			return "", diag.Errorf("Engine too old for ephemeral values", "%s %s would save the provider's %q in the plan. Use version %s or later.",
				g.Engine, g.EngineVersion, name, firstWithEphemeral[g.Engine]).At(p.Pos)
		}
		plain, _ := v.UnmarkDeep()
		return values.expression(plain), nil
	})
	g.additions.linef(p.Pos, "}")
	g.declare(values, p.Pos)
	return err
}

func (g *generator) hasEphemeral() bool {
	have, err := version.NewVersion(g.EngineVersion)
	first, known := firstWithEphemeral[g.Engine]
	return err != nil || !known || !have.Core().LessThan(version.Must(version.NewVersion(first)))
}

func (g *generator) writeBody(body stack.Body, pos diag.Pos, indent string, expressionFor func(name string, v cty.Value) (string, error)) error {
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		if !hclsyntax.ValidIdentifier(name) {
			return invalidName(name, pos)
		}
		expression, err := expressionFor(name, body.Attributes[name])
		if err != nil {
			return err
		}
		g.additions.linef(pos, "%s%s = %s", indent, name, expression)
	}
	for _, b := range body.Blocks {
		if !hclsyntax.ValidIdentifier(b.Type) {
			return invalidName(b.Type, pos)
		}
		header := b.Type
		for _, label := range b.Labels {
			header += " " + quote(label)
		}
		g.additions.linef(pos, "%s%s {", indent, header)
		if err := g.writeBody(b.Body, pos, indent+"  ", expressionFor); err != nil {
			return err
		}
		g.additions.linef(pos, "%s}", indent)
	}
	return nil
}

func invalidName(name string, pos diag.Pos) error {
	return diag.Errorf("Invalid provider setting", "%q cannot be the name of an argument or block. Check the provider's documentation.", name).At(pos)
}

// removeOwn removes the module's blocks, override ones too, for the configuration that p replaces.
func (g *generator) removeOwn(p stack.Provider) {
	for _, f := range g.files {
		for _, b := range f.blocksOf("provider") {
			if b.Labels[0] == p.Name && aliasOf(b) == p.Alias {
				g.removeBlock(f, b)
			}
		}
	}
}

func aliasOf(provider block) string {
	expr := provider.Argument("alias")
	if expr == nil {
		return ""
	}
	alias, diags := expr.Value(nil)
	if diags.HasErrors() || alias.Type() != cty.String || alias.IsNull() {
		return ""
	}
	return alias.AsString()
}

// require overrides the module's entry in required_providers. That drops its configuration_aliases,
// which only a caller could satisfy.
func (g *generator) require(p stack.Provider) {
	own := g.Unit.Module.RequiredProviders[p.Name]
	source, constraint := cmp.Or(p.Source, own.Source), p.Version
	if source == "" {
		return
	}
	if sameSource(source, own.Source) {
		source, constraint = cmp.Or(own.Source, source), bothVersions(p.Version, own.Version)
	}
	entry := "source = " + quote(source)
	if constraint != "" {
		entry += ", version = " + quote(constraint)
	}
	g.setup.linef(p.Pos, "terraform {\n  required_providers {\n    %s = { %s }\n  }\n}", p.Name, entry)
}

func sameSource(a, b string) bool { return provideraddr.Key(a) == provideraddr.Key(b) }

var versionNumber = regexp.MustCompile(`\d+(\.\d+)*(-[\w.]+)?`)

// bothVersions joins the stack's constraint with the module's, unless no version could meet both. The stack's then wins.
func bothVersions(stacks, modules string) string {
	if stacks == "" || modules == "" || stacks == modules {
		return cmp.Or(stacks, modules)
	}
	both := stacks + ", " + modules
	constraints, err := version.NewConstraint(both)
	if err != nil {
		return stacks
	}
	// If any version fits, so does the lowest, which is at or just past one that is mentioned.
	for _, bound := range append(versionNumber.FindAllString(both, -1), "0") {
		at, err := version.NewVersion(bound)
		if err != nil {
			continue
		}
		n := at.Segments64()
		past, err := version.NewVersion(fmt.Sprintf("%d.%d.%d", n[0], n[1], n[2]+1))
		if constraints.Check(at) || err == nil && constraints.Check(past) {
			return both
		}
	}
	return stacks
}
