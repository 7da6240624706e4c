package history

import (
	"slices"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/storetest"
)

func TestWhyStale(t *testing.T) {
	const changed = "prod has been applied or changed since the plan"
	type event func(*store.Stack, *run.Run, *run.Deployment) error
	for name, c := range map[string]struct {
		since event // given a newer run
		want  string
	}{
		"only planned": {func(*store.Stack, *run.Run, *run.Deployment) error { return nil }, ""},
		"superseded": {func(k *store.Stack, r *run.Run, _ *run.Deployment) error {
			return Supersede(k, r, "prod", run.Actor{})
		}, "run new is newer"},
		"waiting elsewhere": {func(k *store.Stack, r *run.Run, d *run.Deployment) error {
			return WaitingMarker(r, d).Save(k, "prod")
		}, "run new is newer"},
		"applied":    {RecordBegin, changed},
		"no changes": {RecordOutcome, changed},
		"abandoned":  {func(k *store.Stack, r *run.Run, _ *run.Deployment) error { return MarkAbandoned(k, "prod", r.ID) }, changed},
		"state edited": {func(k *store.Stack, _ *run.Run, _ *run.Deployment) error {
			return StateEdited(k, prod, "push", run.Actor{})
		}, changed},
		"state recovered": {func(k *store.Stack, _ *run.Run, _ *run.Deployment) error {
			_, err := k.AddState(prod, store.StateVersion{}, []byte("{}"))
			return err
		}, run.StateChanged(prod)},
	} {
		t.Run(name, func(t *testing.T) {
			k := storetest.Stack(t)
			r, d := newRun(t, k, "old", run.KindApply, run.Running)
			d.Units = []*run.Unit{{Addr: addr.Main, Status: run.Planned, Plan: &run.Plan{}}}
			newer, newerProd := newRun(t, k, "new", run.KindApply, run.NoChanges)
			newer.Created = noon.Add(time.Hour)
			check(t, c.since(k, newer, newerProd))
			got, err := WhyStale(k, r, d)
			check(t, err)
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhichDecisionsEndAWaitingRun(t *testing.T) {
	for kind, want := range map[run.Kind]run.Status{
		run.KindApply: run.Stale, run.KindPlan: run.Waiting, run.KindSpeculative: run.Waiting, run.KindDriftCorrection: run.Waiting,
	} {
		k := storetest.Stack(t)
		newRun(t, k, "old", run.KindApply, run.Waiting)
		r, d := newRun(t, k, "new", kind, run.Waiting)
		check(t, RecordDecision(k, record(t, k), r, d, run.Actor{}))
		for id, want := range map[string]run.Status{"old": want, "new": run.Waiting} {
			saved, err := k.Run(id)
			check(t, err)
			if got := saved.Deployment("prod").Status; got != want {
				t.Errorf("kind %d: run %s is %s, want %s", kind, id, got, want)
			}
		}
	}
}

func TestASupersededApplyGoesOnButMayNotWait(t *testing.T) {
	k := storetest.Stack(t)
	r, d := newRun(t, k, "old", run.KindApply, run.Running)
	rec := store.DeploymentRecord{Newest: r.Seq + 1, NewestRun: "new"}
	if got := WhyStaleAtGate(rec, r, d); got != "run new is newer" {
		t.Errorf("before it began: %q", got)
	}
	d.Begun = true
	if got := WhyStaleAtGate(rec, r, d); got != "" {
		t.Errorf("after it began: %q", got)
	}
	for decided, want := range map[run.Status]run.Status{run.Running: run.Running, run.Waiting: run.Stale} {
		d.Status = decided
		check(t, RecordDecision(k, rec, r, d, run.Actor{}))
		if d.Status != want {
			t.Errorf("%s became %s, want %s", decided, d.Status, want)
		}
	}
}

func TestWhichRunFilesReplaceARun(t *testing.T) {
	newer := store.LatestRun{Run: "new", Created: noon.Add(time.Hour)}
	for name, c := range map[string]struct {
		file store.PlannedFile
		want string
	}{
		"another commit":          {store.PlannedFile{LatestRun: newer, Branch: "main", Commit: "b"}, "new"},
		"the same commit":         {store.PlannedFile{LatestRun: newer, Branch: "main", Commit: "a"}, ""},
		"no changes":              {store.PlannedFile{LatestRun: newer, Branch: "main", Commit: "a", NoChanges: true}, "new"},
		"another branch":          {store.PlannedFile{LatestRun: newer, Branch: "topic", Commit: "b", NoChanges: true}, ""},
		"no branch, descendant":   {store.PlannedFile{LatestRun: newer, Commit: "b", Ancestors: []string{"a"}}, "new"},
		"no branch, unrelated":    {store.PlannedFile{LatestRun: newer, Commit: "b"}, ""},
		"older":                   {store.PlannedFile{LatestRun: store.LatestRun{Run: "older"}, NoChanges: true}, ""},
		"seen, with a fast clock": {store.PlannedFile{LatestRun: store.LatestRun{Run: "seen", Created: newer.Created}, NoChanges: true}, ""},
	} {
		r := &run.Run{ID: "old", Created: noon, Branch: "main", Commit: source.Commit{ID: "a"}}
		d := &run.Deployment{Predecessors: []string{"seen"}}
		if got := overtakenBy(store.DeploymentRecord{Files: []store.PlannedFile{c.file}}, r, d); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRunningAnOldJobAgainKeepsTheLaterFile(t *testing.T) {
	var rec store.DeploymentRecord
	plan := func(commit string, ancestors ...string) bool {
		r := &run.Run{ID: "run-" + commit, Branch: "main", Commit: source.Commit{ID: commit}}
		return RunFileMarker(r, &run.Deployment{Status: run.Planned}, ancestors).Edit(&rec)
	}
	changed := []bool{plan("a"), plan("b", "a"), plan("a")}
	if !slices.Equal(changed, []bool{true, true, false}) || !slices.Equal(rec.Announced(), []string{"run-b"}) {
		t.Errorf("changed %v, files %v", changed, rec.Announced())
	}
}

func TestARunFileIsUsedOnce(t *testing.T) {
	k := storetest.Stack(t)
	r, d := newRun(t, k, "file", run.KindApply, run.Planned)
	expect := func(want run.Status) {
		t.Helper()
		fromFile := &run.Deployment{Name: "prod", Status: run.Planned}
		check(t, EndIfUsed(k, r, fromFile))
		if fromFile.Status != want {
			t.Errorf("got %s, want %s", fromFile.Status, want)
		}
	}
	expect(run.Planned)
	check(t, RecordBegin(k, r, d))
	expect(run.Stale)
	d.Status = run.Applied
	check(t, MarkUsed(k, r, d))
	expect(run.Applied)
}
