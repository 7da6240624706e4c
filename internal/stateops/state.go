package stateops

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// ownBackend returns the unit as the files have it if its module keeps its own state, or nil if the store does.
// Whatever writes that state needs the identity of an apply.
func (op *Ops) ownBackend(src *load.Source, u addr.Unit, phase stack.Phase) (*eval.Unit, error) {
	current, err := op.store.CurrentState(u)
	if err != nil {
		return nil, err
	}
	own := current.Location != ""
	if dep := src.Stack.Deployment(u.Deployment); dep != nil {
		units, _ := op.eval.Units(src, dep)
		for _, unit := range units {
			if unit.Addr == u.Component {
				own = unit.Backend != nil
			}
		}
	}
	if !own {
		return nil, nil
	}
	return op.eval.Current(src, u, phase)
}

// Read returns a unit's state as it now stands, parsed and as a file. The file is empty if there is none.
func (op *Ops) Read(ctx context.Context, src *load.Source, u addr.Unit) (*change.State, []byte, error) {
	state, err := op.readState(ctx, src, u)
	return state.State, state.Raw, err
}

func (op *Ops) readState(ctx context.Context, src *load.Source, u addr.Unit) (statefile.File, error) {
	t, err := op.ownBackend(src, u, stack.Planning)
	if err != nil {
		return statefile.File{}, err
	}
	if t == nil {
		current, err := op.store.CurrentState(u)
		if err != nil {
			return statefile.File{}, err
		}
		if !current.Encrypted {
			return history.WholeState(op.store, u, current)
		}
		t, err = op.eval.Current(src, u, stack.Planning)
		if err != nil {
			return statefile.File{}, err
		}
	}
	return op.Pull(ctx, src, t)
}

// StateOf returns the state of a unit that has been evaluated.
func (op *Ops) StateOf(ctx context.Context, t *eval.Unit) (statefile.File, error) {
	current, err := op.store.CurrentState(t.Name)
	switch {
	case err != nil:
		return statefile.File{}, err
	case t.Backend == nil:
		return history.WholeState(op.store, t.Name, current)
	}
	return op.Pull(ctx, t.Source, t)
}

func (op *Ops) Pull(ctx context.Context, src *load.Source, t *eval.Unit) (state statefile.File, err error) {
	err = op.withSession(ctx, src, t, runner.Job{Purpose: spools.Pull}, func(s *runner.Session) (err error) {
		state, err = s.Pull(ctx)
		return err
	})
	return state, err
}

