package recovery

import (
	"errors"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/value"
)

// recoverApply records the result of an apply whose process died before it could do so.
func (rv *Recoverer) recoverApply(spool *spools.Spool, in *runner.Collected, l *store.Lease) error {
	k := rv.store.StackByID(spool.Stack)
	leased, err := k.LeasedRuns(l.ID)
	if err != nil {
		return err
	}
	if !slices.Contains(leased, store.RunRef{Stack: spool.Stack, Run: spool.Run}) {
		return rv.recoverLate(spool, in)
	}
	r, err := k.Run(spool.Run)
	if err != nil {
		return err
	}
	u := r.Deployment(spool.Unit.Deployment).Unit(spool.Unit.Component)
	if u == nil || u.Step != run.StepApply {
		return rv.recoverLate(spool, in)
	}
	res := runner.Outcome{ApplyResult: run.ApplyResult{Status: run.Interrupted}}
	state, err := res.Conclude(k, spool, runner.Ending{Collected: *in}, u.Plan)
	if err == nil && res.LeftKnown {
		err = history.KeepFiles(k, spool.Unit, u.Plan, res.Left)
	}
	if err != nil {
		return err
	}
	res.Log, err = recoverLog(k, spool, u, state, in)
	if err != nil {
		return err
	}
	_, err = k.UpdateRun(r.ID, func(tx *store.Stack, r *run.Run) error {
		d := r.Deployment(spool.Unit.Deployment)
		if d.Unit(u.Addr).Step != run.StepApply {
			return nil // another machine has ended it meanwhile
		}
		return history.RecordApplied(tx, r, d, u.Addr, res.ApplyResult, run.Actor{By: spool.By, At: run.Now()})
	})
	return err
}

// recoverLog stores the engine's output of a dead process's apply, with secrets hidden. It returns nil if there is none.
func recoverLog(k *store.Stack, spool *spools.Spool, u *run.Unit, state statefile.File, in *runner.Collected) (*run.Log, error) {
	if !in.Output.Started || !runner.OwnsFolder(spool) {
		return nil, nil
	}
	hide := redact.New(state.Secrets()...)
	secrets, err := k.Secrets()
	for _, s := range secrets {
		hide.Add(s.Value)
	}
	_, _, planErr := runner.LoadPlan(k, u.Plan, hide)
	if err := errors.Join(err, value.HideStored(k, u.Values, hide), planErr); err != nil {
		return nil, err
	}
	// Ephemeral values are not known here, so the output is safe only if the keeper has already hidden them.
	text := in.Output.Log
	if !in.Orderly {
		text = "The engine's output is not kept, because it was killed.\n"
	} else if !engine.ApplyRedacted(runner.ScratchOf(spool.Folder)) {
		text = "The engine's output is not kept, because Terrace ended before it had hidden the secrets in it.\n"
	}
	log := &run.Log{Step: run.StepApply, Started: run.Now()}
	log.Text, err = k.PutBlob([]byte(hide.String(text)))
	return log, err
}

// recoverUpdate adds the audit event for a state that a dead process stored during an apply with no changes.
func (rv *Recoverer) recoverUpdate(spool *spools.Spool, in *runner.Collected) error {
	k := rv.store.StackByID(spool.Stack)
	current, err := k.CurrentState(spool.Unit)
	if err != nil || !in.Added || current.Spool != spool.ID {
		return err
	}
	return k.Record(run.Event{
		At: run.Now(), By: spool.By, Action: run.ActionState, Run: spool.Run, Deployment: spool.Unit.Deployment, Component: spool.Unit.Component,
		Detail: UpdateDetail(current),
	})
}

// UpdateDetail is the audit event's detail for a state version that an apply with no changes stored.
func UpdateDetail(v store.StateVersion) string {
	return fmt.Sprintf("%s, as version %d", spools.UpdateState, v.Version)
}

// recoverLate reports the state of an apply whose run another machine has already ended, taking this one for lost.
// That run stays as it was recorded.
func (rv *Recoverer) recoverLate(spool *spools.Spool, in *runner.Collected) error {
	if !in.Added {
		return nil
	}
	// The detail is stored in the audit record, so its wording stays fixed.
	detail := "took in the state that run " + spool.Run + " left on a lost machine"
	notice := "recovered the state that run " + spool.Run + " left on a lost machine"
	if in.NotCurrent.Aside {
		detail = fmt.Sprintf("kept aside, as version %d, the state that run %s left on a lost machine", in.NotCurrent.Version, spool.Run)
		notice = fmt.Sprintf("saved the state that run %s left on a lost machine as version %d, but it is not the current state", spool.Run, in.NotCurrent.Version)
	}
	of := ""
	if k, _ := rv.store.FindStack(spool.Stack); k != nil && k.Name != "" && k.ID != rv.store.ID {
		of = " in stack " + k.Name
	}
	rv.opts.Notice("For " + spool.Unit.String() + of + ", Terrace " + notice + ". See: terrace state history " + addr.Flags(spool.Unit))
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
