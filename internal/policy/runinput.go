package policy

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/check/rego"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// Connection is the repository and the branch that a server follows for a stack.
type Connection struct{ Repo, Branch string }

// identifier returns the repository's path on its host, such as acme/infra.
func (c Connection) identifier() string {
	name := c.Repo
	if u, err := url.Parse(c.Repo); err == nil && u.Opaque == "" {
		name = u.Path
	} else if _, afterHost, isSSH := strings.Cut(c.Repo, ":"); isSSH {
		name = afterHost
	}
	return strings.TrimSuffix(strings.Trim(name, "/"), ".git")
}

// describeRun gathers what a policy set reads as input.run. A workspace is one unit.
func (ck *Checker) describeRun(auth authority, p Plan) rego.Run {
	r, d, q := p.Run, p.Deployment, p.Run.Request
	given, env := cmp.Or(d.Workspace, &run.Workspace{}), engine.Variables(ck.opts.Env)
	about := rego.Run{
		ID: r.ID, By: r.By, Created: r.Created, Message: cmp.Or(r.Trigger.Comment, r.Commit.Subject),
		Destroy: d.Mode == stack.Destroy || p.Unit.Removal == stack.RemoveDestroy, RefreshOnly: d.Mode == stack.RefreshOnly,
		Refresh: !q.NoRefresh && !r.RefreshesMinimally(auth.planned.Stack.MinimalRefresh),
		// Policies often spare a speculative plan, so a plan that may yet be applied is not called one.
		Speculative:  !q.Kind.CanApply() && r.Proposal == nil,
		Variables:    variablesOf(p.Evaluated),
		Organization: cmp.Or(given.Organization, env[rego.OrganizationVariable]), Project: cmp.Or(given.Project, env[rego.ProjectVariable]),
		Workspace: rego.Workspace{
			Name: ck.workspaceName(auth, p), Description: given.Description, Tags: given.Tags,
			Remote: r.Trigger.Kind != "", AutoApply: ck.approvesByRule(auth.dep),
			Repository: ck.opts.Connection.identifier(), Branch: ck.opts.Connection.Branch,
		},
	}
	if r.Dir != "." {
		about.Workspace.Dir = r.Dir
	}
	if !r.Commit.Dirty {
		about.Commit = r.Commit.ID
	}
	if q.Selects(p.Unit.Addr) {
		about.Targets, about.Replace = q.Targets, q.Replace
	}
	return about
}

func (ck *Checker) workspaceName(auth authority, p Plan) string {
	unit := p.Unit.Addr
	several := len(auth.planned.Stack.Components) > 1 || unit != unit.Block()
	if w := p.Deployment.Workspace; w != nil && w.Name != "" {
		return addr.WorkspaceOfComponent(w.Name, unit, several)
	}
	return addr.WorkspaceName(cmp.Or(ck.store.Name, auth.src.Stack.Name), p.Deployment.Name, string(unit), several)
}

// approvesByRule reports whether a deployment's settings let any change be applied without a person.
func (ck *Checker) approvesByRule(dep *stack.Deployment) bool {
	if ck.opts.Oversight.Ceiling == stack.AutoNone {
		return false
	}
	return dep.Rules != nil && dep.Rules.Approve != nil || cmp.Or(dep.Approval.Auto, stack.AutoNone) != stack.AutoNone
}

// variablesOf describes the input and environment variables that are set for a unit.
func variablesOf(u *eval.Unit) map[string]rego.Variable {
	variables, secrets := map[string]rego.Variable{}, u.Hide.Secrets()
	for name, value := range u.Env {
		variables[name] = rego.Variable{Env: true, Sensitive: slices.Contains(secrets, value)}
	}
	for name, in := range u.Inputs {
		declared := u.Module.Variables[name]
		if in.Origin.Kind != stack.FromDefault {
			variables[name] = rego.Variable{Sensitive: declared.Sensitive || declared.Ephemeral || in.Value.ContainsMarked()}
		}
	}
	return variables
}

// workspaceFingerprint identifies what a server says about a deployment's workspace, which policies can read. It is "" if it says nothing.
func workspaceFingerprint(w *run.Workspace) string {
	if w == nil {
		return ""
	}
	return string(source.HashOf(fmt.Appendf(nil, "%q %q %q %q %q", w.Name, w.Organization, w.Project, w.Description, w.Tags)))
}
