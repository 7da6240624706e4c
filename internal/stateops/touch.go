package stateops

import (
	"context"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// OutdateRunFiles makes stale the older run files of a deployment that has no shared record and no changes.
func (op *Ops) OutdateRunFiles(ctx context.Context, r *run.Run, d *run.Deployment) error {
	for _, u := range d.Units {
		if u.Location == "" || u.Plan == nil || u.Plan.State == "" {
			continue
		}
		planned, err := statefile.Load(op.store, u.Plan.State)
		if err != nil {
			return err
		}
		name := addr.Unit{Deployment: d.Name, Component: u.Addr}
		t, err := op.eval.Evaluate(name, eval.Basis{Origin: history.OriginOf(r, d, u.Addr)}, r.ID, stack.Applying)
		if err != nil {
			return err
		}
		err = op.withSession(ctx, t.Source, t, runner.Job{Purpose: spools.EditState, Note: "touch"}, func(s *runner.Session) error {
			state, err := s.Pull(ctx)
			if err != nil || state.Lineage != planned.Lineage || state.Serial != planned.Serial {
				return err // whatever has changed it has made them stale
			}
			touched, err := s.Touch(context.WithoutCancel(ctx), state)
			if err != nil || s.Base.Lineage != state.Lineage || s.Base.Serial != state.Serial {
				return err
			}
			return s.KeepCopy("make older run files stale", touched)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
