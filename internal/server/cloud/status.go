package cloud

import (
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/service"
)

// A client exits with 0 unless a run ends as errored or canceled. It also does so at once if it has just printed a plan
// and finds that the run cannot be confirmed. So all that was not applied is one of those two, and a run that someone
// else approves at once must still look as if it waited, until its client has asked its question.

// askingTime is how long after the end of the plan's log a client has surely asked.
const askingTime = 15 * time.Second

// view is a run as one person's client is to see it.
type view struct {
	*service.RemoteRun
	person string
	now    time.Time
}

// mayBeAboutToAsk reports whether the client that started the run may be between the plan and its question.
func (v view) mayBeAboutToAsk() bool {
	return v.person == v.By && !v.Told.Following && v.now.Before(v.Told.Shown.Add(askingTime))
}

func (v view) status() tfe.RunStatus {
	d := v.Part()
	approved := len(d.Gate.Approvals) > 0
	switch {
	case !v.Told.Plan.Ended && d.Status == run.Queued:
		return tfe.RunPlanQueued // not pending, so that the client reads the log, which says what it waits for
	case !v.Told.Plan.Ended:
		return tfe.RunPlanning
	case d.Status == run.Cancelled:
		return tfe.RunCanceled
	case d.Status == run.Rejected && v.wouldNoticeRejection():
		return tfe.RunDiscarded
	case d.Status.Unsuccessful() || d.Status == run.Blocked:
		return tfe.RunErrored
	case !approved && d.Status == run.NoChanges, !v.Request.Kind.CanApply():
		return tfe.RunPlannedAndFinished
	case d.Status == run.Planned:
		return tfe.RunPlannedAndSaved
	case approved && v.mayBeAboutToAsk(), !approved && !v.HasVoteOf(v.person):
		return tfe.RunPlanned
	case d.Status.Succeeded():
		return tfe.RunApplied
	}
	return tfe.RunApplying
}

// wouldNoticeRejection reports whether a client that is still there is at its question, the one place where it takes "discarded" for a failure.
func (v view) wouldNoticeRejection() bool {
	return !v.mayBeAboutToAsk() && !v.Told.Following && v.Trigger.AutoApprove == ""
}

func (v view) hasChanges() bool {
	d := v.Part()
	return d.Status == run.Planned || d.Status == run.Waiting || len(d.Gate.Approvals) > 0 || d.Gate.Digest != "" && d.Status != run.NoChanges
}

func (v view) actions() *tfe.RunActions {
	status, d := v.status(), v.Part()
	asks := status == tfe.RunPlanned || status == tfe.RunPlannedAndSaved
	return &tfe.RunActions{IsConfirmable: asks, IsDiscardable: asks, IsCancelable: d.Status.Active() || d.Status == run.Waiting}
}

// planStatus tells a client when to stop reading the plan's log.
func (v view) planStatus() tfe.PlanStatus {
	switch d := v.Part(); {
	case !v.Told.Plan.Ended:
		return tfe.PlanRunning
	case d.Status.Unsuccessful() && d.Gate.Digest == "":
		return tfe.PlanErrored
	}
	return tfe.PlanFinished
}

func (v view) applyStatus() tfe.ApplyStatus {
	switch {
	case !v.Told.Apply.Ended:
		return tfe.ApplyRunning
	case v.Part().Status.Succeeded():
		return tfe.ApplyFinished
	}
	return tfe.ApplyErrored
}
