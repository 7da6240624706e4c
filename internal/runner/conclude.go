package runner

import (
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/progress"
	"github.com/terrace/terrace/internal/engine/workdir"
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
		transcript := in.Output
		crashAssumed = transcript.CrashAssumed
		ending.Events, ending.Gaps, ending.Crashed = transcript.Events, transcript.Gaps, transcript.Crashed
		if transcript.Started { // what became of the resources is recorded even if this fails
			err = o.ReadFiles(blobs, spool, plan)
		}
	} else {
		// With the engine's output gone, anything may have been started.
		ending.HandedOver = false
		for _, r := range plan.Summary.Resources {
			ending.Events = append(ending.Events, engine.Event{Kind: progress.ApplyStart, Address: r.Address, Trigger: r.Trigger})
		}
	}
	o.Resources = ending.Outcomes(plan.Summary.Resources)
	in.Journaled.Settle(o.Resources)
	cause := whyInDoubt(ending, crashAssumed, in.Orderly && OwnsFolder(spool))
	o.Diagnostics = append(o.Diagnostics, InDoubt(spool.Unit, cause, o.Resources)...)
	if !in.Orderly && !in.NotCurrent.Aside || in.Journaled != nil {
		o.Diagnostics = append(o.Diagnostics, in.Journaled.ImportAdvice(spool.Unit, o.Resources, ending.Events)...)
	}
	if !in.Orderly && !in.Succeeded && spool.Location != "" && in.Journaled == nil {
		o.Diagnostics = append(o.Diagnostics, diag.Warnf("The backend may still be locked",
			"If the next plan says so, free it with: terrace state unlock LOCK_ID %s", addr.Flags(spool.Unit)))
	}
	if in.NotCurrent.Aside {
		o.Diagnostics = append(o.Diagnostics, statefile.NotCurrent(spool.Unit, in.NotCurrent))
	}
	return state, err
}

// whyInDoubt returns the cause for InDoubt. With complete, the engine ended by itself and its output is still there.
func whyInDoubt(ending engine.Ending, crashAssumed, complete bool) string {
	switch {
	case ending.Gaps:
		return "Part of the engine's output is lost, as on a full disk, so it does not say"
	case crashAssumed && ending.HandedOver:
		return "Terrace cannot tell a provider's error from a crash with this version of the engine, so it does not know"
	case ending.Crashed && ending.HandedOver:
		return "A provider died without saying"
	case complete:
		return "The state does not show"
	}
	return "The engine ended without saving"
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
	o.Files = runFiles(o.Written, folder.StackDir())
	return nil
}

// InDoubt returns an error that names the resources whose outcome is unknown, if there are any. The cause is the start of a
// sentence that goes on with "what became of".
func InDoubt(u addr.Unit, cause string, resources []change.Resource) diag.List {
	var addresses []string
	for _, r := range resources {
		if r.Outcome == change.InDoubt {
			addresses = append(addresses, r.Address)
		}
	}
	if len(addresses) == 0 {
		return nil
	}
	return diag.List{diag.Errorf("Resources are in doubt in "+u.String(),
		"%s what became of: %s.\nCheck them in the real infrastructure, and import any that exist but are not in the state.", cause, strings.Join(addresses, ", "))}
}

// runFiles lists changed files as a run shows them, with paths relative to dir, the stack's folder in the snapshot.
func runFiles(changes []written.File, dir string) (files []run.File) {
	for _, f := range written.Moved(changes, dir, ".") {
		if !f.Folder && !f.Internal {
			files = append(files, run.File{Path: f.Path, Deleted: f.Deleted})
		}
	}
	return files
}
