package rootmodule

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
)

const (
	envVars     = envvars.Dir
	defaultName = envvars.Default // also of the engine's first workspace
)

// varFileStem returns NAME for NAME.tfvars and NAME.tfvars.json.
func varFileStem(base string) (string, bool) {
	stem, ok := strings.CutSuffix(strings.TrimSuffix(base, ".json"), ".tfvars")
	return stem, ok && !strings.HasPrefix(base, ".")
}

// findDeployments returns, in promotion order, a deployment for each block and for each file in env_vars that is certainly
// one. The other files there give dormant deployments: see stack.Stack.Dormant.
func findDeployments(tree *source.Tree, cfg *config.Config, root *module.Syntax) (deployments, dormant []*deployment, diags diag.List) {
	found := map[string][]string{}
	for _, e := range tree.ReadDir(envVars) {
		if name, ok := varFileStem(e.Name); ok && !e.IsDir {
			found[name] = append(found[name], path.Join(envVars, e.Name))
		}
	}
	sorted := envvars.Folder{Tree: tree, Config: cfg, Files: found}.Sort()
	if served := tree.Snapshot.Workspaces; len(served) == 1 && served[defaultName].CLIDriven && len(cfg.Names()) == 0 {
		// The stock CLI's one workspace. As for the bare engine, another file in env_vars counts only if -var-file names it.
		sorted = envvars.Sorting{Deployments: []string{defaultName}}
	}
	names, diags := cfg.Order(sorted.Deployments)

	inDefault := func(name string) bool {
		return slices.Contains([]string{"", defaultName}, cfg.Deployment(name).Workspace)
	}
	unclaimed := !slices.ContainsFunc(names, inDefault)
	for _, name := range names {
		d := &deployment{Deployment: cfg.Deployment(name), tree: tree, root: root, problems: sorted.Problems, ownsDefault: unclaimed || inDefault(name)}
		diags = append(diags, d.findFiles(found[name])...)
		deployments = append(deployments, d)
	}
	for _, name := range sorted.Dormant {
		d := &deployment{Deployment: cfg.Deployment(name), tree: tree, root: root}
		_ = d.findFiles(found[name]) // with no block, it lists none that could be missing
		dormant = append(dormant, d)
	}
	return deployments, dormant, diags
}

func (d *deployment) findFiles(ownVarFiles []string) diag.List {
	d.pos = d.Pos
	if d.pos.File == "" && len(ownVarFiles) > 0 {
		d.pos = diag.Pos{File: ownVarFiles[0]}
	}
	var ownBackendFiles []string
	for _, suffix := range []string{".tfbackend", "." + d.root.Module.Backend + ".tfbackend"} {
		file := path.Join(envVars, d.Name+suffix)
		if _, ok := d.tree.File(file); ok {
			ownBackendFiles = append(ownBackendFiles, file)
		}
	}
	d.varFiles, d.backendFiles = withListed(ownVarFiles, d.VarFiles), withListed(ownBackendFiles, d.BackendConfig)
	diags := slices.Concat(d.missing("var_files", d.VarFiles), d.missing("backend_config", d.BackendConfig))
	if d.root.Module.Backend == "" && len(d.backendFiles) > 0 {
		diags = append(diags, diag.Warnf("Backend configuration is not used", "The module has no backend block, so Terrace keeps the state of %s in its store. Add the block, or remove this file.", d.Name).At(diag.Pos{File: d.backendFiles[0]}))
	}
	return diags
}

// withListed returns the files found by name, followed by those that the deployment block lists. A file that is in both
// takes its position in the list.
func withListed(found []string, listed []config.Item) []string {
	files := slices.DeleteFunc(slices.Clone(found), func(file string) bool {
		return slices.ContainsFunc(listed, func(item config.Item) bool { return item.Text == file })
	})
	for _, item := range listed {
		files = append(files, item.Text)
	}
	return files
}

func (d *deployment) missing(key string, listed []config.Item) diag.List {
	var diags diag.List
	for _, item := range listed {
		if _, ok := d.tree.File(item.Text); ok {
			continue
		}
		if strings.Contains(item.Text, "=") { // as for -backend-config, so it may hold a credential
			diags = append(diags, diag.Errorf("File not found", "%s lists files, not KEY=VALUE pairs. Move the pair into a file.", key).At(item.Pos))
			continue
		}
		var near []string
		for _, e := range d.tree.ReadDir(path.Dir(item.Text)) {
			near = append(near, path.Join(path.Dir(item.Text), e.Name))
		}
		diags = append(diags, diag.Errorf("File not found", "%s of deployment %s lists %s, which is not a file in the repository. Paths start at the folder of %s.%s",
			key, d.Name, item.Text, config.FileName, diag.Suggest(item.Text, near)).At(item.Pos))
	}
	return diags
}
