package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// RunOptions say what a person wants of a run. The zero value applies the branch's head. Its JSON is part of the API.
type RunOptions struct {
	// Deployments defaults to all that the caller may plan, except for a destroy of several.
	Deployments []string `json:"deployments,omitempty"`
	PlanOnly    bool     `json:"plan_only,omitempty"`
	Destroy     bool     `json:"destroy,omitempty"`
	// Drift checks what was last applied against the real world. It applies nothing.
	Drift          bool     `json:"drift,omitempty"`
	RefreshOnly    bool     `json:"refresh_only,omitempty"`
	NoRefresh      bool     `json:"no_refresh,omitempty"`
	MinimalRefresh bool     `json:"minimal_refresh,omitempty"`
	Changed        bool     `json:"changed,omitempty"`
	IgnoreAfter    bool     `json:"ignore_after,omitempty"`
	FromFiles      bool     `json:"from_files,omitempty"`
	Targets        []string `json:"targets,omitempty"`
	Replace        []string `json:"replace,omitempty"`
	Components     []string `json:"components,omitempty"`
	Commit         string   `json:"commit,omitempty" doc:"The ID or tag of a commit on the stack's branch, to run in place of its head. A person must approve it."`
	// AutoApprove is once, all, no-destroy or create-only, as for --auto-approve.
	AutoApprove string `json:"auto_approve,omitempty"`
	Comment     string `json:"comment,omitempty"`

	Expected *run.Expected `json:"expected,omitempty" writeOnly:"true" doc:"For terrace hcp import: refuse the run unless it has these values and settings. Only an administrator may give it."`
}

func (o RunOptions) kind() run.Kind {
	switch {
	case o.Drift:
		return run.KindDriftCheck
	case o.PlanOnly:
		return run.KindPlan
	}
	return run.KindApply
}

func (o RunOptions) request() (run.Request, error) {
	mode, err := run.ModeOf(o.Destroy, o.RefreshOnly)
	if err != nil {
		return run.Request{}, err
	}
	q := run.Request{
		Kind: o.kind(), Mode: mode, NoRefresh: o.NoRefresh, MinimalRefresh: o.MinimalRefresh, Changed: o.Changed,
		IgnoreAfter: o.IgnoreAfter, FromFiles: o.FromFiles, Targets: o.Targets, Replace: o.Replace, Commit: o.Commit, Expected: o.Expected,
	}
	for _, c := range o.Components {
		q.Components = append(q.Components, addr.Component(strings.TrimPrefix(c, "component.")))
	}
	if err := q.Validate(); err != nil {
		return q, err
	}
	switch {
	case o.AutoApprove != "" && !q.Kind.Applies():
		return q, diag.Errorf("A run that only plans has nothing to approve", "Leave out the auto-approve option.")
	case o.AutoApprove != "" && o.Commit != "":
		return q, diag.Errorf("A run of a chosen commit cannot be approved in advance", "On a server, a person must see its plans. Leave out the auto-approve option.")
	case len(o.Comment) > maxComment:
		return q, diag.Errorf("The comment is too long", "It may have up to %d bytes.", maxComment)
	}
	_, err = pipeline.ParseConsent(o.AutoApprove, "")
	return q, err
}

// starter is a person who starts a run, with what they asked for.
type starter struct {
	*auth.Principal
	stack   *Stack
	options RunOptions
	request run.Request
}

func (s *Service) starter(ctx context.Context, name string, o RunOptions) (*starter, error) {
	k, p, err := s.open(ctx, name)
	if err != nil {
		return nil, err
	}
	if !p.CanSome(auth.Plan, name) {
		return nil, need(p, auth.Plan, k, "")
	}
	if o.Expected != nil { // the answer tells whether a guess at a secret is right
		if _, err := admin(ctx); err != nil {
			return nil, err
		}
	}
	q, err := o.request()
	return &starter{p, k, o, q}, cmp.Or(needConnected(k), err)
}

// choose returns the deployments of the run, and whether they are all that there are.
func (a *starter) choose(known []string) (names []string, whole bool, err error) {
	for _, name := range a.options.Deployments {
		if err := need(a.Principal, auth.Plan, a.stack, name); err != nil {
			return nil, false, err
		}
		if !slices.Contains(known, name) {
			return nil, false, load.NoSuchDeployment(name, known)
		}
	}
	names = slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		return !a.Can(auth.Plan, a.stack.Name, name) || len(a.options.Deployments) > 0 && !slices.Contains(a.options.Deployments, name)
	})
	if a.request.Kind.Applies() && a.options.Destroy && len(a.options.Deployments) == 0 && len(known) > 1 {
		return nil, false, diag.Errorf("Say which deployments to destroy", "Choose from: %s.", strings.Join(names, ", "))
	}
	for _, name := range names {
		// Approving in advance, or ignoring the order that after sets, needs the approver role.
		if a.options.AutoApprove != "" || a.options.IgnoreAfter {
			err = cmp.Or(err, need(a.Principal, auth.Approve, a.stack, name))
		}
	}
	return names, len(names) == len(known), err
}

