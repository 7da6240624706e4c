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

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/choice"
	"github.com/terrace/terrace/internal/engine/providerhost"
	"github.com/terrace/terrace/internal/engine/providerstore"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// installation is what a session knows of its providers.
type installation struct {
	pinned     bool     // the lock file is a saved plan's
	anyUse     bool     // the engine may run any command, such as test
	texts      [][]byte // the configuration files of all modules
	wanted     ModuleChoice
	downloaded map[string]source.Hash // the content of each remote module
	analysed   *remoteReads           // what they read, once that is asked
	narrowed   bool                   // the folder has only a part of the snapshot
	providers  []string               // the addresses that the modules ask for, if Terrace can tell
	notHosted  string                 // why the providers cannot be hosted
}

// sharedInit holds what one unit's init leaves for the stack's other units.
func (rn *Runner) sharedInit() string {
	return filepath.Join(rn.opts.Cache, "init", rn.opts.StackID, rn.access(rn.opts.Credentials))
}

// Init prepares the folder for the engine. It runs the engine's own init only for what no earlier one has settled.
func (s *Session) Init(ctx context.Context, o engine.InitOptions) error {
	if err := errors.Join(s.guardReading(), s.beforeInit()); err != nil {
		return err
	}
	if err := s.install(ctx, o); err != nil {
		return WithPlatformRemedy(err)
	}
	if err := s.checkLocked(); err != nil {
		return err
	}
	if err := s.Folder.PutBack(s.downloaded); err != nil {
		return err
	}
	return s.writeGit()
}

func (s *Session) install(ctx context.Context, o engine.InitOptions) error {
	s.Engine.Verified = nil
	survey, err := s.installModules(ctx)
	if err != nil {
		return err
	}
	s.providers = slices.Collect(maps.Keys(survey.Needs))
	config := providerstore.ReadConfig(engine.Variables(s.Engine.Env), s.Engine.Dir, s.runner.opts.Dir)
	config.PluginCache = config.PluginCache && s.runner.opts.Sandbox == nil
	if config.Bypass != "" {
		return s.initAlone(ctx, o, config, config.Bypass)
	}
	lock, err := providerstore.ParseLock(s.Folder.StartingLock())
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
	s.texts, s.notHosted = survey.Texts, engine.WhyNotHosted(s.Engine.Env)
	if b := s.Target.Backend; b != nil && (b.Type == "remote" || b.Type == "cloud") {
		s.notHosted = "the backend may run the engine elsewhere"
	}
	request := providerstore.Request{
		Config: config, Dir: s.Engine.Dir, Needs: survey.Needs, Lock: lock, Exact: s.pinned, Module: s.runner.opts.StackID + "/" + s.Target.Module.Dir,
	}
	if s.runner.installsApart() {
		return s.initApart(ctx, o, request)
	}
	selection := s.runner.providers.Select(ctx, request)
	done, err := selection.Reserve(ctx)
	if err != nil {
		return err
	}
	defer done()
	// Only the engine knows what a module's tests need.
	if len(selection.Missing) > 0 || !knowsState && !s.pinned || s.anyUse || o.NoBackend || s.Target.Backend != nil {
		if err := s.initRest(ctx, o, selection); err != nil {
			return err
		}
	}
	if err := s.use(selection, false); err != nil {
		return err
	}
	return s.Folder.Initialized()
}

// addStateNeeds reports whether it could read the state, or the store's last copy of it.
func (s *Session) addStateNeeds(needs workdir.Needs) (bool, error) {
	state, err := s.runner.host.Blob(s.Base.Content)
	return needs.AddState(state, s.Engine.Binary.Name), err
}

// use gives the folder and the engine the providers that were found.
func (s *Session) use(selection *providerstore.Selection, beforeInit bool) error {
	s.Engine.Verified = nil
	for _, p := range selection.Found {
		if s.Engine.Confine != nil {
			s.Engine.Confine.Read = append(s.Engine.Confine.Read, p.Dir)
		}
		if s.notHosted == "" {
			s.Engine.Verified = append(s.Engine.Verified, providerhost.Provider{Address: p.Address, Program: p.Program(), Schemas: p.Schemas()})
		}
	}
	return errors.Join(selection.Link(), s.Folder.SetLock(selection.Locked(beforeInit).File(s.Engine.Binary.Name, s.Folder.StartingLock())))
}

