package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/terrace/terrace/internal/change"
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
	"github.com/terrace/terrace/internal/store"
)

// session is one step's use of a unit's folder, state and engine.
type session struct {
	*engine.Session
	p       *Pipeline
	t       *target
	dir     *workdir.Dir
	spec    workdir.Spec
	spool   *store.Spool
	lock    *flock.Flock
	base    store.StateVersion // the store's state, or its copy, when the step began
	started time.Time
	// intake is what the keeper left, once it has been stopped.
	intake *intake
	installation
	// warnings are those of the commands that have passed check.
	warnings []engine.Diagnostic

	standIn *http.Server // nil unless the unit has one
	hasGit  bool         // the folder has been given a repository
	// deploymentEnv is the deployment's environment, with what leads to the stand-in.
	deploymentEnv map[string]string
	unreachable   []envpaths.Unreachable
}

type sessionOptions struct {
	bin      install.Binary
	run      string
	note     string // what it is for, as the state's history will say
	kept     []written.File
	outputs  []string // to mark sensitive
	attached bool
	from     source.Hash // of the file that it pushes
}

// open locks and builds a unit's folder, and starts its keeper. The caller must close the session.
func (p *Pipeline) open(ctx context.Context, t *target, o sessionOptions) (_ *session, err error) {
	if err := errors.Join(p.checkEnv(t.src.Stack.Defined(t.basis.Name.Deployment), t.env), p.checkBackend(t.Backend)); err != nil {
		return nil, err
	}
	folder := p.folder(t.name)
	s := &session{p: p, t: t, dir: workdir.At(folder), started: now()}
	s.anyUse = o.attached
	s.lock, err = p.lockFolder(ctx, t.name)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	s.base, err = p.Store.CurrentState(t.name)
	if err != nil {
		return nil, err
	}
	s.spool, err = p.lease.NewSpool(store.Ticket{
		Stack: p.Store.ID, Unit: t.name, Run: o.run, By: p.By, Note: o.note, Base: s.base.Version, Folder: folder, Location: t.location(),
		From: o.from,
	})
	if err != nil {
		return nil, err
	}
	if err := claimFolder(s.spool); err != nil {
		return nil, err
	}
	if p.Confine { // an earlier step may have run a stranger's code
		if err := sandbox.Remove(s.dir.Tree()); err != nil {
			return nil, err
		}
	}
	files := t.folderTree(folder, p.Env)
	s.narrowed = files != t.src.Tree
	tree, unit := workdir.WithExactMarks(files, t.Unit)
	s.spec = workdir.Spec{
		Tree: tree, Unit: unit, Engine: o.bin.Name, EngineVersion: o.bin.Version, Kept: o.kept, SensitiveOutputs: o.outputs,
		Environment: t.environment(p.Env, t.env).Inputs(),
	}
	if err := s.dir.Build(s.spec); err != nil {
		return nil, err
	}
	for _, file := range s.dir.Rescued() {
		p.Observer.Notice("An earlier step of " + t.name.String() + " left a state file that is not the unit's. Move it from " + file)
	}
	for file, token := range t.tokens {
		if err := os.WriteFile(file, []byte(token), 0o600); err != nil {
			return nil, err
		}
	}
	return s, s.startKeeper(o)
}

func (s *session) startKeeper(o sessionOptions) error {
	identity, err := s.p.Store.SpoolIdentity()
	if err != nil {
		return err
	}
	config := keeper.Config{Spool: s.spool.Dir, Recipient: identity.Recipient().String(), Attached: o.attached}
	config.ReadOnly = s.p.Confine && readsOnly(o.note)
	confine, err := s.p.confinement(s.dir.Tree())
	if err != nil {
		return err
	}
	if s.t.Backend == nil && s.base.Location == "" {
		config.State, err = s.p.Store.Blob(s.base.Content)
		if err != nil {
			return err
		}
	}
	s.deploymentEnv, err = s.startStandIn(config.State)
	if err != nil {
		return err
	}
	k, err := s.p.keepers.Start(config)
	if err != nil {
		return err
	}
	s.t.hide.Add(k.Endpoint.Password)
	s.hideOverridden()
	s.Session = &engine.Session{
		Binary: o.bin, Keeper: k, Dir: s.dir.Module(), Scratch: scratchOf(s.spool.Folder), Hide: s.t.hide,
		Private: slices.AppendSeq(s.dir.Private(), maps.Keys(s.t.tokens)), Confine: confine,
	}
	return s.useFolder()
}

func (s *session) progress(doing string) { s.p.Observer.Progress(s.t.name, s.t.hide.String(doing)) }

