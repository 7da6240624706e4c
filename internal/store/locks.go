package store

import (
	"database/sql"
	"fmt"
)

// LockedError says that another process holds a deployment.
type LockedError struct{ Deployment, Purpose string }

func (e *LockedError) Error() string {
	return fmt.Sprintf("%s is locked by %s", e.Deployment, e.Purpose)
}

// LockKind is the kind of work that holds a deployment's lock. Recovery uses it to tell what a lost process may have done.
type LockKind string

// The kinds. They are stored.
const (
	RunLock   LockKind = "run"
	StateLock LockKind = "state" // a terrace state command
	ExecLock  LockKind = "exec"  // terrace exec, whose engine may change infrastructure outside any run
)

// Lock takes the locks of all the deployments. If one is held, it takes none and returns a *LockedError.
// The purpose is only shown to whoever finds a deployment locked.
func (k *Stack) Lock(l *Lease, kind LockKind, purpose string, deployments ...string) error {
	return k.Under(l).Repeatable(func(tx *Stack) error {
		for _, name := range deployments {
			if err := tx.checkUnlocked(name, l.ID); err != nil {
				return err
			}
			err := tx.exec(`INSERT INTO locks (stack, deployment, lease, kind, purpose) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
				k.ID, name, l.ID, string(kind), purpose)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Unlock frees all of the lease's locks.
func (l *Lease) Unlock() error { return l.idempotent(`DELETE FROM locks WHERE lease = $1`, l.ID) }

// Free releases a lease's lock on one deployment. Call it in the transaction that ends the deployment's drive.
func (k *Stack) Free(l *Lease, deployment string) error {
	return k.exec(`DELETE FROM locks WHERE stack = $1 AND deployment = $2 AND lease = $3`, k.ID, deployment, l.ID)
}

// Held is a deployment's lock.
type Held struct {
	Stack, Deployment, Lease string
	Kind                     LockKind
	Purpose                  string
}

func (s *Store) locks(where string, args ...any) ([]Held, error) {
	return collect(s, func(rows *sql.Rows) (h Held, err error) {
		err = rows.Scan(&h.Stack, &h.Deployment, &h.Lease, &h.Kind, &h.Purpose)
		return h, err
	}, `SELECT stack, deployment, lease, kind, purpose FROM locks WHERE `+where, args...)
}

// Locks returns the locks that the lease holds.
func (l *Lease) Locks() ([]Held, error) { return l.store.locks(`lease = $1`, l.ID) }

// LockHolder returns the lease that holds a deployment's lock; "" if none does.
func (k *Stack) LockHolder(deployment string) (string, error) {
	held, err := k.locks(`stack = $1 AND deployment = $2`, k.ID, deployment)
	if len(held) == 0 {
		return "", err
	}
	return held[0].Lease, nil
}
