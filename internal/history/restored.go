package history

import (
	"errors"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Restored records that a store was restored from a backup. It withdraws each unused approval, because its plan may have
// been applied after the backup was taken.
func Restored(s *store.Store, by, file string) error {
	a := run.Actor{By: by, At: run.Now()}
	return s.Update(func(whole *store.Store) error {
		ids, err := whole.StacksWithOpenRuns()
		for _, id := range ids {
			err = errors.Join(err, whole.StackByID(id).Update(func(tx *store.Stack) error { return withdrawOpen(tx, a) }))
		}
		return errors.Join(err, whole.Server().Record(run.Event{At: a.At, By: by, Action: run.ActionRestored, Detail: "from " + file}))
	})
}

func withdrawOpen(tx *store.Stack, a run.Actor) error {
	open, err := tx.OpenRuns()
	for _, r := range open {
		withdrawn := false
		for _, d := range r.Deployments {
			withdrawn = r.Withdraw(d, "the store was restored, and this plan may have been applied since the backup", a) || withdrawn
		}
		if withdrawn {
			err = errors.Join(err, tx.SaveRun(r))
		}
	}
	return err
}
