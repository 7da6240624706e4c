package pipeline

import (
	"cmp"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
)

// Unreadable returns a failed run for a commit that no run could be made of, so that a server can show why.
func Unreadable(commit source.Commit, q run.Request, by string, why error) *run.Run {
	return &run.Run{ID: newRunID(), By: by, Created: now(), Request: q, Commit: commit, Diagnostics: diag.From(why)}
}

// Enqueue stores a run for a server's workers. One that applies supersedes earlier ones at once, so that a withdrawn
// change cannot be approved while its successor is planned. With whole, that goes for deployments that it lacks too.
func Enqueue(tx *store.Stack, r *run.Run, whole bool) error {
	var names []string
	for _, d := range r.Deployments {
		names = append(names, d.Name)
	}
	if whole && r.Request.Kind.Applies() {
		open, err := tx.OpenRuns()
		if err != nil {
			return err
		}
		for _, earlier := range open {
			for _, d := range earlier.Deployments {
				names = append(names, d.Name)
			}
		}
	}
	if err := tx.SaveRun(r); err != nil || !r.Request.Kind.Applies() {
		return err
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := supersede(tx, r, name, run.Actor{By: r.By, At: now()}); err != nil {
			return err
		}
	}
	return nil
}

// Stop ends all that is unfinished in a server's run. What a worker has ends once its engines have stopped.
func Stop(tx *store.Stack, r *run.Run, comment string, a run.Actor) error {
	drives, err := tx.Drives(r.ID)
	if err != nil {
		return err
	}
	for _, d := range r.With(run.Queued, run.Running, run.Waiting, run.Planned) {
		if d.Status.Active() && slices.ContainsFunc(drives, func(v store.Drive) bool { return v.Deployment == d.Name && v.Lease != "" }) {
			r.StopBy = a.By
		} else {
			r.End(d, run.Cancelled, cmp.Or(comment, "cancelled by "+a.By), a)
		}
	}
	return nil
}

// Follow carries on the approved deployments of a server's runs that were held only until an earlier one had applied.
func Follow(k *store.Stack) error {
	return k.Repeatable(func(tx *store.Stack) error {
		waiting, err := tx.WaitingRuns()
		if err != nil {
			return err
		}
		for _, r := range waiting {
			free := false
			for _, d := range r.With(run.Waiting) {
				if d.Gate.Decision != run.GateApproved || r.Trigger.Kind == "" {
					continue
				}
				held, err := heldBy(tx, r, d)
				if err != nil {
					return err
				}
				if held == "" {
					r.Resume(d, run.Actor{At: now()})
					free = true
				}
			}
			if !free {
				continue
			}
			if err := tx.SaveRun(r); err != nil {
				return err
			}
		}
		return nil
	})
}

// Applied returns the source of the stack's latest apply, or nil, and the deployments that have applied anything.
func (p *Pipeline) Applied() (*Source, []string, error) {
	units, err := p.Store.Units()
	if err != nil {
		return nil, nil, err
	}
	var (
		names  []string
		latest store.Origin
	)
	for _, u := range slices.CompactFunc(units, func(a, b addr.Unit) bool { return a.Deployment == b.Deployment }) {
		rec, err := p.Store.Deployment(u.Deployment)
		if err != nil {
			return nil, nil, err
		}
		if rec.Last.Snapshot == "" {
			continue
		}
		names = append(names, u.Deployment)
		if rec.Last.At.After(latest.At) {
			latest = rec.Last
		}
	}
	if len(names) == 0 {
		return nil, nil, nil
	}
	src, err := p.source(latest.Snapshot)
	return src, names, err
}

// Occupied returns the units that may still have resources.
func Occupied(k *store.Stack) ([]addr.Unit, error) {
	return occupied(k, func(addr.Unit) bool { return true })
}

func servedElsewhere(r *run.Run) error {
	if r.Trigger.Kind == "" {
		return nil
	}
	return diag.Errorf("Run "+r.ID+" belongs to a server", "Only the server can tell who you are. Add --server URL, or use its web pages.")
}
