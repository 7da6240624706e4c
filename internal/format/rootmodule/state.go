package rootmodule

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

const (
	stateFile     = "terraform.tfstate"
	workspacesDir = "terraform.tfstate.d"
)

// hosted reports whether a backend keeps state in a service that also runs the engine.
func hosted(backend string) bool { return backend == "cloud" || backend == "remote" }

// keepsState reports whether state stays in a module's backend of this type, rather than in Terrace's store.
func keepsState(backend string) bool {
	return backend != "" && backend != localBackend && !hosted(backend)
}

func (d *deployment) workspace() string {
	if keepsState(d.root.Module.Backend) {
		return cmp.Or(d.Workspace, defaultName)
	}
	return cmp.Or(d.Workspace, d.Name)
}

// visibleWorkspace returns what terraform.workspace says. A server's name for the workspace counts where HCP Terraform
// would have given it. It never counts with a backend of the module's own, where the workspace chooses the state.
func (d *deployment) visibleWorkspace() string {
	served, backend := d.tree.Snapshot.Workspaces[d.Name], d.root.Module.Backend
	if served.Chosen && !keepsState(backend) || served.CLIDriven && hosted(backend) {
		return cmp.Or(d.Workspace, served.Name)
	}
	return d.workspace()
}

// adopts reports whether the module says that another service has the deployment's state.
func (d *deployment) adopts() bool {
	return hosted(d.root.Module.Backend) && !d.tree.Snapshot.Workspaces[d.Name].CLIDriven
}

// placeState sets the unit's Backend or else its Strays.
func (d *deployment) placeState(unit *stack.Unit, scope stack.Scope) diag.List {
	b := d.backend(unit.Inputs, scope)
	if keepsState(b.kind) {
		unit.Backend = &stack.Backend{Type: b.kind, ConfigFiles: slices.Clone(d.backendFiles), Location: b.location()}
		unit.Backend.Direct, unit.Backend.Encrypted = b.direct(d.root.Module.BackendPos), module.ReadEncryption(d.tree, d.root.Module.Dir, "").Configured
		unit.Backend.Record = b.recordBeside(unit.Backend)
	} else {
		unit.Strays = d.strays(b)
	}
	return b.diags
}

// strays lists the local files in which the engine, run without Terrace, may have kept this deployment's state. The most
// specific comes first.
func (d *deployment) strays(b *backend) []string {
	var files []string
	setting := func(key string) string { return strings.ReplaceAll(b.get(key), `\`, "/") }
	if b.workspace != defaultName {
		files = append(files, path.Join(cmp.Or(setting("workspace_dir"), workspacesDir), b.workspace, stateFile))
	}
	for _, file := range d.varFiles {
		if path.Base(path.Dir(file)) == d.Name {
			files = append(files, path.Join(path.Dir(file), stateFile))
		}
	}
	if d.ownsDefault {
		files = append(files, path.Clean(cmp.Or(setting("path"), stateFile)), stateFile)
	}
	return slices.Compact(files)
}

// checkStates finds the errors in state locations that can be seen from the configuration alone.
func checkStates(deployments []*deployment) diag.List {
	var diags diag.List
	owners := map[string]string{}
	for _, d := range deployments {
		inputs, _ := d.inputs(stack.Scope{}) // Expand reports these, for the deployments that run
		b := d.backend(inputs, stack.Scope{})
		location := b.location() // evaluates the arguments, and so adds to b.diags
		diags = append(diags, b.diags.Only(diag.Error)...)
		if !keepsState(b.kind) || b.diags.HasErrors() {
			continue
		}
		if b.kind == "http" && b.workspace != defaultName {
			diags = append(diags, diag.Errorf("The http backend has no workspaces", "Remove workspace from deployment %s, and give it an address of its own.", d.Name).At(d.pos))
		}
		switch {
		case b.unresolved:
		case owners[location] != "":
			diags = append(diags, SharedState(d.root.Module, location, owners[location], d.Name))
		default:
			owners[location] = d.Name
		}
	}
	return diags
}

// SharedState is the error for two deployments of a module whose backend gives both the same location.
func SharedState(m *stack.Module, location, first, second string) diag.Diagnostic {
	workspace := ""
	if m.Backend != "http" {
		workspace = ", or set a different workspace in each deployment block of " + config.FileName
	}
	return diag.Errorf("Deployments would share one state", "%s and %s would both keep their state at %s, so each would destroy what the other made. "+
		"Give each its own address in %s/NAME.tfbackend or backend_config%s. For a new stack, you can also remove the backend block and let Terrace keep the state.",
		first, second, location, envVars, workspace).At(m.BackendPos)
}
