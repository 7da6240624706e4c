// Package tfstacks reads Terraform Stacks files, beta and GA, into the stack model.
//
// Read checks everything that needs no input values. The rest is evaluated lazily, and again for each call with a Scope.
package tfstacks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/funcs"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// program is all of a stack's files, decoded. It does not change once Read returns.
type program struct {
	tree       *source.Tree
	functions  *funcs.Contexts
	settings   *config.Config
	root       *configuration
	deploy     *deployFiles
	components []stack.Component
	producers  map[addr.Component][]*block // the component and removed blocks behind each address
	unfetched  []source.Remote
	namedAt    map[source.Remote]diag.Pos
	modules    []*stack.Module
	fixedLock  []byte // replaces the lock file, if that has stale pins
}

// Read reads the Stacks configuration in the tree's folder. The stack is never nil,
// but has no components or deployments if there are errors.
func Read(tree *source.Tree, cfg *config.Config) (*stack.Stack, diag.List) {
	s := cfg.NewStack(config.VersionFileForHCP)
	s.ChildModules, s.NamesVarsets = true, true
	s.RequiredProviders = func() ([]stack.Provider, diag.List) { return requiredProviders(tree) }
	s.NoDeploymentHelp = "Add a deployment block to a .tfdeploy.hcl file."
	p, diags := load(tree, cfg)
	s.Unfetched, s.NamedAt, s.Engine.Modules = p.unfetched, p.namedAt, p.modules
	if diags.HasErrors() {
		return s, diags
	}
	names := make([]string, len(p.deploy.deployments))
	for i, d := range p.deploy.deployments {
		names[i] = d.name
	}
	names, more := cfg.Order(names)
	diags = slices.Concat(diags, more, p.check()).Unique()
	if diags.HasErrors() {
		return s, diags
	}
	if len(names) == 0 {
		diags = append(diags, diag.Warnf("No deployments",
			`There is nothing to plan until a *.tfdeploy.hcl file has a block such as deployment "dev" {}.`))
	}

	s.Components, s.Computed = p.components, true
	s.Variables = map[string]stack.Variable{}
	for name, v := range p.root.variables {
		s.Variables[name] = v.Variable
	}
	for _, name := range names {
		s.Deployments = append(s.Deployments, p.model(p.deploy.deployment(name)))
	}
	if len(p.deploy.published) > 0 {
		s.Publish = p.publish
	}
	return s, diags
}

// load decodes the files and links their references. Without errors, evaluating them is safe.
func load(tree *source.Tree, cfg *config.Config) (*program, diag.List) {
	l := newLoader(tree)
	p := &program{tree: tree, functions: &funcs.Contexts{Tree: tree}, settings: cfg, root: l.configuration(".", nil), deploy: l.deployFiles()}
	p.unfetched, p.namedAt, p.modules = l.unfetched, l.namedAt, slices.AppendSeq(l.read, maps.Values(l.called))
	if !l.diags.HasErrors() { // a block that failed to decode would make every reference to it look wrong
		l.link(p)
		p.splitBundles()
		l.linkDeployFiles(p)
		p.fixedLock = l.checkLock(p.root)
	}
	return p, l.diags.Unique()
}

func (p *program) model(d *deployment) *stack.Deployment {
	m := p.settings.Deployment(d.name).Start()
	m.Pos, m.Destroy, m.Adopts, m.Rules = d.pos, d.destroy, d.adopts, p.rules(d)
	m.Expand = func(block addr.Component, scope stack.Scope) (stack.Expansion, diag.List) {
		return evaluate(p, d, scope, func(e *evaluation) stack.Expansion { return e.expand(block) })
	}
	m.Inputs = func(scope stack.Scope) (map[string]stack.Input, diag.List) {
		return evaluate(p, d, scope, (*evaluation).rootInputs)
	}
	m.Outputs = func(scope stack.Scope) (map[string]cty.Value, diag.List) {
		return evaluate(p, d, scope, func(e *evaluation) map[string]cty.Value {
			outputs := map[string]cty.Value{}
			for name := range sorted(p.root.outputs) {
				if v := e.top.output(name); v.IsWhollyKnown() {
					outputs[name] = v
				}
			}
			return outputs
		})
	}
	return m
}

// requiredProviders lists the required_providers of the stack and of the nested stacks that the tree holds,
// once for each name and source. It does not look at the lock file.
func requiredProviders(tree *source.Tree) ([]stack.Provider, diag.List) {
	l := newLoader(tree)
	var list []stack.Provider
	for c := range l.configuration(".", nil).all() {
		for _, r := range sorted(c.required) {
			i := slices.IndexFunc(list, func(p stack.Provider) bool { return p.Name == r.Name && sameProvider(p.Source, r.Source) })
			switch {
			case sameProvider(r.Source, builtInSource):
			case i < 0:
				list = append(list, r)
			case !slices.Contains(strings.Split(list[i].Version, ", "), r.Version):
				list[i].Version = strings.Trim(list[i].Version+", "+r.Version, ", ")
			}
		}
	}
	slices.SortStableFunc(list, func(a, b stack.Provider) int { return cmp.Compare(a.Name, b.Name) })
	return list, l.diags.Unique()
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// sorted ranges over a map by key, so that diagnostics come in the same order each time.
func sorted[V any](m map[string]V) func(yield func(string, V) bool) {
	return func(yield func(string, V) bool) {
		for _, k := range keys(m) {
			if !yield(k, m[k]) {
				return
			}
		}
	}
}
