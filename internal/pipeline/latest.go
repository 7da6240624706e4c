package pipeline

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// overtakenBy names the run that has said since a deployment was planned that something else is wanted; "" if none.
// Clocks decide only between runs that overlap.
func overtakenBy(rec store.DeploymentRecord, r *run.Run, d *run.Deployment) string {
	if latest := rec.Latest; latest.Run != r.ID && latest.Run != d.Follows && latest.Created.After(r.Created) {
		return latest.Run
	}
	if planned := rec.Planned; slices.Contains(planned.Follows, r.Commit.ID) && planned.Created.After(r.Created) {
		return planned.Run
	}
	return ""
}

// Supersede makes older run files stale, on any machine, for a run that has applied nothing: one that was to apply
// and now waits for a person, or a new file that found nothing to change or is of a later commit, as after a revert.
func (p *Pipeline) Supersede(ctx context.Context, r *run.Run) (diags diag.List) {
	if q := r.Request; q.Speculative || q.Drift {
		return nil
	}
	for _, d := range r.Deployments {
		whole := !r.Request.Apply && d.Mode == stack.Normal && len(r.Request.Targets) == 0
		var note func(*store.DeploymentRecord)
		switch this := (store.LatestRun{Run: r.ID, Created: r.Created}); {
		case d.Status == run.Waiting && p.shared.has(d.Name), whole && d.Status == run.NoChanges:
			note = func(rec *store.DeploymentRecord) {
				if overtakenBy(*rec, r, d) == "" {
					rec.Latest = this
				}
			}
		case whole && d.Status == run.Planned && r.Commit.ID != "":
			this.Follows = p.ancestors(ctx)
			note = func(rec *store.DeploymentRecord) {
				if len(this.Follows) > 0 && !slices.Contains(rec.Planned.Follows, r.Commit.ID) {
					rec.Planned = this
				}
			}
		default:
			continue
		}
		err := p.Store.EditDeployment(d.Name, note)
		if err == nil && p.shared.has(d.Name) {
			err = p.noteLatest(ctx, r, d.Name, note)
		}
		if err != nil {
			diags = append(diags, diag.Warnf("Older run files of "+d.Name+" can still be applied",
				"Its record cannot be written from here. Applying this run's file makes them stale.\n%v", err))
		}
	}
	return diags
}

// noteLatest changes nothing but Latest or Planned in a deployment's record, so its revision stays.
func (p *Pipeline) noteLatest(ctx context.Context, r *run.Run, name string, note func(*store.DeploymentRecord)) error {
	place := p.shared.place(name)
	if !r.Request.Apply {
		place.phase = stack.Planning
		if dep := place.src.Stack.Deployment(name); dep != nil && dep.PlansReadOnly {
			return nil // the job that applies its file will do it
		}
	}
	return p.exchange(context.WithoutCancel(ctx), place, func(_ string, remote *backend.Record) (*backend.Record, error) {
		if p.foreign(remote) {
			return nil, nil // that apply makes older files stale, and must find the record as it left it
		}
		if remote == nil {
			remote = &backend.Record{}
		}
		before := remote.Deployment
		note(&remote.Deployment)
		if sameLatest(before, remote.Deployment) {
			return nil, nil
		}
		return remote, nil
	})
}

func sameLatest(a, b store.DeploymentRecord) bool {
	return a.Latest.Run == b.Latest.Run && a.Planned.Run == b.Planned.Run
}

// ancestors lists the commits whose run files may still be waiting. Outside git there are none.
func (p *Pipeline) ancestors(ctx context.Context) []string {
	const most = 200
	tree, _ := source.WorkTreeOf(ctx, p.Dir) // the snapshot has met any fault of git's
	if tree == nil {
		return nil
	}
	commits, _ := tree.Ancestors(ctx, most)
	return commits
}
