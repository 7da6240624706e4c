package runner

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/envpaths"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/written"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/statefile"
)

// Job says what a session is for.
type Job struct {
	Binary  install.Binary
	Run     string // the run's ID; "" outside a run
	Purpose spools.Purpose
	// Note is for the state's history, if Purpose does not say enough.
	Note string
	// Kept are the files that earlier steps of the unit wrote.
	Kept []written.File
	// SensitiveOutputs are the outputs to mark sensitive.
	SensitiveOutputs []string
	// Attached gives the engine this process's terminal.
	Attached bool
	// From is the hash of the file that the session pushes as state.
	From source.Hash
}

// Session is one step's use of a unit's folder, state and engine.
type Session struct {
	Engine *engine.Session
	Target *Target
	Folder *workdir.Dir
	// Base is the store's state, or its copy of a backend's, when the step began.
	Base statefile.Version
	// Collected is nil until the session has been stopped.
	Collected *Collected

	runner  *Runner
	spec    workdir.Spec
	spool   *spools.Spool
	lock    *flock.Flock
	started time.Time
	installation
	// warnings are those of the commands that have passed Check.
	warnings []engine.Diagnostic
	standIn  *http.Server // nil unless the unit has one
	hasGit   bool         // the folder has been given a repository
	// deploymentEnv is the deployment's environment, with the address of the stand-in.
	deploymentEnv map[string]string
	unreachable   []envpaths.Unreachable
}

// Open locks and builds a unit's folder, and starts its keeper. The caller must close the session.
func (rn *Runner) Open(ctx context.Context, t *Target, o Job) (_ *Session, err error) {
	if err := errors.Join(rn.CheckEnv(t.Deployment, t.Env), rn.CheckBackend(t.Backend)); err != nil {
		return nil, err
	}
	folder := rn.Folder(t.Name)
	s := &Session{runner: rn, Target: t, Folder: workdir.At(folder), started: run.Now()}
	s.anyUse = o.Attached
	s.lock, err = rn.lockFolder(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	s.spool, s.Base, err = rn.host.OpenSpool(spools.Ticket{
		Unit: t.Name, Run: o.Run, Purpose: o.Purpose, Note: o.Note, Folder: folder, Location: t.Location(), From: o.From,
	})
	if err != nil {
		return nil, err
	}
	if err := claimFolder(s.spool); err != nil {
		return nil, err
	}
	if rn.opts.Confine { // an earlier step may have run a stranger's code
		if err := sandbox.Remove(s.Folder.Tree()); err != nil {
			return nil, err
		}
	}
	files := rn.folderTree(t, folder)
	s.narrowed = files != t.Tree
	tree, unit := workdir.WithExactMarks(files, t.Unit)
	s.spec = workdir.Spec{
		Tree: tree, Unit: unit, Engine: o.Binary.Name, EngineVersion: o.Binary.Version, Kept: o.Kept, SensitiveOutputs: o.SensitiveOutputs,
		Environment: t.environment(rn.opts.Env, t.Env).Inputs(),
	}
	if err := s.Folder.Build(s.spec); err != nil {
		return nil, err
	}
	for _, file := range s.Folder.Rescued() {
		rn.host.Notice("An earlier step of " + t.Name.String() + " left a state file that is not the unit's. Move it from " + file)
	}
	for file, token := range t.Tokens {
		if err := os.WriteFile(file, []byte(token), 0o600); err != nil {
			return nil, err
		}
	}
	return s, s.startKeeper(o)
}

func (s *Session) startKeeper(o Job) error {
	key, err := s.runner.host.SpoolKey()
	if err != nil {
		return err
	}
	config := keeper.Config{Spool: s.spool.Dir, Recipient: key, Attached: o.Attached}
	config.ReadOnly = s.runner.opts.Confine && o.Purpose.ReadsOnly()
	confine, err := s.runner.confinement(s.Folder.Tree())
	if err != nil {
		return err
	}
	if s.Target.Backend == nil && s.Base.Location == "" {
		config.State, err = s.runner.host.Blob(s.Base.Content)
		if err != nil {
			return err
		}
	}
	s.deploymentEnv, err = s.startStandIn(config.State)
	if err != nil {
		return err
	}
	k, err := s.runner.pool.keepers.Start(config)
	if err != nil {
		return err
	}
	s.Target.Hide.Add(k.Endpoint.Password)
	s.hideOverridden()
	s.Engine = &engine.Session{
		Binary: o.Binary, Keeper: k, Dir: s.Folder.Module(), Scratch: ScratchOf(s.spool.Folder), Hide: s.Target.Hide,
		Private: slices.AppendSeq(s.Folder.Private(), maps.Keys(s.Target.Tokens)), Confine: confine,
	}
	return s.useFolder()
}

func (s *Session) progress(doing string) {
	s.runner.host.Progress(s.Target.Name, s.Target.Hide.String(doing))
}

// runInit runs the engine's own init.
func (s *Session) runInit(ctx context.Context, o engine.InitOptions) error {
	s.progress("initializing")
	own := s.Target.Backend != nil && !o.NoBackend
	if own {
		for _, name := range s.Target.Backend.ConfigFiles {
			o.BackendConfig = append(o.BackendConfig, s.Folder.Abs(name))
		}
		// A workspace that an earlier step selected may be gone, or no longer the one wanted.
		_ = os.Remove(filepath.Join(s.Engine.Dir, ".terraform", "environment"))
	}
	if err := s.Check(s.Engine.Init(ctx, o)); err != nil {
		return err
	}
	if err := s.checkInstalled(); err != nil {
		return err
	}
	if own && !s.Target.Backend.Generated() && s.Target.Workspace != "" && s.Target.Workspace != "default" {
		if err := s.Check(s.Engine.SelectWorkspace(ctx, s.Target.Workspace)); err != nil {
			return err
		}
	}
	return nil
}

// Check turns a command's failure into an error for the user.
func (s *Session) Check(r engine.Result, err error) error {
	if err == nil && r.Failed() {
		return s.diagnostics(r).Only(diag.Error)
	}
	s.warnings = append(s.warnings, r.Diagnostics...)
	return err
}

// log stores the engine's output so far.
func (s *Session) log(step run.StepKind) (*run.Log, error) {
	text, err := s.runner.host.PutBlob([]byte(s.Engine.Log()))
	return &run.Log{Step: step, Started: s.started, Took: run.Now().Sub(s.started), Text: text}, err
}

// Stop ends the keeper and takes in the state that it left.
func (s *Session) Stop() (err error) {
	if s.Collected != nil {
		return nil
	}
	if s.Engine != nil && s.Engine.Keeper != nil {
		s.runner.pool.keepers.Release(s.Engine.Keeper)
		s.Engine.Keeper = nil // it may now be another step's
	}
	s.stopStandIn()
	s.Collected, err = s.runner.host.Collect(s.spool)
	return err
}

// Close clears and unlocks the folder. If state could not be taken in, all stays for the next command.
func (s *Session) Close() error {
	defer func() { _ = s.lock.Unlock() }()
	if s.spool == nil {
		return nil
	}
	if err := s.Stop(); err != nil {
		return err
	}
	return errors.Join(s.removeGit(), ReleaseFolder(s.spool))
}
