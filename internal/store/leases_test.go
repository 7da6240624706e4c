package store

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/testenv"
)

// node opens a store as another machine would.
func node(t *testing.T, location string) *Stack {
	t.Helper()
	t.Setenv("TERRACE_DATA", t.TempDir())
	return open(t, location, testKey)
}

func reaped(t *testing.T, k *Stack) (leases []*Lease) {
	t.Helper()
	check(t, k.Reap(func(l *Lease) error { leases = append(leases, l); return nil }))
	return leases
}

// overdue makes a lease as old as the database's own start allows, with a time to live of 1 ms.
func overdue(t *testing.T, k *Stack, l *Lease) {
	t.Helper()
	check(t, k.exec(`UPDATE leases SET beat = 0, ttl = 1 WHERE id = $1`, l.ID))
}

func TestAReapedLeaseWritesNothing(t *testing.T) {
	location := testenv.Postgres(t)
	t.Setenv("TERRACE_LEASE_TTL", "1h")
	one, two := node(t, location), node(t, location)
	l, err := one.NewLease()
	check(t, err)
	bound := one.Under(l)
	check(t, bound.Lock(l, RunLock, "an apply", "prd"))
	spool, err := l.NewSpool(spools.Ticket{Stack: one.ID})
	check(t, err)
	check(t, one.exec(`UPDATE leases SET beat = 0`))
	check(t, one.pg.beat())
	if beats, err := two.texts(`SELECT id FROM leases WHERE beat > 0`); len(beats) != 1 || len(reaped(t, two)) > 0 {
		t.Fatalf("a live lease was not renewed, or was reaped: %v", err)
	}

	// A write that has begun comes wholly before the reaping.
	overdue(t, two, l)
	check(t, bound.Update(func(*Stack) error {
		if found := reaped(t, two); len(found) > 0 {
			t.Error("a lease was reaped in the middle of its write")
		}
		return nil
	}))
	if found := reaped(t, two); len(found) != 1 || !found[0].Remote() {
		t.Fatalf("reaped %v", found)
	}
	check(t, one.pg.beat())
	select {
	case <-l.Lost():
	default:
		t.Error("the holder was not told")
	}

	unaware := one.lease(l.ID)
	for _, k := range []*Stack{bound, one.Under(unaware)} {
		u := addr.Unit{Deployment: "prd", Component: addr.Main}
		_, state := k.AddState(u, StateVersion{}, []byte("{}"))
		for i, err := range []error{
			state, k.SaveRun(&run.Run{ID: "late"}), k.PutUnit(UnitRecord{Unit: u}), k.Record(run.Event{}),
			k.EditDeployment("prd", func(*DeploymentRecord) {}), one.Lock(k.fence, RunLock, "again", "prd"),
		} {
			if !errors.Is(err, ErrLeaseLost) {
				t.Errorf("write %d: %v", i, err)
			}
		}
	}

	// Its spool stays for its own machine.
	check(t, l.End())
	found := reaped(t, one)
	if len(found) != 1 || found[0].Remote() {
		t.Fatalf("reaped %v", found)
	}
	if spools, err := found[0].Spools(); len(spools) != 1 || spools[0].ID != spool.ID {
		t.Errorf("got %v, %v", spools, err)
	}
}

func TestADeadLeaseIsKeptAliveWhileItsEngineStops(t *testing.T) {
	location := testenv.Postgres(t)
	one, two := node(t, location), node(t, location)
	l, err := one.NewLease()
	check(t, err)
	check(t, one.Lock(l, RunLock, "an apply", "prd"))
	one.pg.drop(l)
	check(t, l.alive.Unlock())
	check(t, one.exec(`UPDATE leases SET beat = 0`))
	check(t, one.Reap(func(*Lease) error { return ErrBusy }))
	if beats, err := two.texts(`SELECT id FROM leases WHERE beat > 0`); len(beats) != 1 {
		t.Errorf("it was not renewed: %v", err)
	}
	if holder, err := two.LockHolder("prd"); holder != l.ID {
		t.Errorf("the lock is held by %q, %v", holder, err)
	}
}