// Push makes a file the unit's state. Unless forced, it refuses one that is older or of another lineage.
func (op *Ops) Push(ctx context.Context, src *load.Source, u addr.Unit, name string, file []byte, force bool) error {
	text, err := source.DecodeText(file)
	if err != nil {
		return err
	}
	pushed, err := statefile.Parse(text)
	if err == nil && pushed.Lineage == "" {
		err = errors.New("it is empty, or has no lineage")
	}
	if err != nil {
		return diag.Errorf("Not a state file", "%v. Push a file as the engine's state pull writes it.", err).At(diag.Pos{File: name})
	}
	twins, err := history.OccupiedWhere(op.store, func(other addr.Unit) bool {
		state, _ := op.store.CurrentState(other)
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
	return op.replaceState(ctx, src, u, v, pushed, func(current statefile.File) error {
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

// Restore makes an earlier version the unit's state again, as a new version.
func (op *Ops) Restore(ctx context.Context, src *load.Source, u addr.Unit, version int) error {
	raw, err := history.StateVersion(op.store, u, version)
	if err != nil {
		return err
	}
	state, err := statefile.Parse(raw)
	if err != nil {
		return err
	}
	return op.replaceState(ctx, src, u, store.StateVersion{Note: fmt.Sprintf("restore version %d", version)}, state, func(statefile.File) error { return nil })
}

// replaceState writes a unit's state wherever the files keep it, if accept agrees to lose the current one.
func (op *Ops) replaceState(ctx context.Context, src *load.Source, u addr.Unit, v store.StateVersion, next statefile.File, accept func(current statefile.File) error) error {
	if err := op.hold(ctx, store.StateLock, "terrace state", u.Deployment); err != nil {
		return err
	}
	t, err := op.ownBackend(src, u, stack.Applying)
	if err != nil {
		return err
	}
	version, err := op.Write(ctx, src, t, u, v, next, accept)
	if err != nil {
		return err
	}
	return op.store.Update(func(tx *store.Stack) error {
		return history.StateEdited(tx, u, fmt.Sprintf("%s, as version %d", v.Note, version), op.actor())
	})
}

// Write writes to a target's backend, or with none to the store, and returns the new version.
func (op *Ops) Write(ctx context.Context, src *load.Source, t *eval.Unit, u addr.Unit, v store.StateVersion, next statefile.File, accept func(statefile.File) error) (int, error) {
	v.By = op.opts.By
	var err error
	if t == nil || t.Backend == nil {
		encrypts, unknown := op.encryptsInStore(src, u)
		if unknown != nil {
			return 0, unknown
		}
		if encrypts && !next.Encrypted {
			return op.writeEncrypted(ctx, src, t, u, v, next, accept)
		}
		next, err = op.replacingStored(u, next, accept)
	} else {
		v.Location = t.Location()
		err = op.withSession(ctx, src, t, runner.Job{Purpose: spools.EditState, Note: v.Note}, func(s *runner.Session) (err error) {
			next, err = s.Push(ctx, next, accept)
			return err
		})
	}
	if err == nil {
		v, err = op.store.AddState(u, statefile.Describe(v, next), next.Raw)
	}
	return v.Version, err
}

func (op *Ops) replacingStored(u addr.Unit, next statefile.File, accept func(statefile.File) error) (statefile.File, error) {
	known, err := op.store.CurrentState(u)
	if known.Location != "" || known.Stub {
		known.Content = ""
	}
	current, unreadable := statefile.Load(op.store, known.Content)
	if err := errors.Join(err, unreadable); err != nil {
		return next, err
	}
	return statefile.Replacing(current, next, accept)
}

// Unlock frees what a killed process left: a deployment's claim in its record, and with an ID, the engine's
// lock on a unit's state. The store's own locks free themselves.
func (op *Ops) Unlock(ctx context.Context, src *load.Source, u addr.Unit, id string) error {
	if err := op.recovery.Lock(ctx, store.StateLock, "terrace state unlock", u.Deployment); err != nil {
		return err
	}
	if err := op.records.BreakClaim(ctx, u.Deployment); err != nil || u.Component == "" {
		return err
	}
	t, err := op.ownBackend(src, u, stack.Applying)
	switch {
	case err != nil || t == nil || id == "" && op.records.Has(u.Deployment):
		return err
	case id == "":
		return diag.Errorf("Say which lock", "The state is in %s. Give the lock's ID, from the error of the plan that met it.", t.Location())
	}
	return op.withSession(ctx, src, t, runner.Job{Purpose: spools.EditState, Note: "unlock"}, func(s *runner.Session) error {
		if err := s.Check(s.Engine.ForceUnlock(ctx, id)); err != nil {
			return err
		}
		return history.Audit(op.store, run.ActionState, u, "unlock "+id, op.actor())
	})
}

// Init gives a deployment an empty state, by which a person says that it is new. It reports false if it has a state.
func (op *Ops) Init(ctx context.Context, src *load.Source, deployment string) (bool, error) {
	dep, err := src.Deployment(deployment)
	if err != nil {
		return false, err
	}
	if unknown, err := history.IsUnknown(op.store, deployment); err != nil || !unknown {
		return false, err
	}
	units, diags := op.eval.Units(src, dep)
	i := slices.IndexFunc(units, func(u *stack.Unit) bool { return u.Removal == "" })
	if i < 0 {
		return false, diags.Err()
	}
	u := addr.Unit{Deployment: deployment, Component: units[i].Addr}
	if current, err := op.readState(ctx, src, u); err != nil || !current.IsBlank() {
		return false, err
	}
	empty, err := statefile.NewEmpty()
	if err != nil {
		return false, err
	}
	onlyBlank := func(current statefile.File) error {
		if !current.IsBlank() {
			return diag.Errorf(u.String()+" has a state by now", "Nothing was changed. Check it with: terrace plan %s", addr.Flags(u))
		}
		return nil
	}
	// In a backend the engine starts every new state at serial 1, which other machines would take for blank.
	for range 2 {
		if err := op.replaceState(ctx, src, u, store.StateVersion{Note: "init"}, empty, onlyBlank); err != nil {
			return false, err
		}
		if written, err := op.store.CurrentState(u); err != nil || written.Serial > 1 {
			return err == nil, err
		}
	}
	return true, nil
}

// encryptsInStore reports whether the engine may refuse a unit's state if the store kept it in clear.
func (op *Ops) encryptsInStore(src *load.Source, u addr.Unit) (bool, error) {
	current, err := op.store.CurrentState(u)
	dep := src.Stack.Deployment(u.Deployment)
	if err != nil || current.Encrypted || dep == nil {
		return current.Encrypted, err
	}
	own, _ := dep.Env(stack.Scope{Offline: true}) // only its names count
	if _, set := own[runner.EncryptionVariable]; set {
		return true, nil
	}
	c, known := src.Component(u.Component)
	return known && module.ReadEncryption(src.Tree, c.Dir, engine.Variables(op.opts.Env)[runner.EncryptionVariable]).Configured, nil
}

// writeEncrypted is writeState for the store, by way of the engine. The target may be nil.
func (op *Ops) writeEncrypted(ctx context.Context, src *load.Source, t *eval.Unit, u addr.Unit, v store.StateVersion, next statefile.File, accept func(statefile.File) error) (_ int, err error) {
	if t == nil {
		t, err = op.eval.Current(src, u, stack.Applying)
		if err != nil {
			return 0, err
		}
	}
	err = op.withSession(ctx, src, t, runner.Job{Run: v.Run, Purpose: spools.EditState, Note: v.Note, From: v.From}, func(s *runner.Session) error {
		_, err := s.Push(ctx, next, accept)
		return err
	})
	if err != nil {
		return 0, err
	}
	current, err := op.store.CurrentState(u)
	return current.Version, err
}

// hold takes deployments for a change outside a run: here, and among machines.
func (op *Ops) hold(ctx context.Context, kind store.LockKind, purpose string, names ...string) error {
	err := op.recovery.Lock(ctx, kind, purpose, names...)
	for _, name := range names {
		if err == nil {
			err = op.records.Claim(ctx, name, "", purpose, func() (bool, error) { return true, nil })
		}
	}
	return err
}
