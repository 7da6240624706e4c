// Package history reads and edits what the store remembers of deployments and units: what each was last applied from,
// which run is the newest, which plans are stale, and which source has been promoted.
//
// Its functions need no engine. Those that take tx must be called inside a transaction.
package history

import (
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// RecordUnit records what a unit is applied from, and with it the deployment's last apply.
func RecordUnit(k *store.Stack, r *run.Run, d *run.Deployment, u *run.Unit) error {
	name := addr.Unit{Deployment: d.Name, Component: u.Addr}
	artifacts, err := currentArtifacts(k, name, u)
	if err == nil {
		err = k.EditDeployment(d.Name, func(rec *store.DeploymentRecord) { rec.Variables = d.Variables.Applied(r.ID) })
	}
	if err != nil {
		return err
	}
	last, err := k.Unit(name)
	if err != nil {
		return err
	}
	files, _, err := keptAfter(k, last, u.Plan, u.Plan.Files)
	if err != nil {
		return err
	}
	origin := OriginOf(r, d, u.Addr)
	origin.Snapshot = u.Plan.Snapshot
	if d.From != nil {
		origin.Moved = last.Moved
	}
	return PutUnit(k, store.UnitRecord{
		Origin: origin, Unit: name, Needs: d.Upstream(u.Addr.Block()), Upstream: u.Plan.Upstream, Values: u.Values, Files: files,
		SensitiveOutputs: u.Plan.SensitiveOutputs, Artifacts: artifacts, Modules: u.Plan.Modules,
	})
}

func PutUnit(k *store.Stack, rec store.UnitRecord) error {
	return k.Repeatable(func(tx *store.Stack) error {
		if err := tx.PutUnit(rec); err != nil {
			return err
		}
		return tx.EditDeployment(rec.Unit.Deployment, func(d *store.DeploymentRecord) { d.Last = rec.Origin })
	})
}

// RecordApplied records an apply's result, live or recovered.
func RecordApplied(tx *store.Stack, r *run.Run, d *run.Deployment, c addr.Component, res run.ApplyResult, a run.Actor) error {
	r.Applied(d, c, res, a)
	switch {
	case res.Status == run.Interrupted || slices.ContainsFunc(res.Resources, func(c change.Resource) bool { return c.Outcome == change.InDoubt }):
		return MarkInterrupted(tx, d.Name)
	case res.Status == run.Applied && d.Unit(c).Removal != "" && len(r.Request.Targets) == 0:
		return tx.DeleteUnit(addr.Unit{Deployment: d.Name, Component: c})
	case res.Status == run.Applied && d.Unit(c).Removal == "" && res.Outputs != "":
		return errors.Join(keepArtifacts(tx, addr.Unit{Deployment: d.Name, Component: c}, res.Outputs), markUpToDate(tx, r, d, d.Unit(c)))
	}
	return nil
}

// currentArtifacts says where a unit's artifacts are as its record is renewed.
// With nothing to apply, those of the plan are real. Otherwise the old ones stand until the apply has made new ones.
func currentArtifacts(k *store.Stack, name addr.Unit, u *run.Unit) (source.Hash, error) {
	if u.Status == run.NoChanges {
		return u.Outputs, nil
	}
	rec, err := k.Unit(name)
	return rec.Artifacts, err
}

// keepArtifacts records the outputs that hold a unit's artifacts; "" withdraws them.
func keepArtifacts(k *store.Stack, name addr.Unit, outputs source.Hash) error {
	rec, err := k.Unit(name)
	if err != nil || rec.Snapshot == "" {
		return err
	}
	rec.Artifacts = outputs
	return k.PutUnit(rec)
}

// withdrawRetained withdraws the artifacts of the units that a finished destroy has left standing.
func withdrawRetained(k *store.Stack, r *run.Run, d *run.Deployment) error {
	if d.Mode != stack.Destroy {
		return nil
	}
	units, err := k.Units()
	if err != nil {
		return err
	}
	for _, u := range slices.DeleteFunc(units, func(u addr.Unit) bool { return u.Deployment != d.Name || !r.Request.Selects(u.Component) }) {
		if err := keepArtifacts(k, u, ""); err != nil {
			return err
		}
	}
	return nil
}

// markUpToDate notes that the real world was made to match a unit, which --changed may later rely on.
func markUpToDate(tx *store.Stack, r *run.Run, d *run.Deployment, u *run.Unit) error {
	if d.Mode != stack.Normal || len(r.Request.Targets) > 0 || u.Removal != "" {
		return nil
	}
	name := addr.Unit{Deployment: d.Name, Component: u.Addr}
	rec, err := tx.Unit(name)
	if err != nil {
		return err
	}
	state, err := tx.CurrentState(name)
	if err != nil {
		return err
	}
	rec.Success = &store.Success{Fingerprint: u.Fingerprint, Lineage: state.Lineage, Serial: state.Serial, Outputs: u.Outputs, FailedChecks: len(u.FailedChecks) > 0}
	return tx.PutUnit(rec)
}

// OriginOf is what goes on record as the origin of a unit's apply.
func OriginOf(r *run.Run, d *run.Deployment, c addr.Component) store.Origin {
	o := store.Origin{Run: r.ID, At: r.Created, Name: addr.Unit{Deployment: d.Name, Component: c}, Snapshot: d.Snapshot, Given: r.Given(d)}
	if d.From != nil {
		o.Name.Deployment = d.Defined
	}
	return o
}

// recordSkipped keeps up with what can change around a unit that does not: its edges, and the stack's outputs.
func recordSkipped(tx *store.Stack, r *run.Run, d *run.Deployment, name addr.Unit) error {
	rec, err := tx.Unit(name)
	if err != nil {
		return err
	}
	rec.Needs = d.Upstream(name.Component.Block())
	return errors.Join(tx.PutUnit(rec), tx.EditDeployment(d.Name, func(deployment *store.DeploymentRecord) {
		deployment.Last = OriginOf(r, d, name.Component)
	}))
}

// AppliedUnits lists a deployment's units that have been applied and not destroyed, and reports whether
// each was left as its files wanted it: not by an apply that failed, was targeted or only refreshed, nor by half a destroy.
func AppliedUnits(k *store.Stack, deployment string) (applied []addr.Unit, finished bool, err error) {
	units, err := k.Units()
	if err != nil {
		return nil, false, err
	}
	finished = true
	for _, u := range units {
		if u.Deployment != deployment {
			continue
		}
		rec, err := k.Unit(u)
		if err != nil {
			return nil, false, err
		}
		state, err := k.CurrentState(u)
		if err != nil {
			return nil, false, err
		}
		if rec.Snapshot != "" {
			applied, finished = append(applied, u), finished && rec.Success != nil && rec.Success.Serial == state.Serial
		}
	}
	return applied, finished, nil
}

// RecordUnchanged brings the records of a deployment's units with nothing to apply up to the run's source.
func RecordUnchanged(k *store.Stack, r *run.Run, d *run.Deployment, by string) error {
	return k.Repeatable(func(tx *store.Stack) error {
		for _, u := range d.Units {
			// A unit whose state must still be updated does not match this source yet.
			if u.Status != run.NoChanges || u.Preview || u.StateDue() || len(r.Request.Targets) > 0 {
				continue
			}
			if err := recordUnchangedUnit(tx, r, d, u, by); err != nil {
				return err
			}
		}
		return nil
	})
}

func recordUnchangedUnit(tx *store.Stack, r *run.Run, d *run.Deployment, u *run.Unit, by string) (err error) {
	name := addr.Unit{Deployment: d.Name, Component: u.Addr}
	switch {
	case u.Unchanged:
		return recordSkipped(tx, r, d, name)
	case u.Removal != "":
		err = tx.DeleteUnit(name)
	default:
		err = RecordUnit(tx, r, d, u)
	}
	if err != nil {
		return err
	}
	if u.Location != "" && !u.StateUpdated {
		state, err := statefile.Load(tx, u.Plan.State)
		if err != nil {
			return err
		}
		version := statefile.Version{By: by, Run: r.ID, Note: statefile.FoundInBackend, Location: u.Location}
		if err := KeepCopy(tx, name, version, state); err != nil {
			return err
		}
	}
	return markUpToDate(tx, r, d, u)
}

// RecordMove records that a unit's state has been migrated to another place than the one that its last apply's source names.
func RecordMove(k *store.Stack, rec store.UnitRecord, to store.Place) error {
	rec.Moved = &to
	return k.PutUnit(rec)
}
