package stateops

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/eval"
	"github.com/terrace/terrace/internal/history"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/runner"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/spools"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
	"github.com/terrace/terrace/internal/store"
)

// parsePushed reads a file that is to become a unit's state.
func parsePushed(name string, file []byte) (pushed statefile.File, err error) {
	text, err := source.DecodeText(file)
	if err == nil {
		pushed, err = statefile.Parse(text)
	}
	if err == nil && pushed.Lineage == "" {
		err = errors.New("it is empty, or has no lineage")
	}
	if err != nil {
		return pushed, diag.Errorf("Not a state file", "%v. Push a file as the engine's state pull writes it.", err).At(diag.Pos{File: name})
	}
	return pushed, nil
}

// push makes a file the unit's state. Unless forced, it refuses one that is older or of another lineage.
func (op *Ops) push(ctx context.Context, src *load.Source, u addr.Unit, c Command) (r Result, err error) {
	pushed, err := parsePushed(c.FileName, c.File)
	if err != nil {
		return r, err
	}
	sameLineage, err := history.SharingLineage(op.store, u, pushed.Lineage)
	if err == nil && len(sameLineage) > 0 && pushed.Managed() > 0 && !c.Force {
		err = diag.Errorf(c.FileName+" is already the state of "+sameLineage[0].String(),
			"Two units would then manage the same resources. Check -d and -c, or use terrace state rename. If the file has been split, add --force.")
	}
	if err != nil {
		return r, err
	}
	v := store.StateVersion{Note: "push " + c.FileName, From: source.HashOf(c.File)}
	r.Version, err = op.replaceState(ctx, src, u, v, pushed, func(current statefile.File) error { return mayPush(u, c, pushed, current) })
	if err != nil {
		return r, err
	}
	workspace := op.eval.WorkspaceRead(ctx, src, u)
	if workspace != "" && !strings.Contains(filepath.ToSlash(c.FileName), "/"+workspace+"/") {
		r.Warnings = diag.List{diag.Warnf("terraform.workspace is now "+strconv.Quote(workspace),
			"The module reads it. If this state was made in another workspace, such as default, set workspace in a deployment %q block of terrace.hcl.", u.Deployment)}
	}
	return r, nil
}

// mayPush refuses a file that would undo what the current state has recorded.
func mayPush(u addr.Unit, c Command, pushed, current statefile.File) error {
	const anyway = "add --force; the previous version is kept."
	empty := current.Managed() == 0 && !current.Encrypted
	switch {
	case c.Force, current.IsBlank(), empty && !c.NewerOnly:
		return nil
	case current.Lineage != pushed.Lineage:
		own := "resources"
		if empty {
			own = "a state"
		}
		return diag.Errorf(u.String()+" already has "+own+" of its own",
			"%s is an unrelated state: its lineage differs. Check -d and -c. To replace the state anyway, %s", c.FileName, anyway)
	case pushed.Serial < current.Serial:
		return diag.Errorf(c.FileName+" is older than the state of "+u.String(),
			"Its serial is %d, and the state's is %d. To go back anyway, %s", pushed.Serial, current.Serial, anyway)
	case pushed.Serial == current.Serial && c.NewerOnly && !change.SameState(pushed.Raw, current.Raw):
		return diag.Errorf(c.FileName+" is not newer than the state of "+u.String(),
			"Both have serial %d, but they differ, so the state may have changed since the file was pulled. "+
				"Pull it again, make your edit and raise its serial by 1. To replace the state anyway, %s", current.Serial, anyway)
	}
	return nil
}

// restore makes an earlier version the unit's state again, and returns the new version.
func (op *Ops) restore(ctx context.Context, src *load.Source, u addr.Unit, version int) (int, error) {
	raw, err := history.StateVersion(op.store, u, version)
	if err != nil {
		return 0, err
	}
	state, err := statefile.Parse(raw)
	if err != nil {
		return 0, err
	}
	return op.replaceState(ctx, src, u, store.StateVersion{Note: fmt.Sprintf("restore version %d", version)}, state, func(statefile.File) error { return nil })
}

