package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/store"
)

// runFile is a run file that a command was given.
type runFile struct {
	*backend.RunFile
	name    string            // as typed
	digests map[string]string // by deployment, as the file had them
	// onlyShown means that it has been opened in a throw-away store, which is not where its state is.
	onlyShown bool
}

const planningStore = "the store where it was planned"

// stackIn returns the file's stack in a store, and never another that happens to live in this folder.
func (f *runFile) stackIn(s *store.Store, dir string) (*store.Stack, error) {
	if k, err := s.FindStack(f.StackID); k != nil || err != nil {
		return k, err
	}
	if here, err := s.StackAt(dir); err != nil || here != nil && here.Name != f.StackName {
		return nil, errors.Join(err, diag.Errorf("The run file is for another stack", "Run the command in that stack's folder, or in an empty one."))
	}
	return s.Stack(f.StackName, dir)
}

// earlierOrFile finds a run by its ID, or reads it from a file. Reading a file only to show it changes no store.
func (a *app) earlierOrFile(ctx context.Context, arg string, how access) (*pipeline.Pipeline, *run.Run, error) {
	if info, err := os.Stat(a.path(arg)); (err != nil || info.IsDir() || arg == store.Latest) && !strings.ContainsAny(arg, `./\`) {
		return a.earlier(ctx, arg)
	}
	f, err := backend.ReadRunFile(a.path(arg), os.Getenv("TERRACE_KEY"))
	if err != nil {
		return nil, nil, err
	}
	a.file = &runFile{RunFile: f, name: arg, digests: map[string]string{}, onlyShown: how == ignores}
	for _, d := range f.Run.Deployments {
		a.file.digests[d.Name] = d.Gate.Digest
	}
	p, err := a.open(ctx, how)
	if err != nil {
		return nil, nil, err
	}
	if how == ignores {
		r, err := p.ShowRunFile(f)
		return p, r, err
	}
	r, diags := p.TakeRunFile(ctx, f, a.deployments)
	if diags.HasErrors() {
		return nil, nil, diags.Err()
	}
	return p, r, nil
}

// refuseFile stops a command that takes only a run's ID from taking a file for one.
func (a *app) refuseFile(arg string) error {
	if info, err := os.Stat(a.path(arg)); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || !backend.Replaceable(a.path(arg)) {
		return nil
	}
	return diag.Errorf("Only apply, approve and show take a run file",
		"%s is as it was, and can still be approved until it is stale or expires. To turn it down, delete it.", arg)
}

// applyUnchanged applies an earlier run's plans that have no changes, and puts a file's finding on record.
// One that no longer holds is an error only if the file has nothing else to do.
func (a *app) applyUnchanged(ctx context.Context, p *pipeline.Pipeline, r *run.Run) error {
	warnings, err := p.UpdateStates(ctx, r, a.deployments)
	a.warnings = append(a.warnings, warnings...)
	if err != nil || a.file == nil {
		return err
	}
	outdated, err := p.RecordUnchanged(ctx, r, a.deployments)
	if err != nil || len(outdated) == 0 {
		return err
	}
	stale := diag.Warnf("The run file is out of date for "+strings.Join(outdated, ", "),
		"It found no changes, but it has expired or another run has come since. Plan again.")
	if len(r.With(run.Planned, run.Waiting, run.Blocked)) == 0 {
		return diag.Errorf(stale.Summary, "%s", stale.Detail)
	}
	a.warnings = append(a.warnings, stale)
	return nil
}

// approveFile approves the plans in a file that need a person, and carries on those that a rule approves.
func (a *app) approveFile(ctx context.Context, p *pipeline.Pipeline, r *run.Run, decision pipeline.Decision, all, ignoreAfter bool) error {
	names, err := a.undecided(r, run.Planned, run.Waiting)
	if err == nil && len(names) == 0 {
		err = a.nothingWaits(r)
	}
	if err != nil {
		return err
	}
	consent := pipeline.Consent{Comment: decision.Comment, Seen: map[string]string{}}
	asking := choice{explicit: len(a.deployments) > 0}
	for _, name := range names {
		digest := a.file.digests[name]
		if r.Deployment(name).Gate.Decision == run.GateWaiting && (decision.Digest == "" || decision.Digest == digest) {
			asking.names, consent.Seen[name] = append(asking.names, name), digest
		}
	}
	if decision.Digest != "" && !slices.ContainsFunc(names, func(name string) bool { return a.file.digests[name] == decision.Digest }) {
		return diag.Errorf("That digest is not the one waiting", "Review the file with: terrace show %s", a.file.name)
	}
	if err := asking.deliberate(all); err != nil {
		return err
	}
	p.Given, err = a.givenAgain(p, r)
	if err != nil {
		return err
	}
	d := a.driving(p, r)
	d.counted = slices.DeleteFunc(d.counted, func(dep *run.Deployment) bool { return !slices.Contains(names, dep.Name) })
	if err := p.Resume(ctx, r, names, ignoreAfter); err != nil {
		return err
	}
	return d.finish(ctx, consent)
}

// clearOutFile makes sure that --out can be written, and that no earlier run's file is left in its place.
func (a *app) clearOutFile() error {
	if a.outFile == "" {
		return nil
	}
	if err := backend.NeedKey(os.Getenv("TERRACE_KEY")); err != nil {
		return err
	}
	path := a.path(a.outFile)
	if !backend.Replaceable(path) {
		return diag.Errorf(a.outFile+" is not a run file", "It is left as it is. Give --out another name, or remove it.")
	}
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = os.Remove(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	if err != nil {
		return diag.Errorf("Cannot write the run file", "%v. Name a file that you can write.", err)
	}
	return nil
}

// writeRunFile writes the file of --out. It rewrites one that was given only when new plans wait, which the old one lacks.
func (d *driving) writeRunFile() error {
	a, r := d.app, d.run
	switch {
	case a.outFile != "" && !r.Status().Unsuccessful():
		return d.p.WriteRunFile(r, a.path(a.outFile))
	case a.file != nil && slices.ContainsFunc(r.With(run.Waiting), func(dep *run.Deployment) bool { return dep.Gate.Digest != a.file.digests[dep.Name] }):
		a.live.Notice("New plans wait for a person, and " + a.file.name + " now holds them.")
		return d.p.WriteRunFile(r, a.path(a.file.name))
	}
	return nil
}
