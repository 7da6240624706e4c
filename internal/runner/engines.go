package runner

import (
	"context"

	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/stack"
)

func (rn *Runner) InstallOptions() install.Options {
	return install.Options{Cache: rn.opts.Cache, Env: rn.opts.Env, Notify: rn.host.Notice}
}

func (rn *Runner) EnsureEngine(ctx context.Context, want stack.Engine) (install.Binary, error) {
	bin, err := install.Ensure(ctx, want, rn.InstallOptions())
	if err != nil {
		return bin, err
	}
	return rn.pool.engines.Get(run.Engine{Name: bin.Name, Version: bin.Version}, func() (install.Binary, error) { return bin, nil })
}

// EngineOf finds or installs the very engine that made a run's plans.
func (rn *Runner) EngineOf(ctx context.Context, r *run.Run) (install.Binary, error) {
	return rn.pool.engines.Get(r.Engine, func() (install.Binary, error) {
		return install.Exact(ctx, r.Engine.Name, r.Engine.Version, rn.InstallOptions())
	})
}
