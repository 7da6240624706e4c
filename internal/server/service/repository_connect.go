package service

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
)

// maxRepositoryName leaves room for the folders in a stack's name.
const maxRepositoryName = 48

// checkRepositoryName allows no dot, so that one repository's pattern never covers the stacks of another.
func checkRepositoryName(name string) error {
	if !addr.ValidName(name) || strings.Contains(name, ".") || len(name) > maxRepositoryName {
		return diag.Errorf("Invalid repository name", `%q cannot start the names of its stacks. Give a name of up to %d letters, digits, "_" and "-".`, name, maxRepositoryName)
	}
	return nil
}

// checkForRepository refuses the settings that only one stack can have.
func checkForRepository(c Connection) error {
	switch {
	case c.CLIDriven:
		return diag.Errorf("A repository cannot be CLI-driven", "Add each CLI-driven stack by itself.")
	case len(c.Workspaces) > 0:
		return diag.Errorf("A repository has no workspaces", "Describe them in the settings of each of its stacks.")
	}
	return nil
}

// defaultRepositoryName is the name of the git repository, and of the folder if that is not its top.
func defaultRepositoryName(c Connection) string {
	name := gitremote.CloneName(c.Repo)
	if c.Path != "." {
		name += "-" + path.Base(c.Path)
	}
	return regexp.MustCompile(`[^\pL\pN_-]`).ReplaceAllString(name, "-")
}

// ConnectRepository connects every stack at or below a folder of a branch, now and as folders come and go.
// Stacks that are already connected there keep their names and settings.
func (s *Service) ConnectRepository(ctx context.Context, name string, c Connection) (*RepositoryDetail, error) {
	p, err := admin(ctx)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkForRepository(c), c.Check()); err != nil {
		return nil, err
	}
	name = cmp.Or(name, defaultRepositoryName(c))
	if err := checkRepositoryName(name); err != nil {
		return nil, err
	}
	k := &Stack{Name: addr.AllUnder(name), Connection: c}
	err = s.launcher.ConnectRepository(ctx, s.store, k, p.Name, func(tx *store.Store) (*catalog.Repository, error) {
		if err := checkOverlap(tx, k.Connection, ""); err != nil {
			return nil, err
		}
		if taken, err := catalog.RepositoryNamed(tx, name); err != nil || taken != nil {
			return nil, cmp.Or(err, conflict("That name is taken", "A repository named %s is already connected. Give this one another name.", name))
		}
		r, err := catalog.AddRepository(tx, name, k.Connection)
		if err != nil {
			return nil, err
		}
		return r, errors.Join(record(r.Store, p, run.ActionStack, "connect all stacks of "+k.String()), s.queue.AddIn(tx, jobs.CheckBranch{Stack: r.Store.ID}, time.Second))
	})
	if err != nil {
		return nil, err
	}
	return s.Repository(ctx, name)
}

// checkOverlap refuses a connection that shares a folder with any repository but the one named.
func checkOverlap(tx *store.Store, c Connection, except string) error {
	all, err := catalog.Repositories(tx)
	for _, other := range all {
		if other.Name != except && (other.Contains(c) || c.Contains(other.Connection)) {
			return conflict("The repository is already connected", "%s follows the folder %s of that branch. Choose a folder beside it, or disconnect it first.", other.Name, other.Path)
		}
	}
	return err
}

// ChangeRepository changes a repository's connection, and those of its stacks. A setting that a stack was given by itself stays.
func (s *Service) ChangeRepository(ctx context.Context, name string, ch StackChange) (*RepositoryDetail, error) {
	p, err := admin(ctx)
	if err != nil {
		return nil, err
	}
	r, err := openRepository(s.store, name)
	if err != nil {
		return nil, err
	}
	before := r.Connection
	r.Connection = ch.Onto(before)
	if err := cmp.Or(Unchanged(ch.Version, before), checkForRepository(r.Connection), r.Check()); err != nil {
		return nil, err
	}
	if r.Path != before.Path {
		return nil, diag.Errorf("A repository's folder cannot be changed", "Disconnect it, which keeps its stacks, and connect the other folder.")
	}
	if r.Repo != before.Repo || r.Branch != before.Branch {
		if err := s.launcher.CheckConnection(ctx, r.Stack); err != nil {
			return nil, err
		}
	}
	if err := s.store.Update(func(tx *store.Store) error { return s.storeRepository(tx, p, name, before, r.Connection) }); err != nil {
		return nil, err
	}
	return s.Repository(ctx, name)
}

