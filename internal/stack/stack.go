// Package stack is the one model that root modules, Stacks files and bundles are read into.
// Nothing past the readers knows which format a stack came from.
package stack

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/source"
)

// Stack is a folder that Terrace deploys. Its paths are names in the tree that it was read from. Its functions depend only
// on the Scope passed to them, and are safe for concurrent use.
type Stack struct {
	Name        string // "" unless terrace.hcl sets one, or a file that it inherits implies one
	Engine      Engine
	Checkov     Checkov
	Policy      Policy
	Identity    Identity
	Approval    Approval            // for a deployment with no settings of its own
	Variables   map[string]Variable // the values that a deployment takes from outside
	Components  []Component         // in dependency order
	Deployments []*Deployment       // in promotion order

	// Tree has the components' modules if those are put together from several folders; otherwise nil.
	Tree *source.Tree
	// Machine is the part of the snapshot's Machine that the configuration has read; nil if the format has no use for it.
	Machine *source.Machine
	// Dependencies are the other stacks that its configuration names as such.
	Dependencies []Dependency
	// Excluded says whether a command on many stacks leaves this one out. It may be nil.
	Excluded func(Command) Exclusion
	// LeavesOut has the other stacks that its configuration excludes from a command on many stacks.
	LeavesOut map[Command][]Folder

	// Hooks run around the plan and the apply of each unit.
	Hooks Hooks
	// Dormant are the deployments that an ambiguous file in env_vars would define if a deployment block confirmed it. They
	// are never planned. But an earlier version of Terrace may have applied one, and it must be possible to destroy that.
	Dormant []*Deployment
	// Watch is what terrace.hcl says that the stack reads; nil if it does not say.
	Watch *filedeps.Watch
	// After are the folders of the stacks that must apply the same source before this one does.
	After []Folder
	// MinimalRefresh is the setting of that name.
	MinimalRefresh MinimalRefresh
	// Computed says that a variable's value may depend on lines other than those that set it.
	Computed bool

	// Backends is nil unless terrace.hcl has a backend block.
	Backends Backends

	// Documents are the kinds of file that it accepts from a command.
	Documents []Document
	// CheckGiven finds documents that can be read but must not be planned from. It is nil if the stack takes none.
	CheckGiven func([]Given) diag.List

	// ChildModules means that the components' modules are written as child modules, not as root modules.
	ChildModules bool
	// NamesVarsets means that the configuration names each variable set that it reads. Otherwise the variable sets
	// that the stack is granted count as its own secrets.
	NamesVarsets bool
	// RequiredProviders lists the providers that the stack declares for all its components. Such a stack has one
	// lock file, in its own folder. It is nil if each component's module has a lock file of its own.
	RequiredProviders func() ([]Provider, diag.List)
	// NoDeploymentHelp tells the user how to add a deployment. It is "" if the format always has one.
	NoDeploymentHelp string

	// Unfetched lists remote modules that the tree lacks. Fetch them and read the stack again before planning.
	Unfetched []source.Remote
	// Unanswered are the questions on which it depends which modules or units there are. Answer them in the snapshot's
	// Machine, and read the stack again before planning.
	Unanswered []Question
	// Incomplete means that some of its configuration is among what is unfetched or unanswered, so it may have more Dependencies.
	Incomplete bool
	// LooksOutside means that the configuration names a place above the tree that it was read from.
	LooksOutside bool
	// NamedAt has the first place that names each of them.
	NamedAt map[source.Remote]diag.Pos

	// Publish returns what other stacks may read, given the outputs of each deployment that has applied.
	// A value that needs another deployment is left out. Nil if the stack publishes nothing.
	Publish func(outputs map[string]map[string]cty.Value, scope Scope) (map[string]cty.Value, diag.List)
}

// Folder is a folder that a setting names, as a name in the tree.
type Folder struct {
	Dir string
	Pos diag.Pos
}

// Dependency is another stack that must run first.
type Dependency struct {
	Folder
	// Reads is the unit there whose outputs are read; "" if it only sets the order.
	Reads addr.Component
}

// Exclusion says that a stack is left out of a command. The zero value leaves nothing out.
type Exclusion struct {
	Pos diag.Pos
	// Why is set if no setting excludes it.
	Why string
	// Always means that not even a command in its own folder runs it.
	Always bool
}

