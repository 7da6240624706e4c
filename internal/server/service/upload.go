package service

import (
	"context"
	"io"
	"path/filepath"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/launch"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Upload says what to do with a person's own files.
type Upload struct {
	RunOptions
	// Dir is the stack's folder in the archive.
	Dir string `json:"dir"`
	// Commit is what the person says their files are based on. It is not verified.
	Commit source.Commit `json:"commit,omitzero"`
	Given  []stack.Given `json:"given,omitempty"`
}

// PlanUpload queues a speculative plan of an archive that source.Pack made.
// Its policies come from the stack's branch, and it can never be applied.
func (s *Service) PlanUpload(ctx context.Context, name string, u Upload, archive io.Reader) (*Run, error) {
	u.PlanOnly = true
	a, err := s.starter(ctx, name, u.RunOptions)
	if err != nil {
		return nil, err
	}
	if u.Drift || !filepath.IsLocal(u.Dir) {
		return nil, diag.Errorf("Invalid upload", "It needs dir, the stack's folder in the archive, and cannot be a drift check.")
	}
	r, err := a.startFromUpload(ctx, s.launcher, run.KindSpeculative, u, archive, func(tx *store.Stack, r *run.Run) error { return launch.Enqueue(tx, r, false) })
	if err != nil {
		return nil, err
	}
	return s.Run(ctx, r.ID)
}

// startFromUpload makes a run of an archive, and calls enqueue to store it.
func (a *starter) startFromUpload(
	ctx context.Context, l *launch.Launcher, kind run.Kind, u Upload, archive io.Reader, enqueue func(*store.Stack, *run.Run) error,
) (r *run.Run, err error) {
	files := launch.Upload{Archive: archive, Dir: u.Dir, Given: u.Given, By: a.Name}
	err = l.WithUpload(ctx, a.stack, files, func(c *launch.Checkout, base source.Hash) error {
		a.request.Kind, a.request.Base = kind, base
		src, err := c.Snapshot(ctx)
		if err != nil {
			return err
		}
		r, _, err = a.compose(ctx, c.Pipeline, src, src.Stack.DeploymentNames())
		if err != nil {
			return err
		}
		if len(r.Request.Ephemeral) > 0 {
			return diag.Errorf("Variable "+r.Request.Ephemeral[0]+" is ephemeral", "A server cannot keep its value for a worker. Store it with: terrace secret set")
		}
		if a.stack.CLIDriven {
			if err := checkStateStays(c.Pipeline, src, r); err != nil {
				return err
			}
		}
		markUploaded(r, u.Commit)
		return a.stack.Store.Update(func(tx *store.Stack) error { return enqueue(tx, r) })
	})
	return r, err
}

// checkStateStays refuses files that would keep a CLI-driven stack's state anywhere but on the server. With no branch
// to say otherwise, they could have a run read or write any state that its credentials reach, without an approval.
func checkStateStays(p *pipeline.Pipeline, src *load.Source, r *run.Run) error {
	for _, d := range r.Deployments {
		units, _ := p.Eval.Units(src, src.Stack.Deployment(d.Name)) // the run shows what is wrong with them
		if len(units) != 1 || units[0].Addr != addr.Main || units[0].Backend != nil {
			return diag.Errorf("A CLI-driven stack is one root module, with its state on the server",
				"Give the module a cloud block in place of its backend block, or connect the stack to a repository.")
		}
	}
	return nil
}

func markUploaded(r *run.Run, claimed source.Commit) {
	r.Trigger.Kind, r.Trigger.Branch, r.Commit = run.ByUpload, "", claimed
	r.Commit.Dirty = true // nothing proves that the files match that commit
	for _, d := range r.Deployments {
		for i, c := range d.Variables.Changes {
			if c.File != "" && c.Commit == "" {
				d.Variables.Changes[i].Note = run.NoteUploaded
			}
		}
	}
}
