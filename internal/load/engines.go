package load

import (
	"cmp"
	"context"

	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
)

// EngineFor finds or installs the engine that a source was read for.
func (ld *Loader) EngineFor(ctx context.Context, src *Source) (install.Binary, error) {
	want := src.Stack.Engine
	want.Name = cmp.Or(ld.NamedEngine(), src.Engine())
	if want.Name == "" { // the snapshot was stored before snapshots named their engine
		chosen, _ := ld.Chooser().Choose(ctx, src, src.Stack.DeploymentNames()) // guard.Engine refuses to write to the other engine's state
		want.Name = chosen.Engine
	}
	return ld.runner.EnsureEngine(ctx, want)
}

// AvailableEngine is EngineFor for work that changes no unit's state, such as reading a record. What that work finds may
// change the choice of engine, so it prefers the other engine, if installed, to downloading the chosen one.
func (ld *Loader) AvailableEngine(ctx context.Context, src *Source) (install.Binary, error) {
	want := src.Stack.Engine
	if ld.NamesEngine(src) || install.Has(ctx, src.Engine(), ld.runner.InstallOptions()) {
		return ld.EngineFor(ctx, src)
	}
	want.Name = install.Default(ctx, ld.runner.InstallOptions())
	if !install.Has(ctx, want.Name, ld.runner.InstallOptions()) {
		return ld.EngineFor(ctx, src)
	}
	return ld.runner.EnsureEngine(ctx, want)
}

// NamesEngine reports whether the command or the configuration names the engine, so that Terrace need not choose one.
func (ld *Loader) NamesEngine(src *Source) bool {
	return cmp.Or(ld.NamedEngine(), src.Stack.Engine.Name) != ""
}

// ForDeployments chooses the engine for some deployments from what the store holds now, and returns the source as read for it.
func (ld *Loader) ForDeployments(ctx context.Context, src *Source, names []string) (*Source, error) {
	chosen, _ := ld.Chooser().Choose(ctx, src, names) // stateops.ChooseEngine reports a conflict before anything is written
	return ld.ReadFor(src, chosen.Engine)
}

// ReadFor returns a stored source of the same files, read for an engine.
func (ld *Loader) ReadFor(src *Source, engine stack.EngineName) (*Source, error) {
	if src.Engine() == engine {
		return src, nil
	}
	manifest, err := source.PutJSON(ld.store, module.For(src.Tree, engine).Snapshot)
	if err != nil {
		return nil, err
	}
	read, err := ld.Stored(manifest)
	if err == nil && ld.cache.current == src {
		ld.cache.current = read
	}
	return read, err
}
