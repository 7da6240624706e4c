package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

func rolloutPath(id string) string { return "/rollouts/" + url.PathEscape(id) }

type rolloutView struct {
	*service.Rollout
	URL, Title string
	Listed     run.Brief // of the run that leads it
	Verdict    verdict
	Graph      picture
	Rows       []rolloutRow
	Decision   rolloutDecision
	Again      string // the link that starts it again, if part of it is left undone
}

// rolloutRow is one deployment of a rollout, or a run that has none.
type rolloutRow struct {
	aftermath
	About          subject
	ID, Name, Link string
	Badge          badge
	Changes        []actionCount
	Preview        bool
	Earlier        bool // it belongs to an earlier rollout
	Note           string
	Resources      excerpt[namedResource]
	Outputs        int // how many of its outputs change
	Reasons        excerpt[string]
	Errors         excerpt[diag.Diagnostic]
	Instructions   string
	Votes          string
	Obstacle       string // why the caller may not approve it
}

// rolloutDecision is the one form that decides all that the caller may.
type rolloutDecision struct {
	Approvable, Rejectable []service.SeenPlan
	// Digest identifies the plans that wait for a person, and which of them the caller may approve.
	Digest       string
	Button       string
	Dangerous    bool
	Others       []string // the deployments that wait for someone else's approval
	DraftComment string
}

func rolloutPage(v *visit) error {
	o, err := v.s.Rollout(v.ctx(), v.r.PathValue("id"))
	if err != nil {
		return err
	}
	lead := o.Lead()
	view := rolloutView{Rollout: o, URL: rolloutPath(o.ID), Listed: lead.Brief(), Graph: rolloutPicture(o)}
	view.Title = cmp.Or(lead.Commit.Subject, "Rollout "+o.ID)
	if lead.Request.Mode == stack.Destroy {
		view.Title = "Destroy " + report.Count(len(o.Runs), "stack")
	}
	view.Decision, err = v.rolloutDecision(o)
	if err != nil {
		return err
	}
	for _, r := range o.Runs {
		if err := view.addRows(v, r); err != nil {
			return err
		}
	}
	view.Verdict, view.Again = view.verdict(), v.againLink(o)
	if len(v.problems) > 0 {
		view.Decision.DraftComment = v.text("comment")
	}
	return show(v, page{File: "rollout", Title: view.Title + " · Rollout", Section: "runs", Live: eventsPath}, view)
}

func rolloutPicture(o *service.Rollout) picture {
	names := map[string]string{} // by run ID
	for _, r := range o.Runs {
		names[r.ID] = r.Stack.Path
		if slices.ContainsFunc(o.Runs, func(other *service.Run) bool { return other != r && other.Stack.Path == r.Stack.Path }) {
			names[r.ID] = r.Stack.Name + " " + r.ID
		}
	}
	var nodes []*node
	for _, r := range o.Runs {
		n := &node{Name: names[r.ID], Badge: runBadge(r.Brief()), Link: runPath(r.ID)}
		for _, before := range o.Before(r) {
			n.Needs = append(n.Needs, names[before.ID])
		}
		nodes = append(nodes, n)
	}
	return draw("Order of the stacks", nodes)
}

