package history

import (
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// WhyStale says why a deployment's plans are no longer good, or "" if they are.
// State in a module's own backend is compared when its unit is applied.
func WhyStale(tx *store.Stack, r *run.Run, d *run.Deployment) (string, error) {
	rec, err := tx.Deployment(d.Name)
	if err != nil || rec.Newest > r.Seq {
		return SupersededBy(rec.NewestRun), err
	}
	if newer := OvertakenBy(rec, r, d); newer != "" {
		return SupersededBy(newer), nil
	}
	if rec.Applies != d.Base {
		return d.Name + " has been applied or changed since the plan", nil
	}
	for _, u := range d.Units {
		if u.Plan == nil || u.Location != "" || !slices.Contains([]run.Status{run.Planned, run.NoChanges}, u.Status) {
			continue
		}
		name := addr.Unit{Deployment: d.Name, Component: u.Addr}
		current, err := tx.CurrentState(name)
		if err != nil || current.Location == "" && current.Content != u.Plan.State {
			return run.StateChanged(name), err
		}
	}
	return "", nil
}

// Supersede makes a run the only one that may still apply to a deployment.
func Supersede(tx *store.Stack, r *run.Run, deployment string, a run.Actor) error {
	if err := tx.EditDeployment(deployment, func(rec *store.DeploymentRecord) { rec.Newest, rec.NewestRun = r.Seq, r.ID }); err != nil {
		return err
	}
	return MarkStale(tx, deployment, r.ID, SupersededBy(r.ID), a)
}

func SupersededBy(id string) string { return "run " + id + " is newer" }

// MarkStale makes stale whatever waits for a deployment, but for one run.
func MarkStale(tx *store.Stack, deployment, except, reason string, a run.Actor) error {
	waiting, err := tx.WaitingRuns()
	if err != nil {
		return err
	}
	for _, r := range waiting {
		if d := r.Deployment(deployment); r.ID != except && d != nil && d.Status == run.Waiting {
			r.End(d, run.Stale, reason, a)
			if err := tx.SaveRun(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// OvertakenBy names the run that has said since a deployment was planned that something else is wanted; "" if none.
// Clocks decide only between runs that overlap.
func OvertakenBy(rec store.DeploymentRecord, r *run.Run, d *run.Deployment) string {
	isNewer := func(other store.LatestRun) bool {
		return other.Run != r.ID && !slices.Contains(d.Predecessors, other.Run) && other.Created.After(r.Created)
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

// AddRunFile makes a file the newest of its branch, unless that is of a later commit, as when an old job is run again.
func AddRunFile(rec *store.DeploymentRecord, f store.PlannedFile) {
	const branches = 10
	ofBranch := func(other store.PlannedFile) bool { return other.Branch == f.Branch }
	if i := slices.IndexFunc(rec.Files, ofBranch); i >= 0 && slices.Contains(rec.Files[i].Ancestors, f.Commit) && !f.NoChanges {
		return
	}
	rec.Files = append(slices.DeleteFunc(slices.Clone(rec.Files), ofBranch), f)
	rec.Files = rec.Files[max(0, len(rec.Files)-branches):]
}

func SameLatest(a, b store.DeploymentRecord) bool {
	return slices.Equal(a.Announced(), b.Announced())
}
