package pipeline

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
)

// LockName is the name of the file that pins providers.
const LockName = ".terraform.lock.hcl"

// LockOptions are the choices for LockProviders.
type LockOptions struct {
	Upgrade   bool
	Platforms []string
}

// Lock is a lock file as it should be.
type Lock struct {
	Name    string // from the stack's folder
	Content []byte
	Pins    []workdir.Pin
}

// LockProviders has the engine choose provider versions, and returns the stack's lock files. It writes nothing.
func (p *Pipeline) LockProviders(ctx context.Context, src *Source, o LockOptions) ([]Lock, error) {
	if err := p.guardLockFiles(src); err != nil {
		return nil, err
	}
	if src.Stack.RequiredProviders != nil {
		lock, err := src.relock(".", o, func(before []byte) ([]byte, error) { return p.lockStack(ctx, src, before, o) })
		return []Lock{lock}, err
	}
	var locks []Lock
	for _, dir := range src.modules() {
		lock, err := src.relock(dir, o, func(before []byte) ([]byte, error) { return p.lockModule(ctx, src, dir, before, o) })
		if err != nil {
			return nil, err
		}
		locks = append(locks, lock)
	}
	return locks, nil
}

// guardLockFiles refuses to rewrite a lock file that is the other engine's. The bare engine rejects a file that has entries
// for both, so they are added only for a named engine, and only to a Stacks configuration's file or one that Terrace wrote.
func (p *Pipeline) guardLockFiles(src *Source) error {
	dirs, isStacks := src.modules(), src.Stack.RequiredProviders != nil
	if isStacks {
		dirs = []string{"."}
	}
	for _, dir := range dirs {
		name := path.Join(dir, LockName)
		text, _ := src.Tree.ReadText(name) // relock reports a fault
		owner := choice.OfLock(text, choice.Spelled(src.Stack.Engine.Modules))
		if owner != src.engine().Other() || p.namesEngine(src) && (isStacks || workdir.IsOwnLock(text)) {
			continue
		}
		return diag.Errorf("The lock file is "+owner.Title()+"'s",
			"The engine here is %s, and its entries would break the file for %s. To update it, add --engine %s. "+
				"To make one for %[1]s, delete it first.", src.engine().Title(), owner.Title(), owner).At(diag.Pos{File: name})
	}
	return nil
}

// choosePins has the engine bring the lock file in its folder up to date.
func choosePins(ctx context.Context, s *engine.Session, check func(engine.Result, error) error, before []byte, o LockOptions) error {
	// Init refuses a provider that has no hash for this platform, so the hashes are added first.
	repairs := len(o.Platforms) > 0 && len(before) > 0
	if repairs {
		err := check(s.Get(ctx))
		if err == nil {
			err = check(s.LockProviders(ctx, o.Platforms))
		}
		if err != nil && !o.Upgrade { // an upgrade may leave a version that is no longer allowed
			return err
		}
	}
	if err := check(s.Init(ctx, engine.InitOptions{NoBackend: true, Upgrade: o.Upgrade})); err != nil {
		return withPlatformRemedy(err)
	}
	if len(o.Platforms) == 0 || repairs && !o.Upgrade {
		return nil
	}
	return check(s.LockProviders(ctx, o.Platforms))
}

// withPlatformRemedy says how to get past a lock file that was made on another platform.
func withPlatformRemedy(err error) error {
	if !engine.LacksChecksum(diag.From(err)) {
		return err
	}
	return errors.Join(err, diag.Errorf("The lock file has no hash for this provider package",
		"If it was made on another platform, add the hashes for this one, and commit the file:\n  terrace providers lock --platform %s_%s\n"+
			"If it was not, the package has changed: find out why before you trust it.", runtime.GOOS, runtime.GOARCH))
}

func (s *Source) relock(dir string, o LockOptions, choose func(before []byte) ([]byte, error)) (Lock, error) {
	lock := Lock{Name: filepath.ToSlash(filepath.Join(dir, LockName))}
	before, err := s.Tree.ReadText(lock.Name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return lock, err
	}
	written, err := choose(before)
	if err != nil && len(before) > 0 && !o.Upgrade && !engine.LacksChecksum(diag.From(err)) {
		err = errors.Join(err, diag.Warnf("The versions in the lock file are kept",
			"If one is no longer allowed or to be had, choose anew with: terrace providers lock --upgrade").At(diag.Pos{File: lock.Name}))
	}
	lock.Content, lock.Pins = workdir.MergeLocks(before, written)
	return lock, err
}

func (p *Pipeline) lockStack(ctx context.Context, src *Source, before []byte, o LockOptions) (written []byte, err error) {
	declared, diags := src.Stack.RequiredProviders()
	var modules []*stack.Module
	for _, dir := range src.modules() {
		m, more := module.Read(src.Tree, dir)
		modules, diags = append(modules, m), append(diags, more...)
	}
	bin, err := p.engineFor(ctx, src)
	if err := errors.Join(diags.Err(), err); err != nil {
		return nil, err
	}
	files := map[string][]byte{"main.tf": workdir.Requiring(declared, modules)}
	files[LockName], err = workdir.PinFor(bin.Name, LockName, before)
	if err != nil {
		return nil, err
	}
	err = p.inEmptyModuleOf(bin, files, func(s *engine.Session) error {
		done, err := p.lendCredentials(s)
		if err != nil {
			return err
		}
		defer done()
		check := func(result engine.Result, err error) error {
			if err == nil && result.Failed() {
				return unplaced(result)
			}
			return err
		}
		err = choosePins(ctx, s, check, before, o)
		if err == nil {
			written, err = os.ReadFile(filepath.Join(s.Dir, LockName))
		}
		return err
	})
	return written, err
}

// lockModule initializes a root module itself, since its child modules may need providers of their own.
func (p *Pipeline) lockModule(ctx context.Context, src *Source, dir string, before []byte, o LockOptions) (written []byte, err error) {
	bin, err := p.engineFor(ctx, src)
	m, diags := module.Read(src.Tree, dir)
	if err := errors.Join(diags.Err(), err); err != nil {
		return nil, err
	}
	unit := stack.Unit{Addr: addr.Main, Module: m}
	// OpenTofu may compute the sources of child modules from variables.
	if len(src.Stack.Deployments) > 0 {
		units, _ := src.expandAll(src.Stack.Deployments[0], offline(p.Given))
		for _, u := range units {
			if u.Module.Dir == dir {
				unit = *u
			}
		}
	}
	t := moduleTarget(src, &unit, "providers lock")
	s, err := p.open(ctx, t, sessionOptions{bin: bin, note: "providers lock"})
	if err != nil {
		return nil, err
	}
	err = choosePins(ctx, s.Session, s.check, before, o)
	if err == nil {
		written, err = s.dir.LockFile()
	}
	return written, errors.Join(err, s.close())
}
