package pipeline

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/providerhost"
	"github.com/terrace/terrace/internal/engine/providerstore"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
)

// installation is what a session knows of its providers.
type installation struct {
	pinned     bool     // the lock file is a saved plan's
	anyUse     bool     // the engine may run any command, such as test
	texts      [][]byte // the configuration files of all modules
	wanted     moduleChoice
	downloaded map[string]source.Hash // the content of each remote module
	analysed   *remoteReads           // what they read, once that is asked
	narrowed   bool                   // the folder has only a part of the snapshot
	providers  []string               // the addresses that the modules ask for, if Terrace can tell
	notHosted  string                 // why the providers cannot be hosted
}

// sharedInit holds what one unit's init leaves for the stack's other units.
func (p *Pipeline) sharedInit() string {
	return filepath.Join(p.Cache, "init", p.Store.ID, p.access(p.Credentials))
}

// init prepares the folder for the engine. It runs the engine's own init only for what no earlier one has settled.
func (s *session) init(ctx context.Context, o engine.InitOptions) error {
	if err := errors.Join(s.guardReading(), s.beforeInit()); err != nil {
		return err
	}
	if err := s.install(ctx, o); err != nil {
		return withPlatformRemedy(err)
	}
	if err := s.checkLocked(); err != nil {
		return err
	}
	if err := s.dir.PutBack(s.downloaded); err != nil {
		return err
	}
	return s.writeGit()
}

func (s *session) install(ctx context.Context, o engine.InitOptions) error {
	s.Verified = nil
	survey, err := s.installModules(ctx)
	if err != nil {
		return err
	}
	s.providers = slices.Collect(maps.Keys(survey.Needs))
	config := providerstore.ReadConfig(engine.Variables(s.Env), s.Dir, s.p.Dir)
	config.PluginCache = config.PluginCache && s.p.Sandbox == nil
	if config.Bypass != "" {
		return s.initAlone(ctx, o, config, config.Bypass)
	}
	lock, err := providerstore.ParseLock(s.dir.StartingLock())
	if err != nil {
		return s.initAlone(ctx, o, config, "Terrace cannot read the lock file")
	}
	if !survey.Sure {
		return s.initAlone(ctx, o, config, "Terrace cannot tell which providers the modules need")
	}
	knowsState, err := s.addStateNeeds(survey.Needs)
	if err != nil {
		return err
	}
	if err := s.checkNeeds(slices.Collect(maps.Keys(survey.Needs))); err != nil {
		return err
	}
	s.texts, s.notHosted = survey.Texts, engine.WhyNotHosted(s.Env)
	if b := s.t.Backend; b != nil && (b.Type == "remote" || b.Type == "cloud") {
		s.notHosted = "the backend may run the engine elsewhere"
	}
	request := providerstore.Request{
		Config: config, Dir: s.Dir, Needs: survey.Needs, Lock: lock, Exact: s.pinned, Module: s.p.Store.ID + "/" + s.t.Module.Dir,
	}
	if s.p.installsApart() {
		return s.initApart(ctx, o, request)
	}
	selection := s.p.providers.Select(ctx, request)
	done, err := selection.Reserve(ctx)
	if err != nil {
		return err
	}
	defer done()
	// Only the engine knows what a module's tests need.
	if len(selection.Missing) > 0 || !knowsState && !s.pinned || s.anyUse || o.NoBackend || s.t.Backend != nil {
		if err := s.initRest(ctx, o, selection); err != nil {
			return err
		}
	}
	if err := s.use(selection, false); err != nil {
		return err
	}
	return s.dir.Initialized()
}

// addStateNeeds reports whether it could read the state, or the store's last copy of it.
func (s *session) addStateNeeds(needs workdir.Needs) (bool, error) {
	state, err := s.p.Store.Blob(s.base.Content)
	return needs.AddState(state, s.Binary.Name), err
}

