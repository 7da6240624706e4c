// Package terragrunt finds the folders that Terragrunt deploys. Their state and inputs are set in Terragrunt's files,
// which Terrace does not evaluate, so as plain root modules they would plan to create everything again.
package terragrunt

import (
	"path"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

var fileNames = []string{"terragrunt.hcl", "terragrunt.hcl.json", "terragrunt.stack.hcl"}

// MakesUnit reports whether a file of this name makes its folder a Terragrunt unit or stack.
func MakesUnit(name string) bool { return slices.Contains(fileNames, path.Base(name)) }

// FileIn returns the file that makes the tree's folder a unit, or "".
func FileIn(tree *source.Tree) string {
	for _, e := range tree.ReadDir(".") {
		if !e.IsDir && MakesUnit(e.Name) {
			return e.Name
		}
	}
	return ""
}

const danger = "Terrace does not read Terragrunt's files, so it would plan without their state and inputs, and create everything again."

// UnitError refuses the folder of a unit.
func UnitError(file string) diag.Diagnostic {
	return diag.Errorf("This folder is deployed by Terragrunt",
		"%s\nTo move it to Terrace, migrate its inputs and state as docs/start/from-terragrunt.md shows, and delete %s.\n"+
			`To leave it to Terragrunt under --recursive, add to a terrace.hcl above it: stacks { exclude = ["DIR"] }`,
		danger, file).At(diag.Pos{File: file})
}

// SourceError refuses the folder of a module that units take as their source.
func SourceError(at diag.Pos) diag.Diagnostic {
	return diag.Errorf("Terragrunt uses this folder as a source",
		"%s\nTo move its units to Terrace, see docs/start/from-terragrunt.md.\n"+
			`If the folder is also deployed by itself, add to its terrace.hcl: stacks { include = ["."] }`, danger).At(at)
}
