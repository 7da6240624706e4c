// Package store keeps runs, state, plans and secrets, encrypted, in an embedded SQLite database.
// Its calls take no context: what a step did must be recorded even after the step is cancelled.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver

	"github.com/terrace/terrace/internal/diag"
)

//go:embed migrations/*.sql
var migrations embed.FS

const databaseFile = "terrace.db"

// Store is an open store, or one transaction on it.
type Store struct {
	*shared
	q querier
}

type shared struct {
	dir    string
	db     *sql.DB
	cipher *cipher
	writer sync.Mutex // spares this process's writers SQLite's polling
}

type querier interface {
	Exec(query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
	QueryRow(query string, args ...any) *sql.Row
}

// Exists reports whether dir holds a store.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, databaseFile))
	return err == nil
}

// Open opens the store in dir, making it if need be. With no key given, it uses a key file in dir.
func Open(dir, key string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, diag.Errorf("Cannot make the store", "%v. Choose a folder that you can write to, with --store or TERRACE_STORE.", err)
	}
	opening := flock.New(filepath.Join(dir, "open.lock"))
	if err := opening.Lock(); err != nil {
		return nil, diag.Errorf("Cannot open the store", "%v. Choose a folder that you can write to, with --store or TERRACE_STORE.", err)
	}
	defer func() { _ = opening.Unlock() }()

	path := filepath.Join(dir, databaseFile)
	for name, content := range map[string]string{filepath.Join(dir, ".gitignore"): "*\n", path: ""} {
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
				return nil, err
			}
		}
	}
	dsn := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)",
	}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(8)
	s := &Store{shared: &shared{dir: dir, db: db}, q: db}
	if err = s.migrate(); err == nil {
		s.cipher, err = s.unlock(key)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *Store) migrate() error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.db, files)
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(context.Background())
	if err != nil {
		return diag.Errorf("Cannot read the store", "%s: %v. Restore that folder from a backup.", s.dir, err)
	}
	if current > known {
		return diag.Errorf("The store is from a newer Terrace",
			"%s has format %d, and this version knows up to %d. Upgrade Terrace.", s.dir, current, known)
	}
	if current < known {
		if _, err := provider.Up(context.Background()); err != nil {
			return fmt.Errorf("migrating the store in %s: %w", s.dir, err)
		}
	}
	return nil
}

// Dir returns the store's folder.
func (s *Store) Dir() string { return s.dir }

// Close closes the store.
func (s *Store) Close() error { return s.db.Close() }

// Update runs fn in one transaction, or in the one already open. Inside it, write only through its argument.
func (s *Store) Update(fn func(*Store) error) error {
	if _, open := s.q.(*sql.Tx); open {
		return fn(s)
	}
	s.writer.Lock()
	defer s.writer.Unlock()
	tx, err := s.db.Begin()
	if err != nil {
		return fmt.Errorf("writing to the store: %w", err)
	}
	if err := fn(&Store{shared: s.shared, q: tx}); err != nil {
		_ = tx.Rollback()
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("writing to the store: %w", err)
	}
	return nil
}

func (s *Store) exec(query string, args ...any) error {
	return s.Update(func(tx *Store) error {
		if _, err := tx.q.Exec(query, args...); err != nil {
			return fmt.Errorf("writing to the store: %w", err)
		}
		return nil
	})
}

// collect runs a query and reads each row.
func collect[T any](s *Store, read func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := s.q.Query(query, args...)
	if err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	defer func() { _ = rows.Close() }()
	var out []T
	for rows.Next() {
		item, err := read(rows)
		if err != nil {
			return nil, err
		}
		out = append(out, item)
	}
	return out, rows.Err()
}

// texts runs a query for one text column.
func (s *Store) texts(query string, args ...any) ([]string, error) {
	return collect(s, func(rows *sql.Rows) (text string, err error) {
		err = rows.Scan(&text)
		return text, err
	}, query, args...)
}

// documents runs a query for one sealed column.
func documents[T any](s *Store, kind, query string, args ...any) ([]T, error) {
	return collect(s, func(rows *sql.Rows) (doc T, err error) {
		var sealed []byte
		if err = rows.Scan(&sealed); err == nil {
			err = s.cipher.openJSON(kind, sealed, &doc)
		}
		return doc, err
	}, query, args...)
}

// document is documents for at most one row; none gives the zero value.
func document[T any](s *Store, kind, query string, args ...any) (T, error) {
	docs, err := documents[T](s, kind, query, args...)
	if len(docs) == 0 {
		return *new(T), err
	}
	return docs[0], nil
}

// put runs a statement whose last parameter is the sealed document.
func put[T any](s *Store, kind string, doc T, query string, args ...any) error {
	sealed, err := s.cipher.sealJSON(kind, doc)
	if err != nil {
		return err
	}
	return s.exec(query, append(args, sealed)...)
}

// Verify checks the structure of the database.
func (s *Store) Verify() error {
	faults, err := s.texts(`PRAGMA quick_check`)
	if err == nil && !slices.Equal(faults, []string{"ok"}) {
		return diag.Errorf("The store is damaged", "%s. Restore %s from a backup.", strings.Join(faults, "; "), s.dir)
	}
	return err
}
