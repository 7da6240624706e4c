package store

import "time"

// StateLocks has, by deployment, the locks that people hold through the stock CLI. Its name is stored.
// Such a lock belongs to no process, so it lasts until someone frees it.
const StateLocks Collection[PersonalLock] = "state-lock"

// PersonalLock keeps runs and state commands away from a deployment. Its JSON is stored, and is part of the API.
type PersonalLock struct {
	ID         string    `json:"id"`
	Deployment string    `json:"deployment"`
	By         string    `json:"by"`
	Since      time.Time `json:"since"`
}

// Purpose names the holder, for whoever finds the deployment locked.
func (l PersonalLock) Purpose() string { return l.By + ", through the terraform or tofu command" }

// LockFor takes a person's lock. If anyone holds the deployment, even the same person, it returns a *LockedError.
func (k *Stack) LockFor(l PersonalLock) error {
	return k.Update(func(tx *Stack) error {
		if err := tx.checkUnlocked(l.Deployment, ""); err != nil {
			return err
		}
		return StateLocks.Put(tx, l.Deployment, l)
	})
}

// CheckUnlocked returns a *LockedError if anyone holds a deployment.
func (k *Stack) CheckUnlocked(deployment string) error { return k.checkUnlocked(deployment, "") }

// checkUnlocked returns a *LockedError if a person, or another lease than the one named, holds a deployment.
func (k *Stack) checkUnlocked(deployment, lease string) error {
	others, err := k.texts(`SELECT purpose FROM locks WHERE stack = $1 AND deployment = $2 AND lease != $3`, k.ID, deployment, lease)
	if err != nil {
		return err
	}
	if len(others) > 0 {
		return &LockedError{deployment, others[0]}
	}
	personal, held, err := StateLocks.Get(k, deployment)
	if held {
		return &LockedError{deployment, personal.Purpose()}
	}
	return err
}