// Component is a node of the stack's graph. Edges join whole blocks, not instances.
type Component struct {
	Addr  addr.Component   // without keys
	Needs []addr.Component // the blocks whose outputs it reads, or that it is ordered after
	Dir   string           // its module; "" while that is unfetched
	Pos   diag.Pos

	Guards Guards
	// Decrypts means that its configuration has secrets which only evaluating it shows.
	Decrypts bool
	// Excluded means that no plan or apply touches it. Its state stays as it is.
	Excluded bool
}

// Deployment is one copy of the whole stack, with its own values.
type Deployment struct {
	Name     string
	Pos      diag.Pos
	After    []string
	Approval Approval
	Checkov  Checkov  // the stack's, or stricter
	VarFiles []string // its own variable files, for scanners; Expand has already read them

	// Project is the name by which a pull request's comment may choose it; "" if it has none.
	Project string
	// Workspace is the workspace that its settings name; "" if they name none. Unit.Workspace is the one in effect.
	Workspace string

	// Rules decide in place of Approval.Auto. Nil if the format has none for this deployment.
	Rules *Rules
	// Destroy means that the configuration asks for this deployment to be destroyed.
	Destroy bool
	// Adopts means that its state exists elsewhere and must be imported, so it must never plan from an empty state.
	Adopts bool
	// PlansReadOnly means that its plans have an identity of their own, which need not be able to lock a state.
	PlansReadOnly bool
	// PlanProblems are found before a new plan, and their errors stop it. The configuration can still be used
	// to inspect or destroy what was applied from it.
	PlanProblems diag.List

	// Inputs returns the effective value of each of the stack's variables that has one, defaults included.
	// It is nil if a file of values cannot be read.
	Inputs func(scope Scope) (map[string]Input, diag.List)
	// Expand evaluates a component block into its instances.
	Expand func(block addr.Component, scope Scope) (Expansion, diag.List)
	// Env returns variables for the engine's environment, never nil as a function.
	Env func(scope Scope) (map[string]string, diag.List)
	// Outputs returns the deployment's outputs, marked if Sensitive. Those that are not known are left out.
	Outputs func(scope Scope) (map[string]cty.Value, diag.List)
	// RemoteStates lists the states that it reads with terraform_remote_state. It is nil if the format cannot tell.
	RemoteStates func(scope Scope) []RemoteState
	// Retries says after which failures of its apply a unit is planned again. It may be nil.
	Retries func(addr.Component, Scope) Retries
	// Presume is nil if the format has no such files as Presumed describes.
	Presume func(scope Scope) Presumed
}

// Expansion is a component block's instances in one deployment.
type Expansion struct {
	Units []*Unit // live and removed ones, sorted by address
	// Deferred says why the instances cannot be listed yet, such as an unknown for_each.
	Deferred string
}

// IsRootModule reports whether the engine alone, without Terrace, could run the stack's folder as it is.
func (s *Stack) IsRootModule() bool {
	c := s.Components
	return len(c) == 1 && c[0].Addr == addr.Main && c[0].Dir == "."
}

// IsAssembledUnit reports whether the stack is one module that is put together from several folders.
func (s *Stack) IsAssembledUnit() bool {
	return s.Tree != nil && len(s.Components) == 1 && s.Components[0].Addr == addr.Main
}

// TreeIn returns the tree that has the components' modules, given the one that the stack was read from.
func (s *Stack) TreeIn(snapshot *source.Tree) *source.Tree { return cmp.Or(s.Tree, snapshot) }

// Deployment returns the deployment of that name, or nil.
func (s *Stack) Deployment(name string) *Deployment {
	i := slices.IndexFunc(s.Deployments, func(d *Deployment) bool { return d.Name == name })
	if i < 0 {
		return nil
	}
	return s.Deployments[i]
}

// Defined is like Deployment, but also finds a dormant deployment. Use it with the configuration of an earlier apply.
func (s *Stack) Defined(name string) *Deployment {
	if i := slices.IndexFunc(s.Dormant, func(d *Deployment) bool { return d.Name == name }); i >= 0 {
		return s.Dormant[i]
	}
	return s.Deployment(name)
}

// DeploymentNames lists the deployments in promotion order.
func (s *Stack) DeploymentNames() []string {
	names := make([]string, len(s.Deployments))
	for i, d := range s.Deployments {
		names[i] = d.Name
	}
	return names
}
