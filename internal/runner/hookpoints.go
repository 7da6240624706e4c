package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/stack"
)

// beforePlan runs the hooks that come before init, and then those that wait for it.
func (p *planner) beforePlan(ctx context.Context) error {
	all := p.hooks.Hooks.At(stack.BeforePlan)
	late := slices.DeleteFunc(slices.Clone(all), func(h stack.Hook) bool { return !h.Extras().AfterInit })
	if err := p.build(ctx, slices.DeleteFunc(all, func(h stack.Hook) bool { return h.Extras().AfterInit })); err != nil || len(late) == 0 {
		return err
	}
	if err := p.init(ctx); err != nil {
		return err
	}
	return p.build(ctx, late)
}

// build runs hooks, and makes the files that they build part of the unit's folder.
func (p *planner) build(ctx context.Context, hooks stack.Hooks) error {
	s := p.session
	if len(hooks) == 0 {
		return nil
	}
	before, err := s.Folder.Written(nil)
	if err := errors.Join(err, s.writeGit()); err != nil {
		return err
	}
	selected := s.selectedWorkspace()
	if err := errors.Join(p.hooks.run(ctx, s, hooks, nil, nil), s.removeGit()); err != nil {
		return err
	}
	if s.selectedWorkspace() != selected {
		return diag.Errorf("A hook selected another workspace",
			"Terrace decides where state is before any hook runs. Set workspace in a deployment block of %s.", source.SettingsName).At(hooks[0].Pos)
	}
	batch := s.runner.host.Batch()
	after, err := s.Folder.Written(batch)
	if err := errors.Join(err, batch.Flush()); err != nil {
		return err
	}
	p.built = append(p.built, written.Changes(before, after)...)
	defer func() { s.started = run.Now() }() // the engine's log starts here
	return p.keepBuilt(after)
}

func (s *Session) selectedWorkspace() string {
	name, _ := os.ReadFile(filepath.Join(s.Engine.Dir, ".terraform", "environment")) // without the file, it is the default
	return cmp.Or(strings.TrimSpace(string(name)), stack.DefaultWorkspace)
}

// keepBuilt fills the folder again from the stored files, as the apply will. So the plan sees nothing that the apply would not.
func (p *planner) keepBuilt(files []written.File) error {
	s, at := p.session, p.hooks.Hooks.At(stack.BeforePlan)[0].Pos
	for _, f := range p.built {
		if err := s.checkBuilt(f, at); err != nil {
			return err
		}
	}
	if s.runner.opts.Confine {
		if err := sandbox.Remove(s.Folder.Tree()); err != nil {
			return err
		}
	}
	s.spec.Kept = files
	if err := s.rebuild(); err != nil {
		return err
	}
	restored, err := s.Folder.Written(nil)
	if err != nil {
		return err
	}
	if lost := s.namesOf(written.Altered(files, restored)); lost != "" {
		return diag.Errorf("A before_plan hook changed files that Terrace cannot keep",
			"It changed %s. A hook cannot edit a file that Terrace generates or edits, nor delete a configuration file.", lost).At(at)
	}
	return nil
}

// checkBuilt refuses a built file that would have changed what Terrace decides before any hook runs: the values of the
// unit's variables, and where its state is.
func (s *Session) checkBuilt(f written.File, at diag.Pos) error {
	tree := s.spec.Tree
	name := tree.Name(f.Path)
	switch {
	case s.Target.Unit.Tree != nil && !f.Folder && path.Dir(name) == "." && (source.IsConfig(name) || source.IsAutoLoaded(name)):
		return diag.Errorf("A hook wrote "+name+" in the unit's folder",
			"Terrace has copied that folder before any hook runs, so the module would lack the file. Use a generate block.").At(at)
	case f.Folder || f.Deleted || path.Dir(f.Path) != tree.Resolve(s.Target.Module.Dir):
		return nil
	case source.IsAutoLoaded(path.Base(f.Path)):
		return diag.Errorf("A before_plan hook wrote a variable file",
			"Terrace reads variables before any hook runs, so it cannot use %s. Write a JSON file instead, and read it with jsondecode(file(...)).", name).At(at)
	case !source.IsConfig(f.Path):
		return nil
	}
	built, err := os.ReadFile(s.Folder.Abs(name))
	own, _ := tree.ReadText(name) // the source may have no such file
	if err != nil || module.BackendText(name, built) == module.BackendText(name, own) {
		return err
	}
	return diag.Errorf("A before_plan hook wrote a backend",
		"Terrace decides where state is before any hook runs. Commit the backend in %s, or use the backend block of %s.", name, source.SettingsName).At(at)
}

// markBuilt flags those of a plan's files that are as its hooks built them, and returns a fingerprint of all that they built.
func (p *planner) markBuilt(files []written.File) source.Hash {
	if len(p.built) == 0 {
		return ""
	}
	built := written.ByPath(p.built)
	for i, f := range files {
		was, isBuilt := built[f.Path]
		files[i].Built = isBuilt && was.Version() == f.Version()
	}
	var lines []byte
	for _, f := range p.built {
		lines = fmt.Appendf(lines, "%q %s %t\n", f.Path, f.Version(), f.Executable)
	}
	return source.HashOf(lines)
}

