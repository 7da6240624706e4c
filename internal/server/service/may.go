package service

import (
	"context"

	"github.com/terrace/terrace/internal/server/auth"
)

// These checks refuse a request before its body is read. They grant nothing: each method still makes its own, narrower check.

// MayAdminister refuses all but an administrator of the whole server.
func (s *Service) MayAdminister(ctx context.Context) error {
	_, err := admin(ctx)
	return err
}

// MayOnStack refuses a caller who does not have the right on any deployment of a stack.
func (s *Service) MayOnStack(ctx context.Context, name string, right auth.Right) error {
	k, p, err := s.open(ctx, name)
	if err != nil || p.CanSome(right, name) {
		return err
	}
	return need(p, right, k, "")
}

// MayOnRun is MayOnStack for a run that the caller can see.
func (s *Service) MayOnRun(ctx context.Context, id string, right auth.Right) error {
	r, err := s.Run(ctx, id)
	if err != nil || auth.From(ctx).CanSome(right, r.Stack.Name) {
		return err
	}
	return need(auth.From(ctx), right, r.Stack, "")
}
