package pipeline

import (
	"context"

	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// overtakenBy names the run that has said since a deployment was planned that something else is wanted; "" if none.
// Clocks decide only between runs that overlap.
func overtakenBy(rec store.DeploymentRecord, r *run.Run, d *run.Deployment) string {
	if latest := rec.Latest; latest.Run != r.ID && latest.Run != d.Follows && latest.Created.After(r.Created) {
		return latest.Run
	}
	return ""
}

// Supersede makes older run files stale, on any machine, for a run that has applied nothing: one that was to apply
// and now waits for a person, or a new file that found nothing to change, as after a revert.
func (p *Pipeline) Supersede(ctx context.Context, r *run.Run) (diags diag.List) {
	if q := r.Request; q.Speculative || q.Drift {
		return nil
	}
	for _, d := range r.Deployments {
		waits := d.Status == run.Waiting && p.shared.has(d.Name)
		reverts := !r.Request.Apply && d.Status == run.NoChanges && d.Mode == stack.Normal && len(r.Request.Targets) == 0
		if !waits && !reverts {
			continue
		}
		note := func(rec *store.DeploymentRecord) {
			if overtakenBy(*rec, r, d) == "" {
				rec.Latest = store.LatestRun{Run: r.ID, Created: r.Created}
			}
		}
		err := p.Store.EditDeployment(d.Name, note)
		if err == nil && p.shared.has(d.Name) {
			err = p.noteLatest(ctx, d.Name, note)
		}
		if err != nil {
			diags = append(diags, diag.Warnf("Older run files of "+d.Name+" can still be applied",
				"Its record cannot be written from here. Applying this run's file makes them stale.\n%v", err))
		}
	}
	return diags
}

// noteLatest changes nothing but Latest in a deployment's record, so its revision stays.
func (p *Pipeline) noteLatest(ctx context.Context, name string, note func(*store.DeploymentRecord)) error {
	return p.exchange(context.WithoutCancel(ctx), p.shared.place(name), func(_ string, remote *backend.Record) (*backend.Record, error) {
		if p.foreign(remote) {
			return nil, nil // that apply makes older files stale, and must find the record as it left it
		}
		if remote == nil {
			remote = &backend.Record{}
		}
		before := remote.Deployment.Latest.Run
		note(&remote.Deployment)
		if remote.Deployment.Latest.Run == before {
			return nil, nil
		}
		return remote, nil
	})
}
