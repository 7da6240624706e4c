package service

import (
	"context"
	"errors"
	"net/http"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/launch"
)

// ErrConflict means that a request is valid, but conflicts with the current state.
var ErrConflict = errors.New("conflict")

func conflict(summary, detail string, args ...any) error {
	return auth.Refuse(ErrConflict, summary, detail, args...)
}

func notFound(what, name string) error { return catalog.NotFound(what, name) }

var roleFor = map[auth.Right]string{
	auth.View: "the viewer role", auth.Plan: "the planner role", auth.Approve: "the approver role",
	auth.Manage: "the admin role", auth.ReadState: "the right to read state",
}

// need refuses a caller who lacks a right on a deployment, or with none named, on the whole stack.
func need(p *auth.Principal, right auth.Right, k *Stack, deployment string) error {
	if p.Can(right, k.Name, deployment) {
		return nil
	}
	where := "all of " + k.Name
	if deployment != "" {
		where = deployment + " in " + k.Name
	}
	return auth.Refuse(auth.ErrForbidden, "You may not do that", "It needs %s on %s. Ask an administrator.", roleFor[right], where)
}

func caller(ctx context.Context) (*auth.Principal, error) {
	if p := auth.From(ctx); p != nil {
		return p, nil
	}
	return nil, auth.ErrUnauthenticated
}

func admin(ctx context.Context) (*auth.Principal, error) {
	p, err := caller(ctx)
	if err == nil && !p.Admin() {
		err = auth.Refuse(auth.ErrForbidden, "You may not do that", "Only an administrator of the whole server may.")
	}
	return p, err
}

// Explain returns the HTTP status of an error, and what the caller may be told. An error that is not for users is only logged.
func (s *Service) Explain(err error) (int, diag.List) {
	for _, kind := range []struct {
		status int
		errs   []error
		plain  diag.Diagnostic
	}{
		{http.StatusUnauthorized, []error{auth.ErrUnauthenticated}, diag.Errorf("Not signed in", "Sign in, or send a token that has not expired.")},
		{http.StatusTooManyRequests, []error{auth.ErrRateLimited}, diag.Errorf("Too many failed sign-ins", "Try again in a minute.")},
		{http.StatusForbidden, []error{auth.ErrForbidden, run.ErrNoRole, run.ErrOwnRun}, diag.Errorf("You may not do that", "Ask an administrator.")},
		{http.StatusNotFound, []error{auth.ErrNotFound}, diag.Errorf("Not found", "Check the address.")},
		{http.StatusConflict, []error{ErrConflict, ErrLocked, ErrStale, launch.ErrBranchMoved, run.ErrDigest, run.ErrNotWaiting, run.ErrVoted, run.ErrLocalRun, run.ErrOtherRun}, diag.Errorf("That has changed since you read it", "Reload it and try again.")},
	} {
		for _, target := range kind.errs {
			if errors.Is(err, target) && launch.ForUser(err) {
				return kind.status, diag.From(err)
			} else if errors.Is(err, target) {
				return kind.status, diag.List{kind.plain}
			}
		}
	}
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge, diag.List{diag.Errorf("The request is too large", "The manual's page on limits has the sizes.")}
	case launch.ForUser(err):
		return http.StatusUnprocessableEntity, diag.From(err)
	case !errors.Is(err, context.Canceled):
		s.log.Error("request failed", "error", err)
	}
	return http.StatusInternalServerError, diag.List{diag.Errorf("The server failed", "Try again. Its log has the cause.")}
}