// compose makes the run of a source, and reports whether it applies all of its commit to every deployment.
func (a *starter) compose(ctx context.Context, p *pipeline.Pipeline, src *load.Source, known []string) (*run.Run, bool, error) {
	q := a.request
	if err := p.Composer.CheckListed(src, a.options.Deployments, q); err != nil {
		return nil, false, err
	}
	names, whole, err := a.choose(p.Composer.Listed(known))
	if err != nil {
		return nil, false, err
	}
	r, err := launch.Compose(ctx, a.stack, p, src, names, q)
	if err != nil {
		return nil, false, err
	}
	for _, d := range r.Deployments {
		rec, err := a.stack.Store.Deployment(d.Name)
		if err != nil {
			return nil, false, err
		}
		needsAnother := d.Needed() > 1 || d.Approval.ExcludeAuthor
		if d.Uploaded { // the gate also asks for the last apply's approvers, and the stock CLI would wait for them
			needsAnother = needsAnother || rec.Quorum.Required > 1 || rec.Quorum.ExcludeAuthor
		}
		if a.options.AutoApprove != "" && needsAnother {
			return nil, false, auth.Refuse(auth.ErrForbidden, d.Name+" cannot be approved in advance", "It needs another person's approval. Start the run without the auto-approve option.")
		}
	}
	r.Trigger = a.trigger()
	return r, whole && q.Kind.Applies() && q.Mode == stack.Normal && len(q.Targets) == 0, nil
}

func (a *starter) trigger() run.Trigger {
	return run.Trigger{Kind: run.ByPerson, Branch: a.stack.Branch, AutoApprove: a.options.AutoApprove, Comment: a.options.Comment}
}

// StartRun queues a run of the head of a stack's branch, or for a drift check, of what was last applied.
func (s *Service) StartRun(ctx context.Context, name string, o RunOptions) (*Run, error) {
	a, err := s.starter(ctx, name, o)
	if err != nil {
		return nil, err
	}
	var r *run.Run
	// A destroy runs the source of the last apply, so it works even if the branch is broken or gone, or there is none.
	destroysApplied := o.Destroy && !o.FromFiles
	switch {
	case o.Commit != "":
		r, err = a.startFromCommit(ctx, s.launcher)
	case o.Drift || destroysApplied && a.stack.CLIDriven:
		r, err = a.startFromApplied(ctx, s.launcher)
	case a.stack.CLIDriven:
		err = a.stack.NeedBranch()
	default:
		r, err = a.startFromBranch(ctx, s.launcher)
	}
	if destroysApplied && errors.As(err, &unreadable{}) {
		r, err = a.startFromApplied(ctx, s.launcher)
	}
	if errors.As(err, &unreadable{}) { // so that the stack shows it now, and not after the next poll
		return nil, cmp.Or(s.queue.Add(s.store, jobs.CheckBranch{Stack: a.stack.Store.ID}), err)
	}
	if err != nil {
		return nil, err
	}
	return s.Run(ctx, r.ID)
}

// unreadable means that a branch could not be fetched, or that its configuration could not be read.
type unreadable struct{ error }

func (e unreadable) Unwrap() error { return e.error }

func (a *starter) startFromBranch(ctx context.Context, l *launch.Launcher) (*run.Run, error) {
	read := false
	order := launch.Order{Stacks: []*Stack{a.stack}, By: a.Name, Request: a.request, Unattended: a.options.AutoApprove != ""}
	order.Compose = func(_ *Stack, c *launch.Checkout) (*run.Run, bool, error) {
		src, err := c.Snapshot(ctx)
		read = err == nil
		if !read {
			return nil, false, err
		}
		known, err := c.Pipeline.Composer.Deployments(src, a.options.Deployments)
		if err != nil {
			return nil, false, err
		}
		return a.compose(ctx, c.Pipeline, src, known)
	}
	started, err := l.Start(ctx, order)
	switch {
	case err == nil:
		return started[0], nil
	case !read:
		return nil, unreadable{err}
	}
	return nil, err
}

func (a *starter) startFromApplied(ctx context.Context, l *launch.Launcher) (r *run.Run, err error) {
	err = l.WithPipeline(a.stack, a.Name, func(p *pipeline.Pipeline) error {
		src, applied, err := p.Loader.Applied()
		if src == nil || len(p.Composer.Listed(applied)) == 0 {
			return cmp.Or(err, neverApplied(a.stack))
		}
		r, _, err = a.compose(ctx, p, src, applied)
		if err != nil {
			return err
		}
		return a.stack.Store.Update(func(tx *store.Stack) error { return launch.Enqueue(tx, r, false) })
	})
	return r, err
}

func neverApplied(k *Stack) error {
	if k.CLIDriven {
		return conflict(k.Name+" has never been applied",
			"So the server has no code to check for drift or to destroy with. In the code's folder, use terraform plan or terraform destroy.")
	}
	return conflict(k.Name+" has never been applied", "There is nothing to check for drift or to destroy.")
}
