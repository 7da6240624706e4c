package service

import (
	"context"
	"errors"
	"time"

	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/releases"
)

type moduleReaderKey struct{}

// AsModuleReader returns a context that may download modules and do nothing else, if the token is one that a run was lent.
func (s *Service) AsModuleReader(ctx context.Context, token string) (_ context.Context, ok bool) {
	if _, err := catalog.ModuleReader.Open(s.Auth, token); err != nil {
		return ctx, false
	}
	return context.WithValue(ctx, moduleReaderKey{}, true), true
}

func mayReadModules(ctx context.Context) error {
	if ctx.Value(moduleReaderKey{}) != nil {
		return nil
	}
	_, err := caller(ctx)
	return err
}

// archiveTicket lets its holder download one version.
type archiveTicket struct {
	Address string `json:"a"`
	Version string `json:"v"`
	Path    string `json:"p"`
}

const (
	archiveTickets auth.Signed[archiveTicket] = "module-archive"
	ticketLifetime                            = 10 * time.Minute
)

// ModuleTicket returns a ticket for ModuleArchive, and the module's folder in that archive.
func (s *Service) ModuleTicket(ctx context.Context, address, version string) (ticket, folder string, _ error) {
	if err := mayReadModules(ctx); err != nil {
		return "", "", err
	}
	m, err := catalog.PublishedModule(s.store, address)
	if err != nil {
		return "", "", err
	}
	// An engine shows an error from here in full, but waits only briefly. So a slow first fetch is left for the download to await.
	briefly, cancel := context.WithTimeout(ctx, releases.Patience)
	defer cancel()
	pin, err := s.releases.Pin(briefly, address, version)
	if errors.Is(err, context.DeadlineExceeded) {
		pin.Path, err = m.Path, nil
	}
	if err != nil {
		return "", "", err
	}
	ticket, err = archiveTickets.Sign(s.Auth, archiveTicket{address, version, pin.Path}, ticketLifetime)
	return ticket, pin.Path, err
}

// ModuleArchive returns the gzipped tar file that a ticket is for. The ticket is all the authority that it needs.
func (s *Service) ModuleArchive(ctx context.Context, ticket string) ([]byte, error) {
	t, err := archiveTickets.Open(s.Auth, ticket)
	if err != nil {
		return nil, err
	}
	pin, err := s.releases.Pin(ctx, t.Address, t.Version)
	if err != nil {
		return nil, err
	}
	if pin.Path != t.Path {
		return nil, conflict("The module has changed", "It was published from another folder just now. Run the command again.")
	}
	return s.store.Blob(pin.Archive)
}
