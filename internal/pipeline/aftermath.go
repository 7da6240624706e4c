package pipeline

import (
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/store"
)

// remember records what a unit is applied from, and with it the deployment's last apply.
func remember(k *store.Stack, r *run.Run, d *run.Deployment, u *run.Unit) error {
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
	origin := appliedFrom(r, d, u.Addr)
	origin.Snapshot = u.Plan.Snapshot
	if d.From != nil {
		origin.Moved = last.Moved
	}
	return putRecord(k, store.UnitRecord{
		Origin: origin, Unit: name, Needs: d.Upstream(u.Addr.Block()), Upstream: u.Plan.Upstream, Values: u.Values, Files: files,
		SensitiveOutputs: u.Plan.SensitiveOutputs, Artifacts: artifacts, Modules: u.Plan.Modules,
	})
}

func putRecord(k *store.Stack, rec store.UnitRecord) error {
	return k.Repeatable(func(tx *store.Stack) error {
		if err := tx.PutUnit(rec); err != nil {
			return err
		}
		return tx.EditDeployment(rec.Unit.Deployment, func(d *store.DeploymentRecord) { d.Last = rec.Origin })
	})
}

// ended is what is known of an apply once its spool has been taken in.
type ended struct {
	*intake
	succeeded bool
	// pulled is the state as the engine read it after the apply, if it did.
	pulled stateFile
}

// conclude works out what an apply did. It serves a live step and one whose process died alike,
// and returns the newest state that is at hand.
func (p *Pipeline) conclude(spool *store.Spool, in ended, plan *run.Plan, res *run.ApplyResult) (stateFile, error) {
	k := p.Store.StackByID(spool.Stack)
	before, err := p.storedState(plan.State)
	if err != nil {
		return stateFile{}, err
	}
	// State that was kept aside is not the unit's, so the next plan will not know of what it holds.
	ending := engine.Ending{Succeeded: in.succeeded, HandedOver: in.orderly && !in.aside.Aside, Before: before.readable()}
	state := in.pulled
	if state.State == nil {
		current, err := k.CurrentState(spool.Unit)
		if err != nil {
			return state, err
		}
		state, err = p.storedState(current.Content)
		if err != nil {
			return state, err
		}
	}
	if in.pulled.State != nil || spool.Location == "" { // otherwise it is a copy from before the apply
		ending.State = state.readable()
	}
	if ownsFolder(spool) {
		said := engine.ReadApply(scratchOf(spool.Folder))
		ending.Events, ending.Gaps, ending.Crashed = said.Events, said.Gaps, said.Crashed
		if said.Started { // what became of the resources is recorded even if this fails
			res.Written, res.Files, err = keepWritten(k, spool, plan)
		}
	} else {
		// With the engine's output gone, anything may have been started.
		ending.HandedOver = false
		for _, r := range plan.Summary.Resources {
			ending.Events = append(ending.Events, engine.Event{Kind: engine.ApplyStart, Address: r.Address, Trigger: r.Trigger})
		}
	}
	res.Resources = ending.Outcomes(plan.Summary.Resources)
	cause := "The engine ended without saving"
	switch {
	case ending.Gaps:
		cause = "Part of the engine's output is lost, as on a full disk, so it does not say"
	case ending.Crashed && ending.HandedOver:
		cause = "A provider died without saying"
	case in.orderly && ownsFolder(spool):
		cause = "The state does not show"
	}
	res.Diagnostics = append(res.Diagnostics, doubts(spool.Unit, cause, res.Resources)...)
	if !in.orderly && !in.succeeded && spool.Location != "" {
		res.Diagnostics = append(res.Diagnostics, diag.Warnf("The backend may still be locked",
			"If the next plan says so, free it with: terrace state unlock LOCK_ID %s", flags(spool.Unit)))
	}
	if in.aside.Aside {
		res.Diagnostics = append(res.Diagnostics, keptAside(spool.Unit, in.aside))
	}
	return state, err
}

// readable returns nil for a state that only the engine can read.
func (s stateFile) readable() *change.State {
	if s.Encrypted {
		return nil
	}
	return s.State
}

// doubts names the resources that are in doubt, if any are.
func doubts(u addr.Unit, cause string, resources []change.Resource) diag.List {
	var doubtful []string
	for _, r := range resources {
		if r.Outcome == change.InDoubt {
			doubtful = append(doubtful, r.Address)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	return diag.List{diag.Errorf("Resources are in doubt in "+u.String(),
		"%s what became of: %s.\nLook at them in the real world, and import any that exist but are not in the state.", cause, strings.Join(doubtful, ", "))}
}

// keepWritten stores the files that the engine wrote, so that the next plan finds them.
// It returns, and names, what has changed since the plan.
func keepWritten(k *store.Stack, spool *store.Spool, plan *run.Plan) ([]written.File, []run.File, error) {
	folder := workdir.At(spool.Folder)
	if !folder.Whole() {
		return nil, nil, nil
	}
	files, err := folder.Written(k)
	if err != nil {
		return nil, nil, err
	}
	changes, dir := written.Changes(plan.Files, files), folder.StackDir()
	return changes, namesOf(changes, dir), keep(k, spool.Unit, plan, files)
}

func hidePlanSecrets(blobs source.Blobs, plan *run.Plan, hide *redact.Redactor) error {
	planJSON, err := blobs.Blob(plan.JSON)
	if err != nil {
		return err
	}
	parsed, err := change.Parse(planJSON, false)
	if err == nil {
		hide.Add(parsed.Secrets()...)
	}
	return err
}
