package pipeline

import (
	"context"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// overtakenBy names the run that has said since a deployment was planned that something else is wanted; "" if none.
// Clocks decide only between runs that overlap.
func overtakenBy(rec store.DeploymentRecord, r *run.Run, d *run.Deployment) string {
	isNewer := func(other store.LatestRun) bool {
		return other.Run != r.ID && !slices.Contains(d.Follows, other.Run) && other.Created.After(r.Created)
	}
	if isNewer(rec.Latest) {
		return rec.Latest.Run
	}
	for _, f := range rec.Files {
		if isNewer(f.LatestRun) && outdates(f, r) {
			return f.Run
		}
	}
	return ""
}

// outdates reports whether a newer file takes the place of a run. One of another branch is somebody's work in progress.
func outdates(f store.PlannedFile, r *run.Run) bool {
	if f.Branch != "" && r.Branch != "" {
		return f.Branch == r.Branch && (f.NoChanges || f.Commit != r.Commit.ID)
	}
	return f.NoChanges || slices.Contains(f.Ancestors, r.Commit.ID)
}

// noteFile makes a file the newest of its branch, unless that is of a later commit, as when an old job is run again.
func noteFile(rec *store.DeploymentRecord, f store.PlannedFile) {
	const branches = 10
	ofBranch := func(other store.PlannedFile) bool { return other.Branch == f.Branch }
	if i := slices.IndexFunc(rec.Files, ofBranch); i >= 0 && slices.Contains(rec.Files[i].Ancestors, f.Commit) && !f.NoChanges {
		return
	}
	rec.Files = append(slices.DeleteFunc(slices.Clone(rec.Files), ofBranch), f)
	rec.Files = rec.Files[max(0, len(rec.Files)-branches):]
}

// Supersede makes older run files stale, on any machine, for a run that has applied nothing: one that was to apply
// and now waits for a person, or a new file that found nothing to change or is of another commit, as after a revert.
func (p *Pipeline) Supersede(ctx context.Context, r *run.Run) (diags diag.List) {
	if q := r.Request; !q.Kind.Advances() {
		return nil
	}
	ancestors := sync.OnceValue(func() []string { return p.ancestors(ctx) })
	for _, d := range r.Deployments {
		whole := !r.Request.Kind.Applies() && d.Mode == stack.Normal && len(r.Request.Targets) == 0
		var note func(*store.DeploymentRecord)
		switch this := (store.LatestRun{Run: r.ID, Created: r.Created}); {
		case d.Status == run.Waiting && p.shared.has(d.Name):
			note = func(rec *store.DeploymentRecord) {
				if overtakenBy(*rec, r, d) == "" {
					rec.Latest = this
				}
			}
		case whole && (d.Status == run.NoChanges || d.Status == run.Planned && r.Commit.ID != ""):
			file := store.PlannedFile{LatestRun: this, Branch: r.Branch, Commit: r.Commit.ID, Ancestors: ancestors(), NoChanges: d.Status == run.NoChanges}
			note = func(rec *store.DeploymentRecord) { noteFile(rec, file) }
		default:
			continue
		}
		err := p.Store.EditDeployment(d.Name, note)
		if err == nil && p.shared.has(d.Name) {
			err = p.noteLatest(ctx, r, d.Name, note)
		}
		if err != nil {
			diags = append(diags, diag.Warnf("Older run files of "+d.Name+" can still be applied",
				"Its record cannot be written from here. Applying this run's file makes them stale.\n%v", err))
		}
	}
	return diags
}

// noteLatest changes nothing but Latest or Files in a deployment's record, so its revision stays.
func (p *Pipeline) noteLatest(ctx context.Context, r *run.Run, name string, note func(*store.DeploymentRecord)) error {
	place := p.shared.place(name)
	if !r.Request.Kind.Applies() {
		place.phase = stack.Planning
		if dep := place.src.Stack.Deployment(name); dep != nil && dep.PlansReadOnly {
			return nil // the job that applies its file will do it
		}
	}
	return p.exchange(context.WithoutCancel(ctx), place, func(_ string, remote *backend.Record) (*backend.Record, error) {
		if p.foreign(remote) {
			return nil, nil // that apply makes older files stale, and must find the record as it left it
		}
		if remote == nil {
			remote = &backend.Record{}
		}
		before := remote.Deployment
		note(&remote.Deployment)
		if sameLatest(before, remote.Deployment) {
			return nil, nil
		}
		return remote, nil
	})
}

func sameLatest(a, b store.DeploymentRecord) bool {
	return slices.Equal(a.Announced(), b.Announced())
}

// ancestors lists the commits whose run files may still be waiting. Outside git there are none.
func (p *Pipeline) ancestors(ctx context.Context) []string {
	const most = 100
	tree, _ := git.WorkTreeOf(ctx, p.Dir) // the snapshot has met any fault of git's
	if tree == nil {
		return nil
	}
	commits, _ := tree.Ancestors(ctx, most)
	return commits
}
