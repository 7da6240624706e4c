package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Ejection is a stack's units as plain root modules, in the order to apply them.
type Ejection struct {
	Engine   stack.EngineName
	Units    []run.Ejected
	Warnings diag.List
	folders  map[string]*workdir.Ejected
}

// Eject lays out the units of some deployments as they were last applied, or else as the files have them.
// The deployments stay locked, so that the states belong together.
func (p *Pipeline) Eject(ctx context.Context, src *Source, names []string) (*Ejection, error) {
	src, bin, err := p.settleEngine(ctx, src, names)
	if err == nil {
		err = p.lock(ctx, "terrace eject", names...)
	}
	if err != nil {
		return nil, err
	}
	e := &Ejection{Engine: bin.Name, folders: map[string]*workdir.Ejected{}}
	for _, name := range names {
		edges, err := p.edges(src, name)
		if err != nil {
			return nil, err
		}
		applied := maps.Clone(edges)
		if dep := src.Stack.Deployment(name); dep != nil && !dep.Destroy {
			inFiles, _, err := p.Components(src, name)
			if err != nil {
				return nil, err
			}
			for _, c := range inFiles {
				if _, known := edges[c]; !known {
					edges[c] = src.upstream(c)
				}
			}
		}
		// A unit needs all that its upstream needs, and more.
		for _, c := range slices.SortedFunc(maps.Keys(edges), func(a, b addr.Component) int {
			return cmp.Or(len(edges[a])-len(edges[b]), cmp.Compare(a, b))
		}) {
			_, exists := applied[c]
			if err := p.ejectUnit(ctx, e, src, bin, run.Ejected{Unit: addr.Unit{Deployment: name, Component: c}, Needs: edges[c]}, exists); err != nil {
				return nil, err
			}
		}
	}
	if len(e.Units) == 0 {
		return nil, append(e.Warnings, diag.Errorf("Nothing to eject", "These deployments have no unit: %s.", list(names)))
	}
	return e, nil
}

func (p *Pipeline) ejectUnit(ctx context.Context, e *Ejection, src *Source, bin install.Binary, u run.Ejected, exists bool) error {
	rec, err := p.Store.Unit(u.Unit)
	if err != nil {
		return err
	}
	t, err := p.asApplied(src, u.Unit, rec)
	if err != nil || t.Removal != "" && !exists {
		return err
	}
	t.markEphemeral(slices.Collect(maps.Keys(t.tokens))) // only a step has a token's file
	if what := t.unknown(); what != "" {
		if exists {
			return diag.Errorf("Cannot eject "+u.String(), "It has state, but %s is not known. Apply the deployment first.", what).At(t.Pos)
		}
		e.Warnings = append(e.Warnings, diag.Warnf(u.String()+" is left out", "It was never applied, and %s is not known yet.", what).At(t.Pos))
		return nil
	}
	var state []byte
	u.State = t.location()
	if t.Backend == nil {
		current, err := p.Store.CurrentState(u.Unit)
		if err == nil {
			state, err = p.Store.Blob(current.Content)
		}
		if err != nil {
			return err
		}
		if current.Version == 0 && (t.Adopts || t.src.Stack.Defined(t.basis.Name.Deployment).Adopts) {
			return diag.Errorf("The state of "+u.String()+" has not been brought in",
				"Ejected without it, the unit would create everything again. First run: terrace state push FILE %s", flags(u.Unit)).At(t.Pos)
		}
		if err := p.guardStrays(u.Unit, t.Strays); err != nil {
			return err
		}
	} else if t.Workspace != "default" && !t.Backend.Generated() {
		u.Workspace = t.Workspace
	}
	if bytes.Contains(state, []byte(filepath.ToSlash(p.folder(u.Unit)))) {
		e.Warnings = append(e.Warnings, diag.Warnf("The state of "+u.String()+" holds an absolute path",
			"It leads into Terrace's folder for the unit, so the first plan elsewhere may show a change.").At(t.Pos))
	}
	if here, err := p.Store.HasRun(rec.Run); err == nil && !here && rec.Run != "" && t.LockFile == "" {
		e.Warnings = append(e.Warnings, diag.Warnf("The provider versions of "+u.String()+" are not known",
			"It has no lock file, and was last applied with another store. Its first init takes the newest versions that it allows.").At(t.Pos))
	}
	e.Warnings = append(e.Warnings, t.withoutStandIn()...)
	kept, err := p.keptFor(ctx, t, rec, false)
	if err != nil {
		return err
	}
	tree, unit := workdir.WithExactMarks(t.src.Tree, t.Unit)
	module, err := workdir.Eject(workdir.Spec{
		Tree: tree, Unit: unit, Engine: bin.Name, EngineVersion: bin.Version, Kept: kept.Files, SensitiveOutputs: rec.SensitiveOutputs,
	}, state)
	if err != nil {
		return err
	}
	folder := e.freeFolder(u.Unit)
	u.Dir, u.Variables, u.BackendConfig, u.Env = path.Join(folder, module.Module), module.Supply, module.BackendConfig, t.envNames()
	e.Units, e.folders[folder] = append(e.Units, u), module
	return nil
}

