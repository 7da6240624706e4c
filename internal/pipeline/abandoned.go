package pipeline

import (
	"context"
	"errors"

	"github.com/terrace/terrace/internal/backend"
)

// FreeAbandonedClaims does for the newest run what its process would have done had it not been killed: it writes
// the records that this store had claimed, and so frees them. A machine that is about to vanish gets no later chance.
func (p *Pipeline) FreeAbandonedClaims(ctx context.Context) error {
	runs, err := p.Store.Runs(1)
	if len(runs) == 0 || runs[0].Snapshot == "" {
		return err
	}
	r := runs[0]
	if err := p.syncRun(ctx, r, r.Deployments).Err(); err != nil {
		return err
	}
	ours := func(remote *backend.Record) (bool, error) {
		return remote != nil && remote.Claim != nil && remote.Claim.Run == r.ID && !p.foreign(remote), nil
	}
	var failures []error
	for _, d := range r.Deployments {
		if !p.shared.has(d.Name) {
			continue
		}
		// The store's lock shows that no live process is behind the claim.
		err := p.lock(ctx, "terrace ci finish", d.Name)
		if err == nil {
			_, err = p.writeRecord(ctx, d.Name, nil, ours)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
