package history

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// Enqueue stores a run for a server's workers. One that applies supersedes earlier ones at once, so that a withdrawn
// change cannot be approved while its successor is planned. With whole, that goes for deployments that it lacks too.
func Enqueue(tx *store.Stack, r *run.Run, whole bool) error {
	var names []string
	for _, d := range r.Deployments {
		names = append(names, d.Name)
	}
	if whole && r.Request.Kind.Applies() {
		open, err := tx.OpenRuns()
		if err != nil {
			return err
		}
		for _, earlier := range open {
			for _, d := range earlier.Deployments {
				names = append(names, d.Name)
			}
		}
	}
	if err := tx.SaveRun(r); err != nil || !r.Request.Kind.Applies() {
		return err
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := Supersede(tx, r, name, run.Actor{By: r.By, At: run.Now()}); err != nil {
			return err
		}
	}
	return nil
}

// Stop ends all that is unfinished in a server's run. What a worker has ends once its engines have stopped.
func Stop(tx *store.Stack, r *run.Run, comment string, a run.Actor) error {
	drives, err := tx.Drives(r.ID)
	if err != nil {
		return err
	}
	for _, d := range r.With(run.Queued, run.Running, run.Waiting, run.Planned) {
		if d.Status.Active() && slices.ContainsFunc(drives, func(v store.Drive) bool { return v.Deployment == d.Name && v.Lease != "" }) {
			r.StopBy = a.By
		} else {
			r.End(d, run.Cancelled, cmp.Or(comment, "cancelled by "+a.By), a)
		}
	}
	return nil
}

// ResumeHeld carries on the approved deployments of a server's runs that were held only until an earlier one had applied.
func ResumeHeld(k *store.Stack) error {
	return k.Repeatable(func(tx *store.Stack) error {
		waiting, err := tx.WaitingRuns()
		if err != nil {
			return err
		}
		for _, r := range waiting {
			free := false
			for _, d := range r.With(run.Waiting) {
				if d.Gate.Decision != run.GateApproved || r.Trigger.Kind == "" {
					continue
				}
				held, err := WhyHeld(tx, r, d)
				if err != nil {
					return err
				}
				if held == "" {
					r.Resume(d, run.Actor{At: run.Now()})
					free = true
				}
			}
			if !free {
				continue
			}
			if err := tx.SaveRun(r); err != nil {
				return err
			}
		}
		return nil
	})
}