func (view *rolloutView) addRows(v *visit, r *service.Run) error {
	may, err := r.Permissions(v.ctx())
	if err != nil {
		return err
	}
	about, err := v.subjectOf(r)
	if err != nil {
		return err
	}
	earlier := r.Rollout != view.ID && r.ID != view.ID
	if len(r.Deployments) == 0 {
		view.Rows = append(view.Rows, rolloutRow{
			ID: "part-" + r.ID, Name: r.Stack.Path, Link: runPath(r.ID), Badge: badgeOf(r.Status()), Earlier: earlier,
			Errors: firstOf(r.Diagnostics.Only(diag.Error), 3), About: about,
		})
	}
	for _, d := range r.Deployments {
		only := []*run.Deployment{d}
		row := rolloutRow{
			ID: "part-" + r.ID + "-" + d.Name, Name: run.NameIn(r.Stack.Path, d.Name), Link: focus{run: r.ID, Deployment: d.Name}.link(),
			Badge: partBadge(r.Run, d), Changes: tallyOf(d.Counts()), Earlier: earlier, Note: cmp.Or(linkWait(d), d.Reason),
			Preview:   d.Previewing() && len(d.Units) > 0,
			Resources: changedIn(d), Errors: firstOf(report.Problems(r.Run, only), 3), About: about,
		}
		row.aftermath, err = v.aftermathOf(r, d)
		if err := errors.Join(err, v.explain(r, row.Resources.First)); err != nil {
			return err
		}
		for _, u := range d.AllUnits() {
			row.Outputs += len(u.Summary().Outputs)
		}
		if d.Status == run.Blocked || needsPerson(d) {
			row.Reasons = firstOf(d.Gate.Reasons, maxNamed)
		}
		if needsPerson(d) {
			row.Instructions, row.Obstacle = d.Approval.Instructions, run.ReasonOf(may.Check(run.OpApprove, d.Name))
			row.Votes = votesOf(d)
		}
		if row.Obstacle != "" {
			view.Decision.Others = append(view.Decision.Others, row.Name)
		}
		view.Rows = append(view.Rows, row)
	}
	return nil
}

// changedIn names the first of a deployment's changes, destroys first.
func changedIn(d *run.Deployment) excerpt[namedResource] {
	only := []*run.Deployment{d}
	found := resourcesIn(only, isDestroy)
	rest := resourcesIn(only, func(r namedResource) bool { return !isDestroy(r) })
	room := min(maxNamed-len(found.First), len(rest.First))
	found.First, found.More = append(found.First, rest.First[:room]...), found.More+rest.More+len(rest.First)-room
	return found
}

// votesOf says how far a deployment is from its quorum, if that is more than one.
func votesOf(d *run.Deployment) string {
	if d.Needed() == 1 {
		return ""
	}
	var voters []string
	for _, vote := range d.Votes() {
		voters = append(voters, vote.By)
	}
	return "It needs " + report.Count(d.Needed(), "approval") + ". So far: " + cmp.Or(joinNames(voters), "nobody") + "."
}

// linkWait says what an unfinished deployment waits for from other stacks before it can reach the gate, or returns "".
func linkWait(d *run.Deployment) string {
	if names := d.AwaitedPlans(); len(names) > 0 {
		return "Waiting for the plans of " + joinNames(names)
	}
	if d.LockedBy != 0 {
		return fmt.Sprintf("Waiting for pull request %d, which has locked %s", d.LockedBy, d.Name)
	}
	if d.Paused {
		return "Waiting for the previews of the stacks that read it"
	}
	return ""
}

func (view *rolloutView) verdict() verdict {
	var all []*run.Deployment
	var worst []string
	status, names := view.Status(), map[*run.Deployment]string{}
	for _, r := range view.Runs {
		for _, d := range r.Deployments {
			all, names[d] = append(all, d), run.NameIn(r.Stack.Path, d.Name)
		}
		if r.Status() == status {
			worst = append(worst, r.Stack.Path)
		}
	}
	failedChecks := run.CountFailedChecks(all...)
	vd := verdict{Badge: checkedBadge(status, failedChecks), Changes: changeLines(all, func(d *run.Deployment) string { return names[d] })}
	destroys := view.Listed.Mode == stack.Destroy
	switch {
	case view.Planning:
		vd.Badge, vd.Headline = badgeOf(run.Running), "Planning"
	case len(view.Decision.Approvable) > 0:
		vd.Badge, vd.Headline = badgeOf(run.Waiting), "Waiting for you to approve "+report.Count(len(view.Decision.Approvable), "deployment")
	case view.Active || view.Resuming:
		vd.Badge, vd.Headline = badgeOf(run.Running), "Applying"
	case len(view.Decision.Others) > 0:
		vd.Badge, vd.Headline = badgeOf(run.Waiting), "Waiting for an approver of "+joinNames(view.Decision.Others)
	case status == run.Waiting:
		vd.Headline = "Waiting for an earlier stack"
	case status == run.Planned:
		vd.Headline = "Planned; nothing has been applied"
	case status.Succeeded() && view.Hidden > 0: // the others may have failed
		vd.Badge, vd.Headline = badgeOf(run.Planned), "Done in the stacks that you may see"
	case status == run.NoChanges:
		vd.Headline = "No changes"
	case status == run.Applied && destroys:
		vd.Badge, vd.Headline = destroyedBadge, "Destroyed "+report.Count(len(worst), "stack")
	case status == run.Applied:
		vd.Headline = "Applied to " + report.Count(len(worst), "stack")
	default:
		vd.Headline = capital(vd.Badge.Word) + ": " + joinNames(worst)
	}
	if failedChecks > 0 && !status.Active() {
		vd.Headline += "; " + report.FailedChecksWords(failedChecks)
	}
	return vd
}

