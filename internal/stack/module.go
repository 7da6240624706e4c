package stack

import (
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

// Module is what Terrace reads of a Terraform module, override files merged.
type Module struct {
	Dir       string
	Variables map[string]Variable
	Outputs   map[string]Output
	// RequiredProviders is keyed by local name, and includes those that resources only imply.
	RequiredProviders map[string]RequiredProvider
	// ProviderBlocks are the module's own configurations, as "name" or "name.alias".
	ProviderBlocks []string
	Calls          []Call
	// Backend is the type in its backend block, "cloud" for a cloud block, or "".
	Backend    string
	BackendPos diag.Pos
	// BackendHost is that block's hostname, if it is a constant.
	BackendHost string
	// RequiredVersions are the constraints of its required_version arguments.
	RequiredVersions []string
}

// Variable is a variable block.
type Variable struct {
	Type      cty.Type // cty.DynamicPseudoType if it has none
	Typed     bool     // it has a type argument
	Defaults  *typeexpr.Defaults
	Default   cty.Value // meaningless if Required
	Required  bool
	NotNull   bool // nullable = false, so that null asks for the default
	Sensitive bool
	Ephemeral bool
	Pos       diag.Pos

	// HoldsSecret is set if a schema or a step calls the value, or a part of it, sensitive.
	HoldsSecret bool
}

// Output is an output block.
type Output struct {
	Sensitive bool
	Ephemeral bool
	Pos       diag.Pos
	LastLine  int
}

// RequiredProvider is a provider that a module needs.
type RequiredProvider struct {
	Source   string // as declared, or the default for its name
	Version  string
	Aliases  []string // configuration_aliases, without the provider's name
	Declared bool     // it is in a required_providers block
}

// Call is a module block.
type Call struct {
	Name   string
	Source string // "" unless it is a literal
	Pos    diag.Pos
}
