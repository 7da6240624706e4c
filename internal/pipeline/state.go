package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// ownBackend returns the unit as the files have it if its module keeps its own state, or nil if the store does.
func (p *Pipeline) ownBackend(src *Source, u addr.Unit) (*target, error) {
	current, err := p.Store.CurrentState(u)
	if err != nil {
		return nil, err
	}
	own := current.Location != ""
	if dep := src.Stack.Deployment(u.Deployment); dep != nil {
		units, _ := p.rehearse(src, dep, false)
		for _, unit := range units {
			if unit.Addr == u.Component {
				own = unit.Backend != nil
			}
		}
	}
	if !own {
		return nil, nil
	}
	return p.current(src, u, stack.Planning)
}

// State returns a unit's state as it now stands, parsed and as a file. The file is empty if there is none.
func (p *Pipeline) State(ctx context.Context, src *Source, u addr.Unit) (*change.State, []byte, error) {
	state, err := p.readState(ctx, src, u)
	return state.State, state.raw, err
}

func (p *Pipeline) readState(ctx context.Context, src *Source, u addr.Unit) (state stateFile, err error) {
	t, err := p.ownBackend(src, u)
	if err != nil {
		return state, err
	}
	if t == nil {
		current, err := p.Store.CurrentState(u)
		if err != nil {
			return state, err
		}
		if !current.Encrypted {
			return p.storedState(current.Content)
		}
		if t, err = p.current(src, u, stack.Planning); err != nil {
			return state, err
		}
	}
	err = p.withSession(ctx, src, t, sessionOptions{note: "pull"}, func(s *session) (err error) {
		state, err = s.pull(ctx)
		return err
	})
	return state, err
}

// PushState makes a file the unit's state. Unless forced, it refuses one that is older or of another lineage.
func (p *Pipeline) PushState(ctx context.Context, src *Source, u addr.Unit, name string, file []byte, force bool) error {
	text, err := source.DecodeText(file)
	if err != nil {
		return err
	}
	pushed, err := parseState(text)
	if err == nil && pushed.Lineage == "" {
		err = errors.New("it is empty, or has no lineage")
	}
	if err != nil {
		return diag.Errorf("Not a state file", "%v. Push a file as the engine's state pull writes it.", err).At(diag.Pos{File: name})
	}
	v := store.StateVersion{Note: "push " + name, From: source.HashOf(file)}
	return p.replaceState(ctx, src, u, v, pushed, func(current stateFile) error {
		switch {
		case force || current.Managed() == 0 && !current.Encrypted:
			return nil
		case current.Lineage != pushed.Lineage:
			return diag.Errorf(u.String()+" already has resources of its own",
				"%s is another state altogether. Check -d and -c. To replace the state all the same, add --force; the version before is kept.", name)
		case pushed.Serial < current.Serial:
			return diag.Errorf(name+" is older than the state of "+u.String(),
				"Its serial is %d, and the state's is %d. To go back all the same, add --force; the version before is kept.", pushed.Serial, current.Serial)
		}
		return nil
	})
}

// StateVersion returns the content of one version of a unit's history.
func (p *Pipeline) StateVersion(u addr.Unit, version int) ([]byte, error) {
	history, err := p.Store.StateHistory(u, -1)
	if err != nil {
		return nil, err
	}
	for _, v := range history {
		if v.Version == version {
			return p.Store.Blob(v.Content)
		}
	}
	return nil, diag.Errorf(fmt.Sprintf("%s has no state version %d", u, version), "List them with: terrace state history %s", flags(u))
}

// RestoreState makes an earlier version the unit's state again, as a new version.
func (p *Pipeline) RestoreState(ctx context.Context, src *Source, u addr.Unit, version int) error {
	raw, err := p.StateVersion(u, version)
	if err != nil {
		return err
	}
	state, err := parseState(raw)
	if err != nil {
		return err
	}
	return p.replaceState(ctx, src, u, store.StateVersion{Note: fmt.Sprintf("restore version %d", version)}, state, func(stateFile) error { return nil })
}

// MigrateState copies a unit's state from where it was last applied to where the files now keep it.
// The old place is left as it is.
func (p *Pipeline) MigrateState(ctx context.Context, src *Source, u addr.Unit) (from, to string, err error) {
	if err := p.lock(ctx, "terrace state migrate", u.Deployment); err != nil {
		return "", "", err
	}
	known, err := p.Store.CurrentState(u)
	if err != nil {
		return "", "", err
	}
	t, err := p.ownBackend(src, u)
	if t != nil {
		to = t.location()
	}
	if err != nil {
		return "", "", err
	}
	if known.Version == 0 || known.Location == to {
		return "", "", diag.Errorf("Nothing to migrate for "+u.String(),
			"The files keep its state where it was last applied. Change the backend block first; to bring in a state file, use terrace state push.")
	}
	state, err := p.stateAt(ctx, src, u, known)
	if err != nil {
		return "", "", err
	}
	v := store.StateVersion{Note: "migrate from " + place(known.Location)}
	return place(known.Location), place(to), p.replaceState(ctx, src, u, v, state, func(current stateFile) error {
		if current.Managed() > 0 && (current.Lineage != state.Lineage || current.Serial > state.Serial) {
			return diag.Errorf(place(to)+" already holds other state",
				"Nothing was moved. Point the backend at an empty place, or overwrite it with: terrace state restore %d %s", known.Version, flags(u))
		}
		return nil
	})
}

