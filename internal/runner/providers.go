package runner

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/providerhost"
	"github.com/terrace/terrace/internal/engine/providerstore"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/statefile"
)

// LockName is the name of the file that pins providers.
const LockName = ".terraform.lock.hcl"

// providerInstaller installs the providers of one session. The provider store is a cache of verified providers that
// all units share. A hosted provider is one that Terrace starts for the engine, which saves the engine's own checks.
type providerInstaller struct {
	session *Session

	pinned     bool // the lock file is that of a saved plan, so no other version will do
	anyCommand bool // the engine may run any command, such as test, which can need more providers

	survey    *workdir.Survey // of the last init; nil unless the provider store served it
	addresses []string        // the providers that the modules require, if Terrace can tell
	notHosted string          // why the providers cannot be hosted; "" if they can
}

// install installs the providers that the surveyed modules and the state need, and sets up the backend.
func (p *providerInstaller) install(ctx context.Context, o engine.InitOptions, survey *workdir.Survey) error {
	s := p.session
	p.addresses = slices.Collect(maps.Keys(survey.Needs))
	config := providerstore.ReadConfig(engine.Variables(s.Engine.Env), s.Engine.Dir, s.runner.opts.Dir)
	config.PluginCache = config.PluginCache && s.runner.opts.Sandbox == nil
	if config.Bypass != "" {
		return p.initByEngine(ctx, o, config, config.Bypass)
	}
	lock, err := providerstore.ParseLock(s.Folder.StartingLock())
	if err != nil {
		return p.initByEngine(ctx, o, config, "Terrace cannot read the lock file")
	}
	if !survey.Sure {
		return p.initByEngine(ctx, o, config, "Terrace cannot tell which providers the modules need")
	}
	knowsState, err := p.addStateNeeds(survey.Needs)
	if err != nil {
		return err
	}
	if err := p.checkAllowed(slices.Collect(maps.Keys(survey.Needs))); err != nil {
		return err
	}
	p.survey, p.notHosted = survey, engine.WhyNotHosted(s.Engine.Env)
	s.Engine.BuiltInOnly = len(survey.Needs) == 0
	if b := s.Target.Backend; b != nil && (b.Type == "remote" || b.Type == "cloud") {
		p.notHosted = "the backend may run the engine elsewhere"
	}
	request := providerstore.Request{
		Config: config, Dir: s.Engine.Dir, Needs: survey.Needs, Lock: lock, Exact: p.pinned, Module: s.runner.opts.StackID + "/" + s.Target.Module.Dir,
	}
	if s.runner.isolatesInit() {
		return p.initIsolated(ctx, o, request)
	}
	return p.initFromStore(ctx, o, request, knowsState)
}

// initFromStore links the providers that the provider store has, and runs the engine's init only if something is left to do.
// knowsState says that the request includes the providers that the state needs.
func (p *providerInstaller) initFromStore(ctx context.Context, o engine.InitOptions, request providerstore.Request, knowsState bool) error {
	s := p.session
	selection := s.runner.providers.Select(ctx, request)
	done, err := selection.Reserve(ctx)
	if err != nil {
		return err
	}
	defer done()
	// Only the engine knows what a module's tests need.
	if len(selection.Missing) > 0 || !knowsState && !p.pinned || p.anyCommand || o.NoBackend || s.Target.Backend != nil {
		if err := p.initMissing(ctx, o, selection); err != nil {
			return err
		}
	}
	if err := p.use(selection, false); err != nil {
		return err
	}
	return s.Folder.Initialized()
}

// initMissing has the engine set up the backend and install the providers that the provider store lacks. It then adds those
// to the provider store.
func (p *providerInstaller) initMissing(ctx context.Context, o engine.InitOptions, selection *providerstore.Selection) (err error) {
	s := p.session
	if err := errors.Join(s.Folder.Unready(), p.use(selection, true)); err != nil {
		return err
	}
	o.Env, err = selection.Offer(ctx, filepath.Join(s.Engine.Scratch, "plugins"))
	if err != nil {
		return err
	}
	done, err := s.runner.lockPluginCache(ctx, selection.Config.PluginCache)
	if err != nil {
		return err
	}
	defer done()
	if err := s.runInit(ctx, o); err != nil {
		return err
	}
	after, err := p.readLock()
	if err != nil {
		return err
	}
	return selection.Adopt(ctx, after, s.spool.Folder)
}

