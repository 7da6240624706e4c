package runner

import (
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/planfile"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/statefile"
)

// Ending is what is known of an apply once its spool has been collected.
type Ending struct {
	Collected
	Succeeded bool
	// Pulled is the state as the engine read it after the apply, if it did.
	Pulled statefile.File
}

// Outcome is what an apply did.
type Outcome struct {
	run.ApplyResult
	// Left lists all the files that steps have written into the unit's folder. It counts only if LeftKnown.
	Left      []written.File
	LeftKnown bool
}

// Conclude works out what became of each resource and file. It serves both a live apply and one whose process died,
// and returns the newest state that is available.
func (o *Outcome) Conclude(blobs source.Blobs, spool *spools.Spool, in Ending, plan *run.Plan) (statefile.File, error) {
	before, err := statefile.Load(blobs, plan.State)
	if err != nil {
		return statefile.File{}, err
	}
	// The next plan will not know of the resources in a version that did not become the unit's state.
	ending := engine.Ending{Succeeded: in.Succeeded, HandedOver: in.Orderly && !in.NotCurrent.Aside, Before: before.Readable()}
	state := in.Pulled
	if state.State == nil {
		state, err = statefile.Load(blobs, in.Current)
		if err != nil {
			return state, err
		}
	}
	if in.Pulled.State != nil || spool.Location == "" { // otherwise it is a copy from before the apply
		ending.State = state.Readable()
	}
	crashAssumed := false
	if OwnsFolder(spool) {
		said := engine.ReadApply(ScratchOf(spool.Folder))
		crashAssumed = said.CrashAssumed
		ending.Events, ending.Gaps, ending.Crashed = said.Events, said.Gaps, said.Crashed
		if said.Started { // what became of the resources is recorded even if this fails
			err = o.ReadFiles(blobs, spool, plan)
		}
	} else {
		// With the engine's output gone, anything may have been started.
		ending.HandedOver = false
		for _, r := range plan.Summary.Resources {
			ending.Events = append(ending.Events, engine.Event{Kind: engine.ApplyStart, Address: r.Address, Trigger: r.Trigger})
		}
	}
	o.Resources = ending.Outcomes(plan.Summary.Resources)
	cause := "The engine ended without saving"
	switch {
	case ending.Gaps:
		cause = "Part of the engine's output is lost, as on a full disk, so it does not say"
	case crashAssumed && ending.HandedOver:
		cause = "Terrace cannot tell a provider's error from a crash with this version of the engine, so it does not know"
	case ending.Crashed && ending.HandedOver:
		cause = "A provider died without saying"
	case in.Orderly && OwnsFolder(spool):
		cause = "The state does not show"
	}
	o.Diagnostics = append(o.Diagnostics, InDoubt(spool.Unit, cause, o.Resources)...)
	if !in.Orderly && !in.Succeeded && spool.Location != "" {
		o.Diagnostics = append(o.Diagnostics, diag.Warnf("The backend may still be locked",
			"If the next plan says so, free it with: terrace state unlock LOCK_ID %s", addr.Flags(spool.Unit)))
	}
	if in.NotCurrent.Aside {
		o.Diagnostics = append(o.Diagnostics, statefile.NotCurrent(spool.Unit, in.NotCurrent))
	}
	return state, err
}

// ReadFiles stores the files that the engine wrote, and notes which have changed since the plan.
func (o *Outcome) ReadFiles(blobs source.Blobs, spool *spools.Spool, plan *run.Plan) error {
	folder := workdir.At(spool.Folder)
	if !folder.Whole() {
		return nil
	}
	files, err := folder.Written(blobs)
	if err != nil {
		return err
	}
	o.Left, o.LeftKnown = files, true
	o.Written = written.Changes(plan.Files, files)
	o.Files = namesOf(o.Written, folder.StackDir())
	return nil
}

// InDoubt names the resources that are in doubt, if any are.
func InDoubt(u addr.Unit, cause string, resources []change.Resource) diag.List {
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

func HidePlanSecrets(blobs source.Blobs, plan *run.Plan, hide *redact.Redactor) error {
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

// namesOf is filesOf for changes that have not been delivered, in a snapshot that has the stack in dir.
func namesOf(changes []written.File, dir string) (files []run.File) {
	for _, f := range written.Moved(changes, dir, ".") {
		if !f.Folder && !f.Internal {
			files = append(files, run.File{Path: f.Path, Deleted: f.Deleted})
		}
	}
	return files
}

// stateLeftBy returns the state that a saved plan with no changes makes of another, if the file tells.
func stateLeftBy(file []byte, from statefile.File) (left statefile.File, known bool) {
	raw, known := planfile.State(file, from.Lineage, from.Serial+1)
	if !known {
		return statefile.File{}, false
	}
	left, err := statefile.Parse(raw)
	return left, err == nil
}

func needsApproval(u addr.Unit, cause string) diag.Diagnostic {
	return diag.Warnf("The state of "+u.String()+" may lack what is new in its files",
		"An apply with no changes runs no program under the identity of an apply, and %s. The next apply with changes stores the rest. "+
			"To do that now, run: terrace exec --ungated %s -- apply", cause, addr.Flags(u))
}
