package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/identity"
	"github.com/terrace/terrace/internal/stack"
)

// issue gets one token. An issuer that the stack names is always the one used. A stack that names
// none gets the CI's token where one is offered, since no cloud can trust the default issuer.
func (m *minter) issue(audience []string) (string, error) {
	if id := m.request.Identity; id.Issuer == "" {
		token, err := m.ci.Token(context.Background(), audience)
		if id.CI || !errors.Is(err, identity.ErrNoCI) {
			return token, err
		}
	}
	keys, err := m.keys()
	if err != nil {
		return "", err
	}
	request := m.request
	request.Audience = audience
	return keys.Mint(request)
}

// Needs is what a stack asks of the machine that runs it, as far as its files tell.
type Needs struct {
	// StoreState means that a unit keeps its state in the store.
	StoreState bool
	// StoreRecord means that what Terrace remembers of a deployment is only in the store.
	StoreRecord bool
	// Audiences are those of the identity tokens that a CI would be asked for.
	Audiences [][]string
}

// Needs evaluates some deployments without a store, an engine or a token.
func (s *Source) Needs(names []string, given []stack.Given) Needs {
	n := Needs{StoreRecord: s.Stack.Backends == nil}
	scope := stack.Scope{Phase: stack.Planning, PlanTime: now(), Given: given, Offline: true}
	scope.Token = func(audience []string) (stack.Token, error) {
		if s.Stack.Identity.Issuer == "" && !slices.ContainsFunc(n.Audiences, func(a []string) bool { return slices.Equal(a, audience) }) {
			n.Audiences = append(n.Audiences, audience)
		}
		return stack.Token{}, nil
	}
	for _, name := range names {
		dep := s.Stack.Deployment(name)
		if dep == nil {
			continue
		}
		units, _ := s.expandAll(dep, scope) // faults are for validate and plan to report
		for _, u := range units {
			n.StoreState = n.StoreState || u.Backend == nil && n.StoreRecord
		}
	}
	slices.SortFunc(n.Audiences, slices.Compare)
	return n
}
