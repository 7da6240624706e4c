package service

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// storedState returns a workspace's current version, which is zero if it has no state.
// The store's copy of a state in a backend may be out of date, so that is refused.
func storedState(k *store.Stack, w *Workspace) (store.StateVersion, error) {
	current, err := k.CurrentState(w.Unit)
	if err == nil && (current.Location != "" || current.Stub) {
		err = conflict("The state of "+w.Name+" is not on this server",
			"It is in the module's own backend. Read it there, or with: terrace state pull --stack %s -d %s", w.Stack.Name, w.Deployment)
	}
	return current, err
}

// WorkspaceVersion describes one version of a workspace's state, or for version 0 the current one.
// It fails with auth.ErrNotFound only if there is none, since the stock CLIs take that for an empty state.
func (s *Service) WorkspaceVersion(ctx context.Context, w *Workspace, version int) (StateVersion, error) {
	if err := w.Allows(ctx, auth.View); err != nil {
		return StateVersion{}, err
	}
	current, err := storedState(w.Stack.Store, w)
	refusal := w.Allows(ctx, auth.ReadState)
	switch {
	case err != nil:
		return StateVersion{}, err
	case current.Version == 0:
		return StateVersion{}, noState(w.Unit)
	case refusal != nil:
		return StateVersion{}, refusal
	case version == 0 || version == current.Version:
		return versionOf(current), nil
	case version < w.oldest:
		return StateVersion{}, auth.Refuse(auth.ErrForbidden, "A run may read only the current state of "+w.Name, "If that has just changed, plan again.")
	}
	all, err := w.Stack.Store.StateHistory(w.Unit, -1)
	if err != nil {
		return StateVersion{}, err
	}
	i := slices.IndexFunc(all, func(v store.StateVersion) bool { return v.Version == version })
	if i < 0 {
		return StateVersion{}, notFound("state version", fmt.Sprint(version))
	}
	return versionOf(all[i]), nil
}

// WorkspaceState returns one version of a workspace's state file. Each reading is recorded.
func (s *Service) WorkspaceState(ctx context.Context, w *Workspace, version int) ([]byte, error) {
	v, err := s.WorkspaceVersion(ctx, w, version)
	if err != nil {
		return nil, err
	}
	if err := w.noteReading(ctx, fmt.Sprint("version ", v.Version)); err != nil {
		return nil, err
	}
	return history.StateVersion(w.Stack.Store, w.Unit, v.Version)
}

func (w *Workspace) noteReading(ctx context.Context, what string) error {
	return history.Audit(w.Stack.Store, run.ActionState, w.Unit, "read "+what, actor(auth.From(ctx)))
}

// WorkspaceOutputs are the outputs in one version of a state.
type WorkspaceOutputs struct {
	Version int
	// Encrypted means that only the engine can read them, from the whole state.
	Encrypted bool
	// Values have no value where they are sensitive.
	Values map[string]statefile.Output
}

// WorkspaceOutputs returns a workspace's current outputs. It has none if it has no state.
func (s *Service) WorkspaceOutputs(ctx context.Context, w *Workspace) (WorkspaceOutputs, error) {
	if err := w.Allows(ctx, auth.View); err != nil {
		return WorkspaceOutputs{}, err
	}
	if auth.From(ctx).Reader != nil {
		if err := w.noteReading(ctx, "the outputs"); err != nil {
			return WorkspaceOutputs{}, err
		}
	}
	outputs, err := s.currentOutputs(w)
	for name, o := range outputs.Values {
		if o.Sensitive {
			o.Value = nil
			outputs.Values[name] = o
		}
	}
	return outputs, err
}

// WorkspaceOutput returns one output of the current state, which must still be the version given.
// Revealing a sensitive one needs the right to read state, and is recorded.
func (s *Service) WorkspaceOutput(ctx context.Context, w *Workspace, version int, name string) (statefile.Output, error) {
	if err := w.Allows(ctx, auth.View); err != nil {
		return statefile.Output{}, err
	}
	outputs, err := s.currentOutputs(w)
	o, found := outputs.Values[name]
	switch {
	case err != nil:
	case outputs.Version != version:
		err = conflict("The state of "+w.Name+" changed while its outputs were read", "Run the command again.")
	case !found:
		err = notFound("output", name)
	case o.Sensitive:
		err = w.Allows(ctx, auth.ReadState)
		if err == nil {
			err = w.noteReading(ctx, "the sensitive output "+name)
		}
	}
	if err != nil {
		return statefile.Output{}, err
	}
	return o, nil
}

// currentOutputs returns the outputs with all their values, in a map that the caller may change.
func (s *Service) currentOutputs(w *Workspace) (WorkspaceOutputs, error) {
	k := w.Stack.Store
	current, err := storedState(k, w)
	if err != nil || current.Version == 0 {
		return WorkspaceOutputs{}, err
	}
	outline, err := s.outlines.Get(current.Content, func() (statefile.Outline, error) {
		raw, err := k.Blob(current.Content)
		if err != nil {
			return statefile.Outline{}, err
		}
		return statefile.ReadOutline(raw)
	})
	if err != nil {
		return WorkspaceOutputs{}, err
	}
	rec, err := k.Unit(w.Unit)
	if err != nil {
		return WorkspaceOutputs{}, err
	}
	values := maps.Clone(outline.Outputs)
	for _, name := range rec.SensitiveOutputs {
		if o, found := values[name]; found {
			o.Sensitive = true
			values[name] = o
		}
	}
	return WorkspaceOutputs{current.Version, outline.Encrypted, values}, nil
}

// WorkspaceVariables returns the variables that a workspace was last applied with, for the commands that the stock CLI
// runs by itself, such as import. They hold no secret.
func (s *Service) WorkspaceVariables(ctx context.Context, w *Workspace) ([]run.Variable, error) {
	if err := need(auth.From(ctx), auth.View, w.Stack, w.Deployment); err != nil || w.Partial {
		return nil, err
	}
	rec, err := w.Stack.Store.Deployment(w.Deployment)
	return rec.Variables.List, err
}
