package history

import (
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Halt ends what is under way in a run, and remembers where an apply was cut short.
func Halt(tx *store.Stack, r *run.Run, reason string, died bool, a run.Actor) error {
	r.Lease = ""
	return HaltDeployments(tx, r, r.Deployments, reason, died, a)
}

func HaltDeployments(tx *store.Stack, r *run.Run, deployments []*run.Deployment, reason string, died bool, a run.Actor) error {
	for _, d := range r.Halt(deployments, reason, died, a) {
		if err := MarkInterrupted(tx, d.Name); err != nil {
			return err
		}
	}
	for _, d := range deployments {
		if len(d.Gate.Approvals) == 0 {
			continue
		}
		err := tx.EditDeployment(d.Name, func(rec *store.DeploymentRecord) {
			if _, used := rec.UsedBy(r.ID); used {
				rec.Use(r.ID, d.Status)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func MarkInterrupted(tx *store.Stack, deployment string) error {
	return tx.EditDeployment(deployment, func(rec *store.DeploymentRecord) { rec.Interrupted = true })
}

// MarkLateState records that a dead process's state could not become the unit's. The unit's state may lack what that
// engine made, so a person must see the next plan. Overlapped is the run that had begun meanwhile, if any.
func MarkLateState(tx *store.Stack, deployment, overlapped string) error {
	return tx.EditDeployment(deployment, func(rec *store.DeploymentRecord) { rec.Interrupted, rec.Overlapped = true, overlapped })
}

// MarkAbandoned records that a run on another machine died while it held a deployment. Its plans count as used.
func MarkAbandoned(k *store.Stack, deployment, runID string) error {
	return k.EditDeployment(deployment, func(rec *store.DeploymentRecord) {
		rec.Interrupted = true
		rec.Use(runID, run.Interrupted)
		rec.Applies++
	})
}
