package history

import (
	"errors"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// RecordOutcome records that a deployment is now as the run wanted it, if it is.
func RecordOutcome(tx *store.Stack, r *run.Run, d *run.Deployment) error {
	if !d.Status.Succeeded() || len(r.Request.Targets) > 0 || !r.Request.Kind.CanApply() {
		return nil
	}
	err := tx.EditDeployment(d.Name, func(rec *store.DeploymentRecord) {
		// Settings that no person has seen do not become the last applied ones by way of an empty plan.
		if rec.Settings == "" && len(d.Units) > 0 && !r.Request.Kind.FromLastApply() {
			rec.Settings = d.Settings
			accept(rec, r, d)
		}
		if !d.Begun && !r.Request.Kind.FromLastApply() {
			acceptStricter(rec, r, d)
		}
		// Another machine has applied, under settings that nothing here knows of.
		if !d.Begun && slices.ContainsFunc(d.Units, func(u *run.Unit) bool { return u.Plan != nil && u.Plan.Unrecorded }) {
			rec.Settings = ""
		}
		// Finding nothing to change outdates a run file that would change something.
		if !d.Begun && rec.Applies == d.Base {
			rec.Applies++
		}
		rec.Interrupted = rec.Interrupted && (d.Mode == stack.RefreshOnly || rec.Overlapped == r.ID)
	})
	return errors.Join(err, promote(tx, r, d), withdrawRetained(tx, r, d))
}

// promote lets later deployments follow one that now matches the run's source.
func promote(tx *store.Stack, r *run.Run, d *run.Deployment) error {
	if !d.Status.Succeeded() || d.Mode != stack.Normal || len(r.Request.Targets) > 0 || !r.Request.Kind.Advances() {
		return nil
	}
	modules, err := modulesOf(tx, d)
	if err != nil {
		return err
	}
	return tx.EditDeployment(d.Name, func(rec *store.DeploymentRecord) { rec.Promote(r.Source, modules) })
}

// WhyHeld says which earlier deployment has yet to take this source, or "" if none.
func WhyHeld(tx *store.Stack, r *run.Run, d *run.Deployment) (string, error) {
	if r.Request.IgnoreAfter || len(d.After) == 0 {
		return "", nil
	}
	modules, err := modulesOf(tx, d)
	if err != nil {
		return "", err
	}
	for _, earlier := range d.After {
		rec, err := tx.Deployment(earlier)
		if err != nil {
			return "", err
		}
		promoted, taken := slices.Contains(rec.Promoted, r.Source), rec.PromotedModules[r.Source]
		if own := r.Deployment(earlier); own != nil && own.Status == run.NoChanges && own.Mode == stack.Normal && len(r.Request.Targets) == 0 {
			promoted = true // a plan's finding is on record only in the store that made it
			taken, err = modulesOf(tx, own)
			if err != nil {
				return "", err
			}
		}
		if !promoted {
			return notPromoted(r, earlier), nil
		}
		if module := modules.ChangedSince(taken); module != "" {
			return fmt.Sprintf("it comes after %s, which has applied this source with other content of %s", earlier, module), nil
		}
	}
	return "", nil
}

// notPromoted says that an earlier deployment has yet to take a run's source.
func notPromoted(r *run.Run, earlier string) string {
	text := "it comes after " + earlier + ", which has not applied this source"
	if r.Unbounded != "" {
		text += "; untracked and ignored files count too, since " + r.Unbounded
	}
	if files := r.Differing[earlier]; files != "" {
		text += "; changed since its last apply: " + files
	}
	return text
}

// modulesOf returns the remote modules of all a deployment's units, each under its component's block.
func modulesOf(tx *store.Stack, d *run.Deployment) (run.Modules, error) {
	all := run.Modules{Contents: map[string]source.Hash{}}
	for _, u := range d.AllUnits() {
		var own run.Modules
		if u.Plan != nil {
			own = u.Plan.Modules
		} else if u.Unchanged {
			rec, err := tx.Unit(addr.Unit{Deployment: d.Name, Component: u.Addr})
			if err != nil {
				return all, err
			}
			own = rec.Modules
		}
		for call, content := range own.Contents {
			all.Contents[call+" "+string(u.Addr.Block())] = content
		}
	}
	return all, nil
}
