package origin

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	tfe "github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/diag"
)

// Variable is a variable of a workspace or of a set. A sensitive one has no value.
type Variable struct {
	Name, Value         string
	Env, HCL, Sensitive bool
}

// VariableSet is a set with its variables.
type VariableSet struct {
	*tfe.VariableSet
	Variables []Variable
}

// Details is what takes requests of its own to learn of a workspace.
type Details struct {
	Variables []Variable
	// Sets are all that apply to it: directly, through its project, or globally.
	Sets []VariableSet
	Tags []*tfe.EffectiveTagBinding
	// Triggers are those that start its runs.
	Triggers []*tfe.RunTrigger
	// Consumers may read its state. They are read only if it does not share that with all.
	Consumers     []*tfe.Workspace
	Access        []*tfe.TeamAccess
	Notifications []*tfe.NotificationConfiguration
	Tasks         []*tfe.WorkspaceRunTask
	Hidden        []Part
}

// ReadDetails reads the details of a workspace.
func (c *Client) ReadDetails(ctx context.Context, w *tfe.Workspace) (*Details, error) {
	r, d := &reader{Client: c, of: w.Name}, &Details{}
	below := func(name string) string { return pathOf("workspaces", w.ID) + "/" + name }
	for _, v := range required[tfe.Variable](ctx, r, "variables", below("vars"), nil) {
		d.Variables = append(d.Variables, Variable{v.Key, v.Value, v.Category == tfe.CategoryEnv, v.HCL, v.Sensitive})
	}
	for _, set := range required[tfe.VariableSet](ctx, r, "variable sets", below("varsets"), nil) {
		variables, err := c.variablesOf(ctx, set)
		if err != nil {
			return nil, err
		}
		d.Sets = append(d.Sets, VariableSet{set, variables})
	}
	d.Tags = optional[tfe.EffectiveTagBinding](ctx, r, "key-value tags", below("effective-tag-bindings"), nil)
	d.Triggers = optional[tfe.RunTrigger](ctx, r, "run triggers", below("run-triggers"), url.Values{"filter[run-trigger][type]": {string(tfe.RunTriggerInbound)}})
	if !w.GlobalRemoteState {
		d.Consumers = optional[tfe.Workspace](ctx, r, "remote state consumers", below("relationships/remote-state-consumers"), nil)
	}
	d.Access = optional[tfe.TeamAccess](ctx, r, "team access", "team-workspaces", url.Values{"filter[workspace][id]": {w.ID}})
	d.Notifications = optional[tfe.NotificationConfiguration](ctx, r, "notifications", below("notification-configurations"), nil)
	d.Tasks = optional[tfe.WorkspaceRunTask](ctx, r, RunTasks, below("tasks"), nil)
	d.Hidden = r.hidden
	return d, r.err
}

func (c *Client) variablesOf(ctx context.Context, set *tfe.VariableSet) ([]Variable, error) {
	return c.setVariables.Get(set.ID, func() (variables []Variable, _ error) {
		all, err := list[tfe.VariableSetVariable](ctx, c, pathOf("varsets", set.ID, "relationships", "vars"), nil)
		for _, v := range all {
			variables = append(variables, Variable{v.Key, v.Value, v.Category == tfe.CategoryEnv, v.HCL, v.Sensitive})
		}
		return variables, c.unreadable("the variable set "+set.Name, err)
	})
}

// Configuration returns a workspace's current configuration version, as a gzipped tar file.
func (c *Client) Configuration(ctx context.Context, w *tfe.Workspace) ([]byte, error) {
	if w.CurrentConfigurationVersion == nil {
		return nil, diag.Errorf(w.Name+" has no configuration version", "")
	}
	archive, err := download(ctx, c, pathOf("configuration-versions", w.CurrentConfigurationVersion.ID, "download"))
	return archive, c.unreadable("the last configuration version of "+w.Name, err)
}

// lockReason tells an import's own lock from those of others.
const lockReason = "Moved to Terrace"

// lock is the part of a workspace that go-tfe's own type lacks.
type lock struct {
	ID     string `jsonapi:"primary,workspaces"`
	Reason string `jsonapi:"attr,locked-reason"`
}

// Lock locks a workspace, unless an earlier import has. Anyone else's lock is an error, since its holder may still write the state.
func (c *Client) Lock(ctx context.Context, w *tfe.Workspace) error {
	// The body is as the API's documentation has it. go-tfe's own method wraps the reason in a resource.
	request, err := c.api.NewRequest(http.MethodPost, pathOf("workspaces", w.ID, "actions", "lock"), &struct {
		Reason string `json:"reason"`
	}{lockReason})
	if err == nil {
		err = request.Do(ctx, nil)
	}
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if !errors.Is(err, tfe.ErrWorkspaceLocked) {
		return diag.Errorf("Cannot lock "+w.Name, "From %s: %v. The token needs the right to lock it.", c.Host, withoutURL(err))
	}
	held, err := get[lock](ctx, c, pathOf("workspaces", w.ID), nil)
	if err != nil || held.Reason == lockReason {
		return c.unreadable("the lock of "+w.Name, err)
	}
	return diag.Errorf(w.Name+" is locked by a run or by someone else",
		"Its state may still change. Finish or discard its runs on %s, or unlock it there, and import again.", c.Host)
}
