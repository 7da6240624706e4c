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
		note := func() (noted bool, err error) {
			err = p.Store.EditDeployment(d.Name, func(rec *store.DeploymentRecord) {
				noted = rec.Latest.Run != r.ID && overtakenBy(*rec, r, d) == ""
				if noted {
					rec.Latest = store.LatestRun{Run: r.ID, Created: r.Created}
				}
			})
			return noted, err
		}
		var err error
		if p.shared.has(d.Name) {
			_, err = p.writeRecord(ctx, d.Name, p.shared.claim(d.Name), func(remote *backend.Record) (bool, error) {
				if p.foreign(remote) {
					return false, nil // that apply makes them stale
				}
				return note()
			})
		} else {
			_, err = note()
		}
		if err != nil {
			diags = append(diags, diag.Warnf("Older run files of "+d.Name+" can still be applied",
				"Its record cannot be written from here. Applying this run's file makes them stale.\n%v", err))
		}
	}
	return diags
}