// replaceState locks a deployment, writes a unit's state where the configuration keeps it, and records the edit. accept
// is called with the current state, and can refuse to replace it. replaceState returns the new version's number.
func (op *Ops) replaceState(ctx context.Context, src *load.Source, u addr.Unit, v store.StateVersion, next statefile.File, accept func(current statefile.File) error) (int, error) {
	if err := op.lockAndClaim(ctx, store.StateLock, "terrace state", u.Deployment); err != nil {
		return 0, err
	}
	target, err := op.ownBackend(ctx, src, u, op.writingPhase(ctx, src, u))
	if err != nil {
		return 0, err
	}
	version, err := op.Write(ctx, src, target, u, v, next, accept)
	if err != nil {
		return 0, err
	}
	return version, op.store.Update(func(tx *store.Stack) error {
		return history.StateEdited(tx, u, fmt.Sprintf("%s, as version %d", v.Note, version), op.actor())
	})
}

// Write writes a state to the target's backend, or to the store if the target is nil or has no backend. accept is
// called with the current state, and can refuse to replace it. Write returns the new version's number. The caller must
// hold the deployment's lock.
func (op *Ops) Write(ctx context.Context, src *load.Source, target *eval.Unit, u addr.Unit, v store.StateVersion, next statefile.File, accept func(statefile.File) error) (int, error) {
	v.By = op.opts.By
	var err error
	if target == nil || target.Backend == nil {
		encrypts, unknown := op.encryptsInStore(src, u)
		if unknown != nil {
			return 0, unknown
		}
		if encrypts && !next.Encrypted {
			return op.writeEncrypted(ctx, src, target, u, v, next, accept)
		}
		next, err = op.replacingStored(u, next, accept)
	} else {
		v.Location = target.Location()
		err = op.withSession(ctx, src, target, runner.Job{Purpose: spools.EditState, Note: v.Note}, func(s *runner.Session) (err error) {
			next, err = s.Push(ctx, next, accept)
			return err
		})
	}
	if err == nil {
		v, err = op.store.AddState(u, statefile.Describe(v, next), next.Raw)
	}
	return v.Version, err
}

// replacingStored returns next as it must be written to replace a unit's state in the store.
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

// Init gives a deployment an empty state, which is how a user confirms that it is new. It reports false if the
// deployment already has a state.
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
	requireBlank := func(current statefile.File) error {
		if !current.IsBlank() {
			return diag.Errorf(u.String()+" already has a state", "Nothing was changed. Check it with: terrace plan %s", addr.Flags(u))
		}
		return nil
	}
	// In a backend the engine starts every new state at serial 1, which other machines would treat as no state.
	// Writing it a second time raises the serial.
	for range 2 {
		if _, err := op.replaceState(ctx, src, u, store.StateVersion{Note: "init"}, empty, requireBlank); err != nil {
			return false, err
		}
		if written, err := op.store.CurrentState(u); err != nil || written.Serial > 1 {
			return err == nil, err
		}
	}
	return true, nil
}

// encryptsInStore reports whether a unit uses state encryption, so that its engine may refuse an unencrypted state from
// the store.
func (op *Ops) encryptsInStore(src *load.Source, u addr.Unit) (bool, error) {
	current, err := op.store.CurrentState(u)
	dep := src.Stack.Deployment(u.Deployment)
	if err != nil || current.Encrypted || dep == nil {
		return current.Encrypted, err
	}
	own, _ := dep.Env(stack.Scope{Offline: true}) // only the variables' names are needed
	if _, set := own[runner.EncryptionVariable]; set {
		return true, nil
	}
	c, known := src.Component(u.Component)
	return known && module.ReadEncryption(src.Code(), c.Dir, engine.Variables(op.opts.Env)[runner.EncryptionVariable]).Configured, nil
}

// writeEncrypted writes a state to the store through the engine, which encrypts it. The target may be nil.
func (op *Ops) writeEncrypted(ctx context.Context, src *load.Source, target *eval.Unit, u addr.Unit, v store.StateVersion, next statefile.File, accept func(statefile.File) error) (_ int, err error) {
	if target == nil {
		target, err = op.eval.Current(ctx, src, u, op.writingPhase(ctx, src, u))
		if err != nil {
			return 0, err
		}
	}
	err = op.withSession(ctx, src, target, runner.Job{Run: v.Run, Purpose: spools.EditState, Note: v.Note, From: v.From}, func(s *runner.Session) error {
		_, err := s.Push(ctx, next, accept)
		return err
	})
	if err != nil {
		return 0, err
	}
	current, err := op.store.CurrentState(u)
	return current.Version, err
}
