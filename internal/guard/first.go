package guard

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
)

// NotePast reads git's history for a new deployment of a server's run, and saves the result in d.
// FirstPlan needs it, but runs on a worker that has no checkout.
func (gd *Guard) NotePast(ctx context.Context, src *load.Source, d *run.Deployment) error {
	if !gd.opts.Confine {
		return nil
	}
	unknown, err := history.IsUnknown(gd.store, d.Name)
	if err == nil && unknown {
		d.Past, err = gd.pastOf(ctx, src, d.Name)
	}
	return err
}

// MayExistInAnotherClone reports whether another clone of the repository could have a store of its own for this stack.
func (gd *Guard) MayExistInAnotherClone(ctx context.Context) bool {
	return !gd.opts.Confine && !gd.store.Postgres() && len(git.Remotes(ctx, gd.opts.Dir)) > 0
}

// FirstPlan checks a deployment that starts from no state. It fails if the state was left somewhere else.
// If it cannot rule that out, it returns the reasons why a person must approve the plan.
func (gd *Guard) FirstPlan(ctx context.Context, r *run.Run, d *run.Deployment, t *eval.Unit, found runner.Found) ([]string, error) {
	return gd.cache.firstPlans.Get(r.ID+"/"+t.Name.Deployment, func() (holds []string, err error) {
		if unknown, err := history.IsUnknown(gd.store, t.Name.Deployment); err != nil || !unknown {
			return nil, err
		}
		past := d.Past
		if past == nil && gd.opts.Confine {
			past = &run.Past{}
		} else if past == nil {
			past, err = gd.pastOf(ctx, t.Source, t.Name.Deployment)
			if err != nil {
				return nil, err
			}
		}
		if err := gd.checkFormerFolders(t, past); err != nil {
			return nil, err
		}
		if err := gd.checkFormerNames(t, past); err != nil {
			return nil, err
		}
		left, unread, err := gd.findLeftover(ctx, t.Source, t.Name.Deployment, past)
		if left != nil {
			return nil, leftBehindError(t.Name.Deployment, left)
		}
		hold := func(format string, args ...any) {
			holds = append(holds, "it starts from no state, and "+fmt.Sprintf(format, args...))
		}
		for _, twin := range past.Twins {
			if twin.Moved {
				return nil, diag.Errorf("The state of "+t.Name.Deployment+" is in the stack "+twin.Stack,
					"That stack's folder has been moved here. Point that one at the new folder with: terrace stack set %s --path %s\n"+
						"Then delete this stack. If the two are not the same, destroy or delete that one first.", twin.Stack, diag.ShellWord(r.Dir))
			}
			hold("the stack %s has resources from the same files", twin.Stack)
		}
		if gd.namesThisServer(t) {
			hold("its cloud block may have named another host, whose state must be imported first")
		}
		for _, doubt := range past.Doubts {
			hold("%s", doubt)
		}
		for _, location := range unread {
			hold("%s, which an earlier commit used, cannot be read", location)
		}
		if t.Backend == nil && gd.MayExistInAnotherClone(ctx) {
			hold("the repository has a remote, so another clone may hold its state")
		} else if past.Gap != "" {
			hold("a changed name or backend cannot be ruled out, since %s", past.Gap)
		}
		if others := gd.unusedWorkspaces(ctx, t, found); len(others) > 0 {
			hold("the module has other workspaces: %s", diag.Names(others))
		}
		return holds, err
	})
}

// checkFormerFolders fails if a state file is still in a folder that the stack has moved from. Git does not move untracked files.
func (gd *Guard) checkFormerFolders(t *eval.Unit, past *run.Past) error {
	var files []string
	for _, folder := range past.Folders {
		for _, name := range t.Strays {
			if !filepath.IsAbs(name) {
				files = append(files, path.Join(folder, name))
			}
		}
	}
	return gd.Strays(t.Name, files)
}

// checkFormerNames fails if a shared store has resources of the deployment under an earlier name of the stack.
func (gd *Guard) checkFormerNames(t *eval.Unit, past *run.Past) error {
	if gd.opts.Confine || t.Backend != nil {
		return nil // a server names its stacks itself
	}
	for _, name := range past.Names {
		other, err := gd.store.StackNamed(name)
		if err != nil {
			return err
		}
		if other == nil || other.ID == gd.store.ID {
			continue
		}
		held, err := history.OccupiedWhere(other, func(u addr.Unit) bool { return u.Deployment == t.Name.Deployment })
		if err != nil {
			return err
		}
		if len(held) > 0 {
			return diag.Errorf("The state of "+t.Name.Deployment+" is under another name",
				"The store has resources for the stack %[1]s, as an earlier commit named it. Set name = %[1]q in terrace.hcl, or:\n"+
					"  rename it in the store:       terrace state rename --stack %[1]s %[2]s\n"+
					"  if this deployment is new:    terrace state init -d %[3]s", name, cmp.Or(gd.store.Name, "NAME"), t.Name.Deployment)
		}
	}
	return nil
}

// leftBehindError is the error for a deployment whose resources are in a place that an earlier commit used.
func leftBehindError(deployment string, left *leftover) error {
	return diag.Errorf("The state of "+deployment+" is somewhere else",
		"The configuration points to a place with no state, but commit %.10s used %s, which still has resources. "+
			"A folder, a name or a backend has changed since. Change that back, or:\n"+
			"  move the state here:          terrace state migrate -d %[3]s\n"+
			"  if this deployment is new:    terrace state init -d %[3]s", left.Commit, left.Location, deployment)
}