// use gives the folder and the engine the providers that were found.
func (s *session) use(selection *providerstore.Selection, beforeInit bool) error {
	s.Verified = nil
	for _, p := range selection.Found {
		if s.Confine != nil {
			s.Confine.Read = append(s.Confine.Read, p.Dir)
		}
		if s.notHosted == "" {
			s.Verified = append(s.Verified, providerhost.Provider{Address: p.Address, Program: p.Program(), Schemas: p.Schemas()})
		}
	}
	return errors.Join(selection.Link(), s.dir.SetLock(selection.Locked(beforeInit).File(s.Binary.Name, s.dir.StartingLock())))
}

// initRest has the engine set up the backend and install the providers that the store lacks, which then keeps them.
func (s *session) initRest(ctx context.Context, o engine.InitOptions, selection *providerstore.Selection) (err error) {
	if err := errors.Join(s.dir.Unready(), s.use(selection, true)); err != nil {
		return err
	}
	o.Env, err = selection.Offer(ctx, filepath.Join(s.Scratch, "plugins"))
	if err != nil {
		return err
	}
	done, err := s.p.turnAtPluginCache(ctx, selection.Config.PluginCache)
	if err != nil {
		return err
	}
	defer done()
	if err := s.runInit(ctx, o); err != nil {
		return err
	}
	text, err := s.dir.LockFile()
	if err != nil {
		return err
	}
	after, err := providerstore.ParseLock(text)
	if err != nil {
		return err
	}
	return selection.Adopt(ctx, after, s.spool.Folder)
}

// initAlone leaves modules and providers wholly to the engine, unless an earlier step's init still serves.
func (s *session) initAlone(ctx context.Context, o engine.InitOptions, config providerstore.Config, why string) error {
	s.notHosted = why
	needs := workdir.Needs{}
	knowsState, badState := s.addStateNeeds(needs)
	text, badLock := s.dir.LockFile()
	if err := errors.Join(badState, badLock); err != nil {
		return err
	}
	lock, _ := providerstore.ParseLock(text) // one that cannot be read has nothing
	lacks := func(address string) bool { return lock[address].Version == "" }
	if s.dir.Ready() && knowsState && !slices.ContainsFunc(slices.Collect(maps.Keys(needs)), lacks) {
		return s.dir.Initialized()
	}
	// Open versions stay as they are, if all that changed is the state.
	if err := errors.Join(s.dir.Unready(), s.dir.SetLock(text), providerstore.Unlink(s.Dir)); err != nil {
		return err
	}
	done, err := s.p.turnAtPluginCache(ctx, config.PluginCache)
	if err != nil {
		return err
	}
	defer done()
	if err := s.runInit(ctx, o); err != nil {
		return err
	}
	if err := s.p.lfs().Fill(ctx, s.dir.Packages()); err != nil {
		return err
	}
	return s.dir.Initialized()
}

// turnAtPluginCache waits for other inits, if they share a plugin cache of the user's.
func (p *Pipeline) turnAtPluginCache(ctx context.Context, shared bool) (done func(), err error) {
	if !shared {
		return func() {}, nil
	}
	if err := os.MkdirAll(p.Cache, 0o700); err != nil {
		return nil, err
	}
	turn := flock.New(filepath.Join(p.Cache, "init.lock"))
	if _, err := turn.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	return func() { _ = turn.Unlock() }, nil
}

// host has the providers hosted for the configuration and a state, where that is safe.
func (s *session) host(state stateFile) {
	if s.notHosted != "" {
		s.Unhost(s.notHosted)
	}
	if len(s.Verified) > 0 {
		s.HostFor(append(slices.Clip(s.texts), state.raw))
	}
}

// hosting returns what an apply must know of how its plan was made.
func (s *session) hosting() *run.Hosting {
	if types, hosted := s.Hosted(); hosted {
		return &run.Hosting{Types: types}
	}
	return nil
}

// initFor prepares the folder for a saved plan, with that plan's modules, providers and types.
func (s *session) initFor(ctx context.Context, plan *run.Plan) error {
	s.pinned, s.wanted = plan.LockFile != "", moduleChoice{saved: plan.Modules, exact: true}
	if err := s.init(ctx, engine.InitOptions{}); err != nil {
		return err
	}
	if plan.Hosting != nil {
		s.Host(plan.Hosting.Types)
	}
	return nil
}
