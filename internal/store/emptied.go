package store

import (
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/diag"
)

// usedFile marks a folder that has held a store. The key file cannot serve, because there is none if the key is in the
// environment.
const usedFile = "used"

// refuseEmptied fails if the folder has held a store, and its database is now empty or was missing.
// If it were treated as a new store, every resource would be created again.
func (s *Store) refuseEmptied() error {
	if s.Postgres() {
		return nil
	}
	tables, err := s.texts(`SELECT name FROM sqlite_master WHERE type = 'table'`)
	var keys []string
	if slices.Contains(tables, "keys") {
		keys, err = s.texts(`SELECT name FROM keys WHERE name = 'data'`)
	}
	// The key file is written after the tables, and just before its row.
	used := hasFile(s.dir, usedFile) || hasFile(s.dir, "leases") || len(tables) == 0 && hasFile(s.dir, keyFile)
	if err != nil || len(keys) > 0 || !used {
		return nil //nolint:nilerr // migrate says what is wrong with a database that cannot be read
	}
	return diag.Errorf("Cannot read the store",
		"It is damaged: %s is empty or missing, but the folder has held a store. Put the file back, or run terrace restore with a backup. "+
			"Only if nothing was ever applied from it, delete %s to start again.", filepath.Join(s.dir, DatabaseFile), s.dir)
}
