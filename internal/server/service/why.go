package service

import (
	"context"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/trace/why"
)

// Why says why a run changes a resource, in some deployments or else in all that the caller may see. The run must come from Run.
func (s *Service) Why(ctx context.Context, r *Run, deployments []string, component addr.Component, address string) (why.Answer, error) {
	narrowed := *r.Run
	if len(deployments) > 0 {
		narrowed.Deployments = nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(deployments))) {
		if r.Deployment(name) == nil {
			return why.Answer{}, notFound("deployment", name)
		}
		narrowed.Deployments = append(narrowed.Deployments, r.Deployment(name))
	}
	around := &surroundings{service: s, stack: r.Stack, who: auth.From(ctx)}
	return why.Explain(ctx, r.Stack.Store, why.Question{Run: &narrowed, Address: address, Component: component}, around)
}

// surroundings is why.Surroundings for a server's stack. Only the stacks of its own branch are its neighbours.
type surroundings struct {
	service *Service
	stack   *Stack
	who     *auth.Principal
	peers   map[string][]*Stack // by folder; nil until they are read
}

func (a *surroundings) Repository(ctx context.Context, of *store.Stack, commit string) (string, error) {
	k, err := catalog.StackOf(of)
	if err != nil || k.Local || k.CLIDriven {
		return "", err
	}
	dir := ""
	repo, err := a.service.launcher.Repo(ctx, k)
	if err == nil {
		dir, err = repo.Holding(ctx, k.Ref(), commit)
	}
	if err != nil { // the trail is still worth having, and says that it lacks the commit
		a.service.log.Warn("cannot read a repository's history", "stack", k.Name, "error", err)
		return "", ctx.Err()
	}
	return dir, nil
}

func (a *surroundings) readPeers() error {
	if a.peers != nil || a.stack.Local {
		return nil
	}
	peers, err := a.service.catalog.Peers(a.stack.Connection)
	a.peers = map[string][]*Stack{}
	for _, k := range peers {
		a.peers[k.Path] = append(a.peers[k.Path], k)
	}
	return err
}

func (a *surroundings) Folders(context.Context) ([]string, error) {
	err := a.readPeers()
	return slices.Sorted(maps.Keys(a.peers)), err
}

func (a *surroundings) Neighbour(_ context.Context, dir string) (found *store.Stack, _ error) {
	err := a.readPeers()
	if len(a.peers[dir]) == 1 {
		found = a.peers[dir][0].Store
	}
	return found, err
}

func (a *surroundings) Publisher(name string) (*store.Stack, error) {
	name, err := a.stack.UpstreamNamed(name)
	if err != nil {
		return nil, err
	}
	return a.service.store.StackNamed(name)
}

func (a *surroundings) MaySee(k *store.Stack, deployment string) bool {
	return a.who.Can(auth.View, catalog.StackName(k.ID, k.Name), deployment)
}
