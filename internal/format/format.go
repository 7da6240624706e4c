// Package format tells which kind of stack a folder holds, and has that kind's reader read it.
// Its subpackages are the readers.
package format

import (
	"os"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/format/rootmodule"
	"github.com/terrace/terrace/internal/format/terragrunt"
	"github.com/terrace/terrace/internal/format/tfstacks"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

const maxDeployments = 1000

type reader func(*source.Tree, *config.Config) (*stack.Stack, diag.List)

func readerOf(tree *source.Tree) reader {
	switch {
	case tfstacks.Has(tree):
		return tfstacks.Read
	case bundle.Has(tree, "."):
		return bundle.Read
	case module.Has(tree, "."):
		return rootmodule.Read
	}
	return nil
}

func noStack(tree *source.Tree, where string) diag.Diagnostic {
	if file := terragrunt.FileIn(tree); file != "" {
		return terragrunt.UnitError(file)
	}
	return diag.Errorf("No stack in "+where,
		"It has no .tf, .tofu, .tfcomponent.hcl or massdriver.yaml file. Run Terrace in a stack's folder, or name one with -C DIR.")
}

// Check looks at the names in a folder on disk, so that a folder with no stack is not snapshotted.
func Check(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return diag.Errorf("Cannot read the folder", "%v.", err)
	}
	names := map[string]string{}
	for _, e := range entries {
		if !e.IsDir() {
			names[e.Name()] = ""
		}
	}
	if tree := source.FromMap(".", names); readerOf(tree) == nil {
		return noStack(tree, dir)
	}
	return nil
}

// Read reads the tree's stack. If there are errors, the stack is nil or must not run.
func Read(tree *source.Tree) (*stack.Stack, diag.List) {
	read := readerOf(tree)
	if read == nil {
		return nil, diag.List{noStack(tree, "the snapshot")}
	}
	cfg, diags := config.Read(tree)
	if diags.HasErrors() {
		return nil, diags
	}
	s, more := read(tree, cfg)
	diags = append(diags, more...)
	if !diags.HasErrors() && len(s.Deployments) > maxDeployments {
		diags = append(diags, diag.Errorf("Too many deployments", "This stack has %d, and may have %d. Split it into several stacks.",
			len(s.Deployments), maxDeployments).At(s.Deployments[maxDeployments].Pos))
	}
	if !diags.HasErrors() {
		diags = append(diags, placeStates(s, cfg)...)
	}
	return s, diags
}
