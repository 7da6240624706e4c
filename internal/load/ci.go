package load

import (
	"slices"

	"github.com/terrace/terrace/internal/stack"
)

// Needs is what a stack asks of the machine that runs it, as far as its files tell.
type Needs struct {
	// StoreState means that a unit keeps its state in the store.
	StoreState bool
	// Audiences are those of the identity tokens that a CI would be asked for.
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
		units, _ := s.ExpandAll(dep, scope) // faults are for validate and plan to report
		for _, u := range units {
			n.StoreState = n.StoreState || u.Backend == nil && s.Stack.Backends == nil
		}
	}
	slices.SortFunc(n.Audiences, slices.Compare)
	return n
}
