package store

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Lease represents one process that is changing things. Its locks, runs and spools are recorded under the lease's ID. The
// operating system releases the lease's file lock when the process dies, which tells the next process on that machine to
// clean up. With PostgreSQL, other machines find out when its heartbeat stops.
type Lease struct {
	ID     string
	store  *Store
	alive  *flock.Flock
	remote bool

	lost    chan struct{}
	losing  sync.Once
	renewed time.Time // guarded by the heartbeat's mutex
}

func (s *Store) lease(id string) *Lease {
	return &Lease{ID: id, store: s.root(), alive: flock.New(filepath.Join(s.dir, "leases", id+".lock")), lost: make(chan struct{})}
}

func (l *Lease) dir() string { return filepath.Join(l.store.dir, "leases", l.ID) }

// NewLease starts a lease for this process.
func (s *Store) NewLease() (*Lease, error) {
	l := s.lease(hex.EncodeToString(random(8)))
	if err := os.MkdirAll(filepath.Dir(l.dir()), 0o700); err != nil {
		return nil, err
	}
	// Take the lock before making the folder. Other processes treat a folder with no lock as a dead lease.
	if err := l.alive.Lock(); err != nil {
		return nil, err
	}
	err := os.Mkdir(l.dir(), 0o700)
	if err == nil && s.Postgres() {
		err = l.idempotent(`INSERT INTO leases (id, beat, ttl) VALUES ($1, `+nowMillis+`, $2) ON CONFLICT DO NOTHING`, l.ID, s.pg.ttl.Milliseconds())
		if err == nil {
			s.pg.keep(l)
		}
	}
	if err != nil {
		return nil, errors.Join(err, l.alive.Unlock())
	}
	return l, nil
}

// idempotent runs a statement that does no harm if it runs twice.
func (l *Lease) idempotent(query string, args ...any) error {
	if !l.store.Postgres() {
		return l.store.exec(query, args...)
	}
	return l.store.q.retryInOutage(func() error {
		_, err := l.store.q.Exec(query, args...)
		return err
	})
}

// Lost is closed once the lease has been declared dead. Its holder must then stop its engines, and call End.
func (l *Lease) Lost() <-chan struct{} { return l.lost }

// Remote reports whether a dead lease's spools are on another machine, so that nothing is known about what its engines did.
func (l *Lease) Remote() bool { return l.remote }

// Store returns the lease's store, bound to no lease.
func (l *Lease) Store() *Store { return l.store }

// Under returns the stack bound to a lease: once that is lost, every write but a blob's fails with ErrLeaseLost.
func (k *Stack) Under(l *Lease) *Stack {
	return &Stack{&Store{shared: k.shared, q: k.q, fence: l}, k.ID, k.Name}
}

// End frees the lease's locks and removes it. If it still has spools or runs, they are left to be recovered.
func (l *Lease) End() error {
	defer func() { _ = l.alive.Unlock() }()
	if l.store.Postgres() {
		l.store.pg.drop(l)
	}
	spools, err := l.Spools()
	if err != nil || len(spools) > 0 {
		return err
	}
	if runs, err := l.store.LeasedRuns(l.ID); err != nil || len(runs) > 0 {
		return err
	}
	if err := l.Unlock(); err != nil || l.remote {
		return err
	}
	if l.store.Postgres() {
		if err := l.idempotent(`DELETE FROM leases WHERE id = $1`, l.ID); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(l.dir()); err != nil {
		return err
	}
	_ = l.alive.Unlock()
	_ = os.Remove(l.alive.Path()) // another process may have been quicker
	return nil
}

// ErrBusy is what Reap's callback returns while a dead lease's engine is still stopping. The lease stays for a later call.
var ErrBusy = errors.New("an engine is still stopping")

// Reap calls clean for each dead lease, and then ends the lease. Only one process on a machine reaps at a time. So when Reap
// returns, every lease that was dead before the call is gone, unless it was busy. Several machines may clean the same Remote
// lease at once.
func (s *Store) Reap(clean func(*Lease) error) error {
	reaping := flock.New(filepath.Join(s.dir, "reap.lock"))
	if err := reaping.Lock(); err != nil {
		return err
	}
	defer func() { _ = reaping.Unlock() }()

	s = s.root()
	finish := func(l *Lease) error {
		defer func() { _ = l.alive.Unlock() }()
		switch err := clean(l); {
		case errors.Is(err, ErrBusy):
			return nil
		case err != nil:
			return err
		}
		return l.End()
	}
	// Reap this machine's leases first, because their spools show what happened.
	local, failure := s.localLeases()
	for _, id := range local {
		l := s.lease(id)
		dead, err := l.alive.TryLock()
		if dead && s.Postgres() {
			// Renew the lease, so that other machines leave its deployments alone while its engine stops.
			err = l.idempotent(`UPDATE leases SET beat = `+nowMillis+` WHERE id = $1`, id)
			if err != nil {
				_ = l.alive.Unlock()
			}
		}
		if dead && err == nil {
			err = finish(l)
		}
		failure = errors.Join(failure, err)
	}
	remote, err := s.remoteDead()
	for _, id := range remote {
		l := s.lease(id)
		l.remote = true
		failure = errors.Join(failure, finish(l))
	}
	return errors.Join(failure, err)
}

// localLeases lists the leases, live or dead, that have a folder on this machine.
func (s *Store) localLeases() ([]string, error) { return leasesIn(s.dir) }

func leasesIn(storeDir string) (ids []string, err error) {
	entries, err := os.ReadDir(filepath.Join(storeDir, "leases"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if e.IsDir() {
			ids = append(ids, e.Name())
		}
	}
	return ids, err
}

// namedLeases lists the leases that hold a lock, a run or a drive.
func (s *Store) namedLeases() ([]string, error) {
	return s.texts(`SELECT lease FROM locks UNION SELECT lease FROM runs WHERE lease != '' UNION SELECT lease FROM drives WHERE lease != ''`)
}

// remoteDead lists the leases that hold something but are not alive: expired ones, and those in a restored store.
func (s *Store) remoteDead() ([]string, error) {
	living := s.localLeases
	if s.Postgres() {
		living = func() ([]string, error) { return s.texts(`SELECT id FROM leases`) }
		if err := s.expire(); err != nil {
			return nil, err
		}
	}
	// A lease is registered before it holds anything, so reading in this order never mistakes a new lease for a dead one.
	named, err := s.namedLeases()
	if err != nil || len(named) == 0 {
		return nil, err
	}
	alive, err := living()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(named, func(id string) bool { return slices.Contains(alive, id) }), nil
}
