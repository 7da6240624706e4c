package history

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/storetest"
)

// pullRun stores a pull request's run that has been sent to the gate, and asks for its lock.
func pullRun(t *testing.T, k *store.Stack, id string, pull int) (*run.Run, *run.Deployment, error) {
	r, d := newRun(t, k, id, run.KindUnmerged, run.Waiting)
	r.Request.Base, r.Trigger = "base", run.Trigger{Kind: run.ByPull, Pull: pull}
	check(t, k.SaveRun(r))
	return r, d, k.Update(func(tx *store.Stack) error {
		return LockForPull(tx, r, d, run.PullLock{Deployment: d.Name, Pull: pull, Run: id}, run.Actor{})
	})
}

func storedProd(t *testing.T, k *store.Stack, id string) (*run.Run, *run.Deployment) {
	r, err := k.Run(id)
	check(t, err)
	return r, r.Deployment("prod")
}

func TestALockHoldsEveryOtherApply(t *testing.T) {
	for kind, held := range map[run.Kind]bool{
		run.KindApply: true, run.KindDriftCorrection: true, run.KindPlan: false, run.KindSpeculative: false, run.KindDriftCheck: false,
	} {
		k := storetest.Stack(t)
		mine, prod, err := pullRun(t, k, "mine", 1)
		check(t, err)
		if _, _, err := pullRun(t, k, "theirs", 2); err == nil || !strings.Contains(err.Error(), "Pull request 1 has locked prod") {
			t.Errorf("another pull request got: %v", err)
		}
		r, d := newRun(t, k, "other", kind, run.Queued)
		check(t, Enqueue(k, r, true))
		check(t, HeedLock(k, r, d))
		why, err := WhyHeld(k, r, d)
		check(t, err)
		if r.NeedsWorker(d) == held || (why != "") != held {
			t.Errorf("kind %d: it waits for %d, and is held because %q", kind, d.LockedBy, why)
		}
		check(t, k.SaveRun(r))
		stale, err := WhyStale(k, mine, prod)
		if _, now := storedProd(t, k, "mine"); stale != "" || err != nil || now.Status != run.Waiting {
			t.Errorf("kind %d: the pull request's run is %s: %s %v", kind, now.Status, stale, err)
		}

		check(t, Unlock(k, run.PullLock{Deployment: "prod", Pull: 1, Run: "mine"}, "closed", run.Actor{}))
		check(t, ResumeUnlocked(k, r))
		stale, err = WhyStale(k, mine, prod)
		if _, now := storedProd(t, k, "mine"); stale == "" || err != nil || now.Status != run.Cancelled {
			t.Errorf("kind %d: without its lock, the pull request's run is %s: %v", kind, now.Status, err)
		}
		if r, d := storedProd(t, k, "other"); !r.NeedsWorker(d) {
			t.Errorf("kind %d: it still waits", kind)
		}
	}
}

func TestANewerPlanKeepsTheLockAndStopsTheOldRun(t *testing.T) {
	k := storetest.Stack(t)
	r, d, err := pullRun(t, k, "old", 1)
	check(t, err)
	check(t, Recall(k, r, "newer commit", run.Actor{}))
	stale, err := WhyStale(k, r, d)
	if stale == "" || err != nil || d.Status != run.Cancelled {
		t.Errorf("it is %s: %v", d.Status, err)
	}
	if _, _, err := pullRun(t, k, "theirs", 2); err == nil {
		t.Error("the lock was lost")
	}
	_, _, err = pullRun(t, k, "new", 1)
	check(t, err)
}

func TestAPullRequestsApplyLeavesItAheadUntilTheBranchRuns(t *testing.T) {
	k := storetest.Stack(t)
	newRun(t, k, "older", run.KindApply, run.Waiting)
	r, d, err := pullRun(t, k, "mine", 1)
	check(t, err)
	d.Settings = "of the base"
	check(t, RecordBegin(k, r, d))
	d.Status = run.Applied
	check(t, RecordOutcome(k, r, d))
	rec := record(t, k)
	if _, older := storedProd(t, k, "older"); older.Status != run.Stale || rec.Ahead == nil || rec.Settings != "" {
		t.Fatalf("the older run is %s, and the record %+v", older.Status, rec)
	}
	branch, same := newRun(t, k, "branch", run.KindApply, run.NoChanges)
	if len(branch.AheadHolds(rec.Ahead)) != 1 || len(r.AheadHolds(rec.Ahead)) != 0 {
		t.Error("a rule may undo the pull request, or may not continue it")
	}
	same.Base = rec.Applies
	check(t, RecordOutcome(k, branch, same))
	if record(t, k).Ahead != nil {
		t.Error("it is still ahead")
	}
}
