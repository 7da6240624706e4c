package runner

import (
	"context"
	"fmt"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/planfile"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// State returns the unit's state as it was when the step began, or as its own backend has it now.
func (s *Session) State(ctx context.Context) (state statefile.File, err error) {
	switch {
	case s.Target.Backend != nil:
		state, err = s.Pull(ctx)
	case s.Base.Location == "":
		state, err = statefile.Load(s.runner.host, s.Base.Content)
	default:
		state, err = statefile.Parse(nil)
	}
	if err == nil {
		s.Target.Hide.Add(state.Secrets()...)
	}
	return state, err
}

// Pull asks the engine for the state, which also decrypts it.
func (s *Session) Pull(ctx context.Context) (statefile.File, error) {
	raw, result, err := s.Engine.PullState(ctx)
	if err := s.Check(result, err); err != nil {
		return statefile.File{}, err
	}
	state, err := statefile.Parse(raw)
	if err != nil {
		return state, fmt.Errorf("reading the state of %s: %w", s.Target.Name, err)
	}
	if state.Serial == 0 && len(state.Addresses()) == 0 {
		return statefile.Parse(nil) // the engine makes up a lineage for a state that does not exist
	}
	return state, nil
}

// Push overwrites the state through the engine, if accept returns no error for the current one. It keeps a copy of a
// backend's old state, and returns the state as it then stands.
func (s *Session) Push(ctx context.Context, next statefile.File, accept func(statefile.File) error) (statefile.File, error) {
	current, err := s.Pull(ctx)
	if err != nil {
		return next, err
	}
	next, err = statefile.Replacing(current, next, accept)
	if err != nil {
		return next, err
	}
	if s.Target.Backend != nil {
		if err := s.KeepCopy(statefile.FoundInBackend, current); err != nil {
			return next, err
		}
	}
	if err := s.Check(s.Engine.PushState(ctx, next.Raw)); err != nil {
		return next, err
	}
	return s.Pull(context.WithoutCancel(ctx))
}

// Touch writes a state again with the next serial, or an empty one if there is none. The engine refuses if another has written since.
// Where a module's own backend has no record beside it, other machines see only the state, so this is the one way to tell them something.
func (s *Session) Touch(ctx context.Context, state statefile.File) (statefile.File, error) {
	next, err := statefile.Replacing(state, state, func(statefile.File) error { return nil })
	if len(state.Raw) == 0 {
		next, err = statefile.NewEmpty()
	}
	if err != nil {
		return state, err
	}
	if err := s.Check(s.Engine.PushNewerState(ctx, next.Raw)); err != nil {
		return state, err
	}
	touched, err := s.Pull(ctx)
	if err == nil && len(state.Raw) == 0 && len(touched.Raw) > 0 && touched.IsBlank() {
		return s.Touch(ctx, touched) // the engine starts every new state at serial 1
	}
	return touched, err
}

// KeepCopy adds a state that the session has read from the unit's backend to the unit's history.
func (s *Session) KeepCopy(note string, state statefile.File) error {
	return s.runner.host.KeepCopy(s.Target.Name, statefile.Version{Run: s.spool.Run, Note: note, Location: s.Target.Location()}, state)
}

// Found is what a session finds before it changes anything. The guards decide from it whether the step may go on.
type Found struct {
	// State is where the unit's configuration says that it is. It may be encrypted.
	State statefile.File
	// Known is the store's newest version of the state.
	Known  statefile.Version
	Engine stack.EngineName
	Run    string
	// Providers are the addresses that the modules ask for, if Terrace can tell.
	Providers []string
	// Modules has the content of each remote module.
	Modules map[string]source.Hash
	// Workspaces asks the backend for its workspaces. It returns none if they cannot be listed.
	Workspaces func(context.Context) []string
}

// Find reads the unit's state, after Init.
func (s *Session) Find(ctx context.Context) (Found, error) {
	state, err := s.State(ctx)
	workspaces := func(ctx context.Context) []string {
		names, _, _ := s.Engine.Workspaces(ctx)
		return names
	}
	return Found{
		State: state, Known: s.Base, Engine: s.Engine.Binary.Name, Run: s.spool.Run,
		Providers: s.providers.addresses, Modules: s.modules.downloaded, Workspaces: workspaces,
	}, err
}

// Validate runs the engine's validate, with no backend.
func (s *Session) Validate(ctx context.Context) (diag.List, error) {
	var result engine.Result
	err := s.Init(ctx, engine.InitOptions{NoBackend: true})
	if err == nil {
		s.providers.host(statefile.File{})
		result, err = s.Engine.Validate(ctx)
	}
	return s.diagnostics(s.withWarnings(result)), err
}

// stateLeftBy returns the state that applying a plan with no changes would make of from. It is not known if the plan file
// cannot be read, as when it is encrypted.
func stateLeftBy(file []byte, from statefile.File) (left statefile.File, known bool) {
	raw, known := planfile.State(file, from.Lineage, from.Serial+1)
	if !known {
		return statefile.File{}, false
	}
	left, err := statefile.Parse(raw)
	return left, err == nil
}
