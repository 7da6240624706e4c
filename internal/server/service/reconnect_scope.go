package service

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/store"
)

// switchSource ends all that a stack has open, as it changes from a repository to CLI-driven or back.
func switchSource(tx *store.Stack, a run.Actor, before Connection) error {
	if before.CLIDriven {
		return cmp.Or(cancelOpenRuns(tx, a, "the stack now follows a branch", nil), catalog.Disconnected.Delete(tx, ""))
	}
	if err := checkNotFollowed(tx.Store, &Stack{Name: tx.Name, Connection: before, Store: tx}); err != nil {
		return err
	}
	lag, err := history.LagOf(tx, func(string) bool { return true })
	if err != nil {
		return err
	}
	if len(lag.Locks) > 0 { // nothing would free it once the pull request is no longer followed
		lock := lag.Locks[0]
		return conflict(lock.Deployment+" is locked by pull request "+strconv.Itoa(lock.Pull),
			"Merge or close that first, or free the deployment with: terrace stack unlock %s %s", tx.Name, lock.Deployment)
	}
	if err := cancelOpenRuns(tx, a, "the stack is now CLI-driven", nil); err != nil {
		return err
	}
	pulls, err := catalog.StackPulls.List(tx)
	for _, p := range pulls {
		err = errors.Join(err, catalog.StackPulls.Delete(tx, strconv.Itoa(p.Number)))
	}
	// A stack that is connected to its former folder must not take the resources for new ones.
	return errors.Join(err, catalog.Disconnected.Put(tx, "", before))
}

// changeDeployments follows a change to the list of the only deployments that a stack runs.
func changeDeployments(tx *store.Stack, a run.Actor, before, after Connection) error {
	if slices.Equal(before.Only, after.Only) {
		return nil
	}
	if err := keepsResources(tx, after); err != nil {
		return err
	}
	dropped := func(d *run.Deployment) bool { return !after.Runs(d.Name) }
	if err := cancelOpenRuns(tx, a, "the stack no longer runs all of these deployments", dropped); err != nil {
		return err
	}
	return catalog.Cursors.Delete(tx, "") // the branch runs again, for the deployments that are new or were in those runs
}

// keepsResources refuses a connection that would leave a deployment's resources with nothing to run them.
func keepsResources(tx *store.Stack, c Connection) error {
	left, err := history.OccupiedWhere(tx, func(u addr.Unit) bool { return !c.Runs(u.Deployment) })
	if len(left) == 0 {
		return err
	}
	return conflict("The deployment "+left[0].Deployment+" of "+tx.Name+" still has resources",
		"Keep it among the deployments that the stack runs, or destroy it first. "+
			"To hand it to another stack, push its state there, and remove its resources here with terrace state rm.")
}
