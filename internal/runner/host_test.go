package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/statefile"
)

// memoryHost is a Host for one unit, which keeps blobs and state in memory.
type memoryHost struct {
	source.Memory
	spools   string // the folder that holds them
	identity *age.X25519Identity
	current  statefile.Version
}

func newMemoryHost(t *testing.T) *memoryHost {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	return &memoryHost{spools: t.TempDir(), identity: identity}
}

func (h *memoryHost) Blob(hash source.Hash) ([]byte, error) {
	if hash == "" {
		return nil, nil
	}
	return h.Memory.Blob(hash)
}

func (h *memoryHost) Batch() Batch              { return h }
func (h *memoryHost) Flush() error              { return nil }
func (h *memoryHost) SpoolKey() (string, error) { return h.identity.Recipient().String(), nil }
func (h *memoryHost) Recover(context.Context) error {
	return errors.New("a step left its folder claimed")
}
func (h *memoryHost) Progress(addr.Unit, string) {}
func (h *memoryHost) Notice(string)              {}

func (h *memoryHost) KeepCopy(addr.Unit, statefile.Version, statefile.File) error {
	return errors.New("the unit has no backend")
}

func (h *memoryHost) OpenSpool(ticket spools.Ticket) (*spools.Spool, statefile.Version, error) {
	dir, err := os.MkdirTemp(h.spools, "")
	if err != nil {
		return nil, h.current, err
	}
	ticket.ID = filepath.Base(dir)
	return &spools.Spool{Dir: dir, Ticket: ticket}, h.current, os.WriteFile(filepath.Join(dir, spools.TicketFile), nil, 0o600)
}

func (h *memoryHost) Collect(spool *spools.Spool) (*Collected, error) {
	left, err := keeper.Collect(context.Background(), spool.Dir, h.identity, func() {})
	if err != nil {
		return nil, err
	}
	for _, raw := range left.States {
		h.current.Version++
		h.current.Content, err = h.PutBlob(raw)
		if err != nil {
			return nil, err
		}
	}
	output := engine.ReadApply(ScratchOf(spool.Folder))
	return &Collected{Orderly: left.Orderly, Added: len(left.States) > 0, Current: h.current.Content, Output: output}, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
