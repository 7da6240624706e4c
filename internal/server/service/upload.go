package service

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// Upload says what to do with a person's own files.
type Upload struct {
	RunOptions
	// Dir is the stack's folder in the archive.
	Dir string `json:"dir"`
	// Commit is what the files were at, by the person's own word.
	Commit source.Commit `json:"commit,omitzero"`
	Given  []stack.Given `json:"given,omitempty"`
}

// PlanUpload queues a speculative plan of an archive that source.Pack made. The stack's branch judges it, and it can never apply.
func (s *Service) PlanUpload(ctx context.Context, name string, u Upload, archive io.Reader) (*Run, error) {
	u.PlanOnly = true
	a, err := s.asker(ctx, name, u.RunOptions)
	if err != nil {
		return nil, err
	}
	if u.Drift || !filepath.IsLocal(u.Dir) {
		return nil, diag.Errorf("Invalid upload", "It needs dir, the stack's folder in the archive, and cannot be a drift check.")
	}
	temp := filepath.Join(s.config.Cache, "uploads")
	if err := os.MkdirAll(temp, 0o700); err != nil {
		return nil, err
	}
	around, err := os.MkdirTemp(temp, "")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(around) }()
	// It is named as the branch's checkout is, since a module can see that name.
	top := filepath.Join(around, gitremote.CloneName(a.stack.Repo))
	if err := os.Mkdir(top, 0o700); err != nil {
		return nil, err
	}
	if err := source.Unpack(ctx, archive, top); err != nil {
		return nil, err
	}
	var r *run.Run
	err = s.withPipeline(a.stack, a.Name, func(p *pipeline.Pipeline) error {
		err := s.atHead(ctx, a.stack, p, func(at head) (err error) {
			a.request.Base, err = at.asBase(ctx, p)
			return err
		})
		if err != nil {
			return err
		}
		a.request.Kind, p.Given = run.KindSpeculative, u.Given
		src, err := checkout{stack: &Stack{Connection: Connection{Path: u.Dir}}, top: top}.snapshot(ctx, p)
		if err != nil {
			return err
		}
		r, _, err = a.compose(ctx, p, src, src.Stack.DeploymentNames())
		if err != nil {
			return err
		}
		if len(r.Request.Ephemeral) > 0 {
			return diag.Errorf("Variable "+r.Request.Ephemeral[0]+" is ephemeral", "A server cannot keep its value for a worker. Store it with: terrace secret set")
		}
		r.Trigger.Kind, r.Trigger.Branch, r.Commit = run.ByUpload, "", u.Commit
		r.Commit.Dirty = true // nothing shows that the files are that commit's
		for _, d := range r.Deployments {
			for i, c := range d.Variables.Changes {
				if c.File != "" && c.Commit == "" {
					d.Variables.Changes[i].Note = "uploaded"
				}
			}
		}
		return a.stack.store.Update(func(tx *store.Stack) error { return enqueue(tx, r, false) })
	})
	if err != nil {
		return nil, err
	}
	return s.Run(ctx, r.ID)
}

// asBase stores the checkout as the one whose policies and settings judge a speculative run.
func (c checkout) asBase(ctx context.Context, p *pipeline.Pipeline) (source.Hash, error) {
	p.OnlyJudges = true
	src, err := c.snapshot(ctx, p)
	p.OnlyJudges = false
	if err != nil && forUser(err) {
		return "", append(diag.List{diag.Errorf("Branch "+c.stack.Branch+" cannot judge this change",
			"A speculative plan takes its policies from there, and its files have errors. Mend those first.")}, diag.From(err)...)
	} else if err != nil {
		return "", err
	}
	return src.Manifest(), nil
}
