package cli

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

// chooser chooses the engine for a command that works without the store.
func (a *app) chooser(ctx context.Context) pipeline.EngineChooser {
	cache, _ := cacheDir() // without one, only PATH counts
	return pipeline.EngineChooser{
		Named: stack.EngineName(a.engine), Dir: a.dir, Store: a.appliedStack(ctx), Install: install.Options{Cache: cache}, ReadFile: os.ReadFile,
	}
}

// engineNotes warns if a CI machine, which has only the repository, would start with the other engine.
func (a *app) engineNotes(ctx context.Context, src *pipeline.Source) []string {
	names := src.Stack.DeploymentNames()
	here, _ := a.chooser(ctx).Choose(ctx, src, names) // a conflict stops the run
	there, _ := pipeline.EngineChooser{Install: install.Options{Env: []string{}, Cache: os.DevNull}}.Choose(ctx, src, names)
	if here.Engine == there.Engine {
		return nil
	}
	return []string{fmt.Sprintf("The engine here is %s, but the repository does not say so. For the pipeline, add to terrace.hcl: engine { name = %q }",
		here.Engine.Title(), here.Engine)}
}

// appliedStack looks for the stack in a store on this machine, and gives nil if it finds none.
// It creates nothing and reaches no database, so that validate still needs no credentials.
func (a *app) appliedStack(ctx context.Context) func() *store.Stack {
	return sync.OnceValue(func() *store.Stack {
		warnings := a.warnings
		dir, err := a.findStore(ctx, defaultstore.Look)
		a.warnings = warnings
		if err != nil || store.IsURL(dir) || !store.Exists(dir) {
			return nil
		}
		s, err := a.openStore(dir)
		if err != nil {
			return nil
		}
		k, _ := s.StackAt(a.dir)
		if name, _ := a.stackName(ctx); k == nil && name != "" {
			k, _ = s.StackNamed(name)
		}
		return k
	})
}
