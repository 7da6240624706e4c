package service

import (
	"context"
	"strconv"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/source/written"
)

// Files lists what a unit's applies have written. Such files often hold keys, so reading them needs the right to read state.
func (s *Service) Files(ctx context.Context, stackName string, u addr.Unit) ([]written.File, error) {
	k, who, err := s.open(ctx, stackName)
	if err != nil {
		return nil, err
	}
	if err := recordReading(who, k, u, "the list of written files"); err != nil {
		return nil, err
	}
	return history.WrittenFiles(k.Store, u)
}

// File returns the content of one of a unit's Files. Each reading is recorded.
func (s *Service) File(ctx context.Context, stackName string, u addr.Unit, name string) ([]byte, error) {
	k, who, err := s.open(ctx, stackName)
	if err != nil {
		return nil, err
	}
	if err := need(who, auth.ReadState, k, u.Deployment); err != nil {
		return nil, err
	}
	f, content, err := history.WrittenFile(k.Store, u, name)
	if err != nil {
		return nil, err
	}
	if f.Hash == "" {
		return nil, auth.Refuse(auth.ErrNotFound, "No such file", "%s has written no file named %q. A symbolic link cannot be downloaded.", u, name)
	}
	if err := recordReading(who, k, u, "the file "+strconv.Quote(f.Path)); err != nil {
		return nil, err
	}
	return content, nil
}
