package service

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// Serves reports whether a server has connected any of a store's stacks.
func Serves(s *store.Store) (bool, error) {
	all, err := catalog.Connections.ByStack(s, "")
	return len(all) > 0, err
}

// open returns a stack, if the caller may see at least one of its deployments.
func (s *Service) open(ctx context.Context, name string) (*Stack, *auth.Principal, error) {
	p, err := caller(ctx)
	if err != nil {
		return nil, nil, err
	}
	found, err := s.store.StackNamed(name)
	if err == nil && found == nil {
		found, err = s.store.StackNamed("")
	}
	if found == nil {
		return nil, nil, cmp.Or(err, notFound("stack", name))
	}
	k, err := catalog.StackOf(found)
	if err == nil && (k.Name != name || !p.CanSome(auth.View, name)) {
		err = notFound("stack", name)
	}
	return k, p, err
}

// needConnected refuses to act on a stack that only the command line runs.
func needConnected(k *Stack) error {
	if !k.Local {
		return nil
	}
	return conflict(k.Name+" is not connected to a repository",
		"Its runs were made on the command line with a person's own credentials, so they must be continued there. To run it on this server, connect a stack with the same name.")
}

// visibleStacks returns the IDs of the stacks on which the caller has a right, or the ID of the named stack.
// An empty result means all stacks, so a caller with no stacks gets an ID that matches nothing.
func (s *Service) visibleStacks(ctx context.Context, name string, right auth.Right) (ids []string, err error) {
	if name != "" {
		k, _, err := s.open(ctx, name)
		if err != nil {
			return nil, err
		}
		return []string{k.Store.ID}, nil
	}
	p, err := caller(ctx)
	if err != nil {
		return nil, err
	}
	names, all := p.Stacks(right)
	if all {
		return nil, nil
	}
	ids = []string{"none"}
	if len(names) == 0 {
		return ids, nil
	}
	stacks, err := s.store.ListStacks(store.StackQuery{Names: names, Limit: math.MaxInt32})
	for _, k := range stacks {
		ids = append(ids, k.ID)
	}
	return ids, err
}

// StackDetail is a stack as its own page shows it.
type StackDetail struct {
	StackSummary
	// Deployments names the deployments in Standings, and then any others that have resources.
	Deployments []string
	// StateLocks are those that people hold through the stock CLI.
	StateLocks []store.PersonalLock
}

// Stack returns one stack.
func (s *Service) Stack(ctx context.Context, name string) (*StackDetail, error) {
	k, p, err := s.open(ctx, name)
	if err != nil {
		return nil, err
	}
	page, err := s.summarize(p, []*store.Stack{k.Store})
	if err != nil {
		return nil, err
	}
	detail := &StackDetail{StackSummary: page[0], Deployments: []string{}}
	for _, standing := range detail.Standings {
		detail.Deployments = append(detail.Deployments, standing.Name)
	}
	locks, err := store.StateLocks.List(k.Store)
	if err != nil {
		return nil, err
	}
	detail.StateLocks = slices.DeleteFunc(locks, func(l store.PersonalLock) bool { return !p.Can(auth.View, k.Name, l.Deployment) })
	others, err := history.OccupiedWhere(k.Store, func(u addr.Unit) bool {
		return p.Can(auth.View, k.Name, u.Deployment) && !slices.Contains(detail.Deployments, u.Deployment)
	})
	for _, u := range others {
		detail.Deployments = append(detail.Deployments, u.Deployment)
	}
	detail.Deployments = slices.Compact(detail.Deployments)
	return detail, err
}

// Part is one deployment's part of a run.
type Part struct {
	Run        *run.Run
	Deployment *run.Deployment
}

// PartOf returns the part of the first of some marks that has one. It is zero if none has, as when their runs were pruned.
// The marks must come from a stack that the caller has read.
func (s *Service) PartOf(marks ...run.Mark) (Part, error) {
	for _, m := range marks {
		_, r, err := s.catalog.Run(m.Run)
		if errors.Is(err, auth.ErrNotFound) {
			continue
		}
		if err != nil {
			return Part{}, err
		}
		if d := r.Deployment(m.Deployment); d != nil {
			own := *r
			own.Deployments = []*run.Deployment{d} // the caller may not see the others
			return Part{&own, d}, nil
		}
	}
	return Part{}, nil
}

// Values are a deployment's variables, with the run that has them.
type Values struct {
	Part
	// Deployed is false if nothing is deployed, and the values are only those of a run that was meant to apply.
	Deployed bool
}

// ValuesOf returns the variables that a deployment was last applied with, or else those of its current run.
func (s *Service) ValuesOf(standing Standing) (Values, error) {
	if m := standing.Deployed; m != nil {
		part, err := s.PartOf(*m)
		return Values{part, !m.Destroyed()}, err
	}
	part, err := s.PartOf(standing.Marks()...)
	return Values{Part: part}, err
}
