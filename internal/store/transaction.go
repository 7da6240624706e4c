package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// The classes of PostgreSQL's advisory locks.
const (
	lockOpening = 0x74657200 + iota
	lockStore
	lockStack
)

// idleTimeout is how long PostgreSQL lets a frozen or vanished process keep a transaction's locks.
const idleTimeout = "30s"

var (
	// ErrRolledBack means that the connection was lost during a transaction, and that none of it was stored.
	ErrRolledBack = errors.New("the connection to the database was lost, and the change was not stored")
	// ErrUnknownCommit means that the connection was lost during a commit and did not come back. It is not safe to repeat
	// the transaction.
	ErrUnknownCommit = errors.New("the connection to the database was lost, and the change may or may not be stored")
)

// scope is what a transaction locks: one stack, or the whole store if stack is empty. Transactions with the same scope run
// one at a time.
type scope struct{ stack string }

type transaction struct {
	*sql.Tx
	slot   *txSlot
	held   []scope
	fenced *Lease
}

// Update runs fn in one transaction, or in the one already open. Inside it, write only through its argument.
// It runs one at a time with every other Store.Update. Once it has updated a stack, that stack's own updates wait for it
// too. Inside a Stack.Update it takes no further lock, because waiting for the store's lock while holding a stack's could
// deadlock.
func (s *Store) Update(fn func(*Store) error) error { return s.transact(&scope{}, fn) }

// Update runs fn in one transaction. Transactions on the same stack run one at a time. A transaction that updates several
// stacks must be opened by Store.Update.
func (k *Stack) Update(fn func(*Stack) error) error {
	return k.transact(&scope{k.ID}, func(tx *Store) error { return fn(&Stack{tx, k.ID, k.Name}) })
}

// Repeatable is Update for an fn with no effect outside the store. It runs again if a restart of the database undid it.
func (k *Stack) Repeatable(fn func(*Stack) error) error {
	return k.repeating(func() error { return k.Update(fn) })
}

func (s *Store) repeating(update func() error) error {
	for tries := 1; ; tries++ {
		if err := update(); tries == 3 || s.q.tx != nil || !errors.Is(err, ErrRolledBack) {
			return err
		}
	}
}

// exec runs one statement while holding the stack's lock.
func (k *Stack) exec(query string, args ...any) error {
	return k.Repeatable(func(tx *Stack) error { return tx.Store.exec(query, args...) })
}

func (s *Store) transact(within *scope, fn func(*Store) error) error {
	if s.q.tx != nil {
		if err := s.enter(within); err != nil {
			return err
		}
		return fn(s)
	}
	tx, err := s.begin(within)
	if err != nil {
		return err
	}
	defer tx.end()
	if err := fn(tx); err != nil {
		if s.Postgres() && unreachable(err) && tx.Tx().Rollback() != nil {
			s.pg.noteOutage()
			return fmt.Errorf("%w: %w", ErrRolledBack, err)
		}
		return err
	}
	switch err := tx.Tx().Commit(); {
	case err == nil:
		return nil
	case s.Postgres() && unreachable(err):
		s.pg.noteOutage()
		return s.resolveCommit(tx.q.tx.slot, err)
	default:
		return fmt.Errorf("writing to the store: %w", err)
	}
}

// begin opens a transaction that has its lock. The caller must end it.
func (s *Store) begin(within *scope) (tx *Store, err error) {
	var options sql.TxOptions
	if s.Postgres() {
		// Whatever the server's default, a statement must see what the lock's last holder wrote.
		options.Isolation = sql.LevelReadCommitted
	}
	err = s.q.retryInOutage(func() error {
		slot := <-s.slots
		raw, err := s.db.BeginTx(context.Background(), &options)
		if err != nil {
			s.slots <- slot
			return fmt.Errorf("writing to the store: %w", err)
		}
		tx = &Store{shared: s.shared, q: querier{s.shared, &transaction{Tx: raw, slot: slot}}, fence: s.fence}
		err = tx.writeReceipt()
		if err == nil {
			err = tx.enter(within)
		}
		if err != nil {
			tx.end()
		}
		return err
	})
	return tx, err
}

func (s *Store) end() {
	_ = s.Tx().Rollback() // after a commit it does nothing
	s.slots <- s.q.tx.slot
}

// enter takes a scope's lock, and checks that the store's lease is not lost. Locking the store before any stack rules out a
// deadlock. That order is enforced with SQLite too, so that any test can catch a violation.
func (s *Store) enter(within *scope) error {
	tx := s.q.tx
	oneStack := len(tx.held) > 0 && tx.held[0].stack != ""
	switch {
	case within == nil || slices.Contains(tx.held, *within) || oneStack && within.stack == "":
	case oneStack:
		return errors.New("a transaction on one stack cannot update another; open it with Store.Update")
	default:
		if err := s.lock(*within); err != nil {
			return fmt.Errorf("writing to the store: %w", err)
		}
		tx.held = append(tx.held, *within)
	}
	if s.fence == nil || tx.fenced == s.fence {
		return nil
	}
	err := s.checkFence()
	if err == nil {
		tx.fenced = s.fence
	}
	return err
}

func (s *Store) lock(within scope) error {
	if !s.Postgres() {
		return nil
	}
	class := lockStack
	if within.stack == "" {
		class = lockStore
	}
	_, err := s.q.Exec(`SELECT pg_advisory_xact_lock($1, $2)`, class, int32(crc32.ChecksumIEEE([]byte(within.stack))>>1))
	return err
}

const setIdleTimeout = `set_config('idle_in_transaction_session_timeout', '` + idleTimeout + `', true)`
