package pipeline

import (
	"cmp"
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
// Whatever writes that state needs the identity of an apply.
func (p *Pipeline) ownBackend(src *Source, u addr.Unit, phase stack.Phase) (*target, error) {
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
	return p.current(src, u, phase)
}

// State returns a unit's state as it now stands, parsed and as a file. The file is empty if there is none.
func (p *Pipeline) State(ctx context.Context, src *Source, u addr.Unit) (*change.State, []byte, error) {
	state, err := p.readState(ctx, src, u)
	return state.State, state.raw, err
}

func (p *Pipeline) readState(ctx context.Context, src *Source, u addr.Unit) (stateFile, error) {
	t, err := p.ownBackend(src, u, stack.Planning)
	if err != nil {
		return stateFile{}, err
	}
	if t == nil {
		current, err := p.Store.CurrentState(u)
		if err != nil {
			return stateFile{}, err
		}
		if !current.Encrypted {
			return p.wholeState(u, current)
		}
		t, err = p.current(src, u, stack.Planning)
		if err != nil {
			return stateFile{}, err
		}
	}
	return p.pullState(ctx, src, t)
}

// stateOf returns the state of a unit that has been evaluated.
func (p *Pipeline) stateOf(ctx context.Context, t *target) (stateFile, error) {
	current, err := p.Store.CurrentState(t.name)
	switch {
	case err != nil:
		return stateFile{}, err
	case t.Backend == nil:
		return p.wholeState(t.name, current)
	}
	return p.pullState(ctx, t.src, t)
}

func (p *Pipeline) pullState(ctx context.Context, src *Source, t *target) (state stateFile, err error) {
	err = p.withSession(ctx, src, t, sessionOptions{note: "pull"}, func(s *session) (err error) {
		state, err = s.pull(ctx)
		return err
	})
	return state, err
}

// wholeState returns a version's content, unless the store has only a stub of it.
func (p *Pipeline) wholeState(u addr.Unit, v store.StateVersion) (stateFile, error) {
	if v.Stub && v.Resources > 0 {
		return stateFile{}, diag.Errorf(fmt.Sprintf("Version %d of %s was made on another machine", v.Version, u),
			"This store has only its outputs. The state itself is in %s.", place(v.Location))
	}
	return p.storedState(v.Content)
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
	twins, err := occupied(p.Store, func(other addr.Unit) bool {
		state, _ := p.Store.CurrentState(other)
		return other != u && state.Lineage == pushed.Lineage
	})
	if err == nil && len(twins) > 0 && pushed.Managed() > 0 && !force {
		err = diag.Errorf(name+" is already the state of "+twins[0].String(),
			"Two units would then manage the same resources. Check -d and -c, or use terrace state rename. If the file has been split, add --force.")
	}
	if err != nil {
		return err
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
			if v.Stub {
				_, err := p.wholeState(u, v)
				return nil, cmp.Or(err, errors.New("that version has no content in this store"))
			}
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

// replaceState writes a unit's state wherever the files keep it, if accept agrees to lose the current one.
func (p *Pipeline) replaceState(ctx context.Context, src *Source, u addr.Unit, v store.StateVersion, next stateFile, accept func(current stateFile) error) error {
	if err := p.hold(ctx, "terrace state", u.Deployment); err != nil {
		return err
	}
	t, err := p.ownBackend(src, u, stack.Applying)
	if err != nil {
		return err
	}
	version, err := p.writeState(ctx, src, t, u, v, next, accept)
	if err != nil {
		return err
	}
	return p.Store.Update(func(tx *store.Stack) error {
		return p.stateEdited(tx, u, fmt.Sprintf("%s, as version %d", v.Note, version))
	})
}

// writeState writes to a target's backend, or with none to the store, and returns the new version.
func (p *Pipeline) writeState(ctx context.Context, src *Source, t *target, u addr.Unit, v store.StateVersion, next stateFile, accept func(stateFile) error) (int, error) {
	v.By = p.By
	var err error
	if t == nil || t.Backend == nil {
		encrypts, unknown := p.encryptsInStore(src, u)
		if unknown != nil {
			return 0, unknown
		}
		if encrypts && !next.Encrypted {
			return p.writeEncrypted(ctx, src, t, u, v, next, accept)
		}
		next, err = p.followStored(u, next, accept)
	} else {
		v.Location = t.location()
		err = p.withSession(ctx, src, t, sessionOptions{note: v.Note}, func(s *session) (err error) {
			next, err = s.push(ctx, next, accept)
			return err
		})
	}
	if err == nil {
		v, err = p.Store.AddState(u, describe(v, next), next.raw)
	}
	return v.Version, err
}

func (p *Pipeline) followStored(u addr.Unit, next stateFile, accept func(stateFile) error) (stateFile, error) {
	known, err := p.Store.CurrentState(u)
	if known.Location != "" || known.Stub {
		known.Content = ""
	}
	current, unreadable := p.storedState(known.Content)
	if err := errors.Join(err, unreadable); err != nil {
		return next, err
	}
	return follow(current, next, accept)
}

// push overwrites the backend's state, keeping a copy of what was there, and returns it as it then stands.
func (s *session) push(ctx context.Context, next stateFile, accept func(stateFile) error) (stateFile, error) {
	current, err := s.pull(ctx)
	if err != nil {
		return next, err
	}
	next, err = follow(current, next, accept)
	if err != nil {
		return next, err
	}
	if s.t.Backend != nil {
		if err := keepCopy(s.p.Store, s.t.name, s.copyOf("found in the backend"), current); err != nil {
			return next, err
		}
	}
	if err := s.check(s.PushState(ctx, next.raw)); err != nil {
		return next, err
	}
	return s.pull(context.WithoutCancel(ctx))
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
	outdated := tx.EditDeployment(u.Deployment, func(rec *store.DeploymentRecord) { rec.Applies++ })
	return errors.Join(outdated, p.record(tx, run.ActionState, u, detail), outdate(tx, u.Deployment, "", stateChanged(u), p.actor()))
}

// Unlock frees what a killed process left: a deployment's claim in its record, and with an ID, the engine's
// lock on a unit's state. The store's own locks free themselves.
func (p *Pipeline) Unlock(ctx context.Context, src *Source, u addr.Unit, id string) error {
	if err := p.lock(ctx, "terrace state unlock", u.Deployment); err != nil {
		return err
	}
	if err := p.breakClaim(ctx, u.Deployment); err != nil || u.Component == "" {
		return err
	}
	t, err := p.ownBackend(src, u, stack.Applying)
	switch {
	case err != nil || t == nil || id == "" && p.shared.has(u.Deployment):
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