func (s *Service) storeRepository(tx *store.Store, p *auth.Principal, name string, before, after Connection) error {
	r, err := openRepository(tx, name)
	if err != nil {
		return err
	}
	if err := cmp.Or(Unchanged(Version(before), r.Connection), checkOverlap(tx, after, name)); err != nil {
		return err
	}
	members, err := r.Members()
	if err != nil {
		return err
	}
	moved := after.Repo != before.Repo || after.Branch != before.Branch
	put := func(k *Stack, c Connection) error {
		if Version(c) == Version(k.Connection) {
			return nil
		}
		deployments, err := k.DeploymentsWithState()
		if err == nil && !k.IsRepository() {
			err = keepsLabels(k.Connection, c, deployments)
		}
		if err == nil && Version(c.Labels) != Version(k.Labels) { // the worker checks the new ones for each run
			err = catalog.LabelsChecked.Delete(k.Store, "")
		}
		if err == nil && moved {
			err = catalog.Cursors.Delete(k.Store, "")
		}
		if err == nil {
			err = changeDeployments(k.Store, actor(p), k.Connection, c)
		}
		return cmp.Or(err, catalog.Connections.Put(k.Store, "", c), record(k.Store, p, run.ActionStack, "change"+describeChange(k.Connection, c)))
	}
	for _, m := range members {
		c := m.Following(after)
		c.Workspaces = workspacesKept(m.Connection, c)
		if !moved {
			c.Repo = m.Repo // it may be spelled differently, for another credential
		}
		if err := put(m.Stack, c); err != nil {
			return err
		}
	}
	return cmp.Or(put(r.Stack, after), s.queue.Add(tx, jobs.CheckBranch{Stack: r.Store.ID}))
}

// DisconnectRepository stops following a repository's folders. Its stacks stay, as if they had been connected one by one.
// Those that have vanished and have no resources are deleted.
func (s *Service) DisconnectRepository(ctx context.Context, name string) error {
	p, err := admin(ctx)
	if err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Store) error {
		r, err := openRepository(tx, name)
		if err != nil {
			return err
		}
		members, err := r.Members()
		if err != nil {
			return err
		}
		for _, m := range members {
			if err := m.Store.Update(func(*store.Stack) error { return release(tx, p, m) }); err != nil {
				return err
			}
		}
		return r.Store.Update(func(own *store.Stack) error {
			if err := cancelOpenRuns(own, actor(p), "the stack was deleted", nil); err != nil {
				return err
			}
			return cmp.Or(record(own, p, run.ActionStack, "disconnect, keeping its stacks"), r.Remove())
		})
	})
}

func release(tx *store.Store, p *auth.Principal, m catalog.Member) error {
	gone, err := isGone(m.Stack)
	switch {
	case err != nil:
		return err
	case gone:
		return deleteStack(tx, p, m.Stack, false)
	}
	return catalog.Folders.Delete(m.Store, "")
}

// isGone reports whether a stack has left its repository, and has no resources that anyone needs to know of.
func isGone(k *Stack) (bool, error) {
	if k.Vanished == nil {
		return false, nil
	}
	occupied, err := history.Occupied(k.Store)
	return len(occupied) == 0, err
}

// followAgain has the repositories around some connections look at their folders again, after a person has changed a stack there.
func (s *Service) followAgain(tx *store.Store, connections ...Connection) error {
	for _, c := range connections {
		r, err := catalog.RepositoryAround(tx, c)
		if r != nil {
			err = s.queue.Add(tx, jobs.CheckBranch{Stack: r.Store.ID})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteOwnChange records what a change to one stack means for its place in a repository.
func noteOwnChange(tx *store.Stack, before, after Connection, moved bool) error {
	folder, found, err := catalog.Folders.Get(tx, "")
	if !found {
		return err
	}
	r, err := catalog.RepositoryAround(tx.Store, after)
	if r == nil {
		return cmp.Or(err, catalog.Folders.Delete(tx, ""))
	}
	folder.NoteChange(before, after, r.Connection)
	if moved {
		folder.Vanished = nil
	}
	return catalog.Folders.Put(tx, "", folder)
}

// checkNotFollowed refuses to delete a stack that its repository would make again at once, without its state, secrets and settings.
func checkNotFollowed(tx *store.Store, k *Stack) error {
	r, err := catalog.RepositoryAround(tx, k.Connection)
	if r == nil {
		return err
	}
	members, err := r.Members()
	followed := false
	for _, m := range members {
		switch {
		case m.Path != k.Path:
		case m.Store.ID != k.Store.ID:
			return nil // the folder has another stack
		default:
			followed = m.Vanished == nil && m.Folder.Discovered
		}
	}
	if !followed {
		return err
	}
	return conflict(k.Name+" would come back as a new stack",
		"The server follows the folders of %s. First remove %s from the branch, or exclude it with a stacks block in terrace.hcl.", r.Name, k.Path)
}
