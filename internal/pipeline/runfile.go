package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/backend"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// WriteRunFile writes a run, with all that it needs, to one encrypted file.
func (p *Pipeline) WriteRunFile(r *run.Run, path string) error {
	if err := r.MayApply(); err != nil {
		return err
	}
	src, err := p.SourceOf(r)
	if err != nil {
		return err
	}
	carried := backend.Carried{Secrets: map[string][]stack.Secret{}, Published: map[string]source.Hash{}}
	for _, d := range r.Deployments {
		secrets, err := p.secretsOf(src, d.Name)
		if err != nil {
			return err
		}
		carried.Secrets[d.Name] = secrets
	}
	published, err := p.Store.AllPublished()
	if err != nil {
		return err
	}
	maps.Copy(carried.Published, p.carried.Published)
	maps.Copy(carried.Published, published)
	f, err := backend.NewRunFile(p.Store, r, carried)
	if err != nil {
		return err
	}
	return f.Write(path, p.Key)
}

// ShowRunFile makes a file's run readable through the store, and changes nothing else.
func (p *Pipeline) ShowRunFile(f *backend.RunFile) (*run.Run, error) {
	f.Run.Expire(run.Actor{At: now()})
	return f.Run, f.Blobs.Store(p.Store.Store)
}

// TakeRunFile brings a file's run into the store. Deployments for which it has been used, here or elsewhere, have ended in it.
func (p *Pipeline) TakeRunFile(ctx context.Context, f *backend.RunFile, only []string) (*run.Run, diag.List) {
	r := f.Run
	if err := r.MayApply(); err != nil {
		return nil, diag.From(err)
	}
	p.carried = f.Carried
	if err := f.Blobs.Store(p.Store.Store); err != nil {
		return nil, diag.From(err)
	}
	diags := p.syncRun(ctx, r, slices.DeleteFunc(r.With(run.Planned, run.Waiting, run.NoChanges), func(d *run.Deployment) bool {
		return d.Status == run.NoChanges && !d.StateDue() || len(only) > 0 && !slices.Contains(only, d.Name)
	}))
	if diags.HasErrors() {
		return nil, diags
	}
	if known, err := p.Store.Run(r.ID); err == nil {
		// The file is ahead of the store only if another machine has carried it on.
		r.Seq = known.Seq
		if !slices.ContainsFunc(r.Deployments, func(d *run.Deployment) bool { return d.Base > known.Deployment(d.Name).Base }) {
			r = known
		}
	}
	if r.Lease != "" {
		return nil, diag.List{diag.Errorf("Run "+r.ID+" is being carried on by another command", "Wait for that to end.")}
	}
	if err := p.takeRecords(f, r); err != nil {
		return nil, diag.From(err)
	}
	for _, d := range r.With(run.Planned, run.Waiting) {
		rec, err := p.Store.Deployment(d.Name)
		if err != nil {
			return nil, diag.From(err)
		}
		if status, used := rec.UsedBy(r.ID); used && rec.Applies != d.Base {
			if status.Active() || status == run.Waiting {
				status = run.Stale
			}
			d.Status, d.Reason = status, "this run file has already been used for it"
		}
	}
	return r, append(diags, diag.From(p.Store.SaveRun(r))...)
}

// RecordUnchanged does for a file's deployments with no changes what an apply that finds none does, since
// a plan writes no record: later ones may follow them, and older files are stale. It returns those that it is too late for.
func (p *Pipeline) RecordUnchanged(ctx context.Context, r *run.Run, only []string) (outdated []string, err error) {
	for _, d := range r.With(run.NoChanges) {
		if !r.Request.Kind.Advances() || len(r.Request.Targets) > 0 || len(only) > 0 && !slices.Contains(only, d.Name) {
			continue
		}
		if !p.shared.has(d.Name) {
			if err := p.outdateFiles(ctx, r, d); err != nil {
				return nil, err
			}
			continue
		}
		_, err := p.writeRecord(ctx, d.Name, nil, func(remote *backend.Record) (bool, error) {
			rec, err := p.Store.Deployment(d.Name)
			if _, used := rec.UsedBy(r.ID); used || err != nil {
				return false, err
			}
			if rec.Applies != d.Base || remote != nil && remote.Claim != nil || now().After(r.Created.Add(d.Approval.Timeout)) {
				outdated = append(outdated, d.Name)
				return false, nil
			}
			if err := (&driver{Pipeline: p}).rememberUnchanged(r, d); err != nil {
				return false, err
			}
			return true, p.Store.Update(func(tx *store.Stack) error {
				return errors.Join(noteSettled(tx, r, d), tx.EditDeployment(d.Name, func(rec *store.DeploymentRecord) { rec.Use(r.ID, d.Status) }))
			})
		})
		if p.mayDoWithout(d.Name, err) {
			p.doWithout(d.Name, err)
		} else if err != nil {
			return nil, err
		}
	}
	return outdated, nil
}

// takeRecords gives a store that knows nothing of a deployment what the planning one knew.
func (p *Pipeline) takeRecords(f *backend.RunFile, r *run.Run) error {
	units, err := p.Store.Units()
	if err != nil {
		return err
	}
	for name, record := range f.Records {
		local, err := p.Store.Deployment(name)
		if err != nil {
			return err
		}
		blank := local.Applies == 0 && local.Home == "" && !slices.ContainsFunc(units, func(u addr.Unit) bool { return u.Deployment == name })
		inStore := slices.ContainsFunc(record.Units, func(u backend.Unit) bool { return u.State.Location == "" && u.State.Lineage != "" })
		switch d := r.Deployment(name); {
		case blank && inStore && d != nil && (d.Status == run.Planned || d.Status == run.Waiting):
			return diag.Errorf("The state of "+name+" is not on this machine",
				"The plan was made from state in another store. Apply the file with that store, or keep state in a backend: see docs/guides/backends.md.")
		case blank && !inStore:
			err = backend.Import(p.Store, name, record)
		default:
			err = backend.ImportEvents(p.Store, record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// syncRun is Sync for deployments of an earlier run, once per command.
func (p *Pipeline) syncRun(ctx context.Context, r *run.Run, deployments []*run.Deployment) diag.List {
	src, err := p.source(r.Snapshot)
	if err != nil || p.shared.src == src || !src.HasRecords() {
		return diag.From(err)
	}
	if _, err := p.engineOf(ctx, r); err != nil {
		return diag.From(err)
	}
	p.Engine = r.Engine.Name
	var names []string
	for _, d := range deployments {
		names = append(names, d.Name)
	}
	given := p.Given
	defer func() { p.Given = given }()
	p.Given = slices.Concat(r.Request.Given, given) // a module's own backend may read variables
	return p.Sync(ctx, src, names).Only(diag.Error)
}
