package cloud

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"
	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/stack"
)

// onWorkspace finds the workspace that a path names, by its name or its ID.
func onWorkspace(handle func(*call, *service.Workspace) error) func(*call) error {
	return func(c *call) error {
		w, err := c.workspace()
		if err != nil {
			return err
		}
		return handle(c, w)
	}
}

func (c *call) workspace() (*service.Workspace, error) {
	if name := c.r.PathValue("name"); name != "" {
		return c.s.Workspace(c.ctx(), name)
	}
	w, _, err := workspaceID.find(c, c.r.PathValue("workspace"), 0)
	return w, err
}

func (c *call) describe(w *service.Workspace) *tfe.Workspace {
	may := func(rights ...auth.Right) bool { return w.Allows(c.ctx(), rights...) == nil }
	described := &tfe.Workspace{
		ID: workspaceID.within(w), Name: w.Name, Description: w.Description, Locked: w.Locked, TagNames: w.Tags, Organization: c.organization(),
		ExecutionMode: "remote", Operations: true, SpeculativeEnabled: true, AllowDestroyPlan: true,
		TerraformVersion: "latest", // the stack's files choose the engine, and this passes each client's check of its own version
		Actions:          &tfe.WorkspaceActions{},
		Permissions: &tfe.WorkspacePermissions{
			CanQueueRun: may(auth.Plan), CanQueueApply: may(auth.Plan), CanQueueDestroy: may(auth.Plan),
			CanLock: may(service.ChangingState()...), CanUnlock: may(auth.Manage), CanForceUnlock: may(auth.Manage),
			CanReadStateVersions: may(auth.ReadState), CanReadSettings: true, CanReadVariable: true,
		},
	}
	if w.Stack.Path != "." {
		described.WorkingDirectory = w.Stack.Path
	}
	if w.Project != "" {
		described.Project = project(w.Project)
	}
	if !w.Stack.CLIDriven { // the clients then refuse to apply
		described.VCSRepo = &tfe.VCSRepo{Branch: w.Stack.Branch}
	}
	return described
}

func readWorkspace(c *call, w *service.Workspace) error {
	described := c.describe(w)
	if slices.Contains(strings.Split(c.r.URL.Query().Get("include"), ","), "outputs") {
		outputs, err := includedOutputs(c, w)
		if err != nil {
			return err
		}
		described.Outputs = outputs
	}
	return answer(c, http.StatusOK, described)
}

func listWorkspaces(c *call) error {
	query := c.r.URL.Query()
	f := service.WorkspaceFilter{Search: query.Get("search[name]"), Tags: strings.FieldsFunc(query.Get("search[tags]"), func(r rune) bool { return r == ',' })}
	for i := 0; query.Has(fmt.Sprintf("filter[tagged][%d][key]", i)); i++ {
		key, value := query.Get(fmt.Sprintf("filter[tagged][%d][key]", i)), query.Get(fmt.Sprintf("filter[tagged][%d][value]", i))
		f.Tags = append(f.Tags, strings.TrimSuffix(key+"="+value, "="))
	}
	if id := query.Get("filter[project][id]"); id != "" {
		name, err := projectID.parts(id, 1)
		if err != nil {
			return err
		}
		f.Project = name[0]
	}
	found, err := c.s.Workspaces(c.ctx(), f)
	if err != nil {
		return err
	}
	var list []*tfe.Workspace
	for _, w := range found {
		list = append(list, c.describe(w))
	}
	return answerPage(c, list)
}

// refuseToCreate answers a client that did not find its workspace. Most often the name is mistyped.
func refuseToCreate(c *call) error {
	asked, err := read[struct{ Name string }](c)
	if err != nil {
		return err
	}
	name := asked.Attributes.Name
	var names []string
	// The second search is for the deployments of a stack that has not run yet.
	for _, search := range []string{"", name[:strings.LastIndex(name, "-")+1]} {
		known, err := c.s.Workspaces(c.ctx(), service.WorkspaceFilter{Search: search})
		if err != nil {
			return err
		}
		for _, w := range known {
			names = append(names, w.Name)
		}
	}
	return diag.Errorf("There is no workspace "+name+" that you may see",
		"Nothing was created.%s An administrator adds a stack with: terrace stack add", diag.Suggest(name, names))
}

func refuseToChange(_ *call, w *service.Workspace) error {
	return diag.Errorf("The terraform and tofu commands cannot change or delete a workspace on this server",
		"An administrator does that in the settings of the stack %s. The tags of %s are: %s.", w.Stack.Name, w.Name, strings.Join(w.Tags, ", "))
}

func bindingsOf(w *service.Workspace) (list []*tfe.TagBinding) {
	for i, tag := range w.Tags {
		key, value, _ := strings.Cut(tag, "=")
		list = append(list, &tfe.TagBinding{ID: fmt.Sprint("tb-", i), Key: key, Value: value})
	}
	return list
}

func tagBindings(c *call, w *service.Workspace) error { return answerAll(c, bindingsOf(w)) }

func effectiveTagBindings(c *call, w *service.Workspace) error {
	var list []*tfe.EffectiveTagBinding
	for _, b := range bindingsOf(w) {
		list = append(list, &tfe.EffectiveTagBinding{ID: b.ID, Key: b.Key, Value: b.Value})
	}
	return answerAll(c, list)
}

// variables gives the values that the client lacks when it runs a command by itself. It takes a sensitive one for unknown.
func variables(c *call, w *service.Workspace) error {
	applied, err := c.s.WorkspaceVariables(c.ctx(), w)
	if err != nil {
		return err
	}
	var list []*tfe.Variable
	for _, v := range applied {
		if v.Unset || v.Unknown || v.Source.Kind == stack.FromDefault {
			continue
		}
		variable := &tfe.Variable{ID: "var-" + v.Name, Key: v.Name, Category: tfe.CategoryTerraform, Sensitive: v.Sensitive, HCL: true}
		if !v.Sensitive {
			var value ctyjson.SimpleJSONValue
			if err := value.UnmarshalJSON(v.Value); err != nil {
				return err
			}
			variable.Value = string(hclwrite.TokensForValue(value.Value).Bytes())
		}
		list = append(list, variable)
	}
	return answerAll(c, list)
}

func lock(c *call, w *service.Workspace) error {
	err := c.s.LockWorkspace(c.ctx(), w)
	if errors.Is(err, service.ErrConflict) { // the clients take any 409 for "locked", and would drop the reason
		return diag.From(err)
	}
	if err != nil {
		return err
	}
	w.Locked = true
	return answer(c, http.StatusOK, c.describe(w))
}

func unlock(c *call, w *service.Workspace) error { return free(c, w, false) }

func forceUnlock(c *call, w *service.Workspace) error { return free(c, w, true) }

func free(c *call, w *service.Workspace, force bool) error {
	if err := c.s.UnlockWorkspace(c.ctx(), w, force); err != nil {
		return err
	}
	w.Locked = false
	return answer(c, http.StatusOK, c.describe(w))
}
