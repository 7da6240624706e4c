package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/git/gitremote"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/gitcopy"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

// repo returns a stack's repository. Stacks in one repository share a clone.
func (s *Service) repo(ctx context.Context, k *Stack) (gitremote.Repo, error) {
	credentials, err := s.fetching(ctx, k)
	dir := filepath.Join(s.config.Cache, "repos", string(source.HashOf([]byte(k.Repo)))[:24])
	return gitremote.Repo{URL: k.Repo, Dir: dir, Credentials: credentials}, err
}

// folder returns the stack's folder in a checkout. A link may not lead it elsewhere.
func (c Connection) folder(top string) (string, error) {
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(top, c.Path))
	rel, _ := filepath.Rel(top, dir)
	if info, missing := os.Stat(dir); err != nil || missing != nil || !info.IsDir() || !filepath.IsLocal(rel) {
		return "", diag.Errorf("No folder "+c.Path, "The commit has none of that name. Check the stack's branch and path.")
	}
	return dir, nil
}

// checkout is a stack's files at one commit, for as long as the clone is locked.
type checkout struct {
	stack       *Stack
	top, commit string // an upload has no commit
	branch      string // "" for a pull request or an upload
}

// reached identifies the files that the stack may read. In doubt it names the commit, so that every commit counts.
func (c checkout) reached(ctx context.Context, p *pipeline.Pipeline) string {
	dir, err := c.stack.folder(c.top)
	if err != nil {
		return "no folder"
	}
	options, err := p.ReadOptions()
	if err != nil {
		return c.commit
	}
	id, err := source.Reached(ctx, dir, options)
	if err != nil || id == "" {
		return c.commit
	}
	return string(id)
}

func (c checkout) snapshot(ctx context.Context, p *pipeline.Pipeline) (_ *pipeline.Source, err error) {
	p.Dir, err = c.stack.folder(c.top)
	if err != nil {
		return nil, err
	}
	// A fault that is in no file would name the server's folders.
	switch faults := diag.From(format.Check(p.Dir)); {
	case len(faults) > 0 && faults[0].File != "":
		return nil, faults
	case len(faults) > 0:
		return nil, diag.Errorf("No stack in "+c.stack.Path, "It has no Terraform files, Stacks files or massdriver.yaml. Check the stack's path.")
	}
	p.Git = p.GitOf(&gitcopy.Checkout{Commit: c.commit, Branch: c.branch})
	if c.commit == "" {
		p.Git = func(_ context.Context, _ *source.Snapshot, blobs source.Blobs) ([]source.GitData, error) {
			return gitcopy.FromUpload(c.top, blobs)
		}
	}
	return p.Snapshot(ctx)
}

// compose makes a run of all deployments. If the files are at fault, that is a failed run which says why.
func (c checkout) compose(ctx context.Context, p *pipeline.Pipeline, q run.Request) (*run.Run, error) {
	var r *run.Run
	src, err := c.snapshot(ctx, p)
	if err == nil {
		r, err = p.Compose(ctx, src, src.Stack.DeploymentNames(), q)
	}
	if err == nil {
		err = c.stack.noteTwins(r)
	}
	if err == nil && q.Kind.CanApply() { // a pull request's comment is no place for the server's settings
		err = c.stack.warnOfMisnamed(r, src)
	}
	return c.orFailed(ctx, r, q, p.By, err)
}

func (c checkout) orFailed(ctx context.Context, r *run.Run, q run.Request, by string, err error) (*run.Run, error) {
	if err == nil || ctx.Err() != nil || !forUser(err) {
		return r, err
	}
	return pipeline.Unreadable(source.HeadOf(ctx, c.top), q, by, err), nil
}

// head is a checkout of a stack's branch, with how far the branch had been followed before it was fetched.
type head struct {
	checkout
	pipeline *pipeline.Pipeline
	seen     cursor
	granted  []string // the hosts that the stack had credentials for
}

// atHead lends the head of a stack's branch. It starts again if use is overtaken.
func (s *Service) atHead(ctx context.Context, k *Stack, p *pipeline.Pipeline, use func(head) error) error {
	granted, err := k.grantedHosts()
	if err != nil {
		return err
	}
	repo, err := s.repo(ctx, k)
	if err != nil {
		return err
	}
	p.Credentials = repo.Credentials
	for range 3 {
		seen, _, failure := cursors.Get(k.store, "")
		if failure != nil {
			return failure
		}
		err = repo.Checkout(ctx, k.ref(), func(top, commit string) error { return use(head{checkout{k, top, commit, k.Branch}, p, seen, granted}) })
		if !errors.As(err, &overtaken{}) {
			break
		}
	}
	return err
}

// overtaken means that another process has seen a commit that may be newer than this one's.
type overtaken struct{ error }

func (e overtaken) Unwrap() error { return e.error }

// advance runs a change only if no other commit has been seen since the fetch. So an older commit never supersedes a newer.
func (h head) advance(change func(tx *store.Stack, now cursor) error) error {
	return h.stack.store.Update(func(tx *store.Stack) error {
		now, _, err := cursors.Get(tx, "")
		if err != nil {
			return err
		}
		if now.Head != h.seen.Head && now.Head != h.commit {
			return overtaken{conflict("The branch keeps moving", "Try again in a moment.")}
		}
		return change(tx, now)
	})
}

// enqueue stores a run of this commit. One that stands for the whole commit leaves nothing for polling to do.
func (h head) enqueue(ctx context.Context, r *run.Run, whole bool) error {
	next := cursor{Head: h.commit, Reached: h.reached(ctx, h.pipeline)}
	if err := h.credit(ctx, r); err != nil {
		return err
	}
	if r.Request.Mode != stack.Destroy { // a stack can always be taken down
		r.Granted = h.granted
	}
	return h.advance(func(tx *store.Stack, now cursor) error {
		if r.Trigger.Kind == run.ByPush && now.Head == h.commit {
			return nil
		}
		if err := enqueue(tx, r, whole); err != nil || !whole && now.Reached == next.Reached {
			return err
		}
		if !whole {
			next = cursor{} // part of the stack is ahead now, so even a commit that goes back must run
		}
		return cursors.Put(tx, "", next)
	})
}
