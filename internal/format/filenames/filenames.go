// Package filenames says which file names belong to which stack format.
//
// It imports nothing of Terrace's, so that the packages which choose and snapshot files, before any reader has run,
// can ask it about a name without knowing the formats.
package filenames

import (
	"path"
	"slices"
	"strings"
)

// Format holds the file names of one stack format.
type Format struct {
	// Example names the format's main files in a message.
	Example string
	// Markers are the files that make their folder a stack of this format.
	Markers Patterns
	// Deployments are the files that declare its deployments. They make no stack by themselves.
	Deployments Patterns
	// Parsed are the files that its reader parses to learn what the stack consists of.
	Parsed Patterns
	// Inputs are the files that its reader picks up by name from a module's folder.
	Inputs Patterns
	// Generated are the files that the format's own tools write, and that its reader uses if they are present.
	Generated Patterns
	// IgnoresHidden means that a file whose name starts with a dot is never a marker.
	IgnoresHidden bool
}

// The formats. Each must also be listed in all.
var (
	RootModule = Format{
		Example:       ".tf, .tofu",
		Markers:       Patterns{"*.tf", "*.tofu", "*.tf.json", "*.tofu.json"},
		IgnoresHidden: true,
	}
	Stacks = Format{
		Example:     ".tfcomponent.hcl",
		Markers:     Patterns{"*.tfcomponent.*", "*.tfstack.*"},
		Deployments: Patterns{"*.tfdeploy.*"},
		Parsed:      slices.Concat(StacksComponents, StacksDeployments),
	}
	Bundle = Format{
		Example:   BundleManifest,
		Markers:   Patterns{BundleManifest},
		Parsed:    Patterns{BundleManifest},
		Inputs:    Patterns{BundleValidations, "*.jq"},
		Generated: Patterns{BundleArtifactSchema},
	}
	Terragrunt = Format{
		Example: TerragruntUnit,
		Markers: Patterns{TerragruntUnit, TerragruntUnit + ".json", TerragruntStack},
		Parsed:  Patterns{TerragruntManifest},
	}
)

var all = []*Format{&RootModule, &Stacks, &Bundle, &Terragrunt}

// The two kinds of file in a Stacks configuration.
var (
	StacksComponents  = Patterns{"*.tfcomponent.hcl", "*.tfcomponent.json", "*.tfstack.hcl", "*.tfstack.json"}
	StacksDeployments = Patterns{"*.tfdeploy.hcl", "*.tfdeploy.json"}
)

// The files of a Massdriver bundle that have fixed names.
const (
	BundleManifest       = "massdriver.yaml"
	BundleValidations    = "validations.json"
	BundleArtifactSchema = "schema-artifacts.json"
)

// The names that Terragrunt gives a meaning to.
const (
	TerragruntUnit   = "terragrunt.hcl"
	TerragruntStack  = "terragrunt.stack.hcl"
	TerragruntValues = "terragrunt.values.hcl"
	// TerragruntManifest is in each folder that Terragrunt has copied for a stack file.
	TerragruntManifest = ".terragrunt-stack-manifest"
	// TerragruntCache holds a unit's working copy, and TerragruntUnits the units that a stack file generates.
	TerragruntCache = ".terragrunt-cache"
	TerragruntUnits = ".terragrunt-stack"
)

// IsTerragruntOutput reports whether Terragrunt fills a folder of this name. Terrace makes its own, and never reads those on disk.
func IsTerragruntOutput(name string) bool { return name == TerragruntCache || name == TerragruntUnits }

// Patterns match the last element of a slash-separated path. Each is a name that may start or end with "*".
type Patterns []string

// Match reports whether any of the patterns matches.
func (p Patterns) Match(name string) bool {
	base := path.Base(name)
	return slices.ContainsFunc(p, func(pattern string) bool { return match(pattern, base) })
}

// match does the work of path.Match for these simple patterns. It is asked about every file of a repository.
func match(pattern, base string) bool {
	text, anyStart := strings.CutPrefix(pattern, "*")
	text, anyEnd := strings.CutSuffix(text, "*")
	switch {
	case anyStart && anyEnd:
		return strings.Contains(base, text)
	case anyStart:
		return strings.HasSuffix(base, text)
	case anyEnd:
		return strings.HasPrefix(base, text)
	}
	return base == text
}

// IsMarker reports whether a file makes its folder a stack of this format.
func (f *Format) IsMarker(name string) bool {
	return f.Markers.Match(name) && (!f.IgnoresHidden || !strings.HasPrefix(path.Base(name), "."))
}

// MakesStack reports whether a file makes its folder a stack of any format.
func MakesStack(name string) bool {
	return slices.ContainsFunc(all, func(f *Format) bool { return f.IsMarker(name) })
}

// DefinesStack reports whether a file makes its folder a stack, or declares a stack's deployments.
func DefinesStack(name string) bool {
	return slices.ContainsFunc(all, func(f *Format) bool { return f.IsMarker(name) || f.Deployments.Match(name) })
}

// IsParsed reports whether a file, other than a module's, is parsed to learn what a stack consists of.
func IsParsed(name string) bool {
	return slices.ContainsFunc(all, func(f *Format) bool { return f.Parsed.Match(name) })
}

// IsInput reports whether some reader picks a file up by its name from a module's folder.
func IsInput(name string) bool {
	return slices.ContainsFunc(all, func(f *Format) bool { return f.Inputs.Match(name) })
}

// IsGenerated reports whether a format's own tools write a file, which its reader uses if it is present.
func IsGenerated(name string) bool {
	return slices.ContainsFunc(all, func(f *Format) bool { return f.Generated.Match(name) })
}

// MarkerGlobs returns glob patterns that match, in any folder, the files that make a stack.
func MarkerGlobs() []string {
	var globs []string
	for _, f := range all {
		for _, pattern := range f.Markers {
			globs = append(globs, "**/"+pattern)
		}
	}
	return globs
}

// Examples names the main files of every format, for a message about a folder that has none of them.
func Examples() string {
	var names []string
	for _, f := range all {
		names = append(names, f.Example)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}