func TestARestartOfTheDatabaseKillsNothing(t *testing.T) {
	server := testenv.PrivatePostgres(t)
	location := server.Database(t)
	t.Setenv("TERRACE_LEASE_TTL", "1h")
	k := node(t, location)
	l, err := k.NewLease()
	check(t, err)
	bound := k.Under(l)
	check(t, bound.Lock(l, RunLock, "an apply", "prd"))
	check(t, k.exec(`UPDATE leases SET beat = 0`)) // as after a long outage

	count := func(d *DeploymentRecord) { d.Applies++ }
	calls := 0
	err = bound.Update(func(tx *Stack) error {
		calls++
		check(t, tx.EditDeployment("prd", count))
		server.Stop(t)
		server.Start(t)
		return nil
	})
	if calls != 1 || !errors.Is(err, ErrRolledBack) {
		t.Errorf("ran %d times, and got %v", calls, err)
	}
	server.Stop(t)
	if k.Ping(t.Context()) == nil {
		t.Error("a stopped database answered")
	}
	waited := make(chan error)
	k.pg.lastOutage.Store(nil)
	go func() { _, err := bound.Units(); waited <- err }()
	go func() { waited <- bound.EditDeployment("prd", count) }()
	for k.pg.lastOutage.Load() == nil {
		time.Sleep(time.Millisecond)
	}
	server.Start(t)
	check(t, errors.Join(<-waited, <-waited))

	calls = 0
	check(t, bound.Repeatable(func(tx *Stack) error {
		calls++
		if calls == 1 {
			check(t, tx.EditDeployment("prd", count))
			server.Crash(t)
			server.Start(t)
		}
		return tx.EditDeployment("prd", count)
	}))
	if rec, err := k.Deployment("prd"); rec.Applies != 2 {
		t.Errorf("counted %d, %v", rec.Applies, err)
	}
	if found := reaped(t, node(t, location)); len(found) > 0 {
		t.Error("a lease was reaped for the time that the database was away")
	}
}

func TestEachWriteCountsOnceThroughCrashes(t *testing.T) {
	server := testenv.PrivatePostgres(t)
	k := node(t, server.Database(t))
	var (
		writers sync.WaitGroup
		stop    atomic.Bool
		written atomic.Int64
	)
	for range 12 {
		writers.Go(func() {
			for !stop.Load() {
				if err := k.EditDeployment("prd", func(d *DeploymentRecord) { d.Applies++ }); err == nil {
					written.Add(1)
				} else if !errors.Is(err, ErrRolledBack) { // it may have met every crash
					t.Error(err)
				}
			}
		})
	}
	for range 5 {
		for goal := written.Load() + 30; written.Load() < goal && !t.Failed(); {
			time.Sleep(time.Millisecond)
		}
		server.Crash(t)
		server.Start(t)
	}
	stop.Store(true)
	writers.Wait()
	if rec, err := k.Deployment("prd"); int64(rec.Applies) != written.Load() {
		t.Errorf("%d writes were acknowledged, and %d are stored: %v", written.Load(), rec.Applies, err)
	}
}

func TestACommitWithNoAnswerIsLookedUp(t *testing.T) {
	k := node(t, testenv.Postgres(t))
	for _, stored := range []bool{true, false, true} {
		tx, err := k.begin(nil)
		check(t, err)
		// The database has yet to end the transaction when the question comes.
		settled := make(chan error)
		go func() { settled <- k.resolveCommit(tx.q.tx.slot, io.EOF) }()
		for waiting := int64(0); waiting == 0; check(t, err) {
			waiting, err = k.number(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)
		}
		if stored {
			check(t, tx.Tx().Commit())
		}
		tx.end()
		if err := <-settled; stored && err != nil || !stored && !errors.Is(err, ErrRolledBack) {
			t.Errorf("stored is %t, and the answer is %v", stored, err)
		}
	}
}
