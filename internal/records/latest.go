package records

import (
	"context"
	"sync"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// Supersede makes older run files stale on every machine, on behalf of a run that has applied nothing. That is either
// an apply that now waits for approval, or a plan for a new run file that found no changes or is from another commit
// (as after a revert).
func (rc *Client) Supersede(ctx context.Context, r *run.Run) (diags diag.List) {
	if !r.Request.Kind.Advances() {
		return nil
	}
	ancestors := sync.OnceValue(func() []string { return rc.ancestors(ctx) })
	for _, d := range r.Deployments {
		fullPlan := r.Request.Kind == run.KindPlan && d.Mode == stack.Normal && len(r.Request.Targets) == 0
		var marker history.Marker
		switch {
		case d.Status == run.Waiting && rc.Has(d.Name):
			marker = history.WaitingMarker(r, d)
		case fullPlan && (d.Status == run.NoChanges || d.Status == run.Planned && r.Commit.ID != ""):
			marker = history.RunFileMarker(r, d, ancestors())
		default:
			continue
		}
		err := marker.Save(rc.store, d.Name)
		if err == nil && rc.Has(d.Name) {
			err = rc.writeLatest(ctx, r, d.Name, marker)
		}
		if err != nil {
			diags = append(diags, diag.Warnf("Older run files of "+d.Name+" can still be applied",
				"Its record cannot be written from here. Applying this run's file makes them stale.\n%v", err))
		}
	}
	return diags
}

// writeLatest writes a marker to a deployment's record. A marker changes only Latest or Files, so the revision stays
// the same.
func (rc *Client) writeLatest(ctx context.Context, r *run.Run, name string, marker history.Marker) error {
	place := rc.place(name)
	if !r.Request.Kind.Applies() {
		place.phase = stack.Planning
		if dep := place.src.Stack.Deployment(name); dep != nil && dep.PlansReadOnly {
			return nil // the job that applies the run file will write the record
		}
	}
	return rc.exchange(context.WithoutCancel(ctx), place, func(_ string, remote *recordfile.Record) (*recordfile.Record, error) {
		if rc.claimedElsewhere(remote) {
			return nil, nil // that apply will make older run files stale, and expects the record to be unchanged
		}
		if remote == nil {
			remote = &recordfile.Record{}
		}
		if !marker.Edit(&remote.Deployment) {
			return nil, nil
		}
		return remote, nil
	})
}

// ancestors lists the commits whose run files may still be waiting. Outside git there are none.
func (rc *Client) ancestors(ctx context.Context) []string {
	const most = 100
	tree, _ := git.WorkTreeOf(ctx, rc.opts.Dir) // any git error was reported when the snapshot was taken
	if tree == nil {
		return nil
	}
	commits, _ := tree.Ancestors(ctx, most)
	return commits
}
