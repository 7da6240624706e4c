package records

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/stack"
)

// Sync brings the store up to date with the records that a stack keeps in its backend: those of the named
// deployments, of the ones that they come after, and of any that the files have lost.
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
					d.Severity = diag.Warning // its credentials may be another job's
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
	_ = group.Wait() // the diagnostics say it all
	if !diags.HasErrors() {
		rc.fetchOthersForNew(ctx, src, names, others)
	}
	for _, name := range names {
		if slices.Contains(indexed, name) && !diags.HasErrors() {
			diags = append(diags, diag.From(rc.guardLostRecord(src, name))...)
		}
	}
	if err != nil && !diags.HasErrors() {
		diags = append(diags, diag.Warnf("Deployments that have left the files cannot be looked for", "%v", err))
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
			_ = rc.fetchFrom(ctx, place) // its credentials may be another job's
		} else {
			_ = rc.fetchBeside(ctx, src, name)
		}
	}
}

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
		"Without it, a component that leaves the files would be orphaned. Restore an earlier version of %s, or apply from a machine "+
			"whose store still knows it. To start afresh, also delete the state of %s.", b.Location, recordfile.IndexDeployment).At(b.Pos)
}

func placeOf(src *load.Source, name string, phase stack.Phase) recordPlace {
	return recordPlace{src: src, backends: src.Stack.Backends, name: name, as: name, phase: phase}
}

// indexPlace returns where the list of deployments is. There is none if each has storage of its own.
func indexPlace(src *load.Source, as string, phase stack.Phase) (recordPlace, bool) {
	index := placeOf(src, recordfile.IndexDeployment, phase)
	index.as = as
	if index.backends == nil {
		return index, false
	}
	here, badIndex := index.backend()
	own, badOwn := placeOf(src, as, phase).backend()
	return index, badIndex == nil && badOwn == nil && config.SameStorage(here, own)
}

func (rc *Client) readIndex(ctx context.Context, src *load.Source, names []string) (indexed []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	if index, kept := indexPlace(src, names[0], stack.Planning); kept {
		err = rc.exchange(ctx, index, func(_ string, remote *recordfile.Record) (*recordfile.Record, error) {
			if remote != nil {
				indexed = remote.Index
			}
			return nil, nil
		})
	}
	return indexed, err
}

// addToIndex tries a few times, since every deployment's first apply writes the same state.
func (rc *Client) addToIndex(ctx context.Context, src *load.Source, name string) (err error) {
	index, kept := indexPlace(src, name, stack.Applying)
	for tries := 0; kept && tries < 3; tries++ {
		err = rc.exchange(ctx, index, func(_ string, remote *recordfile.Record) (*recordfile.Record, error) {
			if remote == nil {
				remote = &recordfile.Record{}
			}
			if !slices.Contains(remote.Index, name) {
				remote.Index = append(remote.Index, name)
			} else if !rc.rekeysRecords() {
				return nil, nil
			}
			return remote, nil
		})
		kept = err != nil
	}
	return err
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

// Import imports a record that is newer than the store's knowledge.
func (rc *Client) Import(name, location string, remote *recordfile.Record) error {
	if remote == nil {
		return nil
	}
	local, err := rc.store.Deployment(name)
	if err != nil {
		return err
	}
	// Under its own claim, this store is the one that knows best. A record with no revision only names a run that waits.
	if rc.session.claims.holds(name) || remote.Claim != nil && remote.Claim.Holder == rc.store.ID || remote.Deployment.Revision == 0 ||
		local.RecordLocation == location && local.Revision >= remote.Deployment.Revision {
		err = history.ImportMarkers(rc.store, name, local, remote.Deployment)
		return errors.Join(err, recordfile.ImportEvents(rc.store, remote))
	}
	remote.Deployment.RecordLocation = location
	return recordfile.Import(rc.store, name, remote)
}
