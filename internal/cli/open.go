package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

// access is how a command uses the store.
type access int

const (
	writes  access = iota // makes the store if there is none
	reads                 // takes a missing store for an empty one
	ignores               // works in a throw-away store, and leaves nothing behind
)

// storeDir returns the store's folder or URL. A URL may have a password: show it only through store.Shown.
func (a *app) storeDir() (string, error) {
	dir := cmp.Or(a.storeFlag, os.Getenv("TERRACE_STORE"))
	switch {
	case store.IsURL(dir):
		return dir, nil
	case a.storeFlag != "" || dir == "":
		return a.path(cmp.Or(dir, defaultstore.Name)), nil
	}
	return filepath.Abs(dir)
}

func cacheDir() (string, error) {
	if dir := os.Getenv("TERRACE_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", diag.Errorf("No folder for the cache", "%v. Set TERRACE_CACHE to a folder that you can write to.", err)
	}
	return filepath.Join(dir, "terrace"), nil
}

func (a *app) openStore(dir string) (*store.Store, error) {
	s, err := store.Open(dir, os.Getenv("TERRACE_KEY"))
	if err == nil {
		a.closers = append(a.closers, s.Close)
	}
	return s, err
}

// open returns the stack's pipeline, with whatever a dead process left taken in.
func (a *app) open(ctx context.Context, how access) (*pipeline.Pipeline, error) {
	dir, badStore := a.storeDir()
	if how != ignores {
		dir, badStore = a.findStore(ctx, defaultstore.Secure)
	}
	cache, badCache := cacheDir()
	if err := errors.Join(badStore, badCache); err != nil {
		return nil, err
	}
	o := pipeline.Options{
		Dir: a.dir, Cache: cache, Exclude: a.excluded(), Env: os.Environ(), By: person(), Link: ciJob().Link,
		Engine: stack.EngineName(a.engine), Parallelism: a.parallelism, LockTimeout: a.lockTimeout, Observer: a.live,
		Key: os.Getenv("TERRACE_KEY"), ReadOnly: how != writes || a.checksDrift,
		Checkout: true, Types: a.typeFolders(), Transient: a.transientFolders(),
	}
	if how == ignores {
		o.RealStore = a.appliedStack(ctx)
	}
	name, badConfig := a.stackName(ctx)
	if a.file != nil {
		name, badConfig = a.file.StackName, nil
	}
	if exists := store.Exists(dir); !exists || how == ignores {
		if err := errors.Join(format.Check(a.dir), badConfig); err != nil && a.file == nil {
			return nil, err
		}
		if how != writes {
			temp, err := os.MkdirTemp("", "terrace")
			if err != nil {
				return nil, err
			}
			a.closers = append(a.closers, func() error { return os.RemoveAll(temp) })
			dir, o.Work = temp, filepath.Join(temp, "work")
		} else if _, err := a.findStore(ctx, defaultstore.Create); err != nil {
			return nil, err
		}
	}
	s, err := a.openStore(dir)
	if err != nil {
		return nil, err
	}
	if a.onCI() && !a.storeNamed() {
		o.Transient = append(o.Transient, s.Dir()) // a worktree's git folder may lie outside it
	}
	var k *store.Stack
	if a.file != nil {
		k, err = a.file.stackIn(s, a.dir)
	} else if badConfig == nil {
		k, err = a.stackIn(s, name)
	} else {
		k, err = s.StackAt(a.dir)
		if k == nil {
			err = errors.Join(err, badConfig) // else what waits can still be decided, however the file has been edited
		}
	}
	if err != nil {
		return nil, err
	}
	p, err := pipeline.New(k, o)
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, p.Close)
	return p, p.Recover(ctx)
}

// excluded lists what Terrace itself writes, which must not make one snapshot differ from the next.
func (a *app) excluded() []string {
	dir, _ := a.storeDir()
	cache, _ := cacheDir()
	paths := []string{cache}
	if !store.IsURL(dir) {
		paths = append(paths, dir)
	}
	if a.ci != nil {
		paths = append(paths, a.ci.Reports)
	}
	for _, name := range []string{a.junit, a.sarif, a.markdown, a.outFile} {
		if name != "" {
			paths = append(paths, a.path(name))
		}
	}
	return paths
}

// stackName reads the settings alone, since the store must be open before the snapshot is taken.
func (a *app) stackName(ctx context.Context) (string, error) {
	tree, err := source.Settings(ctx, a.dir)
	if err != nil {
		return "", err
	}
	cfg, diags := config.Read(tree)
	if dir, _ := a.storeDir(); dir != a.path(defaultstore.Name) {
		return cfg.SharedName(), diags.Err()
	}
	return cfg.Name, diags.Err()
}

// readFiles reads the stack without any store, engine or network.
func (a *app) readFiles(ctx context.Context) (*pipeline.Source, error) {
	if err := format.Check(a.dir); err != nil {
		return nil, err
	}
	tree, err := a.readTree(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(tree.Snapshot.Files, func(f source.File) bool { return module.IsTofu(f.Path) }) {
		return pipeline.ReadSource(tree) // both engines read the same files
	}
	return a.chooser(ctx).Read(ctx, tree)
}

// readTree snapshots the folder and the types of --types into memory.
func (a *app) readTree(ctx context.Context) (*source.Tree, error) {
	blobs := &source.Memory{}
	snap, err := source.Take(ctx, a.dir, blobs, source.Options{Exclude: a.excluded(), Watch: config.Watch})
	if err == nil {
		err = pipeline.AddTypes(snap, blobs, a.dir, a.typeFolders())
	}
	if err != nil {
		return nil, err
	}
	return source.NewTree(snap, blobs), nil
}

// workspace is a stack's pipeline and files, with the deployments that the command line chose.
type workspace struct {
	*pipeline.Pipeline
	src *pipeline.Source
	choice
}

// load opens the stack and snapshots its files. A command that only reads falls back on the last run's files.
func (a *app) load(ctx context.Context, how access) (*workspace, error) {
	p, err := a.open(ctx, how)
	if err != nil {
		return nil, err
	}
	w := &workspace{Pipeline: p}
	p.MayLackModules = a.mayLackModules
	err = format.Check(a.dir)
	hasStack := err == nil
	if hasStack {
		w.src, err = p.Snapshot(ctx)
	}
	if err != nil && how == reads {
		w.src, _ = p.LastSource()
		if w.src != nil {
			if hasStack {
				a.warnings = append(a.warnings, diag.Warnf("The files have errors, so those of the last run are used", "See them with: terrace validate"))
			}
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	if how != ignores {
		if err := a.sync(ctx, w); err != nil {
			return nil, err
		}
	}
	known, err := p.Deployments(w.src, a.deployments)
	if err != nil {
		return nil, err
	}
	w.choice, err = a.choose(w.src.Stack, known)
	p.Given = w.given
	if err == nil {
		w.src, err = p.ForDeployments(ctx, w.src, w.names)
	}
	return w, err
}

// sync reads the records that the stack keeps in its backend. Which deployments exist is known only afterwards.
func (a *app) sync(ctx context.Context, w *workspace) error {
	names := w.src.Stack.DeploymentNames()
	for _, name := range a.deployments {
		if !slices.Contains(names, name) && addr.ValidName(name) {
			names = append(names, name)
		}
	}
	chosen, err := a.choose(w.src.Stack, names)
	if err != nil {
		return err
	}
	w.Given = chosen.given
	diags := w.Sync(ctx, w.src, chosen.names)
	a.warnings = append(a.warnings, diags.Only(diag.Warning)...)
	return diags.Only(diag.Error).Err()
}
