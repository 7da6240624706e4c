package bundle

import (
	"maps"
	"path"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/value"
)

const envVars = envvars.Dir

// deployment is the stack's own bundle with one deployment's files.
type deployment struct {
	*config.Deployment
	bundle    *Bundle
	stack     *stack.Stack
	variables map[string]stack.Variable
	varFiles  []string
	documents []documentFile
}

// Read reads the bundle in the tree's stack folder as a chain of its steps.
// The stack is never nil, but must not run if there are errors.
func Read(tree *source.Tree, cfg *config.Config) (*stack.Stack, diag.List) {
	s := cfg.NewStack(config.VersionFileForEngine)
	s.CheckGiven = checkGiven
	b, diags := Load(NewTypes(tree), ".")
	if b == nil {
		return s, diags
	}
	s.Variables, s.Documents, s.Engine.Prefer = b.Variables(), []stack.Document{Params, Connections, Preset}, b.Steps[0].engine
	var needs []addr.Component
	modules := map[string]*stack.Module{}
	for _, step := range b.Steps {
		s.Components = append(s.Components, stack.Component{Addr: ownAddress(step), Needs: needs, Dir: step.Module.Dir, Pos: step.Pos, Guards: step.Guards})
		needs, modules[step.Module.Dir] = []addr.Component{ownAddress(step)}, step.Module
		_ = module.CheckCalls(tree, step.Module, modules) // the engine reports errors in child modules
	}
	s.Engine.Modules = slices.Collect(maps.Values(modules))
	sorted, found := sortFiles(tree, cfg)
	build := func(name string) *stack.Deployment {
		d := &deployment{Deployment: cfg.Deployment(name), bundle: b, stack: s, variables: s.Variables}
		for _, file := range found[name] {
			d.addFile(file)
		}
		if slices.Contains(cfg.Names(), name) {
			diags = append(diags, d.addListed(tree)...)
		}
		built := d.Start()
		built.VarFiles, built.Inputs, built.Expand, built.Outputs = d.varFiles, d.effective, d.expand, d.outputs
		built.PlanProblems = slices.Concat(sorted.Problems, d.emptyDocuments())
		return built
	}
	names, problems := cfg.Order(sorted.Deployments)
	for _, name := range names {
		s.Deployments = append(s.Deployments, build(name))
	}
	for _, name := range sorted.Dormant {
		s.Dormant = append(s.Dormant, build(name))
	}
	return s, append(diags, problems...)
}

func ownAddress(s *Step) addr.Component { return addr.Component(s.Name) }

// sortFiles tells which names in env_vars are deployments, and returns the files of each name.
func sortFiles(tree *source.Tree, cfg *config.Config) (envvars.Sorting, map[string][]string) {
	found := map[string][]string{}
	for _, e := range tree.ReadDir(envVars) {
		if name, _, ok := deploymentOf(e.Name); ok && !e.IsDir {
			found[name] = append(found[name], path.Join(envVars, e.Name))
		}
	}
	keysOf := func(file string) []string {
		root, _ := readDocument(tree, file, file)
		return root.keys()
	}
	return envvars.Folder{Tree: tree, Config: cfg, Files: found, Keys: keysOf}.Sort(), found
}

// addFile gives a file the highest precedence among those of its kind.
func (d *deployment) addFile(name string) {
	if _, kind, _ := deploymentOf(path.Base(name)); kind != "" {
		d.documents = append(slices.DeleteFunc(d.documents, func(file documentFile) bool { return file.name == name }), documentFile{name, kind})
	} else {
		d.varFiles = append(slices.DeleteFunc(d.varFiles, func(file string) bool { return file == name }), name)
	}
}

func (d *deployment) emptyDocuments() (diags diag.List) {
	for _, file := range d.documents {
		if root, problems := readDocument(d.bundle.tree, file.name, file.name); problems == nil && root.isNull() {
			diags = append(diags, emptyDocument(file.kind, file.name))
		}
	}
	return diags
}

func (d *deployment) addListed(tree *source.Tree) (diags diag.List) {
	for _, item := range d.VarFiles {
		if _, ok := tree.File(item.Text); !ok {
			diags = append(diags, diag.Errorf("File not found", "This entry of var_files is not a file in the repository. Paths start at the folder of %s.", config.FileName).At(item.Pos))
		}
		d.addFile(item.Text)
	}
	for _, item := range d.BackendConfig {
		diags = append(diags, diag.Errorf("Setting does not apply to a bundle", "Terrace keeps the state of each step itself. Remove backend_config.").At(item.Pos))
	}
	return diags
}

func (d *deployment) expand(block addr.Component, scope stack.Scope) (stack.Expansion, diag.List) {
	b := d.bundle
	i := slices.IndexFunc(b.Steps, func(s *Step) bool { return ownAddress(s) == block })
	if i < 0 {
		return stack.Expansion{}, diag.List{diag.Errorf("Unknown component", "The bundle has no step %s.", block)}
	}
	values, diags := d.gather(scope)
	if unparsed(diags) {
		return stack.Expansion{}, diags // everything in that file would seem to be missing
	}
	// A bundle may be checked with no values at all. Once some are given, they must be complete.
	given := func(s section) bool {
		return slices.ContainsFunc(keys(values), func(name string) bool { return s.properties[name] != nil })
	}
	in, invalid := b.Instantiate(Request{
		Place: Place{d.stack.Name, d.Name, b.Name}, Values: values, Scope: scope, Checkov: d.stack.Checkov,
		OmitsParams: scope.Offline && !given(b.params), OmitsConnections: scope.Offline && !given(b.connections),
	})
	u, more := in.Unit(b.Steps[i])
	u.Addr, u.Workspace = block, d.Workspace
	if u.Workspace == "" {
		u.Workspace = d.Name
	}
	return stack.Expansion{Units: []*stack.Unit{u}}, slices.Concat(diags, invalid, more).Unique()
}

// outputs returns the artifacts, beside the outputs of the steps.
func (d *deployment) outputs(scope stack.Scope) (map[string]cty.Value, diag.List) {
	outputs, artifacts := map[string]cty.Value{}, map[string]cty.Value{}
	for _, s := range d.bundle.Steps {
		all, ran := scope.Outputs[ownAddress(s)]
		if !ran {
			continue
		}
		for key, v := range fieldsOf(all) {
			if name, isArtifact := stack.ArtifactName(key); isArtifact {
				artifacts[name] = v
			} else {
				outputs[key] = v
			}
		}
	}
	// An output that an artifact is made from holds the same secrets, unmarked.
	secrets := redact.New(value.SecretsIn(cty.ObjectVal(artifacts), false)...)
	for name, v := range outputs {
		outputs[name] = value.MarkCopies(v, secrets)
	}
	maps.Copy(outputs, artifacts)
	maps.DeleteFunc(outputs, func(_ string, v cty.Value) bool { return !v.IsWhollyKnown() })
	return outputs, nil
}
