package service

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/stateops"
	"github.com/terrace/terrace/internal/store"
)

// ErrLocked means that someone else holds a workspace.
var ErrLocked = errors.New("locked")

// ChangingState are the rights that a change of state outside a run needs.
func ChangingState() []auth.Right { return rightsFor(stateops.VerbPush) }

// LockWorkspace keeps runs and other people away from a workspace's deployment, until the caller or an administrator unlocks it.
func (s *Service) LockWorkspace(ctx context.Context, w *Workspace) error {
	if err := w.Allows(ctx, ChangingState()...); err != nil {
		return err
	}
	a := actor(auth.From(ctx))
	err := w.Stack.Store.Update(func(tx *store.Stack) error {
		if _, err := storedState(tx, w); err != nil {
			return err
		}
		if err := tx.LockFor(store.PersonalLock{ID: rand.Text(), Deployment: w.Deployment, By: a.By, Since: a.At}); err != nil {
			return err
		}
		return history.Audit(tx, run.ActionState, w.Unit, "lock", a)
	})
	if locked, ok := errors.AsType[*store.LockedError](err); ok {
		return auth.Refuse(ErrLocked, locked.Error(), "Wait for it, as with -lock-timeout=10m.")
	}
	return err
}

// UnlockWorkspace frees the caller's own lock, or by force, anyone's. It cannot free a run's lock.
func (s *Service) UnlockWorkspace(ctx context.Context, w *Workspace, force bool) error {
	if err := w.Allows(ctx, auth.Manage); err != nil {
		return err
	}
	p := auth.From(ctx)
	return w.Stack.Store.Update(func(tx *store.Stack) error {
		lock, held, err := store.StateLocks.Get(tx, w.Deployment)
		if err != nil {
			return err
		}
		worker, err := tx.LockHolder(w.Deployment)
		switch {
		case err != nil:
			return err
		case !held && worker != "" && force:
			return auth.Refuse(auth.ErrForbidden, "A run or a state command holds "+w.Name, "Its lock ends with it. To stop a run, cancel it.")
		case !held:
			return conflict(w.Name+" is not locked", "Someone else may have unlocked it.")
		case lock.By != p.Name && !force:
			// The stock CLIs look for these words.
			return conflict(w.Name+" is locked by User "+lock.By, "An administrator of the stack can free it with force-unlock.")
		}
		return freeLock(tx, lock, p)
	})
}

// freeAnyLock frees a deployment, if a person holds it.
func freeAnyLock(tx *store.Stack, deployment string, p *auth.Principal) error {
	lock, held, err := store.StateLocks.Get(tx, deployment)
	if !held {
		return err
	}
	return freeLock(tx, lock, p)
}

func freeLock(tx *store.Stack, lock store.PersonalLock, p *auth.Principal) error {
	detail := "unlock"
	if lock.By != p.Name {
		detail = "unlock by force, from " + lock.By
	}
	event := run.Event{At: run.Now(), By: p.Name, Action: run.ActionState, Deployment: lock.Deployment, Detail: detail}
	return errors.Join(store.StateLocks.Delete(tx, lock.Deployment), tx.Record(event))
}
