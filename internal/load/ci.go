package load

import (
	"slices"

	"github.com/terrace/terrace/internal/stack"
)

// Needs is what a stack requires of the machine that runs it, as far as its configuration shows.
type Needs struct {
	// StoreState means that a unit keeps its state in the store.
	StoreState bool
	// Audiences has the audience of each identity token that the CI system must issue.
	Audiences [][]string
}

// Needs evaluates some deployments without a store, an engine or a token.
func (s *Source) Needs(names []string, given []stack.Given) Needs {
	var n Needs
	scope := Offline(given)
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
		units, _ := s.ExpandAll(dep, scope) // validate and plan report the errors
		for _, u := range units {
			n.StoreState = n.StoreState || u.Backend == nil && s.Stack.Backends == nil
		}
	}
	slices.SortFunc(n.Audiences, slices.Compare)
	return n
}
