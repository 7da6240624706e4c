// Package spools describes a spool: the folder in which a keeper leaves the state that the engine saves during one step.
// The store creates spools and recovery reads them. A runner only needs to know where one is.
package spools

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/source"
)

// Spool is one step's spool.
type Spool struct {
	Dir string
	Ticket
}

// Ticket says which step a spool belongs to, for whoever collects its state. Its JSON is a stored format.
type Ticket struct {
	ID       string      `json:"id"`
	Stack    string      `json:"stack"`
	Unit     addr.Unit   `json:"unit"`
	Run      string      `json:"run,omitempty"`
	By       string      `json:"by"`
	Purpose  Purpose     `json:"note"`
	Note     string      `json:"detail,omitempty"`   // for the state's history, if Purpose does not say enough
	Base     int         `json:"base"`               // the state version that the step started from
	Folder   string      `json:"folder"`             // where the unit's engine runs
	Location string      `json:"location,omitempty"` // of the state; "" for the store
	From     source.Hash `json:"from,omitempty"`     // the file that the step pushes
}

// Label is what the state's history says of a version that the step wrote.
func (t Ticket) Label() string { return cmp.Or(t.Note, string(t.Purpose)) }

// TicketFile is the file in a spool that holds its ticket. A folder without one is not a spool.
const TicketFile = "ticket"

// Remove deletes a spool whose state has been collected.
func (s *Spool) Remove() error {
	if err := os.Remove(filepath.Join(s.Dir, TicketFile)); err != nil {
		return err
	}
	return os.RemoveAll(s.Dir)
}
