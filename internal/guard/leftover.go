package guard

import (
	"context"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// leftover is what an earlier place still holds: a record or a state.
type leftover struct {
	run.Place
	record *recordfile.Record
	state  statefile.File
}

// findLeftover returns the first earlier place that still has resources, or nil, and the places that could not be read.
func (gd *Guard) findLeftover(ctx context.Context, src *load.Source, deployment string, past *run.Past) (found *leftover, unread []string, err error) {
	for _, place := range past.Places {
		left, err := gd.readPlace(ctx, src, deployment, place)
		switch {
		case ctx.Err() != nil:
			return nil, nil, ctx.Err()
		case err != nil:
			unread = append(unread, place.Location)
		case left.holdsResources():
			return left, nil, nil
		}
	}
	return nil, unread, nil
}

func (l *leftover) holdsResources() bool {
	if l.record == nil {
		return l.state.Managed() > 0 || l.state.Encrypted
	}
	return slices.ContainsFunc(l.record.Units, func(u recordfile.Unit) bool { return u.State.Resources > 0 || u.State.Unsure || u.State.Encrypted })
}

// readPlace reads the record or the state at an earlier place.
func (gd *Guard) readPlace(ctx context.Context, src *load.Source, deployment string, place run.Place) (*leftover, error) {
	left := &leftover{Place: place}
	raw, err := gd.records.Peek(ctx, src, deployment, place)
	if err == nil && place.IsRecord {
		left.record, err = recordfile.Decode(gd.opts.Key, place.Location, raw)
		raw = nil
	}
	if err == nil {
		left.state, err = statefile.Parse(raw)
	}
	return left, err
}

// importLeftover imports what an earlier place holds of a deployment that the store does not know, so that it can be migrated.
func (gd *Guard) importLeftover(ctx context.Context, src *load.Source, deployment string) error {
	if unknown, err := history.IsUnknown(gd.store, deployment); err != nil || !unknown {
		return err
	}
	past, err := gd.pastOf(ctx, src, deployment)
	if err != nil {
		return err
	}
	left, unread, err := gd.findLeftover(ctx, src, deployment, past)
	switch {
	case left != nil && left.record != nil:
		return gd.records.Import(deployment, left.Location, left.record)
	case left != nil:
		return gd.keepLeftState(deployment, left)
	case len(unread) > 0:
		return diag.Errorf("An earlier backend cannot be read", "An earlier commit kept deployment %s in %s. Check this machine's credentials.", deployment, unread[0])
	}
	return err
}

func (gd *Guard) keepLeftState(deployment string, left *leftover) error {
	version := store.StateVersion{By: gd.opts.By, Note: statefile.FoundInBackend, Location: left.Location}
	return history.KeepCopy(gd.store, addr.Unit{Deployment: deployment, Component: addr.Main}, version, left.state)
}

// ImportLeftovers looks in the backends of earlier commits for the deployments that this store does not know.
func (gd *Guard) ImportLeftovers(ctx context.Context, src *load.Source, deployments []string) error {
	for _, name := range deployments {
		if err := gd.importLeftover(ctx, src, name); err != nil {
			return err
		}
	}
	return nil
}
