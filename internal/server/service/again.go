package service

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// FileLinks returns a function that gives the address of a place in a run's files, on its repository's host, or "".
func (s *Service) FileLinks(r *Run) (func(diag.Pos) string, error) {
	kind, err := s.catalog.HostKind(r.Stack)
	return func(pos diag.Pos) string {
		file := path.Join(r.Stack.Path, pos.File)
		committed := r.Commit.ID != "" && !r.Commit.Dirty && !r.Request.Kind.FromLastApply() && !r.Stack.IsRepository() && !r.Stack.CLIDriven
		if pos.File == "" || !committed || path.IsAbs(pos.File) || !filepath.IsLocal(file) || strings.Contains(file, ".terraform/") {
			return ""
		}
		return forge.FileURL(kind, r.Stack.Repo, r.Commit.ID, file, pos.Line)
	}, err
}

// Successor returns the newest run that has taken a run's place in one of its deployments, or nil.
func (s *Service) Successor(r *Run, deployment string) (newest *run.Mark, _ error) {
	standings, _, err := store.Standings.Get(r.Stack.Store, "")
	for _, m := range standings.Of(deployment).Marks() {
		if m.Seq > r.Seq && m.Label != run.LabelDrift && (newest == nil || m.Seq > newest.Seq) {
			newest = &m
		}
	}
	return newest, err
}

// ChangedSecrets names the secrets that were set or removed after the plans that a deployment holds were made.
func (s *Service) ChangedSecrets(r *Run, d *run.Deployment) (names []string, _ error) {
	planned := plannedAt(d)
	if planned.IsZero() {
		return nil, nil
	}
	note := func(name, deployment, varset string) {
		if (deployment == "" || deployment == d.Name) && (varset == "" || r.Stack.Local || slices.Contains(r.Stack.Varsets, varset)) {
			names = append(names, name)
		}
	}
	secrets, err := r.Stack.Store.Secrets()
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		if secret.At.After(planned) {
			note(secret.Name, secret.Deployment, secret.Varset)
		}
	}
	// Only the audit record knows of a removal. The event of the plans themselves may be large, so it is left out.
	owners, since := []*store.Stack{r.Stack.Store}, d.Gate.Deadline.Add(time.Microsecond-d.Approval.Timeout)
	if len(r.Stack.Varsets) > 0 {
		owners = append(owners, s.store.Server())
	}
	for _, owner := range owners {
		events, err := owner.Events(since, time.Time{})
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			if e.Secret.Removed {
				note(e.Secret.Name, e.Deployment, e.Secret.Varset)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// plannedAt returns when the first of the plans that a deployment may still apply was started; zero if it has none.
func plannedAt(d *run.Deployment) (first time.Time) {
	if d.Status != run.Waiting && d.Status != run.Planned {
		return first
	}
	for _, u := range d.Units {
		var latest time.Time
		for _, log := range u.Logs {
			if log.Step == run.StepPlan {
				latest = log.Started
			}
		}
		if u.Status != run.Applied && !latest.IsZero() && (first.IsZero() || latest.Before(first)) {
			first = latest
		}
	}
	return first
}

// AgainOffer reports whether the caller may run a run again, and in which deployments: those that fell short, and those
// whose plans predate a secret. A run that failed before it had any deployment names none.
func (s *Service) AgainOffer(ctx context.Context, r *Run) (deployments []string, offered bool, _ error) {
	p, k := auth.From(ctx), r.Stack
	if k.Local || k.IsRepository() || r.Trigger.Kind == "" || !r.Request.Kind.CanApply() || !hasCodeFor(k, r.Run) || !p.CanSome(auth.Plan, k.Name) {
		return nil, false, nil
	}
	for _, d := range r.Deployments {
		changed, err := s.ChangedSecrets(r, d)
		if err != nil {
			return nil, false, err
		}
		if (d.FellShort() || len(changed) > 0) && k.Runs(d.Name) && p.Can(auth.Plan, k.Name, d.Name) {
			deployments = append(deployments, d.Name)
		}
	}
	return deployments, len(deployments) > 0 || len(r.Deployments) == 0, nil
}

// hasCodeFor reports whether the server can get the code for a run like an earlier one by itself.
func hasCodeFor(k *Stack, r *run.Run) bool {
	q := r.Request
	ofLastApply := q.Kind.FromLastApply() || q.Mode == stack.Destroy && !q.FromFiles && q.Commit == ""
	return r.Trigger.Kind != run.ByUpload && (ofLastApply || !k.CLIDriven)
}

// RunAgain starts a new run with the options of an earlier one, in the deployments that AgainOffer names.
func (s *Service) RunAgain(ctx context.Context, id string) (*Run, error) {
	if err := s.MayOnRun(ctx, id, auth.Plan); err != nil {
		return nil, err
	}
	r, err := s.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	deployments, offered, err := s.AgainOffer(ctx, r)
	if err == nil && !offered && r.Stack.CLIDriven {
		return nil, r.Stack.NeedBranch()
	}
	if err != nil || !offered {
		return nil, cmp.Or(err, conflict("There is nothing to run again in run "+r.ID, "Start a new run with: terrace apply"))
	}
	return s.StartRun(ctx, r.Stack.Name, optionsToRepeat(r.Request, deployments))
}

// optionsToRepeat leaves out what was a person's decision for that run alone: an approval in advance, and running out of order.
// A destroy or a replacement is only planned, since a rule may approve it, and one click must not be enough.
func optionsToRepeat(q run.Request, deployments []string) RunOptions {
	if q.Kind.FromLastApply() {
		return RunOptions{Deployments: deployments, Drift: true}
	}
	o := RunOptions{
		Deployments: deployments, Destroy: q.Mode == stack.Destroy, RefreshOnly: q.Mode == stack.RefreshOnly, NoRefresh: q.NoRefresh,
		MinimalRefresh: q.MinimalRefresh, Changed: q.Changed, FromFiles: q.FromFiles, Targets: q.Targets, Replace: q.Replace, Commit: q.Commit,
	}
	o.PlanOnly = !q.Kind.Applies() || o.Destroy || len(q.Replace) > 0
	for _, c := range q.Components {
		o.Components = append(o.Components, string(c))
	}
	return o
}
