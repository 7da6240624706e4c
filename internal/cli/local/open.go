package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

// Access is how a command uses the store.
type Access int

const (
	// ReadWrite creates the store if there is none.
	ReadWrite Access = iota
	// ReadOnly treats a missing store as an empty one, and creates no storage.
	ReadOnly
	// Temporary works in a throw-away store, and leaves nothing behind.
	Temporary
)

// Open returns the stack's pipeline, after recovering whatever a dead process left in the store.
func (f *Folder) Open(ctx context.Context, access Access) (*pipeline.Pipeline, error) {
	return f.open(ctx, access, nil, f.pipelineOptions(access))
}

// OpenWithValues is Open for a command that only reads, and already knows the values that its command line gives.
func (f *Folder) OpenWithValues(ctx context.Context, given []stack.Given) (*pipeline.Pipeline, error) {
	o := f.pipelineOptions(ReadOnly)
	o.Given = given
	return f.open(ctx, ReadOnly, nil, o)
}

// OpenForRunFile is Open for the stack that a run file names. The folder need not have that stack's configuration.
func (f *Folder) OpenForRunFile(ctx context.Context, access Access, file *recordfile.RunFile) (*pipeline.Pipeline, error) {
	return f.open(ctx, access, file, f.pipelineOptions(access))
}

// pipelineOptions returns the options that follow from the command line. open adds those that depend on the store.
func (f *Folder) pipelineOptions(access Access) pipeline.Options {
	env := f.console.Env
	o := pipeline.Options{
		Dir: f.Dir, Exclude: f.Excluded(), Env: env, By: User(env), Link: Job(env).Link,
		Engine: f.Engine, Parallelism: f.Parallelism, LockTimeout: f.LockTimeout, Observer: f.console.Progress,
		Key: f.Key(), ReadOnly: access != ReadWrite,
		Commit: f.Commit, Checkout: true, Types: f.TypeFolders(), Transient: transientFolders(env, f.Dir),
		Registries: f.registries,
	}
	if f.Timing {
		o.OnStep = f.console.Progress.StepDone
	}
	return o
}

// open opens the store, finds the stack in it and builds the pipeline. file is nil unless the command was given a run file.
func (f *Folder) open(ctx context.Context, access Access, file *recordfile.RunFile, o pipeline.Options) (*pipeline.Pipeline, error) {
	location, badStore := f.StoreLocation()
	if access == Temporary {
		o.RealStore = f.storedStack(ctx)
	} else {
		location, badStore = f.FindStore(ctx, defaultstore.Secure)
	}
	cache, badCache := f.CacheDir()
	if err := errors.Join(badStore, badCache); err != nil {
		return nil, err
	}
	others := &neighbours{own: f}
	f.closers = append(f.closers, others.close)
	o.Cache, o.Neighbours, o.Slots, o.Join = cache, others, f.Rollout.Slots, f.Rollout.Join
	o.Pool = f.Rollout.Pool
	name, badConfig := f.stackName(ctx)

	if access == Temporary || !store.Exists(location) {
		if err := errors.Join(f.checkStack(), badConfig); err != nil && file == nil {
			return nil, err
		}
		var err error
		if access == ReadWrite {
			_, err = f.FindStore(ctx, defaultstore.Create)
		} else {
			location, err = f.tempDir()
			o.Work = filepath.Join(location, "work")
		}
		if err != nil {
			return nil, err
		}
	}
	s, err := f.OpenStore(location)
	if err != nil {
		return nil, err
	}
	if onCI(f.console.Env) && !f.NamesStore() {
		o.Transient = append(o.Transient, s.Dir()) // a worktree's git folder may lie outside the worktree
	}

	var k *store.Stack
	switch {
	case file != nil:
		k, err = f.stackOfRunFile(s, file)
	case badConfig == nil:
		k, err = f.stackIn(s, name)
	default:
		// A waiting run can still be approved or rejected after terrace.hcl has been broken.
		k, err = s.StackAt(f.Dir)
		if k == nil {
			err = errors.Join(err, badConfig)
		}
	}
	if err != nil {
		return nil, err
	}
	p, err := pipeline.New(k, o)
	if err != nil {
		return nil, err
	}
	f.closers = append(f.closers, p.Close)
	return p, p.Recovery.Recover(ctx)
}

// tempDir makes a folder that Close removes.
func (f *Folder) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "terrace")
	if err == nil {
		f.closers = append(f.closers, func() error { return os.RemoveAll(dir) })
	}
	return dir, err
}

// stackOfRunFile returns the file's stack in a store. It never returns another stack that happens to be in this folder.
func (f *Folder) stackOfRunFile(s *store.Store, file *recordfile.RunFile) (*store.Stack, error) {
	k, err := s.FindStack(file.StackID)
	if k != nil || err != nil {
		return k, err
	}
	here, err := s.StackAt(f.Dir)
	if err != nil || here != nil && here.Name != file.StackName {
		return nil, errors.Join(err, diag.Errorf("The run file is for another stack", "Run the command in that stack's folder, or in an empty one."))
	}
	return s.Stack(file.StackName, f.Dir)
}
