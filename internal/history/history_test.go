package history

import (
	"slices"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/storetest"
)

var prod = addr.Unit{Deployment: "prod", Component: addr.Main}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var noon = time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)

// newRun saves a run of prod, created at noon.
func newRun(t *testing.T, k *store.Stack, id string, kind run.Kind, status run.Status) (*run.Run, *run.Deployment) {
	t.Helper()
	d := &run.Deployment{Name: "prod", Status: status, Mode: stack.Normal}
	r := &run.Run{ID: id, Created: noon, Source: "source", Request: run.Request{Kind: kind}, Deployments: []*run.Deployment{d}}
	check(t, k.SaveRun(r))
	return r, d
}

func record(t *testing.T, k *store.Stack) store.DeploymentRecord {
	t.Helper()
	rec, err := k.Deployment("prod")
	check(t, err)
	return rec
}

func TestOnlyAWholeSuccessLetsLaterDeploymentsGo(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*run.Run, *run.Deployment)
		held bool
	}{
		"applied":      {func(*run.Run, *run.Deployment) {}, false},
		"failed":       {func(_ *run.Run, d *run.Deployment) { d.Status = run.Failed }, true},
		"refresh only": {func(_ *run.Run, d *run.Deployment) { d.Mode = stack.RefreshOnly }, true},
		"targeted":     {func(r *run.Run, _ *run.Deployment) { r.Request.Targets = []string{"a.b"} }, true},
		"speculative":  {func(r *run.Run, _ *run.Deployment) { r.Request.Kind = run.KindSpeculative }, true},
		"drift":        {func(r *run.Run, _ *run.Deployment) { r.Request.Kind = run.KindDriftCorrection }, true},
		"other source": {func(r *run.Run, _ *run.Deployment) { r.Source = "other" }, true},
	} {
		t.Run(name, func(t *testing.T) {
			k := storetest.Stack(t)
			r, d := newRun(t, k, "first", run.KindApply, run.Applied)
			c.edit(r, d)
			check(t, RecordOutcome(k, r, d))
			reason, err := WhyHeld(k, &run.Run{Source: "source"}, &run.Deployment{Name: "later", After: []string{"prod"}})
			check(t, err)
			if (reason != "") != c.held {
				t.Errorf("reason %q, want held = %v", reason, c.held)
			}
		})
	}
}

func TestSuccessClearsAnInterruptionUnlessItOverlapped(t *testing.T) {
	k := storetest.Stack(t)
	check(t, MarkLateState(k, "prod", "overlapping"))
	for _, id := range []string{"overlapping", "next"} {
		r, d := newRun(t, k, id, run.KindApply, run.Applied)
		check(t, RecordOutcome(k, r, d))
		if got := record(t, k).Interrupted; got != (id == "overlapping") {
			t.Errorf("after run %s, interrupted = %v", id, got)
		}
	}
}

func TestAnEncryptedStateIsOccupiedWhileItsUnitIsApplied(t *testing.T) {
	k := storetest.Stack(t)
	_, err := k.AddState(prod, store.StateVersion{Encrypted: true}, []byte("sealed"))
	check(t, err)
	for _, c := range []struct {
		snapshot source.Hash
		want     []addr.Unit
	}{{"applied", []addr.Unit{prod}}, {"", nil}} {
		check(t, ImportUnit(k, store.UnitRecord{Unit: prod, Origin: store.Origin{Snapshot: c.snapshot}}))
		got, err := Occupied(k)
		check(t, err)
		if !slices.Equal(got, c.want) {
			t.Errorf("with snapshot %q: %v, want %v", c.snapshot, got, c.want)
		}
	}
	unknown, err := UnknownDeployments(k, "dev", "prod")
	check(t, err)
	if !slices.Equal(unknown, []string{"dev"}) {
		t.Errorf("unknown: %v", unknown)
	}
}

func TestAPushedEncryptedStateIsOccupiedBeforeItsFirstApply(t *testing.T) {
	k, u := storetest.Stack(t), addr.Unit{Deployment: "prod", Component: addr.Main}
	_, err := k.AddState(u, store.StateVersion{Encrypted: true, From: source.HashOf([]byte("file"))}, []byte("sealed"))
	check(t, err)
	if got, err := Occupied(k); err != nil || !slices.Equal(got, []addr.Unit{u}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnImportKeepsThisStoresNewestRun(t *testing.T) {
	k := storetest.Stack(t)
	r, _ := newRun(t, k, "local", run.KindApply, run.Running)
	check(t, Supersede(k, r, "prod", run.Actor{}))
	check(t, ImportDeployment(k, "prod", store.DeploymentRecord{Applies: 7, Newest: 99, NewestRun: "remote"}))
	if rec := record(t, k); rec.Applies != 7 || rec.Newest != r.Seq || rec.NewestRun != "local" {
		t.Errorf("got %+v", rec)
	}
}
