package runner

import (
	"context"

	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

// InstallOptions says where engines are found and installed.
func (rn *Runner) InstallOptions() install.Options {
	return install.Options{Cache: rn.opts.Cache, Env: rn.opts.Env, Notify: rn.host.Notice}
}

// EnsureEngine finds or installs an engine that fits. EngineOf then returns the same binary for that version.
func (rn *Runner) EnsureEngine(ctx context.Context, want stack.Engine) (install.Binary, error) {
	bin, err := install.Ensure(ctx, want, rn.InstallOptions())
	if err != nil {
		return bin, err
	}
	return rn.pool.engines.Get(run.Engine{Name: bin.Name, Version: bin.Version}, func() (install.Binary, error) { return bin, nil })
}

// EngineOf finds or installs the exact engine version that made a run's plans.
func (rn *Runner) EngineOf(ctx context.Context, r *run.Run) (install.Binary, error) {
	return rn.pool.engines.Get(r.Engine, func() (install.Binary, error) {
		return install.Exact(ctx, r.Engine.Name, r.Engine.Version, rn.InstallOptions())
	})
}
