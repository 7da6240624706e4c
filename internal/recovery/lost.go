package recovery

import (
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/store"
)

// drivenBy returns the deployments of a run that a lease has.
func drivenBy(tx *store.Stack, r *run.Run, lease string) ([]*run.Deployment, error) {
	if r.Lease == lease {
		return r.Deployments, nil
	}
	drives, err := tx.Drives(r.ID)
	var driven []*run.Deployment
	for _, drive := range drives {
		if drive.Lease == lease {
			driven = append(driven, r.Deployment(drive.Deployment))
		}
	}
	return driven, err
}

// loseApplies records the applies of a machine that is out of reach. Any of their changes may have been made.
func loseApplies(tx *store.Stack, r *run.Run, l *store.Lease) error {
	if !l.Remote() {
		return nil
	}
	driven, err := drivenBy(tx, r, l.ID)
	if err != nil {
		return err
	}
	for _, d := range driven {
		for _, u := range d.Units {
			if u.Step != run.StepApply {
				continue
			}
			res := run.ApplyResult{Status: run.Interrupted, Resources: slices.Clone(u.Summary().Resources)}
			for i := range res.Resources {
				res.Resources[i].Outcome = change.InDoubt
			}
			name := addr.Unit{Deployment: d.Name, Component: u.Addr}
			res.Diagnostics = append(runner.InDoubt(name, "The machine that was applying was lost before it could tell", res.Resources),
				diag.Warnf("That machine may have newer state",
					"If it comes back, Terrace takes that in. Look for it with: terrace state history %s", addr.Flags(name)))
			if err := history.RecordApplied(tx, r, d, u.Addr, res, run.Actor{At: run.Now()}); err != nil {
				return err
			}
		}
	}
	return nil
}

// loseCommands marks the deployments in which a lost machine was running the engine outside any run.
func loseCommands(l *store.Lease) error {
	if !l.Remote() {
		return nil
	}
	locks, err := l.Locks()
	if err != nil {
		return err
	}
	for _, held := range locks {
		if held.Kind != store.ExecLock {
			continue
		}
		if err := history.MarkInterrupted(l.Store().StackByID(held.Stack), held.Deployment); err != nil {
			return err
		}
	}
	return nil
}

// overlap is the work that has begun on a deployment since a lease was given up.
type overlap struct {
	run string
	// writing means that it has read the unit's state and may replace it, so that state must not change under it.
	// Work that has not come so far finds its plan stale.
	writing bool
}

func (rv *Recoverer) overlapOf(tx *store.Stack, spool *spools.Spool, dead *store.Lease) (o overlap, err error) {
	holder, err := tx.LockHolder(spool.Unit.Deployment)
	if err != nil || holder == "" || holder == dead.ID {
		return o, err
	}
	refs, err := tx.LeasedRuns(holder)
	if err != nil {
		return o, err
	}
	o.writing = len(refs) == 0 // a command that changes state outside a run
	for _, ref := range refs {
		r, err := tx.StackByID(ref.Stack).Run(ref.Run)
		if err != nil {
			return o, err
		}
		if d := r.Deployment(spool.Unit.Deployment); d != nil {
			u := d.Unit(spool.Unit.Component)
			o.run, o.writing = r.ID, o.writing || u != nil && u.Step == run.StepApply
		}
	}
	// This pipeline's own step reads the state only once the spool has left the unit's folder.
	if rv.opts.Own != nil && holder == rv.opts.Own.Lease.ID && runner.OwnsFolder(spool) && spool.Folder == rv.opts.Own.Folder(spool.Unit) {
		o.writing = false
	}
	return o, nil
}

// recoverLate deals with an apply's spool whose run has been ended without it. That run stays as it was recorded.
func (rv *Recoverer) recoverLate(spool *spools.Spool, in *runner.Collected) error {
	if !in.Added {
		return nil
	}
	detail := "took in the state that run " + spool.Run + " left on a lost machine"
	if in.NotCurrent.Aside {
		detail = fmt.Sprintf("kept aside, as version %d, the state that run %s left on a lost machine", in.NotCurrent.Version, spool.Run)
	}
	of := ""
	if k, _ := rv.store.FindStack(spool.Stack); k != nil && k.Name != "" && k.ID != rv.store.ID {
		of = " in stack " + k.Name
	}
	rv.opts.Notice("For " + spool.Unit.String() + of + ", Terrace " + detail + ". See: terrace state history " + addr.Flags(spool.Unit))
	return rv.store.StackByID(spool.Stack).Repeatable(func(tx *store.Stack) error {
		if !in.NotCurrent.Aside && runner.OwnsFolder(spool) {
			rec, err := tx.Unit(spool.Unit) // it was written from the plan, before the apply began
			if err != nil {
				return err
			}
			plan := &run.Plan{Snapshot: rec.Snapshot, Files: written.InUse(rec.Files)}
			var out runner.Outcome
			err = out.ReadFiles(tx, spool, plan)
			if err == nil && out.LeftKnown {
				err = history.KeepFiles(tx, spool.Unit, plan, out.Left)
			}
			if err != nil {
				return err
			}
		}
		return tx.Record(run.Event{
			At: run.Now(), By: spool.By, Action: run.ActionState, Deployment: spool.Unit.Deployment, Component: spool.Unit.Component, Detail: detail,
		})
	})
}
