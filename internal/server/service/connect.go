package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
)

// Connect adds a stack, and runs its branch unless it is paused.
// If the command line has already made a stack of that name, it is connected and keeps its state.
func (s *Service) Connect(ctx context.Context, name string, c Connection) (*StackDetail, error) {
	p, err := admin(ctx)
	if err != nil {
		return nil, err
	}
	if !addr.ValidName(name) {
		return nil, diag.Errorf("Invalid stack name", "%s", config.NameRule)
	}
	k := &Stack{Name: name, Connection: c}
	if err := k.Check(); err != nil {
		return nil, err
	}
	if err := s.launcher.CheckConnection(ctx, k); err != nil {
		return nil, err
	}
	deployments, err := s.checkLabels(ctx, k, nil)
	if err != nil {
		return nil, err
	}
	err = s.store.Update(func(tx *store.Store) error {
		added, err := tx.AddStack(name)
		if err != nil {
			return err
		}
		if _, taken, err := catalog.Connections.Get(added, ""); err != nil || taken {
			return cmp.Or(err, conflict("That name is taken", "A stack named %s is already connected. Choose another name.", name))
		}
		if err := cmp.Or(keepsResources(added, k.Connection), checkWorkspaceNames(added, Connection{}, k.Connection)); err != nil {
			return err
		}
		// The job is delayed, so that a script that starts the first run itself gets there first.
		return errors.Join(catalog.Connections.Put(added, "", k.Connection), catalog.LabelsChecked.Put(added, "", deployments),
			record(added, p, run.ActionStack, "connect "+k.Connection.String()), s.queue.AddIn(tx, jobs.CheckBranch{Stack: added.ID}, time.Second),
			s.followAgain(tx, k.Connection))
	})
	if err != nil {
		return nil, err
	}
	return s.Stack(ctx, name)
}

// DeleteStack removes a stack, with its secrets and the roles on it. Unless forced, it must have no resources.
// Its state and history stay in the store, under another name.
func (s *Service) DeleteStack(ctx context.Context, name string, force bool) error {
	k, p, err := s.open(ctx, name)
	if err != nil {
		return err
	}
	if err := cmp.Or(need(p, auth.Manage, k, ""), needConnected(k)); err != nil {
		return err
	}
	return s.store.Update(func(whole *store.Store) error {
		if err := checkNotFollowed(whole, k); err != nil {
			return err
		}
		if err := deleteStack(whole, p, k, force); err != nil {
			return err
		}
		return s.followAgain(whole, k.Connection)
	})
}

func deleteStack(whole *store.Store, p *auth.Principal, k *Stack, force bool) error {
	locked := &store.Stack{Store: whole, ID: k.Store.ID, Name: k.Name}
	return locked.Update(func(tx *store.Stack) error {
		occupied, err := history.Occupied(tx)
		if err != nil {
			return err
		}
		detail := "delete"
		if len(occupied) > 0 && !force {
			return conflict(k.Name+" still has resources",
				"They are in %s, including %s. Destroy each deployment first, or force the deletion, which leaves the resources running but no longer managed.",
				report.Count(len(occupied), "unit"), occupied[0])
		} else if len(occupied) > 0 {
			detail = "delete by force, leaving the resources of " + report.Count(len(occupied), "unit")
		}
		if err := cancelOpenRuns(tx, actor(p), "the stack was deleted", nil); err != nil {
			return err
		}
		err = errors.Join(record(tx, p, run.ActionStack, detail), whole.DropGrants(k.Name), renameInLimits(whole, k.Name, tx.RetiredName()),
			dropExceptions(whole, k.Name), tx.Retire())
		if err != nil || len(occupied) == 0 {
			return err
		}
		if k.CLIDriven { // it may still have the record of the repository that it left
			return nil
		}
		return catalog.Disconnected.Put(tx, "", k.Connection)
	})
}

// renameInLimits renames a stack in the credentials, webhooks and stacks that are limited to it or shared with it, so that a later stack
// with the same name does not inherit them. Removing the name instead could leave an empty list, which means every stack.
func renameInLimits(whole *store.Store, from, to string) error {
	if err := catalog.RenameReader(whole, from, to); err != nil {
		return err
	}
	return whole.Server().Update(func(tx *store.Stack) error {
		renamed := func(names []string) bool {
			found := false
			for i, name := range names {
				if name == from {
					names[i], found = to, true
				}
			}
			return found
		}
		granted, err := catalog.Credentials.List(tx)
		for _, c := range granted {
			if renamed(c.Stacks) {
				err = errors.Join(err, catalog.Credentials.Put(tx, c.Name, c))
			}
		}
		hooks, failure := catalog.Webhooks.List(tx)
		for _, w := range hooks {
			if renamed(w.Stacks) {
				err = errors.Join(err, catalog.Webhooks.Put(tx, w.Name, w))
			}
		}
		return errors.Join(err, failure)
	})
}

// cancelOpenRuns cancels a stack's open runs. It fails if a worker is running one. If wanted is set, it takes only the runs
// that have such a deployment.
func cancelOpenRuns(tx *store.Stack, a run.Actor, why string, wanted func(*run.Deployment) bool) error {
	open, err := tx.OpenRuns()
	if err != nil {
		return err
	}
	for _, r := range open {
		if wanted != nil && !slices.ContainsFunc(r.With(run.Queued, run.Running, run.Waiting), wanted) {
			continue
		}
		if err := history.Stop(tx, r, why, a); err != nil {
			return err
		}
		if r.StopBy != "" {
			return conflict("Run "+r.ID+" is under way", "Wait for it to end, or cancel it, and then try again.")
		}
		if err := tx.SaveRun(r); err != nil {
			return err
		}
	}
	return nil
}
