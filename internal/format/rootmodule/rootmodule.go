// Package rootmodule reads an ordinary Terraform folder as a stack of one component.
// It also works out where each deployment's state is, and drafts a terrace.hcl for the folder.
package rootmodule

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/vars"
)

const lockFile = ".terraform.lock.hcl"

// deployment is the root module with one deployment's files.
type deployment struct {
	*config.Deployment
	tree         *source.Tree
	root         *module.Syntax
	pos          diag.Pos
	varFiles     []string
	backendFiles []string
	problems     diag.List
	// ownsDefault means that the default workspace's local state may be this deployment's.
	ownsDefault bool
}

// Read reads the root module in the tree's stack folder. The stack is never nil, but must not run if there are errors.
func Read(tree *source.Tree, cfg *config.Config) (*stack.Stack, diag.List) {
	root, diags := module.ReadSyntax(tree, ".")
	modules := map[string]*stack.Module{".": root.Module}
	diags = append(diags, module.CheckCalls(tree, root.Module, modules)...)
	deployments, dormant, problems := findDeployments(tree, cfg, root)
	diags = append(diags, problems...)

	s := cfg.NewStack(config.VersionFileForEngine)
	s.Variables, s.Engine.Modules = root.Module.Variables, slices.Collect(maps.Values(modules))
	s.Components = []stack.Component{{Addr: addr.Main, Dir: "."}}
	for _, d := range deployments {
		s.Deployments = append(s.Deployments, d.build())
	}
	for _, d := range dormant {
		s.Dormant = append(s.Dormant, d.build())
	}
	if !diags.HasErrors() {
		diags = append(diags, checkStates(deployments)...)
	}
	return s, diags.Unique()
}

func (d *deployment) build() *stack.Deployment {
	built := d.Start()
	built.Pos, built.VarFiles, built.Adopts, built.PlanProblems = d.pos, d.varFiles, d.adopts(), d.problems
	built.Inputs, built.Expand, built.Outputs = d.effective, d.expand, d.outputs
	built.RemoteStates, built.Presume = d.remoteStates, d.presume
	return built
}

func (d *deployment) expand(block addr.Component, scope stack.Scope) (stack.Expansion, diag.List) {
	if block != addr.Main {
		return stack.Expansion{}, diag.List{diag.Errorf("Unknown component", "A root module has one component, %s, and no %s.", addr.Main, block)}
	}
	inputs, diags := d.inputs(scope)
	unit := &stack.Unit{Addr: addr.Main, Module: d.root.Module, Inputs: inputs, Workspace: d.visibleWorkspace()}
	if _, ok := d.tree.File(lockFile); ok {
		unit.LockFile = lockFile
	}
	diags = append(diags, d.placeState(unit, scope)...)
	return stack.Expansion{Units: []*stack.Unit{unit}}, diags.Unique()
}

func (d *deployment) inputs(scope stack.Scope) (map[string]stack.Input, diag.List) {
	env, diags := d.EnvVariables(scope)
	inputs, problems := vars.Resolve(d.root.Module.Variables, vars.Sources{
		Tree: d.tree, Files: slices.Concat(vars.AutoFiles(d.tree, "."), d.varFiles),
		Env: env, Given: scope.Given, Secrets: scope.Secrets,
	})
	return inputs, append(diags, problems...)
}

func (d *deployment) effective(scope stack.Scope) (map[string]stack.Input, diag.List) {
	inputs, diags := d.inputs(scope)
	if diags.HasErrors() && !vars.Readable(d.tree, slices.Concat(vars.AutoFiles(d.tree, "."), d.varFiles)) {
		return nil, diags
	}
	return vars.Effective(d.root.Module.Variables, inputs), diags
}

func (d *deployment) outputs(scope stack.Scope) (map[string]cty.Value, diag.List) {
	outputs := map[string]cty.Value{}
	all, ok := scope.Outputs[addr.Main]
	if !ok || !all.IsKnown() || all.IsNull() {
		return outputs, nil
	}
	all, marks := all.Unmark()
	for name, value := range all.AsValueMap() {
		if d.root.Module.Outputs[name].Sensitive {
			value = value.Mark(stack.Sensitive)
		}
		if value.IsWhollyKnown() {
			outputs[name] = value.WithMarks(marks)
		}
	}
	return outputs, nil
}
