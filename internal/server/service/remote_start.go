package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/vars"
)

// The stock CLIs start a run in three requests: they announce their files, upload them, and ask for the run. Each may come twice.

// Configuration is a person's files for one run.
type Configuration = catalog.Configuration

// mayRunUploads refuses a workspace in which the caller cannot start such a run.
func (w *Workspace) mayRunUploads(ctx context.Context, speculative bool) error {
	if err := w.Allows(ctx, auth.Plan); err != nil {
		return err
	}
	switch {
	case w.Partial:
		return diag.Errorf(w.Name+" is one of several components", "They are planned together. Use: terrace plan -d %s", w.Deployment)
	case !speculative && !w.Stack.CLIDriven:
		return diag.Errorf(w.Name+" follows a branch, so your own files can only be planned",
			"Merge them into %s to apply them. A plan of them cannot be saved with -out.", w.Stack.Branch)
	}
	return nil
}

// AddConfiguration announces an upload. A speculative one can never be applied.
func (s *Service) AddConfiguration(ctx context.Context, w *Workspace, speculative bool) (Configuration, error) {
	if err := w.mayRunUploads(ctx, speculative); err != nil {
		return Configuration{}, err
	}
	c := Configuration{ID: rand.Text(), By: auth.From(ctx).Name, Created: run.Now(), Unit: w.Unit, Speculative: speculative}
	return c, catalog.Configurations.Put(w.Stack.Store, c.ID, c)
}

// Configuration returns an upload, to the person who announced it.
func (s *Service) Configuration(ctx context.Context, w *Workspace, id string) (Configuration, error) {
	return ownConfiguration(ctx, w.Stack.Store, w, id)
}

func ownConfiguration(ctx context.Context, k *store.Stack, w *Workspace, id string) (Configuration, error) {
	if err := w.Allows(ctx, auth.Plan); err != nil {
		return Configuration{}, err
	}
	c, found, err := catalog.Configurations.Get(k, id)
	if !found || c.By != auth.From(ctx).Name || c.Unit != w.Unit {
		return Configuration{}, cmp.Or(err, notFound("configuration version", id))
	}
	return c, nil
}

// UploadConfiguration stores the files, as a gzipped tar archive. They cannot be replaced by others.
func (s *Service) UploadConfiguration(ctx context.Context, w *Workspace, id string, archive []byte) error {
	return w.Stack.Store.Update(func(tx *store.Stack) error {
		c, err := ownConfiguration(ctx, tx, w, id)
		switch {
		case err != nil || c.Archive == source.HashOf(archive):
			return err
		case c.Archive != "" || c.Run != "":
			return conflict("That configuration version already has its files", "Make another one.")
		}
		c.Archive, err = tx.PutBlob(archive)
		if err != nil {
			return err
		}
		return catalog.Configurations.Put(tx, id, c)
	})
}

// RemoteOptions say what the stock CLI wants of a run.
type RemoteOptions struct {
	PlanOnly, SavePlan, AutoApprove bool
	Destroy, RefreshOnly, NoRefresh bool
	Targets, Replace                []string
	Variables                       map[string]string // as HCL
	Comment                         string
}

func (o RemoteOptions) kind(c Configuration) run.Kind {
	switch {
	case c.Speculative || o.PlanOnly:
		return run.KindSpeculative
	case o.SavePlan:
		return run.KindPlan
	}
	return run.KindApply
}

// upload returns the options as Terrace has them. As with the engine, a destroy reads the files that come with it.
func (o RemoteOptions) upload(w *Workspace, kind run.Kind) (Upload, error) {
	u := Upload{Dir: w.Stack.Path, RunOptions: RunOptions{
		Deployments: []string{w.Deployment}, PlanOnly: !kind.Applies(), Destroy: o.Destroy, FromFiles: o.Destroy,
		RefreshOnly: o.RefreshOnly, NoRefresh: o.NoRefresh, Targets: o.Targets, Replace: o.Replace, Comment: o.Comment,
	}}
	if o.AutoApprove && kind.Applies() {
		u.AutoApprove = "once"
	}
	for _, name := range slices.Sorted(maps.Keys(o.Variables)) {
		given, err := vars.FromHCL(name, o.Variables[name])
		if err != nil {
			return u, err
		}
		u.Given = append(u.Given, given)
	}
	return u, nil
}

// StartRemoteRun queues the run of an upload, and returns its ID. A request that is sent again gets the same run.
func (s *Service) StartRemoteRun(ctx context.Context, w *Workspace, configuration string, o RemoteOptions) (string, error) {
	c, err := s.Configuration(ctx, w, configuration)
	if err != nil {
		return "", err
	}
	asked, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	if c.Run == "" {
		err = s.startRemoteRun(ctx, w, c, o, source.HashOf(asked))
		if err == nil || errors.Is(err, errStarted) {
			c, err = s.Configuration(ctx, w, configuration)
		}
	}
	if err == nil && c.Request != source.HashOf(asked) {
		err = conflict("That configuration version already has a run", "Upload the files again for another run.")
	}
	return c.Run, err
}

var errStarted = errors.New("another request has started the run")

func (s *Service) startRemoteRun(ctx context.Context, w *Workspace, c Configuration, o RemoteOptions, request source.Hash) error {
	kind := o.kind(c)
	if err := w.mayRunUploads(ctx, !kind.CanApply()); err != nil {
		return err
	}
	if c.Archive == "" {
		return conflict("That configuration version has no files yet", "Upload them first.")
	}
	u, err := o.upload(w, kind)
	if err != nil {
		return err
	}
	a, err := s.starter(ctx, w.Stack.Name, u.RunOptions)
	if err != nil {
		return err
	}
	archive, err := w.Stack.Store.Blob(c.Archive)
	if err != nil {
		return err
	}
	_, err = a.startFromUpload(ctx, s.launcher, kind, u, bytes.NewReader(archive), func(tx *store.Stack, r *run.Run) error {
		c, err := ownConfiguration(ctx, tx, w, c.ID)
		if err != nil || c.Run != "" {
			return cmp.Or(err, errStarted)
		}
		// An administrator may have connected a repository in the meantime.
		connection, _, err := catalog.Connections.Get(tx, "")
		if err != nil || connection.CLIDriven != w.Stack.CLIDriven {
			return cmp.Or(err, conflict("The stack's settings have changed", "Run the command again."))
		}
		if err := launch.Enqueue(tx, r, false); err != nil {
			return err
		}
		c.Archive, c.Run, c.Request = "", r.ID, request
		remote := catalog.RemoteRun{Run: r.ID, Created: r.Created, Unit: w.Unit}
		return errors.Join(catalog.Configurations.Put(tx, c.ID, c), catalog.RemoteRuns.Put(tx, r.ID, remote))
	})
	return err
}
