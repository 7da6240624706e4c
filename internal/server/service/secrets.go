package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/secret"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/store"
)

// SecretInfo is a secret without its value, which can never be read back.
type SecretInfo struct {
	store.SecretName
	By string    `json:"by"`
	At time.Time `json:"at"`

	Imported bool `json:"imported,omitempty" doc:"An import has stored it, and no person has replaced it."`
}

// Secrets lists the secrets that a stack may read. With no stack, it lists those of all variable sets.
func (s *Service) Secrets(ctx context.Context, stackName string) ([]SecretInfo, error) {
	owner, visible := s.store.Server(), func(store.SecretName) bool { return true }
	if stackName == "" {
		if _, err := admin(ctx); err != nil {
			return nil, err
		}
	} else {
		k, p, err := s.open(ctx, stackName)
		if err != nil {
			return nil, err
		}
		owner, visible = k.Store, func(n store.SecretName) bool {
			return (n.Varset == "" || k.Local || slices.Contains(k.Varsets, n.Varset)) && (n.Deployment == "" || p.Can(auth.View, k.Name, n.Deployment))
		}
	}
	all, err := owner.Secrets()
	var infos []SecretInfo
	for _, secret := range all {
		if visible(secret.SecretName) {
			infos = append(infos, SecretInfo{secret.SecretName, secret.By, secret.At, secret.Imported})
		}
	}
	return infos, err
}

// secretOwner returns where a secret is kept, if the caller may change it. Only a server's administrator may change a variable set.
func (s *Service) secretOwner(ctx context.Context, stackName string, n store.SecretName) (*store.Stack, *auth.Principal, error) {
	if stackName == "" || n.Varset != "" {
		p, err := admin(ctx)
		if err == nil && n.Varset == "" {
			err = diag.Errorf("The secret needs a stack or a variable set", "Say which one it belongs to.")
		}
		return s.store.Server(), p, err
	}
	k, p, err := s.open(ctx, stackName)
	if err != nil {
		return nil, nil, err
	}
	return k.Store, p, need(p, auth.Manage, k, n.Deployment)
}

// SetSecret stores a secret of a stack, or of a variable set. Nothing can read it back.
func (s *Service) SetSecret(ctx context.Context, stackName string, n store.SecretName, value string) error {
	owner, p, err := s.admitSecret(ctx, stackName, n, value)
	if err != nil {
		return err
	}
	return secret.Set(owner, actor(p), []store.SecretName{n}, value)
}

// ImportSecret is SetSecret for an import. It leaves a secret that a person has entered.
func (s *Service) ImportSecret(ctx context.Context, stackName string, n store.SecretName, value string) error {
	owner, p, err := s.admitSecret(ctx, stackName, n, value)
	if err != nil {
		return err
	}
	return secret.Import(owner, actor(p), n, value)
}

// admitSecret is secretOwner for a new value, which it checks.
func (s *Service) admitSecret(ctx context.Context, stackName string, n store.SecretName, value string) (*store.Stack, *auth.Principal, error) {
	owner, p, err := s.secretOwner(ctx, stackName, n)
	err = cmp.Or(err, secret.CheckName(n), secret.CheckValue(n.Name, value))
	if err != nil {
		return nil, nil, err
	}
	if n.Env && sandbox.Reserved(n.Name) {
		return nil, nil, runner.ReservedVariable(n.Name)
	}
	if n.Deployment != "" && !addr.ValidName(n.Deployment) {
		return nil, nil, diag.Errorf("Invalid deployment name", "Give one of the stack's deployments, or none for all of them.")
	}
	return owner, p, nil
}

// DeleteSecret removes a secret.
func (s *Service) DeleteSecret(ctx context.Context, stackName string, n store.SecretName) error {
	owner, p, err := s.secretOwner(ctx, stackName, n)
	if err != nil {
		return err
	}
	all, err := owner.Secrets()
	if !slices.ContainsFunc(all, func(secret store.Secret) bool { return secret.SecretName == n }) {
		return cmp.Or(err, notFound("secret", n.Name))
	}
	return secret.Remove(owner, actor(p), []store.SecretName{n})
}
