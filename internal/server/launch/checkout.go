package launch

import (
	"context"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/compose"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/format/filenames"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/source/gitcopy"
)

// workTree is a repository's files on the server's disk.
type workTree struct {
	top    string // the top folder
	path   string // of the stack, below top
	commit string // "" for an upload
	branch string // "" for a pull request or an upload
}

// stackDir returns the stack's folder. It refuses a symbolic link that leads out of the tree.
func stackDir(top, path string) (string, error) {
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(top, path))
	rel, _ := filepath.Rel(top, dir)
	if info, missing := os.Stat(dir); err != nil || missing != nil || !info.IsDir() || !filepath.IsLocal(rel) {
		return "", diag.Errorf("No folder "+path, "The commit has no folder with that name. Check the stack's branch and path.")
	}
	return dir, nil
}

// Checkout is a stack's files at one commit, or from one upload, with a pipeline that reads them.
// It is valid only during the call that receives it, since the clone is locked for that long.
type Checkout struct {
	Pipeline *pipeline.Pipeline

	workTree
	stack  *catalog.Stack
	by     string
	dir    string // the stack's folder
	dirErr error  // why there is no such folder
}

// withCheckout calls use with a checkout of a work tree. A missing folder is not an error yet, since it makes a failed run.
func withCheckout(k *catalog.Stack, o pipeline.Options, tree workTree, use func(*Checkout) error) error {
	c := &Checkout{workTree: tree, stack: k, by: o.By}
	c.dir, c.dirErr = stackDir(tree.top, tree.path)
	if c.dirErr == nil {
		o.Dir = c.dir
	}
	gitCache := filepath.Join(o.Cache, "git")
	o.Git = func(ctx context.Context, snap *source.Snapshot, blobs source.Blobs) ([]source.GitData, error) {
		if tree.commit == "" {
			return gitcopy.FromUpload(tree.top, blobs)
		}
		at := &gitcopy.Checkout{Commit: tree.commit, Branch: tree.branch}
		return gitcopy.Capture(ctx, c.dir, snap, blobs, gitcopy.Options{Cache: gitCache, Checkout: at})
	}
	return WithOptions(k, o, func(p *pipeline.Pipeline) error {
		c.Pipeline = p
		return use(c)
	})
}

// inputsID identifies the files that the stack may read. If they cannot be listed it returns the commit, so that every commit counts as a change.
func (c *Checkout) inputsID(ctx context.Context) string {
	id, _ := c.inputs(ctx)
	return id
}

// inputs is inputsID, with the places that it depends on if those are known.
func (c *Checkout) inputs(ctx context.Context) (string, source.Footprint) {
	if c.dirErr != nil {
		return "no folder", nil
	}
	options, err := c.Pipeline.Loader.ReadOptions()
	if err != nil {
		return c.commit, nil
	}
	id, footprint, err := source.Reached(ctx, c.dir, options)
	if err != nil || id == "" {
		return c.commit, nil
	}
	return string(id), footprint
}

// HasStack reports whether the stack's folder is there, with the files of a stack.
func (c *Checkout) HasStack() bool { return hasStack(c.top, c.path) }

// Snapshot stores the files and reads the stack in them.
func (c *Checkout) Snapshot(ctx context.Context) (*load.Source, error) {
	if c.dirErr != nil {
		return nil, c.dirErr
	}
	problems := diag.From(format.Check(c.dir))
	switch {
	case len(problems) == 0:
		return c.Pipeline.Loader.Snapshot(ctx)
	case problems[0].File != "":
		return nil, problems
	}
	// A problem that points to no file would name the server's own folders, so it is replaced.
	return nil, diag.Errorf("No stack in "+c.path, "It has no %s file. Check the stack's path.", filenames.Examples())
}

// composeAll makes a run of all deployments. If the configuration has errors, the result is a failed run that shows them.
func (c *Checkout) composeAll(ctx context.Context, q run.Request) (*run.Run, error) {
	var r *run.Run
	src, err := c.Snapshot(ctx)
	if err == nil {
		r, err = c.Pipeline.Composer.Run(ctx, src, c.Pipeline.Composer.Listed(src.Stack.DeploymentNames()), q)
	}
	if err == nil {
		err = noteTwins(c.stack, r)
	}
	if err == nil && q.Kind.CanApply() { // the warnings name the server's settings, which do not belong in a pull request's comment
		err = warnOfUnknownNames(c.stack, r, src)
	}
	if err != nil {
		return c.FailedRun(ctx, q, err)
	}
	return r, nil
}

// FailedRun makes a run that shows an error. An error that is not for users is returned instead.
func (c *Checkout) FailedRun(ctx context.Context, q run.Request, cause error) (*run.Run, error) {
	if ctx.Err() != nil || !ForUser(cause) {
		return nil, cause
	}
	return compose.Unreadable(source.HeadOf(ctx, c.top), q, c.by, cause), nil
}

// Compose makes a run of some deployments for a person, with the warnings that only a server can give.
func Compose(ctx context.Context, k *catalog.Stack, p *pipeline.Pipeline, src *load.Source, deployments []string, q run.Request) (*run.Run, error) {
	r, err := p.Composer.Run(ctx, src, deployments, q)
	if err != nil {
		return nil, err
	}
	if err := noteTwins(k, r); err != nil {
		return nil, err
	}
	return r, warnOfUnknownNames(k, r, src)
}
