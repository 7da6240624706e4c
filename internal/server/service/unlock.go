package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
)

// Unlocking names a pull request's lock. Its JSON is part of the API.
type Unlocking struct {
	Deployment string `json:"deployment"`
	Pull       int    `json:"pull_request,omitempty" doc:"If another pull request has the lock by now, the answer is 409."`
}

// Unlock frees a deployment that a pull request has locked. What that has applied stays.
// If the request names no pull request, a lock that a person holds through the stock CLI goes first.
func (s *Service) Unlock(ctx context.Context, name string, u Unlocking) error {
	k, p, err := s.open(ctx, name)
	if err != nil {
		return err
	}
	if err := need(p, auth.Plan, k, u.Deployment); err != nil {
		return err
	}
	return k.Store.Update(func(tx *store.Stack) error {
		personal, held, err := store.StateLocks.Get(tx, u.Deployment)
		if err != nil {
			return err
		}
		if held && u.Pull == 0 {
			if err := need(p, auth.Manage, k, u.Deployment); err != nil {
				return err
			}
			return freeLock(tx, personal, p)
		}
		lock, found, err := store.PullLocks.Get(tx, u.Deployment)
		switch {
		case !found:
			return cmp.Or(err, conflict(u.Deployment+" is not locked", "No pull request has locked it."))
		case u.Pull != 0 && u.Pull != lock.Pull:
			return conflict(fmt.Sprintf("Pull request %d has the lock now", lock.Pull), "Look at that one before you unlock it.")
		case !lock.MayBeFreedBy(p.On(k.Name)):
			return need(p, auth.Approve, k, u.Deployment)
		}
		if err := history.RefuseWhileApplying(tx, u.Deployment); err != nil {
			return err
		}
		why := fmt.Sprintf("pull request %d was unlocked", lock.Pull)
		return errors.Join(history.Unlock(tx, lock, why, actor(p)), s.queue.Add(tx.Store, jobs.LocksChanged{Stacks: []string{tx.ID}}))
	})
}
