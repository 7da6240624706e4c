package load

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// EngineChooser gathers the evidence for which engine runs a stack.
type EngineChooser struct {
	Named   stack.EngineName    // on the command line
	Dir     string              // the stack's folder
	Store   func() *store.Stack // may be nil, or return nil
	Given   []stack.Given
	Install install.Options
	// ReadFile reads a state file that the engine wrote when it was run without Terrace. If it is nil, such files are ignored.
	ReadFile func(string) ([]byte, error)
}

// Read chooses the engine that would run all of a snapshot's deployments, and reads the stack for that engine.
// The engine matters because only OpenTofu reads .tofu files.
func (c EngineChooser) Read(ctx context.Context, tree *source.Tree) (*Source, error) {
	guess := cmp.Or(c.Named, stack.Tofu)
	src, err := Read(module.For(tree, guess))
	if err != nil && c.Named == "" {
		return c.retryAsTerraform(ctx, tree, err)
	}
	if err != nil {
		return nil, err
	}
	chosen, _ := c.Choose(ctx, src, src.Stack.DeploymentNames()) // a conflict matters only once deployments are chosen
	if chosen.Engine != guess && len(choice.TofuFiles(src.Tree, src.Stack)) > 0 {
		return Read(module.For(tree, chosen.Engine))
	}
	src.Tree.Snapshot.Engine = string(chosen.Engine) // both engines read the same files
	return src, nil
}

// retryAsTerraform handles a stack that could not be read for OpenTofu. The error may be in a .tofu file, and then it
// does not matter if the stack's engine turns out to be Terraform. In any other case it returns readErr.
func (c EngineChooser) retryAsTerraform(ctx context.Context, tree *source.Tree, readErr error) (*Source, error) {
	if !slices.ContainsFunc(tree.Snapshot.Files, func(f source.File) bool { return module.IsTofu(f.Path) }) {
		return nil, readErr
	}
	src, err := Read(module.For(tree, stack.Terraform))
	if err != nil {
		return nil, readErr
	}
	if chosen, _ := c.Choose(ctx, src, src.Stack.DeploymentNames()); chosen.Engine != stack.Terraform {
		return nil, readErr
	}
	return src, nil
}

// Choose returns the engine for some deployments; see choice.Make. seen adds states that the caller found elsewhere,
// such as in a backend.
func (c EngineChooser) Choose(ctx context.Context, src *Source, names []string, seen ...choice.Unit) (choice.Choice, error) {
	quiet := c.Install
	quiet.Notify = nil // unusable programs are reported later, when the chosen engine is looked up
	selected := func(u addr.Unit) bool { return slices.Contains(names, u.Deployment) }
	return choice.Make(choice.Evidence{
		Named: c.Named, Tree: src.Tree, Stack: src.Stack,
		Own: func() []choice.Unit {
			if stored := c.storedUnits(src, selected); len(stored) > 0 {
				return append(stored, seen...)
			}
			return append(c.stateFiles(src, names), seen...)
		},
		Others:    func() []choice.Unit { return c.storedUnits(src, func(u addr.Unit) bool { return !selected(u) }) },
		Installed: sync.OnceValue(func() []install.Binary { return install.Installed(ctx, quiet) }),
		Default:   func() stack.EngineName { return install.Default(ctx, quiet) },
	})
}

// storedUnits returns what the store knows about the engine of the matching units.
// It ignores read errors, because the step that needs the same data will report them.
func (c EngineChooser) storedUnits(src *Source, match func(addr.Unit) bool) (found []choice.Unit) {
	if c.Store == nil || c.Store() == nil {
		return nil
	}
	k := c.Store()
	units, _ := k.Units()
	spelled := choice.Spelled(src.Stack.Engine.Modules)
	for _, name := range units {
		if !match(name) {
			continue
		}
		rec, _ := k.Unit(name)
		current, _ := k.CurrentState(name)
		u := choice.Unit{Name: name.String()}
		if last := rec.Success; last != nil {
			u.AppliedBy, u.Unchanged = last.Fingerprint.Engine.Name, last.Lineage == current.Lineage && last.Serial == current.Serial
		}
		if !u.Unchanged {
			raw, _ := k.Blob(current.Content)
			u.State = choice.OfState(raw, spelled)
		}
		if u.AppliedBy == "" && u.Engine == "" && rec.Run != "" {
			if r, err := k.Run(rec.Run); err == nil {
				u.AppliedBy = r.Engine.Name
			}
		}
		found = append(found, u)
	}
	return found
}

// stateFiles reads the local state files that the engine wrote for some deployments when it was run without Terrace.
func (c EngineChooser) stateFiles(src *Source, names []string) (found []choice.Unit) {
	if c.ReadFile == nil {
		return nil
	}
	var files []string
	for _, name := range names {
		if dep := src.Stack.Deployment(name); dep != nil {
			units, _ := src.ExpandAll(dep, Offline(c.Given)) // errors are reported when it is planned
			for _, u := range units {
				files = append(files, u.Strays...)
			}
		}
	}
	spelled := choice.Spelled(src.Stack.Engine.Modules)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(files))) {
		file := name
		if !filepath.IsAbs(file) {
			file = filepath.Join(c.Dir, name)
		}
		if raw, err := c.ReadFile(file); err == nil {
			found = append(found, choice.Unit{Name: name, State: choice.OfState(raw, spelled)})
		}
	}
	return found
}

// Chooser returns the EngineChooser for the loader's stack.
func (ld *Loader) Chooser() EngineChooser {
	c := EngineChooser{Named: ld.NamedEngine(), Dir: ld.opts.Dir, Store: ld.opts.RealStore, Given: ld.opts.Given, Install: ld.runner.InstallOptions(), ReadFile: ld.ReadUntracked}
	if c.Store == nil {
		c.Store = func() *store.Stack { return ld.store }
	}
	return c
}