// stateAt reads a state from the place that a version came from, which may hold a newer one by now.
func (p *Pipeline) stateAt(ctx context.Context, src *Source, u addr.Unit, known store.StateVersion) (state stateFile, err error) {
	rec, err := p.Store.Unit(u)
	if err != nil {
		return state, err
	}
	if known.Location == "" || rec.Snapshot == "" {
		return p.storedState(known.Content)
	}
	old, err := p.evaluate(u, basis{Origin: rec.Origin, upstream: rec.Upstream}, "", stack.Planning)
	if err != nil {
		return state, err
	}
	if old.location() != known.Location {
		return p.storedState(known.Content)
	}
	err = p.withSession(ctx, src, old, sessionOptions{note: "pull"}, func(s *session) (err error) {
		state, err = s.pull(ctx)
		return err
	})
	if err == nil && len(state.raw) == 0 {
		return p.storedState(known.Content)
	}
	return state, err
}

// replaceState writes a unit's state wherever the files keep it, if accept agrees to lose the current one.
func (p *Pipeline) replaceState(ctx context.Context, src *Source, u addr.Unit, v store.StateVersion, next stateFile, accept func(current stateFile) error) error {
	if err := p.lock(ctx, "terrace state", u.Deployment); err != nil {
		return err
	}
	t, err := p.ownBackend(src, u)
	if err != nil {
		return err
	}
	v.By = p.By
	commit := func(state stateFile) error {
		return p.Store.Update(func(tx *store.Stack) error {
			added, err := tx.AddState(u, describe(v, state), state.raw)
			if err != nil {
				return err
			}
			return p.stateEdited(tx, u, fmt.Sprintf("%s, as version %d", v.Note, added.Version))
		})
	}
	if t == nil {
		known, err := p.Store.CurrentState(u)
		if known.Location != "" {
			known.Content = ""
		}
		current, unreadable := p.storedState(known.Content)
		if err := errors.Join(err, unreadable); err != nil {
			return err
		}
		if next, err = follow(current, next, accept); err != nil {
			return err
		}
		return commit(next)
	}
	v.Location = t.location()
	return p.withSession(ctx, src, t, sessionOptions{note: v.Note}, func(s *session) error {
		current, err := s.pull(ctx)
		if err != nil {
			return err
		}
		if next, err = follow(current, next, accept); err != nil {
			return err
		}
		if err := keepCopy(p.Store, u, s.copyOf("found in the backend"), current); err != nil {
			return err
		}
		if err := s.check(s.PushState(ctx, next.raw)); err != nil {
			return err
		}
		pushed, err := s.pull(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		return commit(pushed)
	})
}

// follow gives next a serial above the current one, since the engine tells states apart by nothing else.
func follow(current, next stateFile, accept func(stateFile) error) (stateFile, error) {
	if err := accept(current); err != nil || len(current.raw) == 0 || next.Serial > current.Serial {
		return next, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(next.raw, &fields); err != nil {
		return next, err
	}
	fields["serial"] = strconv.AppendUint(nil, current.Serial+1, 10)
	raw, err := json.MarshalIndent(fields, "", "  ")
	if err != nil {
		return next, err
	}
	return parseState(append(raw, '\n'))
}

// stateEdited records a change of state outside a run, which no waiting plan has seen.
func (p *Pipeline) stateEdited(tx *store.Stack, u addr.Unit, detail string) error {
	return errors.Join(p.record(tx, run.ActionState, u, detail), outdate(tx, u.Deployment, "", stateChanged(u), p.actor()))
}

// Rename gives deployments, or with components units, other names: all of them or none. History moves along.
func (p *Pipeline) Rename(ctx context.Context, moves [][2]addr.Unit) error {
	for _, move := range moves {
		if err := p.lock(ctx, "terrace state rename", move[0].Deployment, move[1].Deployment); err != nil {
			return err
		}
	}
	return p.Store.Update(func(tx *store.Stack) (err error) {
		for _, move := range moves {
			from, to := move[0], move[1]
			detail := "rename from " + from.Deployment
			if from.Component == "" {
				err = tx.RenameDeployment(from.Deployment, to.Deployment)
			} else {
				detail, err = "rename from "+from.String(), tx.RenameUnit(from, to)
			}
			if err == nil {
				err = errors.Join(p.stateEdited(tx, to, detail), outdate(tx, from.Deployment, "", stateChanged(from), p.actor()))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Unlock frees a lock that a killed engine left in a module's own backend. Terrace's own locks free
// themselves, so with no ID it only checks that none is held.
func (p *Pipeline) Unlock(ctx context.Context, src *Source, u addr.Unit, id string) error {
	if err := p.lock(ctx, "terrace state unlock", u.Deployment); err != nil {
		return err
	}
	t, err := p.ownBackend(src, u)
	switch {
	case err != nil || t == nil:
		return err
	case id == "":
		return diag.Errorf("Say which lock", "The state is in %s. Give the lock's ID, from the error of the plan that met it.", t.location())
	}
	return p.withSession(ctx, src, t, sessionOptions{note: "unlock"}, func(s *session) error {
		if err := s.check(s.ForceUnlock(ctx, id)); err != nil {
			return err
		}
		return p.record(p.Store, run.ActionState, u, "unlock "+id)
	})
}
