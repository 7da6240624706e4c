package format

import (
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/envvars"
	"github.com/terrace/terrace/internal/format/terragrunt"
	"github.com/terrace/terrace/internal/source"
)

// checkTerragrunt returns an error if the tree's stack is a root module that Terragrunt deploys, as a unit or as a unit's
// source. It is not part of Read, because it looks at the whole repository, and because a configuration that was already
// applied must stay readable.
func checkTerragrunt(tree *source.Tree) diag.List {
	if !isPlain(tree) {
		return nil
	}
	if file := terragrunt.FileIn(tree); file != "" {
		return diag.List{terragrunt.UnitError(file)}
	}
	if at, named := terragruntSources(tree).Naming(tree.Resolve(".")); named && !config.Choose(tree).Included {
		return diag.List{terragrunt.SourceError(at)}
	}
	return nil
}

// terragruntSources finds the modules that Terragrunt units use. It skips units in example folders, unless the command runs
// inside that folder.
func terragruntSources(tree *source.Tree) terragrunt.Sources {
	return terragrunt.FindSources(tree, func(name string) bool { return sample(path.Dir(name)) != "" })
}

// sample returns the name of the folder around dir that marks it as an example or as third-party code, or "".
func sample(dir string) string {
	for _, name := range segments(dir) {
		if slices.Contains(samples, name) {
			return name
		}
	}
	return ""
}

// isSetUp reports whether a folder has Terrace's settings or deployments. Skipping such a folder silently could hide that it
// was not deployed.
func isSetUp(tree *source.Tree) bool {
	_, hasSettings := tree.File(config.FileName)
	return hasSettings || tree.IsDir(envvars.Dir)
}

func isUnit(tree *source.Tree) bool { return isPlain(tree) && terragrunt.FileIn(tree) != "" }

func hasUnitsBelow(tree *source.Tree, dir string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(other string) bool {
		below := strings.HasPrefix(other, dir+"/") || dir == "." && other != "." && !strings.HasPrefix(other+"/", "../")
		return below && !hidden(other) && isUnit(tree.From(other))
	})
}
