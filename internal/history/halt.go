package history

import (
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Halt ends every active deployment of a run, and frees the run from its lease. died says that its process is dead.
func Halt(tx *store.Stack, r *run.Run, reason string, died bool, a run.Actor) error {
	r.Lease = ""
	return HaltDeployments(tx, r, r.Deployments, reason, died, a)
}

// HaltDeployments ends some deployments of a run, and records in which of them an apply was interrupted.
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

// MarkInterrupted records that a deployment's state may lack resources that exist. A person must then approve its next plan.
func MarkInterrupted(tx *store.Stack, deployment string) error {
	return tx.EditDeployment(deployment, func(rec *store.DeploymentRecord) { rec.Interrupted = true })
}

// MarkLateState is MarkInterrupted for a dead process's state that was saved but did not become the current state.
// overlapped is the run that had begun meanwhile, if any. That run's success does not clear the mark.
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
