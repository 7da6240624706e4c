package catalog

import (
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/store"
)

// StackPulls has, for a stack that plans pull requests without a connected repository, the open ones by number.
const StackPulls store.Collection[StackPull] = "pull"

// StackPull is what a stack knows of an open pull request. Its JSON is stored.
type StackPull struct {
	Number int    `json:"number"`
	Head   string `json:"head"`
	Run    string `json:"run,omitempty"` // "" while it has not touched the stack
	// Reported means that the git host has been sent the run's result.
	Reported bool `json:"told,omitempty"`
	// Replan means that a comment has asked for a new plan.
	Replan bool `json:"replan,omitempty"`
}

// Covers reports whether nothing is left to plan while the pull request has that head.
func (p StackPull) Covers(head string) bool { return p.Head == head && !p.Replan }

// PlansPull reports whether a connection asks for plans of a pull request.
func (c Connection) PlansPull(p forge.Pull) bool {
	return p.Open && p.Base == c.Branch && (c.Forks || !p.Fork) && !c.NoPulls && !c.Paused && !c.CLIDriven
}

// PullsOwner returns the stack that plans and reports a stack's pull requests: its repository's own, or else the stack itself.
func (c *Catalog) PullsOwner(k *Stack) (*Stack, error) {
	if k.Repository == "" {
		return k, nil
	}
	r, err := RepositoryNamed(c.store, k.Repository)
	if r == nil {
		return k, err
	}
	host, err := c.Host(r.Stack)
	if host == nil { // the credential for the host may be limited to this stack
		return k, err
	}
	return r.Stack, nil
}

// Place returns where the stack's repository is on its git host. It is zero if no credential says what kind of host that is.
func (k *Stack) Place() (forge.Place, error) {
	all, err := Credentials.List(k.Store.Server())
	best := hostCredential(all, k)
	if best.Kind == "" {
		return forge.Place{}, err
	}
	return forge.PlaceOf(best.Forge(), k.Repo)
}

// InSameRepo returns the stacks that are connected to any branch of a connection's git repository, vanished ones included.
func (c *Catalog) InSameRepo(of Connection) (stacks []*Stack, _ error) {
	connections, err := Connections.ByStack(c.store, "")
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{} // by branch
	for _, other := range connections {
		of.Branch = other.Branch
		if listed[of.Branch] || !of.SameBranch(other) {
			continue
		}
		listed[of.Branch] = true
		some, err := c.onBranch(of, func(Connection) bool { return true })
		if err != nil {
			return nil, err
		}
		stacks = append(stacks, some...)
	}
	return stacks, nil
}
