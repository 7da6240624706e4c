package store

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/spools"
)

// NewSpool makes a spool for a step.
func (l *Lease) NewSpool(t spools.Ticket) (*spools.Spool, error) {
	t.ID = hex.EncodeToString(random(8))
	sealed, err := l.store.cipher.sealJSON("ticket", t)
	if err != nil {
		return nil, err
	}
	// It counts as a spool only once its ticket is whole.
	dir := filepath.Join(l.dir(), t.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	draft := filepath.Join(dir, spools.TicketFile+".new")
	if err := writeSynced(draft, sealed); err != nil {
		return nil, err
	}
	return &spools.Spool{Dir: dir, Ticket: t}, os.Rename(draft, filepath.Join(dir, spools.TicketFile))
}

// Spools returns the spools that have not been removed.
func (l *Lease) Spools() ([]*spools.Spool, error) {
	if l.remote {
		return nil, nil
	}
	entries, err := os.ReadDir(l.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []*spools.Spool
	for _, e := range entries {
		s := &spools.Spool{Dir: filepath.Join(l.dir(), e.Name())}
		sealed, err := os.ReadFile(filepath.Join(s.Dir, spools.TicketFile))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = l.store.cipher.openJSON("ticket", sealed, &s.Ticket)
		}
		if err != nil {
			return nil, err
		}
		found = append(found, s)
	}
	return found, nil
}
