package cli

import (
	"context"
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