// asApplied evaluates a unit from the source, values and provider versions of its last apply, if it had one.
func (p *Pipeline) asApplied(src *Source, u addr.Unit, rec store.UnitRecord) (*target, error) {
	if rec.Snapshot == "" {
		return p.current(src, u, stack.Planning)
	}
	// A record with no key leaves secrets out, so they may be given again.
	rec.Given = slices.Concat(slices.DeleteFunc(slices.Clone(p.Given), func(g stack.Given) bool { return !src.isSecret(g) }), rec.Given)
	t, err := p.evaluate(u, basis{Origin: rec.Origin, upstream: rec.Upstream}, "", stack.Applying)
	if err == nil {
		err = t.restore(p.Store, rec.Values, func(stack.Input) bool { return false })
	}
	if err != nil || rec.Run == "" {
		return t, err
	}
	if here, err := p.Store.HasRun(rec.Run); !here { // then the lock file in the source decides
		return t, err
	}
	r, err := p.Store.Run(rec.Run)
	if err != nil {
		return nil, err
	}
	if d := r.Deployment(rec.Name.Deployment); d != nil {
		if applied := d.Unit(rec.Name.Component); applied != nil && applied.Plan != nil {
			err = t.pinProviders(p.Store, applied.Plan.LockFile)
		}
	}
	return t, err
}

// unknown names a value that would have to be written but is not known, or is "".
func (t *target) unknown() string {
	for _, name := range slices.Sorted(maps.Keys(t.Inputs)) {
		if v, _ := t.Inputs[name].Value.UnmarkDeep(); !v.IsWhollyKnown() && !isEphemeral(t.Unit, name) {
			return "its input " + name
		}
	}
	for _, provider := range t.Providers {
		if v, _ := withoutEphemeral(bodyValue(provider.Config)).UnmarkDeep(); !v.IsWhollyKnown() {
			return "the configuration of its provider " + providerName(provider)
		}
	}
	return ""
}

// envNames lists the deployment's environment, but for the variables, which are among the inputs.
func (t *target) envNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.env)), func(name string) bool { return strings.HasPrefix(name, "TF_VAR_") })
}

var notInFolderName = regexp.MustCompile(`[^\pL\pN_-]+`)

// freeFolder names a unit's folder so that it differs from the others even where case does not count.
func (e *Ejection) freeFolder(u addr.Unit) string {
	name := notInFolderName.ReplaceAllString(strings.ReplaceAll(strings.TrimPrefix(string(u.Component), "stack."), ".component.", "."), "-")
	base := path.Join(u.Deployment, strings.Trim(fmt.Sprintf("%.60s", name), "-"))
	taken := slices.Collect(maps.Keys(e.folders))
	name = base
	for n := 2; slices.ContainsFunc(taken, func(have string) bool { return strings.EqualFold(have, name) }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// WriteEjection records an ejection and writes it into an empty folder, with some files for people. After a failure the folder is empty again.
func (p *Pipeline) WriteEjection(e *Ejection, dir string, files map[string][]byte) (err error) {
	// Recorded first, so that no state leaves the store off the record.
	err = p.Store.Update(func(tx *store.Stack) (err error) {
		for _, u := range e.Units {
			err = errors.Join(err, p.record(tx, run.ActionState, u.Unit, "eject to "+dir))
		}
		return err
	})
	if err != nil {
		return err
	}
	var made []string
	defer func() {
		if err != nil {
			for _, name := range made {
				err = errors.Join(err, os.RemoveAll(name))
			}
		}
	}()
	for folder, module := range e.folders {
		deployment := filepath.Join(dir, path.Dir(folder))
		made = append(made, deployment)
		if err := os.MkdirAll(deployment, 0o700); err != nil {
			return err
		}
		if err := module.Write(filepath.Join(dir, filepath.FromSlash(folder))); err != nil {
			return err
		}
	}
	for name, content := range files {
		made = append(made, filepath.Join(dir, name))
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o666); err != nil {
			return err
		}
	}
	return nil
}
