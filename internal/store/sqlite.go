package store

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver

	"github.com/terrace/terrace/internal/diag"
)

// DatabaseFile is the database in a store's folder.
const DatabaseFile = "terrace.db"

const (
	openLock     = "open.lock"
	useLock      = "use.lock"
	folderRemedy = "%v. Choose a folder that you can write to, with --store or TERRACE_STORE."
)

// Exists reports whether a store has been made at a location, even if only part of it is left. A URL always counts as one.
func Exists(location string) bool {
	if IsURL(location) {
		return true
	}
	dir, err := folderOf(location)
	return err != nil || hasFile(dir, DatabaseFile) || hasFile(dir, keyFile) || hasFile(dir, usedFile)
}

func hasFile(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func connectSQLite(location string) (_ *Store, release func(), err error) {
	dir, err := folderOf(location)
	if err != nil {
		return nil, nil, err
	}
	if err := makeFolder(dir); err != nil {
		return nil, nil, diag.Errorf("Cannot make the store", folderRemedy, err)
	}
	opening, using := flock.New(filepath.Join(dir, openLock)), flock.New(filepath.Join(dir, useLock))
	defer func() {
		if err != nil {
			_, _ = using.Unlock(), opening.Unlock()
		}
	}()
	err = opening.Lock()
	if err == nil {
		err = using.RLock()
	}
	if err != nil {
		return nil, nil, diag.Errorf("Cannot open the store", folderRemedy, err)
	}
	if to, err := os.ReadFile(filepath.Join(dir, LinkFile)); err == nil {
		return nil, nil, diag.Errorf("The store has moved to PostgreSQL",
			"%s is out of date. Set TERRACE_STORE to %s and TERRACE_KEY to the store's key.", dir, strings.TrimSpace(string(to)))
	}
	path := filepath.Join(dir, DatabaseFile)
	if err := createMissing(path, ""); err != nil {
		return nil, nil, err
	}
	dsn := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)",
	}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, nil, err
	}
	db.SetMaxIdleConns(8)
	h := &shared{dir: dir, named: location, prepared: newPrepared(db), location: dir, db: db, slots: newSlots("", 1), using: using}
	return h.root(), func() { _ = opening.Unlock() }, nil
}
