package links

import (
	"context"
	"fmt"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// Follow looks at what has become of the deployments that some deployments of a run are linked to, and updates the run.
// It reports whether the run has changed. Calling it again, or too early, does no harm.
func Follow(ctx context.Context, k *store.Stack, others history.Neighbours, r *run.Run, deployments []*run.Deployment, a run.Actor) (changed bool, err error) {
	seen := map[string][]run.Seen{}
	for _, d := range deployments {
		if !d.Follows() {
			continue
		}
		news := false
		for _, l := range d.Links {
			now, err := look(ctx, k, others, r, d, l)
			if err != nil {
				return false, fmt.Errorf("looking at %s: %w", l.Name(), err)
			}
			news = news || now.Stage != run.StageBusy && now != l.Seen
			seen[d.Name] = append(seen[d.Name], now)
		}
		if !news {
			delete(seen, d.Name)
		}
	}
	if len(seen) == 0 {
		return false, nil
	}
	_, err = k.UpdateRun(r.ID, func(_ *store.Stack, r *run.Run) error {
		changed = false
		for _, d := range r.Deployments {
			changed = seen[d.Name] != nil && r.Follow(d, seen[d.Name], a) || changed
		}
		return nil
	})
	return changed, err
}

// look finds the other deployment of a link. It copies the outputs that d reads from there into d's own store.
func look(ctx context.Context, k *store.Stack, others history.Neighbours, r *run.Run, d *run.Deployment, l run.Link) (run.Seen, error) {
	if !l.Open() || l.Kind != run.LinkUpstream && !r.Request.Kind.Applies() {
		return l.Seen, nil
	}
	if l.Kind == run.LinkAfter {
		return lookAtEarlier(ctx, k, others, r, d, l)
	}
	there, other, err := runOf(ctx, others, r, l)
	if other == nil {
		return run.Seen{Stage: run.StageFailed}, err
	}
	linked := other.Deployment(l.Deployment)
	seen := run.Seen{Stage: other.StageOf(linked)}
	if l.Kind != run.LinkUpstream || seen.Stage == run.StageBusy || seen.Stage == run.StageFailed {
		return seen, nil
	}
	if may, err := mayCopyOutputs(others, there, l); !may {
		return seen, err // its engine then asks the server, which says why it refuses
	}
	seen.Changing = seen.Stage == run.StagePending && linked.ChangesOutputs()
	var outputs source.Hash
	if u := linked.Unit(l.Component); u != nil {
		outputs = u.Outputs
	} else if l.Publisher != "" && seen.Changing {
		outputs = linked.WouldPublish
	}
	if outputs != "" {
		seen.Outputs, err = copyBlob(there, k, outputs)
	}
	return seen, err
}

// lookAtEarlier is look for `after`. Any run of the other deployment counts, on any machine.
func lookAtEarlier(ctx context.Context, k *store.Stack, others history.Neighbours, r *run.Run, d *run.Deployment, l run.Link) (run.Seen, error) {
	if r.Request.IgnoreAfter {
		return l.Seen, nil
	}
	there, other, err := runOf(ctx, others, r, l)
	if err != nil {
		return l.Seen, err
	}
	stage := run.StagePending
	if other != nil {
		stage = other.StageOf(other.Deployment(l.Deployment))
	}
	seen, err := promotedBy(k, there, r, d, l)
	if err != nil || seen.Stage == run.StageDone {
		return seen, err
	}
	if stage == run.StageFailed {
		return run.Seen{Stage: stage}, nil
	}
	there, err = others.Synced(ctx, r.Dir, l.Dir)
	if err != nil {
		return run.Seen{Stage: run.StagePending, Why: "cannot be checked: " + diag.From(err)[0].Summary}, nil //nolint:nilerr // the deployment waits, and says why
	}
	return promotedBy(k, there, r, d, l)
}

// promotedBy reads the record of the deployment that d comes after. there is nil if that stack has never run.
func promotedBy(k, there *store.Stack, r *run.Run, d *run.Deployment, l run.Link) (seen run.Seen, err error) {
	var rec store.DeploymentRecord
	if there != nil {
		rec, err = there.Deployment(l.Deployment)
		if err != nil {
			return l.Seen, err
		}
	}
	seen.Why, err = history.WhyNotPromoted(k, r, d, rec)
	seen.Stage = run.StagePending
	if seen.Why == "" && err == nil {
		seen.Stage = run.StageDone
	}
	return seen, err
}

// runOf returns the other stack of a link, and its run in the rollout. Either may be nil.
func runOf(ctx context.Context, others history.Neighbours, r *run.Run, l run.Link) (*store.Stack, *run.Run, error) {
	there, err := others.Stored(ctx, r.Dir, l.Dir)
	if there == nil || l.Run == "" {
		return there, nil, err
	}
	if known, err := there.HasRun(l.Run); !known {
		return there, nil, err
	}
	other, err := there.Run(l.Run)
	return there, other, err
}

func copyBlob(from, to *store.Stack, h source.Hash) (source.Hash, error) {
	content, err := from.Blob(h)
	if err != nil {
		return "", err
	}
	return to.PutBlob(content)
}
