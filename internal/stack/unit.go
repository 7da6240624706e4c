package stack

import (
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
)

// Unit is one component instance, evaluated for one deployment: all that the engine needs to run its module.
type Unit struct {
	Addr   addr.Component
	Pos    diag.Pos
	Module *Module

	// Inputs has a value for each of the module's variables that is set; the others take their default.
	// A required one that is absent is for the caller to report, since an earlier apply may supply it.
	Inputs map[string]Input
	// Providers are configurations that Terrace writes beside the module.
	Providers []Provider
	// LockFile pins providers; "" if there is none.
	LockFile string
	// Files are added to the private copy, by name in the tree.
	Files map[string][]byte

	// Workspace is what terraform.workspace says.
	Workspace string
	// Backend is nil when Terrace keeps the state.
	Backend *Backend
	// Strays are state files that the bare engine would have used for this unit, relative to the
	// stack's folder. They may not exist, and are never in a snapshot.
	Strays []string
	// Adopts means that its module has kept state in a backend of its own, so it must never plan from none.
	Adopts bool

	// Checkov takes the place of the deployment's settings, if it is not nil.
	Checkov *Checkov
	// Publish is nil if it makes no artifacts.
	Publish Publisher
	// StandIn is nil if its providers need none.
	StandIn *StandIn
	// ExactMarks asks that the engine see only the Sensitive parts of an input as sensitive, not all of it.
	ExactMarks bool

	// Removal is set when the files ask for this instance to go. It then runs on its last applied inputs.
	Removal Removal
}

// Removal says how an instance leaves its stack.
type Removal string

// The kinds of removal; the zero value keeps the instance.
const (
	RemoveDestroy Removal = "destroy"
	RemoveForget  Removal = "forget"
)

// Input is a variable's value. It may hold unknown, Sensitive and Ephemeral parts.
type Input struct {
	Value      cty.Value
	Origin     Origin
	Overridden []Origin // the weaker settings, strongest first

	// Via is the input that refers to Origin, if the value is written elsewhere.
	Via diag.Pos
	// Varset and Key name the secret, if Origin is in a variable set.
	Varset, Key string
}

// Provider is a provider configuration, under the name that the module knows it by.
type Provider struct {
	Name    string
	Alias   string
	Source  string // such as hashicorp/aws
	Version string // a constraint
	Config  Body
	Pos     diag.Pos
}

// Body is an evaluated block body. Its values may hold unknown, Sensitive and Ephemeral parts.
type Body struct {
	Attributes map[string]cty.Value
	Blocks     []Block
}

// Block is a nested block of a Body.
type Block struct {
	Type   string
	Labels []string
	Body   Body
}

// Backend keeps a state outside the store: the module's own, or the one in terrace.hcl.
type Backend struct {
	Type string
	// Config is set, to known values, for the backend of terrace.hcl, whose block Terrace writes.
	Config map[string]cty.Value
	// Ensure is set if the storage is to be created when it is missing.
	Ensure      *Ensure
	Pos         diag.Pos
	ConfigFiles []string // for -backend-config, by name in the tree
	// Location names the state for people, such as s3://bucket/key. It has no credentials,
	// and is the same for two units exactly when they would share a state.
	Location string
}

// Generated reports whether Terrace writes the backend's block. It is false for nil.
func (b *Backend) Generated() bool { return b != nil && b.Config != nil }

// Ensure says how to create a backend's storage. Only Azure needs to be told anything.
type Ensure struct {
	Location string
	SKU      string
	Tags     map[string]string
}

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
