package pipeline

import (
	"context"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

func (v *driver) scan(ctx context.Context, d *run.Deployment) error {
	checks, diags := v.p.Policy.ScanDeployment(ctx, d)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the driver ends the run as cancelled
	}
	return v.result(d.Name, func(_ *store.Stack, r *run.Run, d *run.Deployment) error {
		r.Scanned(d, checks, diags, v.p.Actor())
		return nil
	})
}
