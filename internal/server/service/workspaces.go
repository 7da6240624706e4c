package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// Workspace is a unit as the stock CLIs know it, which the caller may see.
type Workspace struct {
	catalog.Workspace
	// Locked means that a person, a run or a state command holds its deployment.
	Locked bool
	// oldest is the first version of its state that the caller may read. An engine gets no history.
	oldest int
}

// allows is the one place that says whether someone has a right on a workspace.
func allows(p *auth.Principal, right auth.Right, w catalog.Workspace) error {
	if p != nil && p.Reader != nil {
		return allowsReader(p.Reader, right, w)
	}
	return need(p, right, w.Stack, w.Deployment)
}

// Allows returns nil if the caller has all of some rights on the workspace, and otherwise says what they lack.
func (w *Workspace) Allows(ctx context.Context, rights ...auth.Right) (err error) {
	for _, right := range rights {
		err = cmp.Or(err, allows(auth.From(ctx), right, w.Workspace))
	}
	return err
}

// seen returns a workspace for a caller who may see it. To anyone else it does not exist.
func (s *Service) seen(p *auth.Principal, w *catalog.Workspace, name string) (*Workspace, error) {
	if p.Reader != nil {
		return s.seenByReader(p, w, name)
	}
	if w == nil || allows(p, auth.View, *w) != nil {
		return nil, noWorkspace(p, name)
	}
	holder, err := w.Stack.Store.LockHolder(w.Deployment)
	if err != nil {
		return nil, err
	}
	_, personal, err := store.StateLocks.Get(w.Stack.Store, w.Deployment)
	return &Workspace{Workspace: *w, Locked: personal || holder != ""}, err
}

// Workspace returns the workspace that has a name.
func (s *Service) Workspace(ctx context.Context, name string) (*Workspace, error) {
	p, err := caller(ctx)
	if err != nil {
		return nil, err
	}
	stacks, err := catalog.ConnectedStacks(s.store)
	if err != nil {
		return nil, err
	}
	w, err := s.launcher.WorkspaceNamed(ctx, stacks, name)
	if err != nil {
		return nil, err
	}
	return s.seen(p, w, name)
}

// WorkspaceRef identifies a workspace, whatever its name is.
type WorkspaceRef struct {
	StackID string    `json:"stack"`
	Unit    addr.Unit `json:"unit"`
}

// Ref identifies the workspace.
func (w *Workspace) Ref() WorkspaceRef { return WorkspaceRef{w.Stack.Store.ID, w.Unit} }

// WorkspaceAt returns the workspace that a reference identifies.
func (s *Service) WorkspaceAt(ctx context.Context, ref WorkspaceRef) (*Workspace, error) {
	p, err := caller(ctx)
	if err != nil {
		return nil, err
	}
	k, err := s.catalog.Connected(ref.StackID)
	if k == nil {
		return nil, cmp.Or(err, noWorkspace(p, ref.Unit.String()))
	}
	// The store knows most units, and then the branch need not be read.
	names, _, err := k.KnownDeployments()
	if err != nil {
		return nil, err
	}
	all, err := k.WorkspacesOf(names)
	if !slices.Contains(names, ref.Unit.Deployment) && allows(p, auth.View, catalog.Workspace{Stack: k, Unit: ref.Unit}) == nil {
		all, err = s.launcher.Workspaces(ctx, k)
	}
	i := slices.IndexFunc(all, func(w catalog.Workspace) bool { return w.Unit == ref.Unit })
	if err != nil || i < 0 {
		return nil, cmp.Or(err, noWorkspace(p, ref.Unit.String()))
	}
	return s.seen(p, &all[i], ref.Unit.String())
}

// WorkspaceFilter chooses workspaces. A field with its zero value filters nothing.
type WorkspaceFilter struct {
	Search string // part of the name
	// Tags must all be there. One without a value, such as env, is also met by env=prd.
	Tags []string
	// Project is also met by a workspace that is in none.
	Project string
}

func (f WorkspaceFilter) selects(w catalog.Workspace) bool {
	lacks := func(wanted string) bool {
		return !slices.ContainsFunc(w.Tags, func(tag string) bool { return tag == wanted || strings.HasPrefix(tag, wanted+"=") })
	}
	inProject := f.Project == "" || w.Project == "" || w.Project == f.Project
	return containsFold(w.Name, f.Search) && inProject && !slices.ContainsFunc(f.Tags, lacks)
}

// names reports whether the filter is about a stack in particular.
func (f WorkspaceFilter) names(k *Stack) bool {
	return slices.Contains(f.Tags, k.Name) || k.MayHaveWorkspace(f.Search)
}

// Workspaces lists the workspaces that the caller may see, by name. They lack Locked.
// A branch that no run has read yet is read only if the filter names its stack.
func (s *Service) Workspaces(ctx context.Context, f WorkspaceFilter) ([]*Workspace, error) {
	p, err := caller(ctx)
	if err != nil {
		return nil, err
	}
	stacks, err := catalog.ConnectedStacks(s.store)
	if err != nil {
		return nil, err
	}
	var list []*Workspace
	for _, k := range stacks {
		if !p.CanSome(auth.View, k.Name) {
			continue
		}
		own, err := s.workspacesToList(ctx, k, f)
		if err != nil {
			return nil, err
		}
		for _, w := range own {
			if f.selects(w) && allows(p, auth.View, w) == nil {
				list = append(list, &Workspace{Workspace: w})
			}
		}
	}
	slices.SortStableFunc(list, func(a, b *Workspace) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

func (s *Service) workspacesToList(ctx context.Context, k *Stack, f WorkspaceFilter) ([]catalog.Workspace, error) {
	if f.names(k) {
		return s.launcher.Workspaces(ctx, k)
	}
	names, _, err := k.KnownDeployments()
	if err != nil {
		return nil, err
	}
	return k.WorkspacesOf(names)
}
