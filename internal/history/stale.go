package history

import (
	"cmp"
	"errors"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// A run is stale when its plans can no longer be applied. These are all the reasons, by the words that users see.
//
// Decided in this file:
//   - "run X is newer". A deployment's record has three markers of a newer run. Newest orders the runs of one store by
//     their sequence number. Latest names the run that last waited for approval on any machine, and Files the newest
//     run file of each branch. Those two travel in the shared record, and order runs from different stores.
//   - "X has been applied or changed since the plan". The record counts applies and state commands in Applies, and a
//     run's deployment notes in Base what that count was when it was planned.
//   - "the state of X has changed since the plan", for a state that the store keeps. A state command, an exec or a
//     rename also ends the waiting runs at once, through MarkStale.
//   - "this run file has already been used for it".
//
// Decided in pulllock.go: "the pull request has a newer plan, or no longer has the lock", and "pull request N has been
// applied since the plan". No newer run makes a pull request's apply stale: those wait for its lock.
//
// Decided in links/stale.go: "the outputs of X have changed since the plan", for a reader in a rollout.
// Decided in links/workspaces.go: "the outputs of the workspace X have changed since the plan", on a server.
//
// Decided just before a unit is applied, which returns run.StalePlan:
//   - runner/apply.go: the state is not the one that the plan was made from. Only here is a backend's state compared.
//     pipeline/forget.go does the same for a unit that is only forgotten.
//   - pipeline/apply.go: a provider's settings have another value, or the state is now in another place.
//   - runner/unsavedmodules.go: an earlier version of Terrace made the plan, and did not save files that it may need.

// WhyStale says why a deployment's plans must not be applied, or returns "" if they may be.
// State in a backend is not read here. It is compared when its unit is applied.
func WhyStale(tx *store.Stack, r *run.Run, d *run.Deployment) (string, error) {
	rec, err := tx.Deployment(d.Name)
	if err != nil {
		return "", err
	}
	if lost, err := whyLockLost(tx, r, d); lost != "" || err != nil {
		return lost, err
	}
	if rec.Newest > r.Seq && r.Request.Kind != run.KindUnmerged {
		return newerRun(rec.NewestRun), nil
	}
	if newer := overtakenBy(rec, r, d); newer != "" {
		return newerRun(newer), nil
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
		if err != nil {
			return "", err
		}
		if current.Location == "" && current.Content != u.Plan.State {
			return run.StateChanged(name), nil
		}
	}
	return "", nil
}

// WhyNoLongerUnchanged says which state has changed since a deployment's plans found no changes, or returns "".
// Of a state in a backend, it sees only the store's copy.
func WhyNoLongerUnchanged(k *store.Stack, d *run.Deployment) (string, error) {
	for _, u := range d.Units {
		if u.Plan == nil || u.StateUpdated {
			continue
		}
		name := addr.Unit{Deployment: d.Name, Component: u.Addr}
		current, err := k.CurrentState(name)
		if err != nil {
			return "", err
		}
		if current.Content == "" || current.Content == u.Plan.State || current.Location != u.Location {
			continue
		}
		now, err := statefile.Load(k, current.Content)
		planned, unread := statefile.Load(k, u.Plan.State)
		if err := errors.Join(err, unread); err != nil {
			return "", err
		}
		olderCopy := u.Location != "" && (now.Lineage != planned.Lineage || now.Serial < planned.Serial)
		if !olderCopy && now.DiffersFrom(planned) {
			return run.StateChanged(name), nil
		}
	}
	return "", nil
}

// WhySuperseded names the newer run of this store that takes the place of r, or returns "".
// A run that only plans is never superseded, and neither is a pull request's.
func WhySuperseded(rec store.DeploymentRecord, r *run.Run) string {
	if r.Request.Kind.Applies() && r.Request.Kind != run.KindUnmerged && rec.Newest > r.Seq {
		return newerRun(rec.NewestRun)
	}
	return ""
}

// WhyStaleAtGate says why the gate should not decide on a deployment at all, or returns "".
// A deployment that has begun to apply, and is back at the gate with more plans, may go on.
func WhyStaleAtGate(rec store.DeploymentRecord, r *run.Run, d *run.Deployment) string {
	if d.Begun || !r.Request.Kind.Applies() {
		return ""
	}
	if reason := WhySuperseded(rec, r); reason != "" {
		return reason
	}
	if newer := overtakenBy(rec, r, d); newer != "" {
		return newerRun(newer)
	}
	return ""
}

// RecordDecision records what the gate's decision on a deployment means for other runs. rec is the record as the gate read it.
func RecordDecision(tx *store.Stack, rec store.DeploymentRecord, r *run.Run, d *run.Deployment, a run.Actor) error {
	lost, err := whyLockLost(tx, r, d)
	superseded := cmp.Or(lost, WhySuperseded(rec, r))
	switch {
	case err != nil:
		return err
	case !r.Request.Kind.Applies():
		return errors.Join(promote(tx, r, d), updateLag(tx, r, d))
	case superseded != "" && d.Status == run.Waiting:
		// On a server, a newer run may be queued behind one that is applying. The older one goes on, but may not wait for a person.
		r.End(d, run.Stale, superseded, a)
		return nil
	case !r.Request.Kind.Advances():
		return nil // a drift correction or a pull request makes other runs stale only once it is applied
	case d.Status.Unsuccessful() || rec.Newest >= r.Seq:
		return nil
	}
	return Supersede(tx, r, d.Name, a)
}

// EndIfUsed ends a deployment of a run that was read from a run file, if that file has already been used for it.
// The deployment gets the status in which that use ended, or becomes stale if it has not ended.
func EndIfUsed(k *store.Stack, r *run.Run, d *run.Deployment) error {
	rec, err := k.Deployment(d.Name)
	if err != nil {
		return err
	}
	status, used := rec.UsedBy(r.ID)
	if !used || rec.Applies == d.Base {
		return nil
	}
	if status.Active() || status == run.Waiting {
		status = run.Stale
	}
	d.Status, d.Reason = status, "this run file has already been used for it"
	return nil
}

// Supersede makes a run the only one of this store that may still apply to a deployment.
func Supersede(tx *store.Stack, r *run.Run, deployment string, a run.Actor) error {
	err := tx.EditDeployment(deployment, func(rec *store.DeploymentRecord) { rec.Newest, rec.NewestRun = r.Seq, r.ID })
	if err != nil {
		return err
	}
	lock, _, err := store.PullLocks.Get(tx, deployment)
	if err != nil {
		return err
	}
	return markStale(tx, deployment, []string{r.ID, lock.Run}, newerRun(r.ID), a)
}

// StateEdited records a change of state outside a run. No existing plan has seen it, so they all become stale.
func StateEdited(tx *store.Stack, u addr.Unit, detail string, a run.Actor) error {
	counted := tx.EditDeployment(u.Deployment, func(rec *store.DeploymentRecord) { rec.Applies++ })
	return errors.Join(counted, Audit(tx, run.ActionState, u, detail, a), MarkStale(tx, u.Deployment, "", run.StateChanged(u), a))
}

// MarkStale ends a deployment as stale in every run where it waits for approval, except the run with the ID except.
func MarkStale(tx *store.Stack, deployment, except, reason string, a run.Actor) error {
	return markStale(tx, deployment, []string{except}, reason, a)
}

func markStale(tx *store.Stack, deployment string, except []string, reason string, a run.Actor) error {
	waiting, err := tx.WaitingRuns()
	if err != nil {
		return err
	}
	for _, r := range waiting {
		if d := r.Deployment(deployment); !slices.Contains(except, r.ID) && d != nil && d.Status == run.Waiting {
			r.End(d, run.Stale, reason, a)
			if err := tx.SaveRun(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// newerRun is the reason that is given to a run whose place another has taken.
func newerRun(id string) string { return "run " + id + " is newer" }

// overtakenBy returns the run in rec.Latest or rec.Files that takes the place of r, or "".
// A run that was already on record when d was planned is older, whatever the machines' clocks say.
func overtakenBy(rec store.DeploymentRecord, r *run.Run, d *run.Deployment) string {
	if r.Request.Kind == run.KindUnmerged {
		return ""
	}
	isNewer := func(other store.LatestRun) bool {
		return other.Run != r.ID && !slices.Contains(d.Predecessors, other.Run) && other.Created.After(r.Created)
	}
	if isNewer(rec.Latest) {
		return rec.Latest.Run
	}
	for _, f := range rec.Files {
		if isNewer(f.LatestRun) && replaces(f, r) {
			return f.Run
		}
	}
	return ""
}

// replaces reports whether a newer run file takes the place of a run. It does if it found no changes or is of another
// commit, as after a revert. A file of another branch is someone's work in progress, and never does.
// If either branch is unknown, the other commit must descend from the run's.
func replaces(f store.PlannedFile, r *run.Run) bool {
	if f.Branch != "" && r.Branch != "" {
		return f.Branch == r.Branch && (f.NoChanges || f.Commit != r.Commit.ID)
	}
	return f.NoChanges || slices.Contains(f.Ancestors, r.Commit.ID)
}

// Marker is an edit that names a run in Latest or Files. It is made both in the store and in the backend's record.
type Marker struct{ set func(*store.DeploymentRecord) }

// WaitingMarker names in Latest a run that waits for approval, unless a newer run has already taken its place.
func WaitingMarker(r *run.Run, d *run.Deployment) Marker {
	return Marker{func(rec *store.DeploymentRecord) {
		if overtakenBy(*rec, r, d) == "" {
			rec.Latest = store.LatestRun{Run: r.ID, Created: r.Created}
		}
	}}
}

// maxBranches is how many branches have an entry in Files.
const maxBranches = 10

// RunFileMarker returns the edit that makes a run file the newest of its branch in a record's Files.
// ancestors are the commits before the run's own.
// The entry of a later commit stays, as when an old CI job is run again, unless this run found no changes.
func RunFileMarker(r *run.Run, d *run.Deployment, ancestors []string) Marker {
	f := store.PlannedFile{
		LatestRun: store.LatestRun{Run: r.ID, Created: r.Created},
		Branch:    r.Branch, Commit: r.Commit.ID, Ancestors: ancestors, NoChanges: d.Status == run.NoChanges,
	}
	sameBranch := func(other store.PlannedFile) bool { return other.Branch == f.Branch }
	return Marker{func(rec *store.DeploymentRecord) {
		i := slices.IndexFunc(rec.Files, sameBranch)
		if i >= 0 && slices.Contains(rec.Files[i].Ancestors, f.Commit) && !f.NoChanges {
			return
		}
		rec.Files = append(slices.DeleteFunc(slices.Clone(rec.Files), sameBranch), f)
		rec.Files = rec.Files[max(0, len(rec.Files)-maxBranches):]
	}}
}

// Save makes the edit in the store.
func (m Marker) Save(k *store.Stack, deployment string) error {
	return k.EditDeployment(deployment, m.set)
}

// Edit makes the edit in a record that was read from a backend, and reports whether that must be written back.
func (m Marker) Edit(rec *store.DeploymentRecord) (changed bool) {
	before := rec.Announced()
	m.set(rec)
	return !slices.Equal(before, rec.Announced())
}

// ImportMarkers copies Latest and Files from a backend's record to the store's, which is local, if they differ.
func ImportMarkers(k *store.Stack, deployment string, local, remote store.DeploymentRecord) error {
	if slices.Equal(local.Announced(), remote.Announced()) {
		return nil
	}
	return k.EditDeployment(deployment, func(rec *store.DeploymentRecord) { rec.Latest, rec.Files = remote.Latest, remote.Files })
}