// runInit runs the engine's own init.
func (s *session) runInit(ctx context.Context, o engine.InitOptions) error {
	s.progress("initializing")
	own := s.t.Backend != nil && !o.NoBackend
	if own {
		for _, name := range s.t.Backend.ConfigFiles {
			o.BackendConfig = append(o.BackendConfig, s.dir.Abs(name))
		}
		// A workspace that an earlier step selected may be gone, or no longer the one wanted.
		_ = os.Remove(filepath.Join(s.Dir, ".terraform", "environment"))
	}
	if err := s.check(s.Init(ctx, o)); err != nil {
		return err
	}
	if err := s.checkInstalled(); err != nil {
		return err
	}
	if own && !s.t.Backend.Generated() && s.t.Workspace != "" && s.t.Workspace != "default" {
		if err := s.check(s.SelectWorkspace(ctx, s.t.Workspace)); err != nil {
			return err
		}
	}
	return nil
}

// check turns a command's failure into an error for the user.
func (s *session) check(r engine.Result, err error) error {
	if err == nil && r.Failed() {
		return s.diagnostics(r).Only(diag.Error)
	}
	s.warnings = append(s.warnings, r.Diagnostics...)
	return err
}

// diagnostics returns the engine's, at the user's own files and with secrets hidden.
func (s *session) diagnostics(r engine.Result) diag.List {
	var list diag.List
	for _, d := range engine.ForUsers(r.Diagnostics) {
		if d.Summary == "Unable to find remote state" {
			d.Detail += "\nA run does not see state files in the repository. For a local one, give an absolute path."
		}
		if d.Address != "" {
			d.Summary += " (" + d.Address + ")"
		}
		list = append(list, s.dir.Locate(d.Diagnostic))
	}
	return s.t.hide.Diagnostics(list).Unique()
}

// stateFile is a unit's state, parsed.
type stateFile struct {
	*change.State
	raw []byte
}

func parseState(raw []byte) (stateFile, error) {
	state, err := change.ParseState(raw)
	return stateFile{state, raw}, err
}

// isBlank reports whether there is no state, or only the one that the engine writes when it makes a workspace.
func (s stateFile) isBlank() bool {
	if len(s.raw) == 0 {
		return true
	}
	if s.Serial > 1 || len(s.Addresses()) > 0 || s.Encrypted {
		return false
	}
	outputs, err := s.Outputs(sensitive)
	return err == nil && outputs.LengthInt() == 0
}

func (p *Pipeline) storedState(content source.Hash) (stateFile, error) {
	raw, err := p.Store.Blob(content)
	if err != nil {
		return stateFile{}, err
	}
	return parseState(raw)
}

// state returns the unit's state as it was when the step began, or as its own backend has it now.
func (s *session) state(ctx context.Context) (state stateFile, err error) {
	switch {
	case s.t.Backend != nil:
		state, err = s.pull(ctx)
	case s.base.Location == "":
		state, err = s.p.storedState(s.base.Content)
	default:
		state, err = parseState(nil)
	}
	if err == nil {
		s.t.hide.Add(state.Secrets()...)
	}
	return state, err
}

// pull asks the engine for the state, which also decrypts it.
func (s *session) pull(ctx context.Context) (stateFile, error) {
	raw, result, err := s.PullState(ctx)
	if err := s.check(result, err); err != nil {
		return stateFile{}, err
	}
	state, err := parseState(raw)
	if err != nil {
		return state, fmt.Errorf("reading the state of %s: %w", s.t.name, err)
	}
	if state.Serial == 0 && len(state.Addresses()) == 0 {
		return parseState(nil) // the engine makes up a lineage for a state that does not exist
	}
	return state, nil
}

// log stores the engine's output so far.
func (s *session) log(step run.StepKind) (*run.Log, error) {
	text, err := s.p.Store.PutBlob([]byte(s.Log()))
	return &run.Log{Step: step, Started: s.started, Took: now().Sub(s.started), Text: text}, err
}

// stop ends the keeper and takes in the state that it left.
func (s *session) stop() (err error) {
	if s.intake != nil {
		return nil
	}
	if s.Session != nil && s.Keeper != nil {
		s.p.keepers.Release(s.Keeper)
		s.Keeper = nil // it may now be another step's
	}
	s.stopStandIn()
	s.intake, err = s.p.takeIn(context.Background(), s.spool)
	return err
}

// close clears and unlocks the folder. If state could not be taken in, all stays for the next command.
func (s *session) close() error {
	defer func() { _ = s.lock.Unlock() }()
	if s.spool == nil {
		return nil
	}
	if err := s.stop(); err != nil {
		return err
	}
	return errors.Join(s.removeGit(), releaseFolder(s.spool))
}
