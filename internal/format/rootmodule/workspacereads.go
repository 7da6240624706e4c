package rootmodule

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// This file finds the reads of workspaces: a terraform_remote_state with the remote backend, and a tfe_outputs.

const (
	remoteBackend = "remote"
	outputsType   = "tfe_outputs"
	// workspacesKey is the setting of the remote backend that has a name or a prefix.
	workspacesKey = "workspaces"
)

// withWorkspaces adds the members of the remote backend's workspaces setting to its settings, as in "workspaces.name".
func withWorkspaces(settings map[string]cty.Value, members map[string]cty.Value) map[string]cty.Value {
	if settings == nil {
		return nil
	}
	if members == nil {
		members = map[string]cty.Value{"name": cty.StringVal(unknownPart)}
	}
	flat := map[string]cty.Value{}
	for name, value := range settings {
		if name != workspacesKey {
			flat[name] = value
		}
	}
	for name, value := range members {
		flat[workspacesKey+"."+name] = value
	}
	return flat
}

// workspacesOf evaluates the members of a block's workspaces setting. It returns nil if they are not known.
func (b block) workspacesOf(e *early, settings map[string]cty.Value) map[string]cty.Value {
	pairs, _ := hcl.ExprMap(b.argument("config"))
	for _, pair := range pairs {
		if name, _ := e.eval(pair.Key).UnmarkDeep(); name.RawEquals(cty.StringVal(workspacesKey)) {
			return membersOf(e, pair.Value)
		}
	}
	return knownMembers(settings[workspacesKey])
}

func knownMembers(v cty.Value) map[string]cty.Value {
	if v == cty.NilVal || !v.IsKnown() || !isMapping(v) {
		return nil
	}
	return v.AsValueMap()
}

// locateWorkspace names the workspace that the remote backend reads. settings are as withWorkspaces returns them.
func locateWorkspace(workspace string, settings map[string]cty.Value) string {
	if settings == nil {
		return addr.WorkspaceState(unknownPart, unknownPart)
	}
	arguments := argumentsOf(remoteBackend, workspace, settings)
	name, prefix := arguments[setting(workspacesKey+".name")], arguments[setting(workspacesKey+".prefix")]
	if name == "" {
		name = prefix + strings.TrimPrefix(workspace, prefix) // the backend adds the prefix only if it is missing
	}
	return addr.WorkspaceState(cmp.Or(arguments[setting("hostname")], addr.HostedDefault), name)
}

// addOutputs adds an instance of a tfe_outputs.
func (s *stateSearch) addOutputs(data block, e *early) {
	name, provider := unknownPart, "tfe"
	if expr := data.argument("workspace"); expr != nil {
		name = knownParts(e, expr, maxLocalDepth)
	}
	alias := ""
	if expr := data.argument("provider"); expr != nil {
		ref, diags := hcl.AbsTraversalForExpr(expr)
		if diags.HasErrors() { // such as an instance of a provider with for_each
			return
		}
		provider, alias = ref.RootName(), attributeOf(ref)
	}
	s.note(foundRead{
		stack.RemoteState{
			Pos: diag.PosOf(data[0].DefRange), Dir: e.root.Module.Dir, Name: data[0].Labels[1], Provider: e.root.SourceOf(provider),
			Location: addr.WorkspaceState(s.hostOfTFE(e, alias), name),
		},
		map[argumentName]string{{argument: "workspace"}: name},
	})
}

// hostOfTFE returns the host of the tfe provider that a block of e's module uses.
// With no setting at all that is a placeholder, since a server then names itself.
func (s *stateSearch) hostOfTFE(e *early, alias string) string {
	root := s.top.root
	configurations := declared(root, root.ConfiguresTFE)
	if e.root == root {
		configurations = slices.DeleteFunc(configurations, func(b block) bool { return aliasOf(b[0]) != alias })
	}
	if len(configurations) > 1 { // the calls of its module choose one
		return unknownPart
	}
	var provider block
	if len(configurations) == 1 {
		provider = configurations[0]
	}
	if host := cmp.Or(provider.text(s.top, "hostname", ""), s.env[addr.HostedVariable]); host != "" {
		return host
	}
	if provider.argument("token") != nil || addr.HasHostedToken(s.env) {
		return addr.HostedDefault
	}
	return "$" + addr.HostedVariable
}

func aliasOf(provider module.Block) string {
	alias, _ := provider.Text("alias")
	return alias
}