// afterPlan runs the hooks that check a plan. The plan's files are already stored, so nothing that they write reaches the apply.
func (p *planner) afterPlan(ctx context.Context) error {
	if p.result.Failure != nil {
		return p.hooks.run(ctx, p.session, p.hooks.Hooks.At(stack.AfterPlan), nil, p.result.Failure)
	}
	if !p.hooks.Hooks.Has(stack.AfterPlan) || p.result.Parsed == nil {
		return nil
	}
	altered, err := p.hooks.runAndCompare(ctx, p.session, p.hooks.Hooks.At(stack.AfterPlan), p.result.JSON)
	if altered != "" {
		p.result.Warnings = append(p.result.Warnings, diag.Warnf("An after_plan hook changed files",
			"The apply gets %s as the plan saw them. To build files, use before_plan.", altered).At(p.hooks.Hooks.At(stack.AfterPlan)[0].Pos))
	}
	return err
}

// runAndCompare runs hooks on a plan, and names the files that they changed: those that were there before, and any new ones
// that the engine would load. What a hook builds for the second time does not count.
func (hr *hookRunner) runAndCompare(ctx context.Context, s *Session, hooks stack.Hooks, planJSON []byte) (altered string, err error) {
	var names []string
	for len(hooks) > 0 {
		rebuilds := hooks[0].Extras().Rebuilds
		end := slices.IndexFunc(hooks, func(h stack.Hook) bool { return h.Extras().Rebuilds != rebuilds })
		if end < 0 {
			end = len(hooks)
		}
		before, err := s.Folder.Written(nil)
		if err != nil {
			return "", err
		}
		if err := hr.run(ctx, s, hooks[:end], map[string][]byte{planVariable: planJSON}, nil); err != nil {
			return "", err
		}
		after, err := s.Folder.Written(nil)
		if err != nil {
			return "", err
		}
		for _, f := range written.Changes(before, after) {
			loaded := hooks[0].Computed != nil && (source.IsConfig(f.Path) || source.IsAutoLoaded(path.Base(f.Path)))
			if !rebuilds && loaded {
				names = append(names, f.Path)
			}
		}
		if !rebuilds {
			names = append(names, written.Altered(before, after)...)
		}
		hooks = hooks[end:]
	}
	slices.Sort(names)
	return s.namesOf(slices.Compact(names)), nil
}

// namesOf lists paths from the snapshot's root as the user knows them. It returns "" for none.
func (s *Session) namesOf(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	var names []string
	for _, p := range paths {
		names = append(names, s.spec.Tree.Name(p))
	}
	const most = 10
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return diag.Names(names)
}

// beforeApply runs its hooks in a session of their own. The apply then gets a folder that is filled anew from what was
// approved, so that not even a change which is not noticed here can reach it.
func (a *applier) beforeApply(ctx context.Context, rn *Runner, t *Target) (err error) {
	if !a.hooks.Hooks.Has(stack.BeforeApply) {
		return nil
	}
	s, err := rn.Open(ctx, t, a.job.Job)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.addHookResults(), s.Close()) }()
	a.session = s
	plan := a.job.Planned.Plan
	if err := s.initFor(ctx, plan); err != nil {
		return err
	}
	if _, err := a.checkState(ctx); err != nil {
		return err
	}
	planJSON, _, err := LoadPlan(rn.host, plan, t.Hide)
	if err != nil {
		return err
	}
	altered, err := a.hooks.runAndCompare(ctx, s, a.hooks.Hooks.At(stack.BeforeApply), planJSON)
	if err != nil || altered == "" {
		return err
	}
	return diag.Errorf("A before_apply hook changed approved files",
		"It changed %s, so the plan was not applied. To build files, use before_plan.", altered).At(a.hooks.Hooks.At(stack.BeforeApply)[0].Pos)
}

// afterApply runs its hooks once the state is in the store, so that nothing which they do can lose it.
// failed is the engine's failure, if there was one.
func (a *applier) afterApply(ctx context.Context, failed diag.List) error {
	s, state := a.session, a.left
	planJSON, err := s.runner.host.Blob(a.job.Planned.Plan.JSON)
	if err != nil {
		return err
	}
	stored := struct{ Outputs json.RawMessage }{[]byte("{}")}
	if len(state.Raw) > 0 {
		if err := json.Unmarshal(state.Raw, &stored); err != nil {
			return err
		}
	}
	// The apply's keeper has ended. This one has no state, and is there to end the hook if Terrace dies.
	key, err := s.runner.host.SpoolKey()
	if err != nil {
		return err
	}
	s.Engine.Keeper, err = s.runner.pool.keepers().Start(keeper.Config{Spool: s.spool.Dir, Recipient: key, ReadOnly: true})
	if err != nil {
		return err
	}
	defer s.releaseKeeper()
	err = a.hooks.run(ctx, s, a.hooks.Hooks.At(stack.AfterApply), map[string][]byte{planVariable: planJSON, outputsVariable: stored.Outputs}, failed)
	if errors.Is(err, context.Canceled) {
		err = diag.Errorf("The after_apply hooks were stopped", "The changes are applied and the state is saved. The next apply runs the hooks again.")
	}
	return errors.Join(err, a.addHookResults())
}

func (a *applier) addHookResults() error {
	runs, err := a.hooks.results(a.session)
	a.result.Hooks = append(a.result.Hooks, runs...)
	return err
}
