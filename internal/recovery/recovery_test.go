package recovery

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/spools"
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

// stateOf returns a state with one resource.
func stateOf(serial int) []byte {
	return fmt.Appendf(nil, `{"version":4,"lineage":"one","serial":%d,"resources":[
		{"mode":"managed","type":"terraform_data","name":"a","instances":[{"attributes":{}}]}]}`, serial)
}

func newLease(t *testing.T, k *store.Stack) *store.Lease {
	t.Helper()
	l, err := k.NewLease()
	check(t, err)
	t.Cleanup(func() { check(t, l.End()) })
	return l
}

func newRecoverer(t *testing.T, k *store.Stack) *Recoverer {
	t.Helper()
	return New(k, Options{Cache: t.TempDir(), Notice: func(string) {}})
}

// newSpool makes a spool of prod that holds states, as a keeper leaves them.
func newSpool(t *testing.T, k *store.Stack, l *store.Lease, ticket spools.Ticket, states ...[]byte) *spools.Spool {
	t.Helper()
	ticket.Stack, ticket.Unit, ticket.Folder = k.ID, prod, filepath.Join(t.TempDir(), "unit")
	spool, err := l.NewSpool(ticket)
	check(t, err)
	identity, err := k.SpoolIdentity()
	check(t, err)
	for i, state := range states {
		var sealed bytes.Buffer
		w, err := age.Encrypt(&sealed, identity.Recipient())
		check(t, err)
		_, err = w.Write(state)
		check(t, err)
		check(t, w.Close())
		check(t, os.WriteFile(filepath.Join(spool.Dir, fmt.Sprintf("%d.tfstate.age", i)), sealed.Bytes(), 0o600))
	}
	return spool
}

func TestWhichCollectedStateBecomesCurrent(t *testing.T) {
	for name, c := range map[string]struct {
		ticket   spools.Ticket
		states   [][]byte
		serial   uint64
		versions int
	}{
		"the last, without repeats": {spools.Ticket{Purpose: spools.Apply, Base: 1}, [][]byte{stateOf(2), stateOf(2), stateOf(3)}, 3, 3},
		"not one that comes late":   {spools.Ticket{Purpose: spools.Apply}, [][]byte{stateOf(2)}, 1, 2},
		"not a damaged one":         {spools.Ticket{Purpose: spools.Apply, Base: 1}, [][]byte{stateOf(2), []byte("{")}, 2, 3},
		"not one that was refused":  {spools.Ticket{Purpose: spools.Apply, Base: 1, Location: "s3://b/k"}, [][]byte{stateOf(2)}, 1, 2},
		"not a speculative plan's":  {spools.Ticket{Purpose: spools.SpeculativePlan, Base: 1}, [][]byte{stateOf(2)}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			k := storetest.Stack(t)
			_, err := k.AddState(prod, store.StateVersion{Serial: 1}, stateOf(1))
			check(t, err)
			spool := newSpool(t, k, newLease(t, k), c.ticket, c.states...)
			for range 2 { // the second time adds nothing
				_, err := newRecoverer(t, k).Collect(t.Context(), spool)
				check(t, err)
				current, err := k.CurrentState(prod)
				check(t, err)
				versions, err := k.StateHistory(prod, -1)
				check(t, err)
				if current.Serial != c.serial || len(versions) != c.versions {
					t.Errorf("serial %d of %d versions, want %d of %d", current.Serial, len(versions), c.serial, c.versions)
				}
			}
		})
	}
}

func TestRecoverEndsADeadApplyAndLeavesALiveOne(t *testing.T) {
	k := storetest.Stack(t)
	l := newLease(t, k)
	unit := &run.Unit{Addr: addr.Main, Status: run.Running, Step: run.StepApply, Plan: &run.Plan{}}
	d := &run.Deployment{Name: "prod", Status: run.Running, Begun: true, Units: []*run.Unit{unit}}
	check(t, k.SaveRun(&run.Run{ID: "r", Lease: l.ID, Request: run.Request{Kind: run.KindApply}, Deployments: []*run.Deployment{d}}))
	check(t, k.Lock(l, store.RunLock, "run r", "prod"))
	newSpool(t, k, l, spools.Ticket{Purpose: spools.Apply, Run: "r"}, stateOf(5))

	expect := func(status run.Status, serial uint64, holder string) {
		t.Helper()
		check(t, newRecoverer(t, k).Recover(t.Context()))
		r, err := k.Run("r")
		check(t, err)
		current, err := k.CurrentState(prod)
		check(t, err)
		gotHolder, err := k.LockHolder("prod")
		check(t, err)
		rec, err := k.Deployment("prod")
		check(t, err)
		got := r.Deployment("prod").Status
		if got != status || current.Serial != serial || gotHolder != holder || rec.Interrupted != (status == run.Interrupted) {
			t.Errorf("status %s, serial %d, lock holder %q, interrupted %v", got, current.Serial, gotHolder, rec.Interrupted)
		}
	}
	expect(run.Running, 0, l.ID)
	check(t, l.End()) // with a spool left, this is what a dead process leaves
	expect(run.Interrupted, 5, "")
}

func TestRecoverExpiresOnlyOverdueRuns(t *testing.T) {
	k := storetest.Stack(t)
	for i, c := range []struct {
		left time.Duration
		want run.Status
	}{{-time.Hour, run.Expired}, {time.Hour, run.Waiting}} {
		id := fmt.Sprint("run", i)
		d := &run.Deployment{Name: "prod", Status: run.Waiting, Gate: run.Gate{Deadline: run.Now().Add(c.left)}}
		check(t, k.SaveRun(&run.Run{ID: id, Deployments: []*run.Deployment{d}}))
		check(t, newRecoverer(t, k).Recover(t.Context()))
		r, err := k.Run(id)
		check(t, err)
		if got := r.Deployment("prod").Status; got != c.want {
			t.Errorf("with %s left: %s, want %s", c.left, got, c.want)
		}
	}
}
