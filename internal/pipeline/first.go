package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// isUnknown reports whether the store has neither a state nor an apply of a deployment.
func (p *Pipeline) isUnknown(deployment string) (bool, error) {
	units, err := p.Store.Units()
	return !slices.ContainsFunc(units, func(u addr.Unit) bool { return u.Deployment == deployment }), err
}

// notePast reads the history now for a run whose worker will have no checkout.
func (p *Pipeline) notePast(ctx context.Context, src *Source, d *run.Deployment) error {
	if !p.Confine {
		return nil
	}
	unknown, err := p.isUnknown(d.Name)
	if err == nil && unknown {
		d.Past, err = p.pastOf(ctx, src, d.Name)
	}
	return err
}

// checkFirst looks into a deployment that starts from no state. It fails if the state was left somewhere else,
// and returns the reasons, if any, why only a person can know that the deployment is new.
func (s *planning) checkFirst(ctx context.Context, session *session) ([]string, error) {
	return s.firsts.get(s.r.ID+"/"+s.d.Name, func() (holds []string, err error) {
		if unknown, err := s.isUnknown(s.d.Name); err != nil || !unknown {
			return nil, err
		}
		past := s.d.Past
		if past == nil && s.Confine {
			past = &run.Past{}
		} else if past == nil {
			past, err = s.pastOf(ctx, s.t.src, s.d.Name)
			if err != nil {
				return nil, err
			}
		}
		if err := s.guardFormerFolders(past); err != nil {
			return nil, err
		}
		if err := s.guardFormerNames(past); err != nil {
			return nil, err
		}
		left, unread, err := s.findLeftover(ctx, s.t.src, s.d.Name, past)
		if left != nil {
			return nil, leftBehind(s.d.Name, left)
		}
		hold := func(format string, args ...any) {
			holds = append(holds, "it starts from no state, and "+fmt.Sprintf(format, args...))
		}
		for _, twin := range past.Twins {
			if twin.Moved {
				return nil, diag.Errorf("The state of "+s.d.Name+" is in the stack "+twin.Stack,
					"Its folder has been moved here. Delete this stack, and point that one at the new folder with: terrace stack set %s --path %s\n"+
						"If the two are not the same, destroy or delete that one first.", twin.Stack, diag.ShellWord(s.r.Dir))
			}
			hold("the stack %s has resources from the same files", twin.Stack)
		}
		for _, location := range unread {
			hold("%s, which an earlier commit used, cannot be read", location)
		}
		if s.t.Backend == nil && s.mayExistInAnotherClone(ctx) {
			hold("the repository has a remote, so another clone may hold its state")
		} else if past.Gap != "" {
			hold("a changed name or backend cannot be ruled out, since %s", past.Gap)
		}
		if others := session.unusedWorkspaces(ctx); len(others) > 0 {
			hold("the module has other workspaces: %s", list(others))
		}
		return holds, err
	})
}

// mayExistInAnotherClone reports whether a state that only this machine would have could be on another as well.
func (p *Pipeline) mayExistInAnotherClone(ctx context.Context) bool {
	return !p.Confine && !p.Store.Postgres() && len(git.Remotes(ctx, p.Dir)) > 0
}

func leftBehind(deployment string, left *leftover) error {
	return diag.Errorf("The state of "+deployment+" is somewhere else",
		"The files point to a place that has none, but commit %.10s used %s, which still has resources. "+
			"A folder, a name or a backend has changed since. Change that back, or:\n"+
			"  move the state here:          terrace state migrate -d %[3]s\n"+
			"  if this deployment is new:    terrace state init -d %[3]s", left.Commit, left.Location, deployment)
}

// guardFormerFolders finds the state files that git left behind when it moved the stack, since it does not track them.
func (s *planning) guardFormerFolders(past *run.Past) error {
	var files []string
	for _, folder := range past.Folders {
		for _, name := range s.t.Strays {
			if !filepath.IsAbs(name) {
				files = append(files, path.Join(folder, name))
			}
		}
	}
	return s.guardStrays(s.t.name, files)
}

// guardFormerNames finds the deployment under a name that the stack once had in a shared store.
func (s *planning) guardFormerNames(past *run.Past) error {
	if s.Confine || s.t.Backend != nil {
		return nil // a server names its stacks itself
	}
	for _, name := range past.Names {
		other, err := s.Store.StackNamed(name)
		if err != nil {
			return err
		}
		if other == nil || other.ID == s.Store.ID {
			continue
		}
		held, err := occupied(other, func(u addr.Unit) bool { return u.Deployment == s.d.Name })
		if err != nil {
			return err
		}
		if len(held) > 0 {
			return diag.Errorf("The state of "+s.d.Name+" is under another name",
				"The store has resources for the stack %[1]s, as an earlier commit named it. Set name = %[1]q in terrace.hcl, or:\n"+
					"  rename it in the store:       terrace state rename --stack %[1]s %[2]s\n"+
					"  if this deployment is new:    terrace state init -d %[3]s", name, cmp.Or(s.Store.Name, "NAME"), s.d.Name)
		}
	}
	return nil
}

// InitState gives a deployment an empty state, by which a person says that it is new. It reports false if it has a state.
func (p *Pipeline) InitState(ctx context.Context, src *Source, deployment string) (bool, error) {
	dep, err := src.Deployment(deployment)
	if err != nil {
		return false, err
	}
	if unknown, err := p.isUnknown(deployment); err != nil || !unknown {
		return false, err
	}
	units, diags := p.rehearse(src, dep, false)
	i := slices.IndexFunc(units, func(u *stack.Unit) bool { return u.Removal == "" })
	if i < 0 {
		return false, diags.Err()
	}
	u := addr.Unit{Deployment: deployment, Component: units[i].Addr}
	if current, err := p.readState(ctx, src, u); err != nil || !current.isBlank() {
		return false, err
	}
	empty, err := newState()
	if err != nil {
		return false, err
	}
	onlyBlank := func(current stateFile) error {
		if !current.isBlank() {
			return diag.Errorf(u.String()+" has a state by now", "Nothing was changed. Check it with: terrace plan %s", flags(u))
		}
		return nil
	}
	// In a backend the engine starts every new state at serial 1, which other machines would take for blank.
	for range 2 {
		if err := p.replaceState(ctx, src, u, store.StateVersion{Note: "init"}, empty, onlyBlank); err != nil {
			return false, err
		}
		if written, err := p.Store.CurrentState(u); err != nil || written.Serial > 1 {
			return err == nil, err
		}
	}
	return true, nil
}
