// Package auth identifies who sends a request to the server, and says which rights they have.
//
// A grant gives a user or a group a role on some stacks or deployments. A pass is a stored secret that proves
// who someone is: an API token, a browser session or an invitation link. All of this is in the store,
// so any server process can answer any request.
package auth

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// The refusals. Test for them with errors.Is; bad input is a diag error instead.
var (
	ErrUnauthenticated = errors.New("not signed in")
	ErrForbidden       = errors.New("not allowed")
	ErrNotFound        = errors.New("not found")
	ErrRateLimited     = errors.New("too many failed sign-ins; try again in a minute")
)

// Right is something that may be done to a stack or a deployment.
type Right string

// The rights.
const (
	View      Right = "view"
	Plan      Right = "plan"
	Approve   Right = "approve"
	ReadState Right = "read_state" // and sensitive outputs
	Manage    Right = "manage"     // secrets and settings
)

func (r Right) givenBy(g store.Grant) bool {
	switch r {
	case View:
		return g.Role.AtLeast(store.Viewer)
	case Plan:
		return g.Role.AtLeast(store.Planner)
	case Approve:
		return g.Role.AtLeast(store.Approver)
	case Manage:
		return g.Role.AtLeast(store.Admin)
	case ReadState:
		return g.State || g.ServerAdmin()
	}
	return false
}

// givenOn reports whether any of the grants gives the right on a deployment, or with none named, on the whole stack.
func (r Right) givenOn(grants []store.Grant, stack, deployment string) bool {
	return slices.ContainsFunc(grants, func(g store.Grant) bool { return r.givenBy(g) && g.Covers(stack, deployment) })
}

// Principal is who a request acts as. A nil Principal is nobody, and may do nothing.
type Principal struct {
	ID string `json:"id"`
	// Name is unique and never changes. It goes into runs and the audit record.
	Name    string `json:"name"`
	Email   string `json:"email,omitempty"`
	Display string `json:"display,omitempty"`
	Service bool   `json:"service,omitempty"`
	// Grants are the user's own and those of their groups.
	Grants []store.Grant `json:"grants"`
	// Reader is set if it is an engine with a run's token. It then has no grants.
	Reader *Reader `json:"-"`

	pass store.Pass // the token or session that the request came with
}

func (p *Principal) giving(right Right) []store.Grant {
	if p == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Grants), func(g store.Grant) bool { return !right.givenBy(g) })
}

// Can reports whether p has a right on a deployment, or with none named, on the whole stack.
func (p *Principal) Can(right Right, stack, deployment string) bool {
	return p != nil && right.givenOn(p.Grants, stack, deployment)
}

// CanSome reports whether p has a right on any deployment of a stack.
func (p *Principal) CanSome(right Right, stack string) bool {
	return slices.ContainsFunc(p.giving(right), func(g store.Grant) bool { return g.Covers(stack, g.Deployment) })
}

// On describes p to the rules of a stack's runs.
func (p *Principal) On(stack string) run.Person {
	return run.Person{Name: p.Name, Email: p.Email, Rights: func(deployment string) run.Rights {
		return run.Rights{View: p.Can(View, stack, deployment), Plan: p.Can(Plan, stack, deployment), Approve: p.Can(Approve, stack, deployment)}
	}}
}

// Admin reports whether p administers the whole server.
func (p *Principal) Admin() bool {
	return p != nil && slices.ContainsFunc(p.Grants, store.Grant.ServerAdmin)
}

// Stacks returns the stacks for which CanSome holds.
func (p *Principal) Stacks(right Right) (names []string, all bool) {
	for _, g := range p.giving(right) {
		if g.Stack == "" {
			return nil, true
		}
		names = append(names, g.Stack)
	}
	slices.Sort(names)
	return slices.Compact(names), false
}

type principalKey struct{}

// From returns who a request acts as, or nil.
func From(ctx context.Context) *Principal {
	p, _ := ctx.Value(principalKey{}).(*Principal)
	return p
}

// With returns a context that acts as p.
func With(ctx context.Context, p *Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}