// initRest has the engine set up the backend and install the providers that the store lacks, which then keeps them.
func (s *Session) initRest(ctx context.Context, o engine.InitOptions, selection *providerstore.Selection) (err error) {
	if err := errors.Join(s.Folder.Unready(), s.use(selection, true)); err != nil {
		return err
	}
	o.Env, err = selection.Offer(ctx, filepath.Join(s.Engine.Scratch, "plugins"))
	if err != nil {
		return err
	}
	done, err := s.runner.turnAtPluginCache(ctx, selection.Config.PluginCache)
	if err != nil {
		return err
	}
	defer done()
	if err := s.runInit(ctx, o); err != nil {
		return err
	}
	text, err := s.Folder.LockFile()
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
func (s *Session) initAlone(ctx context.Context, o engine.InitOptions, config providerstore.Config, why string) error {
	s.notHosted = why
	needs := workdir.Needs{}
	knowsState, badState := s.addStateNeeds(needs)
	text, badLock := s.Folder.LockFile()
	if err := errors.Join(badState, badLock); err != nil {
		return err
	}
	lock, _ := providerstore.ParseLock(text) // one that cannot be read has nothing
	lacks := func(address string) bool { return lock[address].Version == "" }
	if s.Folder.Ready() && knowsState && !slices.ContainsFunc(slices.Collect(maps.Keys(needs)), lacks) {
		return s.Folder.Initialized()
	}
	// Open versions stay as they are, if all that changed is the state.
	if err := errors.Join(s.Folder.Unready(), s.Folder.SetLock(text), providerstore.Unlink(s.Engine.Dir)); err != nil {
		return err
	}
	done, err := s.runner.turnAtPluginCache(ctx, config.PluginCache)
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

// turnAtPluginCache waits for other inits, if they share a plugin cache of the user's.
func (rn *Runner) turnAtPluginCache(ctx context.Context, shared bool) (done func(), err error) {
	if !shared {
		return func() {}, nil
	}
	if err := os.MkdirAll(rn.opts.Cache, 0o700); err != nil {
		return nil, err
	}
	turn := flock.New(filepath.Join(rn.opts.Cache, "init.lock"))
	if _, err := turn.TryLockContext(ctx, LockPoll); err != nil {
		return nil, err
	}
	return func() { _ = turn.Unlock() }, nil
}

// hostProviders has the providers hosted for the configuration and a state, where that is safe.
func (s *Session) hostProviders(state statefile.File) {
	if s.notHosted != "" {
		s.Engine.Unhost(s.notHosted)
	}
	if len(s.Engine.Verified) > 0 {
		s.Engine.HostFor(append(slices.Clip(s.texts), state.Raw))
	}
}

// hosting returns what an apply must know of how its plan was made.
func (s *Session) hosting() *run.Hosting {
	if types, hosted := s.Engine.Hosted(); hosted {
		return &run.Hosting{Types: types}
	}
	return nil
}

// initFor prepares the folder for a saved plan, with that plan's modules, providers and types.
func (s *Session) initFor(ctx context.Context, plan *run.Plan) error {
	s.pinned, s.wanted = plan.LockFile != "", ModuleChoice{Saved: plan.Modules, exact: true}
	if err := s.Init(ctx, engine.InitOptions{}); err != nil {
		return err
	}
	if plan.Hosting != nil {
		s.Engine.Host(plan.Hosting.Types)
	}
	return nil
}

// guardReading stops a destroy or a drift check whose engine would read other files than the last apply did.
func (s *Session) guardReading() error {
	applied := stack.EngineName(s.Target.Tree.Snapshot.Engine)
	if applied != s.Engine.Binary.Name.Other() || len(choice.TofuFiles(s.Target.Tree, s.Target.Stack)) == 0 {
		return nil
	}
	return diag.Errorf(s.Target.Name.String()+" was last applied with "+applied.Title(),
		"Its module has .tofu files, so %s would read other code than that apply did. Use --engine %s, or first apply with %[1]s.",
		s.Engine.Binary.Name.Title(), applied)
}

// LockName is the name of the file that pins providers.
const LockName = ".terraform.lock.hcl"

// WithPlatformRemedy says how to get past a lock file that was made on another platform.
func WithPlatformRemedy(err error) error {
	if !engine.LacksChecksum(diag.From(err)) {
		return err
	}
	return errors.Join(err, diag.Errorf("The lock file has no hash for this provider package",
		"If it was made on another platform, add the hashes for this one, and commit the file:\n  terrace providers lock --platform %s_%s\n"+
			"If it was not, the package has changed: find out why before you trust it.", runtime.GOOS, runtime.GOARCH))
}
