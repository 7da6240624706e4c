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

// Supersede makes older run files stale, on any machine, for a run that has applied nothing: one that was to apply
// and now waits for a person, or a new file that found nothing to change or is of another commit, as after a revert.
func (rc *Client) Supersede(ctx context.Context, r *run.Run) (diags diag.List) {
	if q := r.Request; !q.Kind.Advances() {
		return nil
	}
	ancestors := sync.OnceValue(func() []string { return rc.ancestors(ctx) })
	for _, d := range r.Deployments {
		whole := !r.Request.Kind.Applies() && d.Mode == stack.Normal && len(r.Request.Targets) == 0
		var marker history.Marker
		switch {
		case d.Status == run.Waiting && rc.Has(d.Name):
			marker = history.WaitingMarker(r, d)
		case whole && (d.Status == run.NoChanges || d.Status == run.Planned && r.Commit.ID != ""):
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

// writeLatest changes nothing but Latest or Files in a deployment's record, so its revision stays.
func (rc *Client) writeLatest(ctx context.Context, r *run.Run, name string, marker history.Marker) error {
	place := rc.place(name)
	if !r.Request.Kind.Applies() {
		place.phase = stack.Planning
		if dep := place.src.Stack.Deployment(name); dep != nil && dep.PlansReadOnly {
			return nil // the job that applies its file will do it
		}
	}
	return rc.exchange(context.WithoutCancel(ctx), place, func(_ string, remote *recordfile.Record) (*recordfile.Record, error) {
		if rc.claimedElsewhere(remote) {
			return nil, nil // that apply makes older files stale, and must find the record as it left it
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
	tree, _ := git.WorkTreeOf(ctx, rc.opts.Dir) // the snapshot has met any fault of git's
	if tree == nil {
		return nil
	}
	commits, _ := tree.Ancestors(ctx, most)
	return commits
}
