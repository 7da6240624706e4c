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

// Job says what a session is for. Plans and applies add to it in PlanJob and ApplyJob.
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

	modules   *moduleInstaller
	providers *providerInstaller
	// warnings are those of the commands that have passed Check.
	warnings []engine.Diagnostic
	standIn  *http.Server // nil unless the unit has one
	hasGit   bool         // the folder has been given a repository
	// deploymentEnv is the deployment's environment, with the address of the stand-in.
	deploymentEnv map[string]string
	unreachable   []envpaths.Unreachable
}

// Open locks and builds a unit's folder, and starts its keeper. The caller must close the session.
func (rn *Runner) Open(ctx context.Context, t *Target, job Job) (*Session, error) {
	if err := errors.Join(rn.CheckEnv(t.Deployment, t.Env), rn.CheckBackend(t.Backend)); err != nil {
		return nil, err
	}
	folder, started := rn.Folder(t.Name), run.Now()
	lock, err := rn.lockFolder(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	s := &Session{runner: rn, Target: t, Folder: workdir.At(folder), lock: lock, started: started}
	s.modules = &moduleInstaller{session: s}
	s.providers = &providerInstaller{session: s, anyCommand: job.Attached}
	if err := s.start(job, folder); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.assumeRole(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// start opens the spool, fills the locked folder and starts the keeper.
func (s *Session) start(job Job, folder string) (err error) {
	s.spool, s.Base, err = s.runner.host.OpenSpool(spools.Ticket{
		Unit: s.Target.Name, Run: job.Run, Purpose: job.Purpose, Note: job.Note, Folder: folder, Location: s.Target.Location(), From: job.From,
	})
	if err != nil {
		return err
	}
	if err := claimFolder(s.spool); err != nil {
		return err
	}
	if err := s.buildFolder(job, folder); err != nil {
		return err
	}
	return s.startKeeper(job)
}

// buildFolder writes the unit's private copy of the configuration, and its identity tokens.
func (s *Session) buildFolder(job Job, folder string) error {
	rn, t := s.runner, s.Target
	if rn.opts.Confine { // an earlier step may have run untrusted code here
		if err := sandbox.Remove(s.Folder.Tree()); err != nil {
			return err
		}
	}
	files := rn.folderTree(t, folder)
	s.modules.narrowed = files != t.Tree
	tree, unit := workdir.WithExactMarks(files, t.Unit)
	s.spec = workdir.Spec{
		Tree: tree, Unit: unit, Engine: job.Binary.Name, EngineVersion: job.Binary.Version, Kept: job.Kept, SensitiveOutputs: job.SensitiveOutputs,
		Environment: t.environment(rn.opts.Env, t.Env).Inputs(),
	}
	if err := s.Folder.Build(s.spec); err != nil {
		return err
	}
	for _, file := range s.Folder.Rescued() {
		rn.host.Notice("An earlier step of " + t.Name.String() + " left a state file that is not the unit's. Move it from " + file)
	}
	for file, token := range t.Tokens {
		if err := os.WriteFile(file, []byte(token), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) startKeeper(job Job) error {
	key, err := s.runner.host.SpoolKey()
	if err != nil {
		return err
	}
	config := keeper.Config{Spool: s.spool.Dir, Recipient: key, Attached: job.Attached}
	config.ReadOnly = s.runner.opts.Confine && job.Purpose.ReadsOnly()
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
	login, err := s.login(job.Purpose)
	if err != nil {
		return err
	}
	k, err := s.runner.pool.keepers().Start(config)
	if err != nil {
		return err
	}
	s.Target.Hide.Add(k.Endpoint.Password)
	s.hideEnvSecrets()
	s.Engine = &engine.Session{
		Binary: job.Binary, Keeper: k, Dir: s.Folder.Module(), Scratch: ScratchOf(s.spool.Folder), Hide: s.Target.Hide,
		Private: slices.AppendSeq(s.Folder.Private(), maps.Keys(s.Target.Tokens)), Confine: confine,
		Board: filepath.Join(s.runner.opts.Cache, "pace"), Login: login,
	}
	return s.useFolder()
}

func (s *Session) progress(doing string) {
	s.runner.host.Progress(s.Target.Name, s.Target.Hide.String(doing))
}

// Check turns a command's failure into an error for the user. If the command succeeded, it keeps the warnings to show later.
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

// Stop ends the keeper and stores the state that it left. Once it has succeeded, further calls do nothing.
func (s *Session) Stop() (err error) {
	if s.Collected != nil {
		return nil
	}
	s.releaseKeeper()
	s.stopStandIn()
	s.Collected, err = s.runner.host.Collect(s.spool)
	return err
}

func (s *Session) releaseKeeper() {
	if s.Engine != nil && s.Engine.Keeper != nil {
		s.runner.pool.keepers().Release(s.Engine.Keeper)
		s.Engine.Keeper = nil // the pool may now give it to another step
	}
}

// Close clears and unlocks the folder. If the state could not be stored, the folder and the spool stay for the next command
// to recover.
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
