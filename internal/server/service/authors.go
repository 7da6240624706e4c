package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source/authors"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// credit notes, for each deployment of a run, who wrote the commits that it has yet to apply.
// It does so whatever the settings, since authors may be excluded while the run waits.
func (h head) credit(ctx context.Context, r *run.Run) error {
	if len(r.Deployments) == 0 || r.Request.Mode == stack.Destroy && !r.Request.FromFiles {
		return nil
	}
	dir, err := h.stack.folder(h.top)
	if err != nil {
		return err
	}
	options, err := h.pipeline.ReadOptions()
	if err != nil {
		return err
	}
	inputs, err := authors.InputsOf(ctx, dir, options)
	if err != nil {
		return err
	}
	moves, _, err := formerPaths.Get(h.stack.store, "")
	if err != nil {
		return err
	}
	found := map[string][]string{} // authors by the commit last applied and the former folders
	for _, d := range r.Deployments {
		applied, rewritten, err := h.lastApplied(ctx, d.Name, inputs)
		if err != nil {
			return err
		}
		since := ""
		if applied != nil {
			since = applied.Commit.ID
		}
		former := slices.DeleteFunc(pathsSince(applied, moves), func(p string) bool { return p == h.stack.Path })
		key := since + "\n" + strings.Join(former, "\n")
		if _, known := found[key]; !known {
			found[key], err = inputs.Authors(ctx, since, former...)
			if err != nil {
				return err
			}
		}
		d.Authors = union(found[key], rewritten)
		r.Trigger.Authors = union(r.Trigger.Authors, d.Authors)
	}
	return nil
}

// formerPath is a folder that a stack was connected to. Its JSON is stored.
type formerPath struct {
	Path  string    `json:"path"`
	Until time.Time `json:"until"`
}

const formerPaths store.Shelf[[]formerPath] = "former-paths"

// leavePath notes that a stack is no longer connected to a folder, where commits may still wait to be applied.
func leavePath(tx *store.Stack, path string) error {
	moves, _, err := formerPaths.Get(tx, "")
	if err != nil {
		return err
	}
	moves = slices.DeleteFunc(moves, func(m formerPath) bool { return m.Path == path })
	return formerPaths.Put(tx, "", append(moves, formerPath{path, time.Now().UTC()}))
}

// pathsSince returns the folders that a stack has left since a run began, or with nil, ever.
func pathsSince(r *run.Run, moves []formerPath) []string {
	var paths []string
	for _, m := range moves {
		if r == nil || m.Until.After(r.Created) {
			paths = append(paths, m.Path)
		}
	}
	return paths
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// lastApplied returns the newest run that a deployment applied whole, or nil. It also returns the authors of the last
// run since then whose commit a force push has dropped: their work may live on under another name.
func (h head) lastApplied(ctx context.Context, name string, inputs *authors.Inputs) (_ *run.Run, rewritten []string, err error) {
	k := h.stack.store
	rec, err := k.Deployment(name)
	if err != nil {
		return nil, nil, err
	}
	contained := map[string]bool{}
	for q := (store.RunQuery{Stacks: []string{k.ID}, Rollouts: true, Limit: pageSize}); ; {
		page, err := k.ListRuns(q)
		if len(page) == 0 {
			return nil, rewritten, err
		}
		for _, l := range page {
			then := name
			if !l.Created.After(rec.Last.At) {
				then = rec.Last.Name.Deployment // it may have been renamed since
			}
			i := slices.IndexFunc(l.Deployments, func(d run.DeploymentBrief) bool { return d.Name == then })
			if i < 0 {
				continue
			}
			if _, known := contained[l.Commit.ID]; !known {
				contained[l.Commit.ID] = inputs.Contains(ctx, l.Commit.ID)
			}
			dropped := rewritten == nil && !contained[l.Commit.ID]
			if !dropped && !l.Deployments[i].Status.Settled() {
				continue
			}
			r, err := k.Run(l.ID)
			if err != nil {
				return nil, nil, err
			}
			d := r.Deployment(l.Deployments[i].Name)
			if appliedWhole(r, d, rec) {
				return r, rewritten, nil
			}
			if dropped {
				rewritten = r.AuthorsOf(d)
			}
		}
		q.Before = page[len(page)-1].Seq
	}
}

// appliedWhole reports whether a run left nothing of its commit for a deployment to apply. New gate settings are
// not applied by a plan without changes.
func appliedWhole(r *run.Run, d *run.Deployment, rec store.DeploymentRecord) bool {
	q := r.Request
	whole := q.Kind == run.KindApply && d.Mode == stack.Normal && len(q.Targets) == 0 && !r.Commit.Dirty
	return whole && (d.Status == run.Applied || d.Status == run.NoChanges && d.Settings == rec.Settings)
}
