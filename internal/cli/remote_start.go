package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/api"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/vars"
)

// start queues a run on the server: a plan of the files here, and anything else of what the server has.
func (s *remote) start(ctx context.Context, f *runFlags, q run.Request) (*driving, error) {
	if err := s.app.leaveEnvironment(q); err != nil {
		return nil, err
	}
	k, err := ofStack[api.Stack](ctx, s, nil)
	if err != nil {
		return nil, err
	}
	o := service.RunOptions{
		Deployments: s.app.deployments, Destroy: f.destroy, Drift: q.Kind.FromLastApply(), RefreshOnly: f.refreshOnly, NoRefresh: q.NoRefresh, Changed: q.Changed,
		IgnoreAfter: q.IgnoreAfter, FromFiles: q.FromFiles, Targets: q.Targets, Replace: q.Replace, Components: f.components,
		AutoApprove: f.autoApprove, Comment: f.comment,
	}
	if q.Kind.Applies() && f.destroy && len(o.Deployments) == 0 {
		if err := (choice{names: k.Deployments}).deliberate(f.all); err != nil {
			return nil, err
		}
		o.Deployments = k.Deployments
	}
	var started api.Run
	if q.Kind.NeedsLock() {
		started, err = client.Send[api.Run](ctx, s.Client, http.MethodPost, client.Path("stacks", k.Name, "runs"), o)
	} else {
		started, err = s.upload(ctx, k.Name, o)
	}
	if ctx.Err() != nil && err != nil {
		return nil, diag.Errorf("Stopped before the server answered", "It may have started the run. Look with: %s runs", s.app.invocation())
	} else if err != nil {
		return nil, err
	}
	if q.Kind.Applies() && (!f.destroy || q.FromFiles) {
		s.sayWhatApplies(ctx, k, started.Commit)
	}
	s.bePatient()
	h, r, err := s.findRun(ctx, started.ID)
	if err != nil {
		return nil, s.leftRunning(started.ID, err)
	}
	d := h.following(r)
	d.counted = r.Deployments // even one that has already ended
	if q.Kind.Applies() {
		h.askOnlyApprovers(d)
	}
	return d, nil
}

// leaveEnvironment says that the environment's values stay here, and refuses what was meant to narrow the run.
func (a *app) leaveEnvironment(q run.Request) error {
	if q.Kind.FromLastApply() {
		return nil
	}
	command := ""
	if q.Kind.Applies() {
		command = applyingCommand(q.Mode)
	}
	var asked run.Request
	flags, words, _ := vars.SplitArgs(os.Environ(), command)
	if diags := addEngineWords(&asked, words); diags.HasErrors() || len(flags)+len(asked.Targets)+len(asked.Replace) > 0 {
		return diag.Errorf("TF_CLI_ARGS does not reach a server", "The run would not be what it asks for. Unset it, and use Terrace's own flags.")
	}
	if ambient, _ := vars.Gather(os.Environ(), nil, a.dir, a.dir); len(ambient) > 0 {
		a.warnings = append(a.warnings, diag.Warnf("TF_VAR_"+ambient[0].Name+" is not sent to the server",
			"Nothing from your environment is. Give plan a value with --var, or store it with: terrace secret set"))
	}
	return nil
}

func (s *remote) sayWhatApplies(ctx context.Context, k api.Stack, commit string) {
	a := s.app
	a.err.Linef("%s", report.Line(fmt.Sprintf("%s runs the head of its branch %s (%.7s), not the files on this machine.", k.Name, k.Branch, commit)))
	src, err := a.readFiles(ctx)
	if err != nil {
		return
	}
	if here := src.Tree.Snapshot.Commit; here.ID != commit || here.Dirty {
		differs := diag.Warnf("The files here differ from those that the server runs", "To apply these, commit them and push to %s.", k.Branch)
		a.live.Notice(differs.Summary + ".")
		a.warnings = append(a.warnings, differs)
	}
}

// askOnlyApprovers spares a person a question whose answer the server would refuse.
func (h *serverHome) askOnlyApprovers(d *driving) {
	d.spared = func(dep *run.Deployment) bool { return h.view.Refuses(run.OpApprove, dep.Name) }
}

func orderIsFixed() error {
	return diag.Errorf("Against a server, only a new run takes --ignore-after", "Start one with: terrace apply --ignore-after")
}

// resume takes an earlier run's plans to the gate, or follows one that is already there.
func (s *remote) resume(ctx context.Context, f *runFlags, id string) (*driving, error) {
	switch {
	case f.request.IgnoreAfter:
		return nil, orderIsFixed()
	case f.autoApprove != "":
		return nil, diag.Errorf("A server takes --auto-approve only for a new run", "Leave it out. Then approve what waits with: %s approve %s --digest DIGEST", s.app.invocation(), id)
	}
	h, r, err := s.findRun(ctx, id)
	if err != nil {
		return nil, err
	}
	names, err := s.app.undecided(r, run.Queued, run.Running, run.Planned, run.Waiting, run.Blocked)
	if err != nil {
		return nil, err
	}
	for _, d := range r.With(run.NoChanges) {
		if d.StateDue() && (len(s.app.deployments) == 0 || slices.Contains(s.app.deployments, d.Name)) {
			names = append(names, d.Name)
		}
	}
	if err := r.CheckPlanningEnded(); err != nil {
		return nil, err
	}
	planned := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !r.Deployment(name).Unapplied() })
	if len(planned) > 0 {
		if _, err := client.Send[report.Header](ctx, s.Client, http.MethodPost, client.Path("runs", r.ID, "apply"), api.Continuation{Deployments: planned}); err != nil {
			return nil, err
		}
	}
	d := h.following(r)
	d.counted = slices.DeleteFunc(slices.Clone(r.Deployments), func(dep *run.Deployment) bool { return !slices.Contains(names, dep.Name) })
	h.askOnlyApprovers(d)
	return d, nil
}

// approve approves the plans with a digest, or else shows them to the person at the terminal and asks.
func (s *remote) approve(ctx context.Context, id, digest, comment string, all, ignoreAfter bool) error {
	a := s.app
	if ignoreAfter {
		return orderIsFixed()
	}
	h, r, err := s.findRun(ctx, id)
	if err != nil {
		return err
	}
	decisions, err := a.approvals(r, digest, comment, all || digest == "")
	if err != nil {
		return err
	}
	if digest != "" {
		decisions = narrow(decisions, func(d pipeline.Decision) bool { return r.Deployment(d.Deployment).Gate.Digest == digest })
		if err := h.Approve(ctx, r, decisions, false); err != nil {
			return err
		}
	}
	d := h.following(r)
	d.asks, d.idle = digest == "", digest == ""
	if d.asks && !d.atTerminal() {
		return diag.Errorf("Say which plans you approve",
			"Read them with: %[1]s show %[2]s\nThen give the digest that it prints: %[1]s approve %[2]s --digest DIGEST", a.invocation(), r.ID)
	}
	for _, dep := range r.Deployments {
		if !d.asks || dep.Gate.Decision != run.GateWaiting {
			d.shown[dep.Name] = dep.Gate.Digest
		}
	}
	return d.finish(ctx, pipeline.Consent{Comment: comment})
}
