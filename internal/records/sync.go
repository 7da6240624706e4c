package records

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/stack"
)

// Sync brings the store up to date with the records in a stack's backend. It reads those of the named deployments, of
// the deployments that they come after, and of any that were removed from the configuration.
func (rc *Client) Sync(ctx context.Context, src *load.Source, names []string) diag.List {
	rc.loader.SetCurrent(src)
	var (
		mu    sync.Mutex
		diags diag.List
		group errgroup.Group
	)
	fetch := func(name string, needed bool) {
		group.Go(func() error {
			found := rc.fetchRecord(ctx, src, name)
			mu.Lock()
			defer mu.Unlock()
			for _, d := range found {
				if !needed {
					d.Severity = diag.Warning // this job may not have that deployment's credentials
				}
				diags = append(diags, d)
			}
			return nil
		})
	}
	group.SetLimit(max(rc.opts.Parallelism, 1))
	var others []string
	for _, name := range names {
		fetch(name, true)
		if dep := src.Stack.Deployment(name); dep != nil {
			others = append(others, dep.After...)
		}
	}
	indexed, err := rc.readIndex(ctx, src, names)
	others = append(others, slices.DeleteFunc(slices.Clone(indexed), func(name string) bool { return src.Stack.Deployment(name) != nil })...)
	slices.Sort(others)
	for _, name := range slices.Compact(others) {
		if !slices.Contains(names, name) {
			fetch(name, false)
		}
	}
	_ = group.Wait() // errors are collected in diags
	if !diags.HasErrors() {
		rc.fetchOthersForNew(ctx, src, names, others)
	}
	for _, name := range names {
		if slices.Contains(indexed, name) && !diags.HasErrors() {
			diags = append(diags, diag.From(rc.guardLostRecord(src, name))...)
		}
	}
	if err != nil && !diags.HasErrors() {
		diags = append(diags, diag.Warnf("Cannot check for deployments that were removed from the configuration", "%v", err))
	}
	return diags.Unique()
}

// fetchOthersForNew reads the rest of a stack's records if a deployment is new, since the gate compares it with them.
func (rc *Client) fetchOthersForNew(ctx context.Context, src *load.Source, names, fetched []string) {
	isNew := func(name string) bool {
		rec, err := rc.store.Deployment(name)
		return err == nil && rec.Settings == "" && rc.Has(name)
	}
	if rc.opts.ReadOnly || !slices.ContainsFunc(names, isNew) {
		return
	}
	for _, name := range src.Stack.DeploymentNames() {
		if slices.Contains(names, name) || slices.Contains(fetched, name) {
			continue
		}
		place := placeOf(src, name, stack.Planning)
		if place.backends != nil {
			place.backends = withoutEnsure(place.backends)
			_ = rc.fetchFrom(ctx, place) // this job may not have that deployment's credentials
		} else {
			_ = rc.fetchBeside(ctx, src, name)
		}
	}
}

// withoutEnsure returns the same backends, but does not create their storage.
func withoutEnsure(backends stack.Backends) stack.Backends {
	return func(u addr.Unit) (*stack.Backend, diag.List) {
		b, diags := backends(u)
		if b != nil {
			b.Ensure = nil
		}
		return b, diags
	}
}

// guardLostRecord refuses a deployment that once had a record, if neither the backend nor this store has it now.
func (rc *Client) guardLostRecord(src *load.Source, name string) error {
	rec, err := rc.store.Deployment(name)
	if err != nil || rec.Revision > 0 {
		return err
	}
	b, err := placeOf(src, name, stack.Planning).backend()
	if err != nil {
		return err
	}
	return diag.Errorf("The record of "+name+" is gone",
		"Without it, a component that is removed from the configuration would be orphaned. Restore an earlier version of %s, or apply from a machine "+
			"whose store still knows it. To start over, also delete the state of %s.", b.Location, recordfile.IndexDeployment).At(b.Pos)
}

func (rc *Client) fetchRecord(ctx context.Context, src *load.Source, name string) diag.List {
	if src.Stack.Backends == nil {
		return rc.fetchBeside(ctx, src, name)
	}
	return diag.From(rc.fetchFrom(ctx, placeOf(src, name, stack.Planning)))
}

func (rc *Client) fetchFrom(ctx context.Context, place recordPlace) error {
	return rc.exchange(ctx, place, func(location string, remote *recordfile.Record) (*recordfile.Record, error) {
		return nil, rc.Import(place.name, location, remote)
	})
}

// Import imports a record if it is newer than what the store knows. Otherwise it imports only the record's audit
// events, and its markers of the latest runs.
func (rc *Client) Import(name, location string, remote *recordfile.Record) error {
	if remote == nil {
		return nil
	}
	local, err := rc.store.Deployment(name)
	if err != nil {
		return err
	}
	// While this store holds the claim, it knows more than the record does.
	claimedHere := rc.session.claims.holds(name) || remote.Claim != nil && remote.Claim.Holder == rc.store.ID
	onlyMarkers := remote.Deployment.Revision == 0 // nothing was applied yet; the record only names runs that wait
	upToDate := local.RecordLocation == location && local.Revision >= remote.Deployment.Revision
	if claimedHere || onlyMarkers || upToDate {
		err = history.ImportMarkers(rc.store, name, local, remote.Deployment)
		return errors.Join(err, recordfile.ImportEvents(rc.store, remote))
	}
	remote.Deployment.RecordLocation = location
	return recordfile.Import(rc.store, name, remote)
}
