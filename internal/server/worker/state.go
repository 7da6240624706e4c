package worker

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/compose"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/stateops"
	"github.com/terrace/terrace/internal/store"
)

// stateCommand carries out a state command on this machine, with the same confinement and credentials as a run's steps.
func (w *Worker) stateCommand(ctx context.Context, job jobs.StateCommand) error {
	k, err := w.catalog.Connected(job.Stack)
	if k == nil {
		return err
	}
	c, _, err := k.StateCommand(job.ID)
	if err != nil || c.Status != catalog.CommandQueued {
		return err
	}
	label := k.Label(c.Unit.Deployment)
	if !slices.Contains(w.config.Jobs.Labels, label) { // it has changed since the request
		return w.queue.AddStateCommand(w.store, job, label)
	}
	o, err := w.launcher.Options(k, c.By)
	if err != nil {
		return err
	}
	if c.Command.Verb.Reads() { // in a folder of its own, or it would wait for as long as an apply has the unit's
		o.ReadOnly, o.Work = true, filepath.Join(o.Cache, "reading")
	}
	o.Credentials, err = w.catalog.FetchCredentials(ctx, k)
	if err != nil {
		w.log.Warn("no credential from the git host, so private modules may not be fetched", "stack", k.Name, "error", err)
	}
	return launch.WithOptions(k, o, func(p *pipeline.Pipeline) error {
		if taken, err := takeCommand(p, &c); !taken {
			return err
		}
		result, err := w.carryOut(ctx, k, w.loggedIn(p, auth.RunPass{Command: c.ID}), c)
		if err == nil {
			return c.End(k.Store, catalog.CommandDone, result, nil)
		}
		if !launch.ForUser(err) {
			w.log.Error("a state command failed", "stack", k.Name, "command", c.ID, "error", err)
			err = diag.Errorf("The worker failed", "Its log has the cause. See whether the state has changed with: terrace state history %s", addr.Flags(c.Unit))
		}
		return c.End(k.Store, catalog.CommandFailed, result, diag.From(err))
	})
}

// takeCommand makes this worker the only one ever to start a command, and takes the deployment's lock if the command needs it.
func takeCommand(p *pipeline.Pipeline, c *catalog.StateCommand) (taken bool, err error) {
	var locked *store.LockedError
	err = p.Store.Update(func(tx *store.Stack) (err error) {
		*c, _, err = catalog.StateCommands.Get(tx, c.ID)
		if err != nil || c.Status != catalog.CommandQueued {
			return err
		}
		if !c.Command.Verb.Reads() {
			err = tx.Lock(p.Lease(), store.StateLock, "terrace state "+string(c.Command.Verb)+" ("+c.By+")", c.Unit.Deployment)
		}
		switch {
		case errors.As(err, &locked):
			c.Waiting = locked.Error()
		case err != nil:
			return err
		default:
			c.Status, c.Waiting, c.Lease, taken = catalog.CommandRunning, "", p.Lease().ID, true
		}
		return catalog.StateCommands.Put(tx, c.ID, *c)
	})
	if err == nil && locked != nil {
		err = jobs.Later(busyWait)
	}
	return taken && err == nil, err
}

func (w *Worker) carryOut(ctx context.Context, k *catalog.Stack, p *pipeline.Pipeline, c catalog.StateCommand) (result stateops.Result, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-p.Lease().Lost():
			stop()
		case <-ctx.Done():
		}
	}()
	if err := w.admitCommand(k, p, c); err != nil {
		return result, err
	}
	src, warnings, err := sourceFor(ctx, p, c)
	if err != nil {
		return result, err
	}
	c.Command.File, err = k.Store.Blob(c.File)
	if err != nil {
		return result, err
	}
	result, err = p.State.Do(ctx, src, c.Unit, c.Command)
	result.Warnings = slices.Concat(c.Result.Warnings, warnings, result.Warnings)
	return result, errors.Join(err, p.Records.Release(ctx))
}

// admitCommand refuses a command if what it was accepted on no longer holds, or if it may be meant for other workers.
func (w *Worker) admitCommand(k *catalog.Stack, p *pipeline.Pipeline, c catalog.StateCommand) error {
	name := c.Unit.Deployment
	allowed, err := w.config.Auth.Holds(c.By, c.Rights, k.Name, name)
	if err != nil {
		return err
	}
	if !allowed {
		return diag.Errorf(c.By+" may no longer do that", "Nothing was changed. Ask an administrator.")
	}
	if !k.Runs(name) {
		return compose.NotListed(k.Name, name, k.Only)
	}
	stray, err := strayLabelFor(k, p, &run.Run{Snapshot: c.Snapshot}, name)
	if err != nil {
		return err
	}
	if stray != "" {
		return unclearWorkers(k, name, stray)
	}
	current, err := k.Store.CurrentState(c.Unit)
	if err == nil && c.Base != nil && current.Version != *c.Base {
		return catalog.StateMovedOn(c.Unit, *c.Base, current.Version)
	}
	return err
}

// sourceFor reads a command's configuration and its deployment's record, as the command line does before a state command.
func sourceFor(ctx context.Context, p *pipeline.Pipeline, c catalog.StateCommand) (_ *load.Source, warnings diag.List, _ error) {
	src, err := p.Loader.Stored(c.Snapshot)
	if err != nil {
		return nil, nil, err
	}
	names := []string{c.Unit.Deployment}
	diags := p.Records.Sync(ctx, src, names)
	if err := diags.Err(); err != nil {
		return nil, nil, err
	}
	src, err = p.Loader.ForDeployments(ctx, src, names)
	return src, diags, err
}

// keepContents is how long, at least, a person can fetch what a command has read.
const keepContents = 5 * time.Minute

func (w *Worker) tidyStateCommand(_ context.Context, job jobs.TidyStateCommand) error {
	k, err := w.catalog.Connected(job.Stack)
	if k == nil {
		return err
	}
	c, _, err := k.StateCommand(job.ID)
	switch {
	case err != nil:
		return err
	case c.Status.Active():
		return jobs.Later(time.Minute)
	case run.Now().Before(c.Ended.Add(keepContents)):
		return jobs.Later(keepContents)
	}
	return catalog.CommandContents.Delete(k.Store, c.ID)
}
