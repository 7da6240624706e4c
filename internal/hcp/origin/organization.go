package origin

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	tfe "github.com/hashicorp/go-tfe"
)

// Organization is what an organization has outside its workspaces, and the list of those.
type Organization struct {
	// Workspaces are sorted by name. Each has its project, and the commit of its current configuration version.
	Workspaces   []*tfe.Workspace
	Projects     []*tfe.Project
	VariableSets []*tfe.VariableSet
	PolicySets   []*tfe.PolicySet
	Modules      []*tfe.RegistryModule
	Providers    []*tfe.RegistryProvider
	Teams        []*tfe.Team
	Stacks       []*tfe.Stack
	// Hidden are the lists that the token may not read, or that the organization's plan does not include.
	Hidden []Part
}

// Part names a list, in words for users.
type Part string

// The lists that hold checks on runs.
const (
	PolicySets Part = "policy sets"
	RunTasks   Part = "run tasks"
)

// reader reads several lists, and keeps the first error.
type reader struct {
	*Client
	of     string
	hidden []Part
	err    error
}

// required reads a list that an import cannot do without.
func required[T any](ctx context.Context, r *reader, part Part, path string, filter url.Values) (items []*T) {
	if r.err == nil {
		var err error
		items, err = list[T](ctx, r.Client, path, filter)
		r.err = r.unreadable("the "+string(part)+" of "+r.of, err)
	}
	return items
}

// optional reads a list that may be hidden.
func optional[T any](ctx context.Context, r *reader, part Part, path string, filter url.Values) []*T {
	if r.err != nil {
		return nil
	}
	items, err := list[T](ctx, r.Client, path, filter)
	if errors.Is(err, ErrHidden) {
		r.hidden = append(r.hidden, part)
		return nil
	}
	r.err = r.unreadable("the "+string(part)+" of "+r.of, err)
	return items
}

// ReadOrganization reads all that is not a detail of one workspace.
func (c *Client) ReadOrganization(ctx context.Context) (*Organization, error) {
	r, o := &reader{Client: c, of: c.Organization}, &Organization{}
	o.Workspaces = required[tfe.Workspace](ctx, r, "workspaces", c.ofOrganization("workspaces"),
		url.Values{"include": {string(tfe.WSProject), string(tfe.WSCurrentConfigVerIngress)}})
	o.Projects = optional[tfe.Project](ctx, r, "projects", c.ofOrganization("projects"), nil)
	o.VariableSets = optional[tfe.VariableSet](ctx, r, "variable sets", c.ofOrganization("varsets"), nil)
	o.PolicySets = optional[tfe.PolicySet](ctx, r, PolicySets, c.ofOrganization("policy-sets"), url.Values{"include": {string(tfe.PolicySetPolicies)}})
	o.Modules = optional[tfe.RegistryModule](ctx, r, "modules", c.ofOrganization("registry-modules"), nil)
	o.Providers = optional[tfe.RegistryProvider](ctx, r, "providers", c.ofOrganization("registry-providers"), nil)
	o.Teams = optional[tfe.Team](ctx, r, "teams", c.ofOrganization("teams"), nil)
	o.Stacks = optional[tfe.Stack](ctx, r, "Stacks", c.ofOrganization("stacks"), nil)
	o.Hidden = r.hidden
	for _, w := range o.Workspaces { // runs get the project's name, so it must not depend on the include
		i := slices.IndexFunc(o.Projects, func(p *tfe.Project) bool { return w.Project != nil && p.ID == w.Project.ID })
		if i >= 0 && w.Project.Name == "" {
			w.Project = o.Projects[i]
		}
	}
	slices.SortFunc(o.Workspaces, func(a, b *tfe.Workspace) int { return strings.Compare(a.Name, b.Name) })
	return o, r.err
}

// Policy returns the code of a policy that is managed on its own.
func (c *Client) Policy(ctx context.Context, p *tfe.Policy) ([]byte, error) {
	code, err := download(ctx, c, pathOf("policies", p.ID, "download"))
	return code, c.unreadable("the policy "+p.Name, err)
}