// initByEngine leaves modules and providers wholly to the engine's init, for the reason given. It skips that if the init of
// an earlier step is still valid.
func (p *providerInstaller) initByEngine(ctx context.Context, o engine.InitOptions, config providerstore.Config, why string) error {
	s := p.session
	p.notHosted = why
	needs := workdir.Needs{}
	knowsState, stateErr := p.addStateNeeds(needs)
	text, lockErr := s.Folder.LockFile()
	if err := errors.Join(stateErr, lockErr); err != nil {
		return err
	}
	lock, _ := providerstore.ParseLock(text) // an unreadable lock file counts as empty
	lacks := func(address string) bool { return lock[address].Version == "" }
	if s.Folder.Ready() && knowsState && !slices.ContainsFunc(slices.Collect(maps.Keys(needs)), lacks) {
		return s.Folder.Initialized()
	}
	// Keep the lock file, so that a change to the state alone does not upgrade any provider.
	if err := errors.Join(s.Folder.Unready(), s.Folder.SetLock(text), providerstore.Unlink(s.Engine.Dir)); err != nil {
		return err
	}
	done, err := s.runner.lockPluginCache(ctx, config.PluginCache)
	if err != nil {
		return err
	}
	defer done()
	if err := s.runInit(ctx, o); err != nil {
		return err
	}
	if err := s.runner.LFS().Fill(ctx, s.Folder.Packages()); err != nil {
		return err
	}
	return s.Folder.Initialized()
}

// addStateNeeds adds the providers that the state needs. It reports whether it could read the state, or for a backend, the
// store's last copy of it.
func (p *providerInstaller) addStateNeeds(needs workdir.Needs) (bool, error) {
	s := p.session
	state, err := s.runner.host.Blob(s.Base.Content)
	return needs.AddState(state, s.Engine.Binary.Name), err
}

// use links the selected providers into the folder, writes their lock file, and tells the engine of them.
func (p *providerInstaller) use(selection *providerstore.Selection, beforeInit bool) error {
	s := p.session
	s.Engine.Verified = nil
	for _, found := range selection.Found {
		if s.Engine.Confine != nil {
			s.Engine.Confine.Read = append(s.Engine.Confine.Read, found.Dir)
		}
		if p.notHosted == "" {
			s.Engine.Verified = append(s.Engine.Verified, providerhost.Provider{Address: found.Address, Program: found.Program(), Schemas: found.Schemas()})
		}
	}
	return errors.Join(selection.Link(), s.Folder.SetLock(selection.Locked(beforeInit).File(s.Engine.Binary.Name, s.Folder.StartingLock())))
}

func (p *providerInstaller) readLock() (providerstore.Lock, error) {
	text, err := p.session.Folder.LockFile()
	if err != nil {
		return nil, err
	}
	return providerstore.ParseLock(text)
}

// host starts hosting the providers for the configuration and a state, where that is safe.
func (p *providerInstaller) host(state statefile.File) {
	s := p.session
	if p.notHosted != "" {
		s.Engine.Unhost(p.notHosted)
	}
	if len(s.Engine.Verified) == 0 {
		return
	}
	s.Engine.HostFor(p.survey.Texts, state.Raw)
	if state.State != nil && state.Managed() > 1 {
		s.Engine.ReadAhead(state.Raw, func() []string { return p.survey.Graph().Unprepared() })
	}
}

// hosting returns what an apply needs to host the providers as its plan did; nil if they were not hosted.
func (p *providerInstaller) hosting(plan *change.Plan) *run.Hosting {
	if types, hosted := p.session.Engine.Hosted(); hosted {
		return &run.Hosting{Types: types, LocalExec: plan.MayRun("local-exec"), DestroyOnly: plan.ProvisionedOnlyOnDestroy()}
	}
	return nil
}

// lockPluginCache waits for other inits if they share the user's plugin cache, which is not safe for concurrent use.
func (rn *Runner) lockPluginCache(ctx context.Context, shared bool) (done func(), err error) {
	if !shared {
		return func() {}, nil
	}
	if err := os.MkdirAll(rn.opts.Cache, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(rn.opts.Cache, "init.lock"))
	if _, err := lock.TryLockContext(ctx, LockPoll); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// WithPlatformRemedy says how to get past a lock file that was made on another platform.
func WithPlatformRemedy(err error) error {
	if !engine.LacksChecksum(diag.From(err)) {
		return err
	}
	return errors.Join(err, diag.Errorf("The lock file has no hash for this provider package",
		"If it was made on another platform, add the hashes for this one, and commit the file:\n  terrace providers lock --platform %s_%s\n"+
			"If it was not, the package has changed: find out why before you trust it.", runtime.GOOS, runtime.GOARCH))
}
