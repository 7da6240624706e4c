package cloud

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/stack"
)

// runID returns Terrace's ID of the run in the path. A run, its plan and its apply share that, each behind its own prefix.
func (c *call) runID() string {
	_, id, _ := strings.Cut(c.r.PathValue("run"), "-")
	return id
}

func onRun(handle func(*call, *service.RemoteRun) error) func(*call) error {
	return func(c *call) error {
		r, err := c.s.RemoteRun(c.ctx(), c.runID())
		if err != nil {
			return err
		}
		return handle(c, r)
	}
}

func (c *call) viewOf(r *service.RemoteRun) view { return view{r, auth.From(c.ctx()).Name, time.Now()} }

func (c *call) describeRun(r *service.RemoteRun, w *service.Workspace) *tfe.Run {
	v, q := c.viewOf(r), r.Request
	return &tfe.Run{
		ID: "run-" + r.ID, CreatedAt: r.Created, Message: r.Trigger.Comment, Status: v.status(), HasChanges: v.hasChanges(), Actions: v.actions(),
		AutoApply: r.Trigger.AutoApprove != "", PlanOnly: !q.Kind.CanApply(), IsDestroy: q.Mode == stack.Destroy,
		Refresh: !q.NoRefresh, RefreshOnly: q.Mode == stack.RefreshOnly, TargetAddrs: q.Targets, ReplaceAddrs: q.Replace,
		// The remote backend would discard a run that its person may not approve. It should wait for someone who may.
		Permissions: &tfe.RunPermissions{CanApply: true, CanCancel: true, CanDiscard: true},
		Workspace:   c.describe(w), Plan: v.plan(), Apply: v.apply(),
	}
}

func (v view) plan() *tfe.Plan {
	return &tfe.Plan{ID: "plan-" + v.ID, Status: v.planStatus(), HasChanges: v.hasChanges()}
}

func (v view) apply() *tfe.Apply { return &tfe.Apply{ID: "apply-" + v.ID, Status: v.applyStatus()} }

func readRun(c *call, r *service.RemoteRun) error {
	w, err := c.s.WorkspaceAt(c.ctx(), r.Workspace())
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.describeRun(r, w))
}

func runEvents(c *call, _ *service.RemoteRun) error { return answerAll(c, []*tfe.RunEvent{}) }

// decide serves an action on a run, which may come with a comment.
func decide(do func(c *call, comment string) error) func(*call) error {
	return func(c *call) error {
		var body struct{ Comment string }
		_ = json.NewDecoder(c.r.Body).Decode(&body) // most often there is none
		if err := do(c, body.Comment); err != nil {
			return err
		}
		c.w.WriteHeader(http.StatusAccepted)
		return nil
	}
}

func confirm(c *call, comment string) error { return c.s.Confirm(c.ctx(), c.runID(), comment) }

func discard(c *call, comment string) error { return c.s.Discard(c.ctx(), c.runID(), comment) }

func cancel(c *call, comment string) error {
	_, err := c.s.Cancel(c.ctx(), c.runID(), comment)
	return err
}

func readPlan(c *call, r *service.RemoteRun) (err error) {
	plan := c.viewOf(r).plan()
	plan.LogReadURL, err = logLinks.make(c, logOf{Run: r.ID})
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, plan)
}

func readApply(c *call) error {
	r, err := c.s.FollowApply(c.ctx(), c.runID())
	if err != nil {
		return err
	}
	if !r.Request.Kind.Applies() { // given -auto-approve, OpenTofu waits for the apply of a saved plan without asking for it
		return diag.Errorf("Nobody has asked to apply that plan", "Apply a saved plan without -auto-approve.")
	}
	apply := c.viewOf(r).apply()
	apply.LogReadURL, err = logLinks.make(c, logOf{Run: r.ID, Apply: true})
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, apply)
}

func readPlanJSON(c *call, r *service.RemoteRun) error {
	plan, err := c.s.PlanJSON(c.ctx(), r)
	if err != nil {
		return err
	}
	return c.sendFile("application/json", plan)
}

func refuseToShow(c *call, r *service.RemoteRun) error {
	return diag.Errorf("This server shows a saved plan only as JSON", "Use show -json, or read the plan here: %s", c.s.RunURL(r.ID))
}

// goToRun serves the link that the clients print.
func goToRun(c *call) error {
	http.Redirect(c.w, c.r, "/runs/"+url.PathEscape(c.runID()), http.StatusSeeOther)
	return nil
}
