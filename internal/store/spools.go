package store

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
)

// Spool is a folder where a keeper leaves the state that the engine hands over during one step.
type Spool struct {
	Dir string
	Ticket
}

// Ticket says whose a spool is, for whoever takes it in.
type Ticket struct {
	ID       string      `json:"id"`
	Stack    string      `json:"stack"`
	Unit     addr.Unit   `json:"unit"`
	Run      string      `json:"run,omitempty"`
	By       string      `json:"by"`
	Note     string      `json:"note"`               // what the step was for
	Base     int         `json:"base"`               // the state version that it started from
	Folder   string      `json:"folder"`             // the unit's
	Location string      `json:"location,omitempty"` // of the state; "" for the store
	From     source.Hash `json:"from,omitempty"`     // the file that the step pushes
}

const ticketFile = "ticket"

// NewSpool makes a spool for a step.
func (l *Lease) NewSpool(t Ticket) (*Spool, error) {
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
	draft := filepath.Join(dir, ticketFile+".new")
	if err := writeSynced(draft, sealed); err != nil {
		return nil, err
	}
	return &Spool{dir, t}, os.Rename(draft, filepath.Join(dir, ticketFile))
}

// Spools returns the spools that have not been removed.
func (l *Lease) Spools() ([]*Spool, error) {
	if l.remote {
		return nil, nil
	}
	entries, err := os.ReadDir(l.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var spools []*Spool
	for _, e := range entries {
		s := &Spool{Dir: filepath.Join(l.dir(), e.Name())}
		sealed, err := os.ReadFile(filepath.Join(s.Dir, ticketFile))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = l.store.cipher.openJSON("ticket", sealed, &s.Ticket)
		}
		if err != nil {
			return nil, err
		}
		spools = append(spools, s)
	}
	return spools, nil
}

// Remove deletes a spool whose content has been taken in.
func (s *Spool) Remove() error {
	if err := os.Remove(filepath.Join(s.Dir, ticketFile)); err != nil {
		return err
	}
	return os.RemoveAll(s.Dir)
}
