// Package store keeps runs, state, plans and secrets, encrypted, in an embedded SQLite database or in PostgreSQL.
// Its calls take no context: what a step did must be recorded even after the step is cancelled.
package store

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/diag"
)

// Store is an open store, or one transaction on it.
type Store struct {
	*shared
	q     querier
	fence *Lease // if set, every write fails once this lease is lost
}

type shared struct {
	dir      string
	named    string // the folder that was passed to Open, which may be only a link to dir
	location string
	db       *sql.DB
	prepared *prepared // nil with PostgreSQL
	cipher   *cipher
	// slots bounds the open transactions. With SQLite, this process's writers wait here instead of polling for the
	// database's lock. With PostgreSQL, it leaves connections free for the reads that they make outside their transactions.
	slots  chan *txSlot
	using  *flock.Flock // shared by all who have a folder's store open
	pg     *postgres    // nil with SQLite
	outbox Outbox
	// onState is called with each new version of a state.
	onState func(tx *Stack) error
	closed  sync.Once
}

func (h *shared) root() *Store { return &Store{shared: h, q: querier{shared: h}} }

// Open opens the store in a folder or at a postgres:// URL, making it if need be.
// With no key given, a folder's store uses a key file in that folder.
func Open(location, key string) (*Store, error) {
	if IsURL(location) && strings.TrimSpace(key) == "" {
		return nil, diag.Errorf("A PostgreSQL store needs a key",
			"Set TERRACE_KEY to the same key on every machine. For a new store, make one with: openssl rand -hex 32")
	}
	s, release, err := connect(location)
	if err != nil {
		return nil, err
	}
	err = s.refuseEmptied()
	if err == nil {
		err = s.migrate(newest)
	}
	if err == nil {
		s.cipher, err = s.unlock(key)
	}
	if err == nil {
		err = s.upgradeData()
	}
	if err == nil && !s.Postgres() {
		err = createMissing(filepath.Join(s.dir, usedFile), "")
	}
	if err == nil && s.Postgres() {
		s.dir, err = s.nodeDir()
	}
	if err == nil && s.Postgres() {
		err = s.startReceipts()
	}
	release()
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// connect reaches the database, and keeps others from opening it until release is called.
func connect(location string) (s *Store, release func(), err error) {
	if IsURL(location) {
		return connectPostgres(location)
	}
	return connectSQLite(location)
}

// Dir returns the folder for this machine's leases and spools, which with SQLite is the store's own.
func (s *Store) Dir() string { return s.dir }

// Location says where the store is, for messages. It has no password.
func (s *Store) Location() string { return s.location }

// Postgres reports whether the store is in PostgreSQL.
func (s *Store) Postgres() bool { return s.pg != nil }

// DB returns the database, for a job queue to share.
func (s *Store) DB() *sql.DB { return s.db }

// Tx returns the open transaction, or nil outside one.
func (s *Store) Tx() *sql.Tx {
	if s.q.tx == nil {
		return nil
	}
	return s.q.tx.Tx
}

// Ping reports whether the database answers now. It does not retry during a restart.
func (s *Store) Ping(ctx context.Context) error { return s.db.PingContext(ctx) }

// Close closes the store.
func (s *Store) Close() (err error) {
	s.closed.Do(func() {
		if s.Postgres() {
			err = errors.Join(s.pg.close(), s.db.Close())
		} else {
			err = errors.Join(s.db.Close(), s.using.Unlock())
		}
	})
	return err
}

// Verify checks the structure of a SQLite database. For PostgreSQL, it only checks the connection.
func (s *Store) Verify() error {
	if s.Postgres() {
		return s.Ping(context.Background())
	}
	problems, err := s.texts(`PRAGMA quick_check`)
	if err == nil && !slices.Equal(problems, []string{"ok"}) {
		return diag.Errorf("The store is damaged", "%s. Restore %s from a backup.", strings.Join(problems, "; "), s.location)
	}
	return err
}
