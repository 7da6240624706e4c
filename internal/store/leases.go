package store

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// Lease stands for one process that is changing things. Its locks, runs and spools are recorded
// under the lease's ID. The operating system frees its file lock when the process dies, and that is
// how the next process knows to clean up.
type Lease struct {
	ID    string
	store *Store
	alive *flock.Flock
}

func (s *Store) lease(id string) *Lease {
	return &Lease{ID: id, store: s, alive: flock.New(filepath.Join(s.dir, "leases", id+".lock"))}
}

func (l *Lease) dir() string { return filepath.Join(l.store.dir, "leases", l.ID) }

// NewLease starts a lease for this process.
func (s *Store) NewLease() (*Lease, error) {
	l := s.lease(hex.EncodeToString(random(8)))
	if err := os.MkdirAll(filepath.Dir(l.dir()), 0o700); err != nil {
		return nil, err
	}
	// The lock comes before the folder, which is what others look for.
	if err := l.alive.Lock(); err != nil {
		return nil, err
	}
	return l, os.Mkdir(l.dir(), 0o700)
}

// End frees the lease's locks and removes it. If it still has spools or runs, they are left to be recovered.
func (l *Lease) End() error {
	defer func() { _ = l.alive.Unlock() }()
	spools, err := l.Spools()
	if err != nil || len(spools) > 0 {
		return err
	}
	if runs, err := l.store.LeasedRuns(l.ID); err != nil || len(runs) > 0 {
		return err
	}
	if err := l.Unlock(); err != nil {
		return err
	}
	if err := os.RemoveAll(l.dir()); err != nil {
		return err
	}
	_ = l.alive.Unlock()
	_ = os.Remove(l.alive.Path()) // another process may have been quicker
	return nil
}

// Reap calls clean for each lease whose process has died, and then ends it. One process reaps at a
// time, so on return nothing that was dead before the call is left.
func (s *Store) Reap(clean func(*Lease) error) error {
	reaping := flock.New(filepath.Join(s.dir, "reap.lock"))
	if err := reaping.Lock(); err != nil {
		return err
	}
	defer func() { _ = reaping.Unlock() }()

	// A copied or restored store may name leases that have no folder.
	ids, err := s.texts(`SELECT lease FROM locks UNION SELECT lease FROM runs WHERE lease != ''`)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(s.dir, "leases"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if e.IsDir() && !slices.Contains(ids, e.Name()) {
			ids = append(ids, e.Name())
		}
	}
	for _, id := range ids {
		l := s.lease(id)
		if err := os.MkdirAll(filepath.Dir(l.dir()), 0o700); err != nil {
			return err
		}
		dead, err := l.alive.TryLock()
		if dead {
			if err = clean(l); err != nil {
				_ = l.alive.Unlock()
			} else {
				err = l.End()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// LockedError says that another process holds a deployment.
type LockedError struct{ Deployment, Purpose string }

func (e *LockedError) Error() string {
	return fmt.Sprintf("%s is locked by %s", e.Deployment, e.Purpose)
}

// Lock takes all of the deployments' locks, or none and returns a *LockedError.
func (k *Stack) Lock(l *Lease, purpose string, deployments ...string) error {
	return k.Update(func(tx *Stack) error {
		for _, name := range deployments {
			others, err := tx.texts(`SELECT purpose FROM locks WHERE stack = $1 AND deployment = $2 AND lease != $3`, k.ID, name, l.ID)
			if err != nil {
				return err
			}
			if len(others) > 0 {
				return &LockedError{name, others[0]}
			}
			err = tx.exec(`INSERT INTO locks (stack, deployment, lease, purpose) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
				k.ID, name, l.ID, purpose)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Unlock frees all of the lease's locks.
func (l *Lease) Unlock() error { return l.store.exec(`DELETE FROM locks WHERE lease = $1`, l.ID) }
