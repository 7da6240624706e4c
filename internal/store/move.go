package store

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/diag"
)

// origin is what must be known of a store to copy its tables into another.
type origin struct {
	Format  int64
	Machine string
	Dir     string // "" for PostgreSQL
}

func (s *Store) origin() (origin, error) {
	from := origin{Machine: thisMachine()}
	if !s.Postgres() {
		from.Dir = filepath.ToSlash(s.named)
	}
	err := s.q.QueryRow(`SELECT MAX(version_id) FROM goose_db_version`).Scan(&from.Format)
	return from, err
}

// loadInto copies rows into an empty store that nobody is using. It copies all of them or none.
func loadInto(location string, from origin, source func(take func(piece) error) error) (err error) {
	s, release, err := connect(location)
	if err != nil {
		return err
	}
	defer func() {
		release()
		err = errors.Join(err, s.Close())
	}()
	// Check before migrating, so that a database that holds something else is not changed.
	if err := s.requireEmpty(); err != nil {
		return err
	}
	if err := s.requireAlone(); err != nil {
		return err
	}
	// Load the rows into the schema version that they come from, so that later migrations see them.
	if err := s.migrate(from.Format); err != nil {
		return err
	}
	err = s.transact(nil, func(tx *Store) error {
		existing, err := tx.tables()
		if err != nil {
			return err
		}
		// The source's rows replace what opening this store wrote.
		for _, name := range existing {
			if !filledOnOpen(name) {
				continue
			}
			if err := tx.exec(`DELETE FROM ` + quoted(name)); err != nil {
				return err
			}
		}
		l := &loader{tx: tx}
		if err := source(l.take); err != nil {
			return err
		}
		return tx.relocate(from)
	})
	if err != nil {
		return err
	}
	return errors.Join(s.migrate(newest), s.Verify())
}

// filledOnOpen reports whether a table gets rows when a new store is opened.
func filledOnOpen(table string) bool { return table == "keys" || table == "upgrades" }

// requireEmpty fails if the store holds any data. A store that has only been opened counts as empty.
func (s *Store) requireEmpty() error {
	names, err := s.tables()
	if err != nil {
		return err
	}
	for _, name := range names {
		var filled bool
		if err := s.q.QueryRow(`SELECT EXISTS (SELECT 1 FROM ` + quoted(name) + `)`).Scan(&filled); err != nil {
			return err
		}
		if filled && !filledOnOpen(name) && name != "turns" && !isQueue(name) {
			return diag.Errorf("The store in "+s.location+" is not empty", "It has %s, and nothing is ever overwritten. Choose a new folder or a new database.", name)
		}
	}
	return nil
}

// requireAlone fails if another process has the store open. The caller keeps others from opening it.
func (s *Store) requireAlone() error {
	inUse := diag.Errorf("The store in "+s.location+" is in use", "Stop every terrace server and command that uses it, then try again.")
	if !s.Postgres() {
		if err := s.using.Unlock(); err != nil {
			return err
		}
		if alone, err := s.using.TryLock(); alone || err != nil {
			return err
		}
		return errors.Join(inUse, s.using.RLock())
	}
	// The session of a process that has just ended may still be listed for a moment.
	_, err := backoff.Retry(context.Background(), func() ([]string, error) {
		others, err := s.texts(`SELECT application_name FROM pg_stat_activity
			WHERE datname = current_database() AND application_name LIKE 'terrace %' AND application_name != $1`, s.pg.name)
		if len(others) > 0 {
			return others, inUse
		}
		return nil, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxTries(20))
	return err
}

// relocate rewrites the stacks' folder paths into the form that this store uses.
func (s *Store) relocate(from origin) error {
	if !s.Postgres() && path.Base(from.Dir) == filepath.Base(s.named) {
		return nil // the folder has the same name as before, so the relative paths still hold
	}
	rows, err := s.stackRows()
	if err != nil {
		return err
	}
	for _, r := range rows {
		dir, known := strings.CutPrefix(r.dir, from.Machine)
		// A server's stacks have a marker instead of a folder.
		if from.Dir != "" && !path.IsAbs(r.dir) && !strings.Contains(r.dir, ":") {
			dir, known = path.Join(path.Dir(from.Dir), r.dir), true
		}
		if !known {
			continue
		}
		if s.Postgres() {
			dir = from.Machine + dir
		} else {
			dir = s.relative(filepath.FromSlash(dir))
		}
		if err := s.exec(`UPDATE stacks SET dir = $2 WHERE id = $1`, r.id, dir); err != nil {
			return err
		}
	}
	return nil
}

// MoveTo copies a folder's store into an empty PostgreSQL database, and marks the folder so that it can no longer be opened.
// The key stays the same. Dead leases must have been reaped, and the store must be closed afterwards.
func (s *Store) MoveTo(ctx context.Context, target string) error {
	switch {
	case s.Postgres():
		return diag.Errorf("The store is in PostgreSQL already", "To copy it elsewhere, use terrace backup and terrace restore.")
	case !IsURL(target):
		return diag.Errorf("A store moves only to PostgreSQL", "Give a URL such as postgres://USER@HOST/DATABASE. For another folder, move the folder.")
	}
	opening := flock.New(filepath.Join(s.dir, openLock))
	if err := opening.Lock(); err != nil {
		return err
	}
	defer func() { _ = opening.Unlock() }()
	if err := s.requireAlone(); err != nil {
		return err
	}
	leases, err := s.localLeases()
	if err != nil {
		return err
	}
	if len(leases) > 0 {
		return diag.Errorf("The store in "+s.location+" is in use", "An engine is still running or stopping. Wait for it with terrace runs, then try again.")
	}
	mark := filepath.Join(s.dir, LinkFile)
	return s.snapshot(ctx, func(view *Store) error {
		from, err := view.origin()
		if err != nil {
			return err
		}
		marked := false
		err = loadInto(target, from, func(take func(piece) error) error {
			if err := view.dump(take); err != nil {
				return err
			}
			// Mark it before the commit, so that a crash cannot leave two stores that can both be opened.
			marked = true
			return writeSynced(mark, []byte(Shown(target)+"\n"))
		})
		if err != nil && marked {
			return errors.Join(err, diag.Errorf("The move may not be complete",
				"If terrace runs --store %s shows no runs, delete %s and move again.", Shown(target), mark))
		}
		return err
	})
}