// againLink leads to the form that starts a rollout, with the stacks ticked that this one has left undone.
func (v *visit) againLink(o *service.Rollout) string {
	lead, query := o.Lead(), url.Values{}
	for _, r := range o.Runs {
		if !r.Status().Succeeded() && r.Status() != run.Waiting && v.who.CanSome(auth.Plan, r.Stack.Name) {
			query.Add("stack", r.Stack.Name)
		}
	}
	if len(query) == 0 || o.Active || o.Resuming || !lead.Request.Kind.CanApply() || lead.Stack.Local || lead.Stack.CLIDriven {
		return ""
	}
	if lead.Request.Mode == stack.Destroy {
		query.Set("kind", "destroy")
	}
	return stackPath(query.Get("stack")) + "/rollout?" + query.Encode()
}

func (v *visit) rolloutDecision(o *service.Rollout) (d rolloutDecision, err error) {
	d.Approvable, err = o.Open(v.ctx(), run.OpApprove)
	if err != nil {
		return d, err
	}
	d.Rejectable, err = o.Open(v.ctx(), run.OpReject)
	if err != nil {
		return d, err
	}
	var total change.Counts
	for _, plan := range d.Approvable {
		total = total.Plus(o.Deployment(plan).Undecided())
	}
	undecided := slices.DeleteFunc(slices.Clone(d.Rejectable), func(plan service.SeenPlan) bool { return !needsPerson(o.Deployment(plan)) })
	d.Digest = digestOf(slices.Concat(d.Approvable, undecided))
	d.Button, d.Dangerous = "Approve "+report.Count(len(d.Approvable), "deployment")+describeLosses(total), total.Destroys() > 0
	return d, nil
}

func digestOf(plans []service.SeenPlan) string {
	var lines []string
	for _, p := range plans {
		lines = append(lines, p.Run+" "+p.Deployment+" "+p.Digest)
	}
	return string(source.HashOf([]byte(strings.Join(lines, "\n"))))
}

// seenDecision returns what the submitted form showed. It refuses the form if other plans wait now.
func (v *visit) seenDecision() (rolloutDecision, error) {
	o, err := v.s.RolloutToDecide(v.ctx(), v.r.PathValue("id"))
	if err != nil {
		return rolloutDecision{}, err
	}
	d, err := v.rolloutDecision(o)
	if err == nil && d.Digest != v.trimmed("digest") {
		err = auth.Refuse(service.ErrConflict, "The rollout has changed since you read it", "Nothing was decided. Read it again.")
	}
	return d, err
}

func (v *visit) backToRollout(o *service.Rollout, err error) error {
	if err != nil {
		return err
	}
	return v.redirect(rolloutPath(o.ID))
}

func approveRollout(v *visit) error {
	d, err := v.seenDecision()
	if err != nil {
		return err
	}
	return v.backToRollout(v.s.ApproveRollout(v.ctx(), v.r.PathValue("id"), service.RolloutDecision{Plans: d.Approvable, Comment: v.trimmed("comment")}))
}

func rejectRollout(v *visit) error {
	d, err := v.seenDecision()
	if err != nil {
		return err
	}
	return v.backToRollout(v.s.RejectRollout(v.ctx(), v.r.PathValue("id"), service.RolloutDecision{Plans: d.Rejectable, Comment: v.trimmed("comment")}))
}
