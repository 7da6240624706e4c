package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/transcript"
	"github.com/terrace/terrace/internal/store"
)

// RemoteRun is a run that the stock CLI has started, with its log so far.
type RemoteRun struct {
	*Run
	Told catalog.RemoteRun
}

// Part returns the run's only deployment.
func (r *RemoteRun) Part() *run.Deployment { return r.Deployments[0] }

// Workspace identifies the run's workspace.
func (r *RemoteRun) Workspace() WorkspaceRef { return WorkspaceRef{r.Stack.Store.ID, r.Told.Unit} }

// RemoteRun returns a run that the stock CLI has started. It first brings the log up to date.
func (s *Service) RemoteRun(ctx context.Context, id string) (*RemoteRun, error) {
	return s.followRemote(ctx, id, false)
}

// FollowApply is RemoteRun for a client that has gone on to the apply.
func (s *Service) FollowApply(ctx context.Context, id string) (*RemoteRun, error) {
	return s.followRemote(ctx, id, true)
}

func (s *Service) followRemote(ctx context.Context, id string, applying bool) (*RemoteRun, error) {
	r, err := s.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	remote := &RemoteRun{Run: r}
	// The run is read again under the stack's lock, so that the log never goes back to an earlier moment.
	err = r.Stack.Store.Update(func(tx *store.Stack) error {
		told, found, err := catalog.RemoteRuns.Get(tx, id)
		if !found {
			return cmp.Or(err, notFound("run of the terraform or tofu command", id))
		}
		now, err := s.standingOf(tx, r.Stack, id)
		if err != nil {
			return err
		}
		changed, err := told.Follow(now)
		if err != nil {
			return err
		}
		if told.Plan.Ended && told.Shown.IsZero() {
			told.Digest, told.Shown = now.Run.Deployments[0].Gate.Digest, run.Now()
		}
		if applying && !told.Following && now.Run.Request.Kind.Applies() && auth.From(ctx).Name == now.Run.By {
			told.Following, changed = true, true
		}
		remote.Run, remote.Told = &Run{now.Run, r.Stack, now.Run}, told
		if !changed {
			return nil
		}
		return catalog.RemoteRuns.Put(tx, id, told)
	})
	return remote, err
}

func (s *Service) standingOf(tx *store.Stack, k *Stack, id string) (now transcript.Now, err error) {
	now.Blobs, now.URL = tx, s.RunURL(id)
	now.Activity, err = tx.Activity(id)
	if err != nil {
		return now, err
	}
	now.Run, err = tx.Run(id)
	if err != nil {
		return now, err
	}
	now.Awaits = (&Stack{Connection: k.Connection, Store: tx}).Awaited(now.Run)
	return now, nil
}

// HasVoteOf reports whether a person has approved the plans that the log shows.
func (r *RemoteRun) HasVoteOf(name string) bool {
	return slices.ContainsFunc(r.Part().Approvals(), func(a run.Approval) bool { return a.By == name && a.Digest == r.Told.Digest })
}

// Confirm gives the caller's vote for the plans that the log shows, and for no later ones. It succeeds if those are
// approved already. A saved plan is first taken to the gate.
func (s *Service) Confirm(ctx context.Context, id, comment string) error {
	r, err := s.RemoteRun(ctx, id)
	if err != nil {
		return err
	}
	p, d := auth.From(ctx), r.Part()
	if err := cmp.Or(need(p, auth.Plan, r.Stack, d.Name), r.MayApply()); err != nil {
		return err
	}
	if !r.Told.Plan.Ended {
		return conflict("Run "+id+" is still planning", "Wait for its plan.")
	}
	if len(d.Gate.Approvals) == 0 && !r.HasVoteOf(p.Name) {
		if err := s.voteForShown(ctx, r, comment); err != nil {
			return err
		}
	}
	_, err = s.FollowApply(ctx, id)
	return err
}

func (s *Service) voteForShown(ctx context.Context, r *RemoteRun, comment string) error {
	name := r.Part().Name
	if r.Part().Status == run.Planned {
		if _, err := s.Proceed(ctx, r.ID, []string{name}); err != nil {
			return err
		}
	}
	if err := s.awaitGate(ctx, r.ID); err != nil {
		return err
	}
	_, err := s.Approve(ctx, r.ID, Decision{Deployment: name, Digest: r.Told.Digest, Comment: comment})
	if errors.Is(err, auth.ErrForbidden) || errors.Is(err, run.ErrNoRole) || errors.Is(err, run.ErrOwnRun) {
		_, why := s.Explain(err)
		return auth.Refuse(auth.ErrForbidden, why[0].Summary, "%s\nNothing was applied. The run waits for an approver: %s", why[0].Detail, s.RunURL(r.ID))
	}
	return err
}

// gateTime is how long a saved plan may take to reach the gate, which needs a worker and the deployment's lock.
const gateTime = 2 * time.Minute

func (s *Service) awaitGate(ctx context.Context, id string) error {
	ctx, stop := context.WithTimeout(ctx, gateTime)
	defer stop()
	changes, err := s.Watch(ctx, "", id)
	if err != nil {
		return err
	}
	for range changes {
		r, err := s.Run(ctx, id)
		if err != nil || !r.Status().Active() || len(r.Deployments[0].Gate.Approvals) > 0 {
			return err
		}
	}
	return conflict("The saved plan has not reached the gate yet", "Nothing was applied. It waits for a worker or a lock. Approve it here: %s", s.RunURL(id))
}

// Discard ends a run without applying it: as a rejection if the caller may reject it, and otherwise by cancelling it.
// It succeeds if the run has ended in that way already.
func (s *Service) Discard(ctx context.Context, id, comment string) error {
	r, err := s.RemoteRun(ctx, id)
	if err != nil {
		return err
	}
	p, d := auth.From(ctx), r.Part()
	switch err := need(p, auth.Plan, r.Stack, d.Name); {
	case err != nil:
		return err
	case len(d.Gate.Approvals) > 0:
		return conflict("Run "+id+" has been approved in the meantime", "See how far it is, or cancel it: %s", s.RunURL(id))
	case d.Status.Unsuccessful():
		return nil
	case d.Status == run.Waiting && p.Can(auth.Approve, r.Stack.Name, d.Name):
		_, err = s.Reject(ctx, id, Decision{Deployment: d.Name, Comment: comment})
		return err
	}
	_, err = s.Cancel(ctx, id, comment)
	return err
}

// PlanJSON returns the engine's JSON of a remote run's plan. It has secrets, so it needs the right to read state, and is recorded.
func (s *Service) PlanJSON(ctx context.Context, r *RemoteRun) ([]byte, error) {
	if err := need(auth.From(ctx), auth.ReadState, r.Stack, r.Told.Unit.Deployment); err != nil {
		return nil, err
	}
	units := r.Part().AllUnits()
	if len(units) == 0 || units[0].Plan == nil {
		return nil, conflict("Run "+r.ID+" has no plan", "Its status is %s.", r.Status())
	}
	if err := recordReading(auth.From(ctx), r.Stack, r.Told.Unit, "the plan of run "+r.ID); err != nil {
		return nil, err
	}
	return r.Stack.Store.Blob(units[0].Plan.JSON)
}
