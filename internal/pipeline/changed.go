package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/filedeps"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

func hashOf[T any](doc T) (source.Hash, error) {
	text, err := json.Marshal(doc)
	return source.HashOf(text), err
}

// filesOf hashes the files that a unit is known to read, and says why there may be more, if there may.
func (s *Source) filesOf(unit addr.Unit, u *stack.Unit) (files source.Hash, more string, err error) {
	reads := s.Tree.UnitReads(s.Stack.Watch, u.ForFiledeps(s.Tree))
	read, settings := filesRead(s.Tree, reads), s.Tree.Rooted(config.FileName)
	var versions []string
	s.asReadBy(unit, reads).Below(reads.Names(), func(name string, f source.File) {
		// These count by the values and settings that they give, so that one deployment's edit spares the others.
		resolved := name == settings || strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars")
		if !resolved || read[f.Path] {
			versions = append(versions, fmt.Sprintln(s.Tree.Name(name), f.Version(), f.Mode()))
		}
	})
	const unfollowed = "it may read files that Terrace cannot follow: "
	switch {
	case reads.State != nil:
		more = reads.State.String()
	case reads.Unbounded:
		more = unfollowed + reads.Reason.String()
	case reads.Outside != nil:
		more = unfollowed + reads.Outside.String()
	case slices.ContainsFunc(reads.Absolute, isHostFile):
		more = unfollowed + "it is given the absolute path of a file"
	}
	files, err = hashOf(versions)
	return files, more, err
}

// asReadBy returns the files without the deliveries that a unit is known not to read.
// A program or a remote module may read another unit's without a sign of it in the code.
func (s *Source) asReadBy(u addr.Unit, reads *filedeps.Answer) *source.Tree {
	if len(s.Tree.Snapshot.Delivered) == 0 {
		return s.Tree
	}
	read := filesRead(s.Tree, reads)
	return source.NewTree(s.Tree.Snapshot.Undelivered(func(d source.Delivered) bool {
		if slices.Contains(d.By, u.String()) {
			return !reads.Reads(d.Path)
		}
		return !read[d.Path] && !reads.Reads(d.Path) && !reads.Opaque() && !reads.Remote
	}), s.Tree.Blobs)
}

// isHostFile reports whether a path leads to a file of this machine. A program, such as /bin/sh, is meant for another.
func isHostFile(name string) bool {
	info, err := os.Stat(name)
	return strings.HasPrefix(name, "~") || err == nil && info.Mode().IsRegular() && info.Mode()&0o001 == 0
}

func fingerprint(r *run.Run, d *run.Deployment, src *Source, u *stack.Unit, env map[string]string) (f run.Fingerprint, err error) {
	f.Engine, f.Settings = r.Engine, d.Settings
	f.Files, f.Unbounded, err = src.filesOf(addr.Unit{Deployment: d.Name, Component: u.Addr}, u)
	if err != nil {
		return f, err
	}
	values, err := valuesOf(u)
	if err != nil {
		return f, err
	}
	known := true
	for name, in := range values.Inputs {
		value, _ := u.Inputs[name].Value.UnmarkDeep()
		known = known && value.IsWhollyKnown()
		in.Origin = stack.Origin{}
		values.Inputs[name] = in
	}
	requirements := map[string]string{}
	for _, p := range u.Providers {
		config, _ := withoutEphemeral(bodyValue(p.Config)).UnmarkDeep()
		known, requirements[providerName(p)] = known && config.IsWhollyKnown(), p.Source+" "+p.Version
	}
	if !known {
		return f, nil
	}
	lock, _ := src.Tree.File(u.LockFile)
	var failures [3]error
	f.Inputs, failures[0] = hashOf([]any{values.Inputs, u.Files})
	f.Providers, failures[1] = hashOf([]any{values.Providers, requirements, lock.Hash})
	f.Environment, failures[2] = hashOf([]any{env, r.Selectors, u.Workspace, locationOf(u)})
	return f, errors.Join(failures[:]...)
}

// skipIfUnchanged marks a unit as needing no plan if all is as at its last apply, and says why either way.
func (v *driver) skipIfUnchanged(ctx context.Context, r *run.Run, d *run.Deployment, unit *run.Unit, b basis) error {
	name := addr.Unit{Deployment: d.Name, Component: unit.Addr}
	rec, err := v.Store.Unit(name)
	if err != nil {
		return err
	}
	deployment, err := v.rosterOf(r).deployments.get(d.Name, func() (store.DeploymentRecord, error) { return v.Store.Deployment(d.Name) })
	if err != nil {
		return err
	}
	switch {
	case unit.Removal != "":
		unit.Why = "it is being removed"
	case d.Mode != stack.Normal || len(r.Request.Targets)+len(r.Request.Replace) > 0 || d.Replans > 0:
		unit.Why = "this is no ordinary plan"
	case rec.Settled == nil:
		unit.Why = "no finished apply is on record"
	case deployment.Interrupted:
		unit.Why = "the last apply was interrupted"
	case rec.Settled.FailedChecks:
		unit.Why = "a check failed at its last apply"
	case v.mayChangeKey(d, unit):
		unit.Why = "its state may be due for another encryption key"
	default:
		unit.Why = unit.Fingerprint.Differs(rec.Settled.Fingerprint)
	}
	if unit.Why == "" {
		unit.Why = rec.Modules.Unskippable
	}
	if unit.Why != "" {
		return nil
	}
	ledger, err := v.ledger(ctx)
	if err != nil {
		return err
	}
	if touched := ledger.Touched(name); touched != "" {
		unit.Why = touched + ", which it wrote, has changed"
		return nil
	}
	current, err := v.Store.CurrentState(name)
	if err != nil {
		return err
	}
	// Anyone may have written to a backend, so it is asked.
	if unit.Location != "" {
		b.Name = name
		state, err := v.liveState(ctx, name, b, r.ID)
		if err != nil {
			unit.Why = "its state could not be read"
			return nil //nolint:nilerr // the plan will meet the same fault, and report it
		}
		current.Lineage, current.Serial = state.Lineage, state.Serial
	}
	if current.Lineage != rec.Settled.Lineage || current.Serial != rec.Settled.Serial || current.Location != unit.Location {
		unit.Why = "its state has changed"
		return nil
	}
	unit.Unchanged, unit.Outputs, unit.Why = true, rec.Settled.Outputs, "its files, inputs, providers and state are as at its last apply"
	return nil
}

func (v *driver) liveState(ctx context.Context, name addr.Unit, b basis, runID string) (stateFile, error) {
	t, err := v.evaluate(name, b, runID, stack.Planning)
	if err != nil {
		return stateFile{}, err
	}
	return v.stateOf(ctx, t)
}

// markSettled notes that the real world was made to match a unit, which --changed may later rely on.
func markSettled(tx *store.Stack, r *run.Run, d *run.Deployment, u *run.Unit) error {
	if d.Mode != stack.Normal || len(r.Request.Targets) > 0 || u.Removal != "" {
		return nil
	}
	name := addr.Unit{Deployment: d.Name, Component: u.Addr}
	rec, err := tx.Unit(name)
	if err != nil {
		return err
	}
	state, err := tx.CurrentState(name)
	if err != nil {
		return err
	}
	rec.Settled = &store.Settled{Fingerprint: u.Fingerprint, Lineage: state.Lineage, Serial: state.Serial, Outputs: u.Outputs, FailedChecks: len(u.FailedChecks) > 0}
	return tx.PutUnit(rec)
}
